//! Tests that an edit changes its reference and no other byte, and that any other edit is refused.

use proptest::prelude::*;
use serde_yaml::Value;

use super::*;
use crate::image::Digest;
use crate::scan::scan;
use crate::scan::scan_stream;
use crate::text::decode_text;

const TWO_CONTAINERS: &str = "containers:\n- image: a\n- image: b:1\n";

fn pin(tag: &str) -> Pin {
    Pin {
        tag: tag.parse().unwrap(),
        digest: Digest::of(tag.as_bytes()),
    }
}

fn edit<'a>(site: &'a Site, to: &'a Pin) -> Edit<'a> {
    Edit { site, to }
}

/// Gives each site of the file its pin, in order.
fn pin_all(bytes: &[u8], pins: &[Pin]) -> Vec<u8> {
    let mut sites = scan("a.yaml", bytes).sites;
    sites.retain(|site| !site.is_mention);
    assert_eq!(sites.len(), pins.len(), "{}", decode_text(bytes));
    let edits: Vec<_> = sites
        .iter()
        .zip(pins)
        .map(|(site, to)| edit(site, to))
        .collect();
    apply("a.yaml", bytes, &edits).unwrap()
}

#[test]
fn a_site_can_be_edited_after_another_has_moved_it() {
    let sites = scan_stream(TWO_CONTAINERS.as_bytes()).sites;
    let to = pin("2");

    let first = apply("-", TWO_CONTAINERS.as_bytes(), &[edit(&sites[0], &to)]).unwrap();
    let wanted = TWO_CONTAINERS.replace("a\n", &format!("a:{to}\n"));
    assert_eq!(first, wanted.as_bytes());

    let same_edit_twice = [edit(&sites[1], &to); 2];
    let second = apply("-", &first, &same_edit_twice).unwrap();
    let wanted = format!("containers:\n- image: a:{to}\n- image: b:{to}\n");
    assert_eq!(second, wanted.as_bytes());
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
    let sites = scan("a.yaml", TWO_CONTAINERS.as_bytes()).sites;
    let one = pin("1");
    let two = pin("2");
    for (path, changed) in [
        ("a.yaml", &*TWO_CONTAINERS.replace("b:1", "b:9")),
        ("a.yaml", ""),
        ("b.yaml", TWO_CONTAINERS),
    ] {
        let result = apply(path, changed.as_bytes(), &[edit(&sites[1], &one)]);
        let stale = Error::Stale {
            path: path.into(),
            line: 3,
        };
        assert_eq!(result, Err(stale));
    }

    let conflicting = [edit(&sites[1], &one), edit(&sites[1], &two)];
    let result = apply("a.yaml", TWO_CONTAINERS.as_bytes(), &conflicting);
    assert!(matches!(result, Err(Error::Conflict { .. })));

    let skipped = b"containers: [{image: $X}]";
    let site = &scan("a.yaml", skipped).sites[0];
    let result = apply("a.yaml", skipped, &[edit(site, &one)]);
    assert!(matches!(result, Err(Error::NotPinnable { .. })));
}

#[test]
fn a_result_that_differs_from_the_intent_is_refused() {
    let to = pin("1");
    let before = Version::new("a.yaml", TWO_CONTAINERS.as_bytes().into(), None);
    let edits = [None, Some(edit(&before.scan.sites[1], &to))];
    let check = |result: &str| verify(&before, &before.followed_by(result.into())?, &edits);

    let intended = TWO_CONTAINERS.replace("b:1", &format!("b:{to}"));
    assert_eq!(check(&intended), Ok(()));
    for wrong in [
        TWO_CONTAINERS.into(),
        intended.replace("b:", "c:"),
        intended.replace(" a\n", " a:1\n"),
        format!("{intended}- image: c\n"),
    ] {
        let result = check(&wrong);
        assert!(matches!(result, Err(Error::Unverified { .. })), "{wrong}");
    }
    let result = check(&format!("{intended}]"));
    assert!(matches!(result, Err(Error::Unreadable { .. })));
}

/// The ways to write an item of a list of containers. `§` stands for the reference, and `¶` for the
/// same with JSON's escapes in its name.
const STYLES: [&str; 13] = [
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

const NAMES: [&str; 4] = [
    "nginx",
    "acme/app",
    "localhost:5000/a/b",
    "index.docker.io/library/redis",
];

/// A generated container, with its pin before and after an edit.
#[derive(Debug, Clone)]
struct Container {
    style: &'static str,
    name: &'static str,
    old: Pin,
    new: Pin,
}

fn any_pin() -> impl Strategy<Value = Pin> {
    "[A-Za-z0-9_][A-Za-z0-9.-]{0,8}".prop_map(|tag| pin(&tag))
}

fn any_containers() -> impl Strategy<Value = Vec<Container>> {
    let style = prop::sample::select(&STYLES[..]);
    let name = prop::sample::select(&NAMES[..]);
    let parts = (style, name, any_pin(), any_pin());
    let container = parts.prop_map(|(style, name, old, new)| Container {
        style,
        name,
        old,
        new,
    });
    prop::collection::vec(container, 1..6)
}

/// A few places in a text, each with up to two characters of YAML's syntax to put there.
fn any_damage() -> impl Strategy<Value = Vec<(prop::sample::Index, String)>> {
    let characters = "[-\\]\\[{}&*!|>'\"\\\\:,#?é \t\r\n]{0,2}";
    prop::collection::vec((any::<prop::sample::Index>(), characters), 1..4)
}

/// The document in which `suffix` follows each name. Its `¤` marks a place for stray bytes.
fn document(containers: &[Container], suffix: impl Fn(&Container) -> String) -> String {
    let mut items = String::new();
    for container in containers {
        let suffix = suffix(container);
        let escaped_name = container.name.replace('/', "\\/").replace('x', "\\u0078");
        items += &container
            .style
            .replace('§', &format!("{}{suffix}", container.name))
            .replace('¶', &format!("{escaped_name}{suffix}"));
    }
    format!("# ¤\nkind: Pod\ncontainers:\n{items}last: 1.10\n")
}

/// The ways in which editors save a file.
const ENCODINGS: [fn(&str) -> Vec<u8>; 6] = [
    |text| text.into(),
    |text| text.trim_end().into(),
    |text| as_on_windows(text).into(),
    with_latin1_bytes,
    |text| utf16(&as_on_windows(text), u16::to_le_bytes),
    |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
];

/// With a byte-order mark and CRLF.
fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn with_latin1_bytes(text: &str) -> Vec<u8> {
    let parts: Vec<&[u8]> = text.split('¤').map(str::as_bytes).collect();
    parts.join(&b"Gr\xF6\xDFe \x92"[..])
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

/// What may follow a name before the edit: nothing, a tag, or a tag and a digest.
const OLD_SUFFIXES: [fn(&Container) -> String; 3] = [|_| String::new(), old_tag, old_pin];

fn old_tag(container: &Container) -> String {
    format!(":{}", container.old.tag)
}

fn old_pin(container: &Container) -> String {
    format!(":{}", container.old)
}

fn new_pin(container: &Container) -> String {
    format!(":{}", container.new)
}

/// The file's data, as another YAML parser reads it.
fn data(bytes: &[u8]) -> Value {
    serde_yaml::from_str(&decode_text(bytes)).unwrap()
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn from_a_to_b_and_back_gives_the_original_bytes(
        containers in any_containers(),
        encoding in 0..ENCODINGS.len(),
    ) {
        let original = ENCODINGS[encoding](&document(&containers, old_pin));
        let old: Vec<Pin> = containers.iter().map(|container| container.old.clone()).collect();
        let new: Vec<Pin> = containers.iter().map(|container| container.new.clone()).collect();
        let changed = pin_all(&original, &new);
        prop_assert_eq!(changed == original, old == new);
        prop_assert_eq!(pin_all(&changed, &old), original);
    }

    #[test]
    fn only_the_references_change(
        containers in any_containers(),
        encoding in 0..ENCODINGS.len(),
        form in 0..OLD_SUFFIXES.len(),
    ) {
        let encode = ENCODINGS[encoding];
        let old_suffix = OLD_SUFFIXES[form];
        let before = encode(&document(&containers, old_suffix));
        let new: Vec<Pin> = containers.iter().map(|container| container.new.clone()).collect();
        let after = pin_all(&before, &new);
        prop_assert_eq!(&after, &encode(&document(&containers, new_pin)));

        let mut wanted = data(&before);
        for (position, container) in containers.iter().enumerate() {
            let old_reference = format!("{}{}", container.name, old_suffix(container));
            let new_reference = format!("{}{}", container.name, new_pin(container));
            let image = &mut wanted["containers"][position]["image"];
            *image = image.as_str().unwrap().replace(&old_reference, &new_reference).into();
        }
        prop_assert_eq!(data(&after), wanted);
    }

    #[test]
    fn whatever_is_still_a_site_in_a_damaged_file_can_be_pinned(
        containers in any_containers(),
        damage in any_damage(),
    ) {
        let mut text = document(&containers, old_tag);
        for (place, characters) in damage {
            let start = text.floor_char_boundary(place.index(text.len()));
            let end = text.ceil_char_boundary(start + 1);
            text.replace_range(start..end, &characters);
        }
        let sites = scan("a.yaml", text.as_bytes()).sites;
        let to = pin("2");
        let pinnable = sites.iter().filter(|site| matches!(site.subject, Subject::Image(_)));
        let edits: Vec<_> = pinnable.map(|site| edit(site, &to)).collect();
        let result = apply("a.yaml", text.as_bytes(), &edits);
        prop_assert!(result.is_ok(), "{result:?} for {text:?}");
    }
}

#[test]
fn some_of_the_edits_give_what_a_scan_would_prove_for_them() {
    let old = pin("1");
    let text = format!("containers:\n- image: a\n- image: 'b:{old}' # é\n- {{image: c:1}}\n");
    let utf16 = format!("\u{feff}{text}");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let sites = scan("a.yaml", bytes).sites;
        let to = pin("22.0");
        let edits = [1, 2, 0].map(|position| edit(&sites[position], &to));
        let separate = SeparateEdits::find("a.yaml", bytes, &edits).unwrap();
        for count in 1..=edits.len() {
            let proven = apply("a.yaml", bytes, &edits[..count]).unwrap();
            assert_eq!(separate.apply_first(count, bytes), Some(proven));
        }
    }
}
