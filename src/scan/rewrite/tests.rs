use proptest::prelude::*;
use serde_yaml::Value;

use super::*;
use crate::image::Digest;

const TWO: &str = "containers:\n- image: a\n- image: b:1\n";

fn pin(tag: &str) -> Pin {
    Pin {
        tag: tag.parse().unwrap(),
        digest: Digest::of(tag.as_bytes()),
    }
}

/// Gives each site of the file its pin, in order.
fn pin_all(bytes: &[u8], pins: &[Pin]) -> Vec<u8> {
    let sites = scan::scan("a.yaml", bytes).sites;
    assert_eq!(
        sites.len(),
        pins.len(),
        "{}",
        crate::text::decode_text(bytes)
    );
    let edits: Vec<_> = sites
        .iter()
        .zip(pins)
        .map(|(site, to)| Edit { site, to })
        .collect();
    apply("a.yaml", bytes, &edits).unwrap()
}

#[test]
fn a_site_can_be_edited_after_another_has_moved_it() {
    let (sites, to) = (scan::scan_stream(TWO.as_bytes()).sites, pin("2"));
    let first = apply(
        "-",
        TWO.as_bytes(),
        &[Edit {
            site: &sites[0],
            to: &to,
        }],
    )
    .unwrap();
    assert_eq!(first, TWO.replace("a\n", &format!("a:{to}\n")).as_bytes());
    let second = apply(
        "-",
        &first,
        &[Edit {
            site: &sites[1],
            to: &to,
        }; 2],
    )
    .unwrap();
    assert_eq!(
        second,
        format!("containers:\n- image: a:{to}\n- image: b:{to}\n").as_bytes()
    );
}

#[test]
fn an_alias_is_edited_once_at_its_anchor() {
    let text =
        |image: &str| format!("containers: [&c {{image: &i {image}}}, {{image: *i}}, {{<<: *c}}]");
    assert_eq!(
        pin_all(text("a:1").as_bytes(), &[pin("2")]),
        text(&format!("a:{}", pin("2"))).as_bytes()
    );
}

#[test]
fn edits_that_do_not_fit_the_file_are_refused() {
    let (sites, one, two) = (
        scan::scan("a.yaml", TWO.as_bytes()).sites,
        pin("1"),
        pin("2"),
    );
    let edit = |to| Edit {
        site: &sites[1],
        to,
    };
    for (path, changed) in [
        ("a.yaml", &*TWO.replace("b:1", "b:9")),
        ("a.yaml", ""),
        ("b.yaml", TWO),
    ] {
        assert_eq!(
            apply(path, changed.as_bytes(), &[edit(&one)]),
            Err(Error::Stale {
                path: path.into(),
                line: 3
            })
        );
    }
    assert!(matches!(
        apply("a.yaml", TWO.as_bytes(), &[edit(&one), edit(&two)]),
        Err(Error::Conflict { .. })
    ));

    let skipped = b"containers: [{image: $X}]";
    let site = &scan::scan("a.yaml", skipped).sites[0];
    assert!(matches!(
        apply("a.yaml", skipped, &[Edit { site, to: &one }]),
        Err(Error::NotPinnable { .. })
    ));
}

#[test]
fn a_result_that_differs_from_the_intent_is_refused() {
    let to = pin("1");
    let check = |result: &str| {
        let scan = |text: &str| scan::scan("a.yaml", text.as_bytes());
        let before = scan(TWO);
        verify(
            "a.yaml",
            &before,
            &scan(result),
            &HashMap::from([(
                before.sites[1].id(),
                Edit {
                    site: &before.sites[1],
                    to: &to,
                },
            )]),
        )
    };
    let intended = TWO.replace("b:1", &format!("b:{to}"));
    assert_eq!(check(&intended), Ok(()));
    for wrong in [
        TWO.into(),
        intended.replace("b:", "c:"),
        intended.replace(" a\n", " a:1\n"),
        format!("{intended}- image: c\n"),
    ] {
        assert!(
            matches!(check(&wrong), Err(Error::Unverified { .. })),
            "{wrong}"
        );
    }
    assert!(matches!(
        check(&format!("{intended}]")),
        Err(Error::Unreadable { .. })
    ));
}

/// Items of a list of containers. `§` is the reference, and `¶` the same with JSON's escapes in its name.
const CONTAINERS: [&str; 13] = [
    "- image: §\n",
    "-   image:   '§'\t# was image: a:1\n",
    "- \"image\": \"§\"\n  args: [\"image: a:1\"]\n",
    "- image: \"¶\"\n",
    "- image: \"\\\n    §\"\n",
    "- name: größe 🚀\n  image:\n    # below\n    §\n\n",
    "- image: >-\n    §\n",
    "- image: | # kept\n    §\n\n  name: a\n",
    "- image: |+2\n    §\n\n",
    "- image: !!str &anchor §\n",
    "- {name: é, image: §}\n",
    "- {\"image\":\"§\",\"name\":\"配置\"}\n",
    "- ? image\n  : §\n  command:\n  - |\n    image: a:1\n",
];

#[derive(Debug, Clone)]
struct Container {
    style: &'static str,
    name: &'static str,
    old: Pin,
    new: Pin,
}

fn containers() -> impl Strategy<Value = Vec<Container>> {
    let name = prop::sample::select(
        &[
            "nginx",
            "acme/app",
            "localhost:5000/a/b",
            "index.docker.io/library/redis",
        ][..],
    );
    let tag = || "[A-Za-z0-9_][A-Za-z0-9.-]{0,8}".prop_map(|tag| pin(&tag));
    let parts = (prop::sample::select(&CONTAINERS[..]), name, tag(), tag());
    prop::collection::vec(
        parts.prop_map(|(style, name, old, new)| Container {
            style,
            name,
            old,
            new,
        }),
        1..6,
    )
}

/// The document in which `suffix` follows each name.
fn document(containers: &[Container], suffix: impl Fn(&Container) -> String) -> String {
    let items = containers.iter().map(|it| {
        let escaped = it.name.replace('/', "\\/").replace('x', "\\u0078");
        it.style
            .replace('§', &(it.name.to_owned() + &suffix(it)))
            .replace('¶', &(escaped + &suffix(it)))
    });
    format!(
        "# ¤\nkind: Pod\ncontainers:\n{}last: 1.10\n",
        items.collect::<String>()
    )
}

/// The ways in which editors save a file.
const SAVED_AS: [fn(&str) -> Vec<u8>; 6] = [
    |text| text.into(),
    |text| text.trim_end().into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| {
        text.split('¤')
            .map(str::as_bytes)
            .collect::<Vec<_>>()
            .join(&b"Gr\xF6\xDFe \x92"[..])
    },
    |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    },
    |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect()
    },
];

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn from_a_to_b_and_back_gives_the_original_bytes(containers in containers(), save in 0..SAVED_AS.len()) {
        let original = SAVED_AS[save](&document(&containers, |it| format!(":{}", it.old)));
        let (old, new): (Vec<_>, Vec<_>) = containers.into_iter().map(|it| (it.old, it.new)).unzip();
        let changed = pin_all(&original, &new);
        prop_assert_eq!(changed == original, old == new);
        prop_assert_eq!(pin_all(&changed, &old), original);
    }

    #[test]
    fn only_the_references_change(containers in containers(), save in 0..SAVED_AS.len(), form in 0..3usize) {
        let old = |it: &Container| [String::new(), format!(":{}", it.old.tag), format!(":{}", it.old)][form].clone();
        let before = SAVED_AS[save](&document(&containers, old));
        let after = pin_all(&before, &containers.iter().map(|it| it.new.clone()).collect::<Vec<_>>());
        prop_assert_eq!(&after, &SAVED_AS[save](&document(&containers, |it| format!(":{}", it.new))));

        let data = |bytes| serde_yaml::from_str::<Value>(&crate::text::decode_text(bytes)).unwrap();
        let mut wanted = data(&before);
        for (index, it) in containers.iter().enumerate() {
            let image = &mut wanted["containers"][index]["image"];
            *image = image.as_str().unwrap().replace(&(it.name.to_owned() + &old(it)), &format!("{}:{}", it.name, it.new)).into();
        }
        prop_assert_eq!(data(&after), wanted);
    }

    #[test]
    fn whatever_is_still_a_site_in_a_damaged_file_can_be_pinned(
        containers in containers(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), "[-\\]\\[{}&*!|>'\"\\\\:,#?é \t\r\n]{0,2}"), 1..4),
    ) {
        let mut text = document(&containers, |it| format!(":{}", it.old.tag));
        for (place, characters) in damage {
            let at = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(at..text.ceil_char_boundary(at + 1), &characters);
        }
        let (sites, to) = (scan::scan("a.yaml", text.as_bytes()).sites, pin("2"));
        let pinnable = sites.iter().filter(|site| matches!(site.subject, Subject::Image(_)));
        let result = apply("a.yaml", text.as_bytes(), &pinnable.map(|site| Edit { site, to: &to }).collect::<Vec<_>>());
        prop_assert!(result.is_ok(), "{result:?} for {text:?}");
    }
}
