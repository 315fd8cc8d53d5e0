//! A tag and a digest in every scalar style, in a file or inside a string of another.

use proptest::prelude::*;
use serde_yaml::Value;

use super::*;

/// What follows a key's colon. `§` is the value.
const SCALARS: [&str; 9] = [
    " §",
    "   '§'\t# was 1",
    " \"§\"",
    "\n    §",
    " >-\n    §",
    " |- # größe 🚀\n    §",
    " !!str §",
    " &anchor §",
    " \"\\\n    §\"",
];

/// A file's path, how it holds some values, and where an independent parser finds them again.
type Host = (&'static str, fn(&str) -> String, fn(Value) -> Value);

fn application(values: &str) -> String {
    format!("kind: Application\nspec:\n source:\n  helm:\n   values: {values}\n   version: v3\n")
}

fn inner(outer: Value) -> Value {
    serde_yaml::from_str(outer["spec"]["source"]["helm"]["values"].as_str().unwrap()).unwrap()
}

const HOSTS: [Host; 3] = [
    ("values.yaml", |values| values.into(), |values| values),
    (
        "app.yaml",
        |values| application(&format!("|\n     {}", values.replace('\n', "\n     "))),
        inner,
    ),
    (
        "app.yaml",
        |values| application(&serde_json::to_string(values).unwrap()),
        inner,
    ),
];

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn only_the_tag_and_digest_change_and_the_tag_stays_a_string(
        (tag_style, digest_style) in (0..SCALARS.len(), prop::option::of(0..SCALARS.len())),
        (host, save) in (0..HOSTS.len(), 0..SAVED_AS.len()),
        tag in r"[0-9]{1,3}(\.[0-9]0)?|2024-0[1-9]-11|on|null|v[0-9a-z.]{1,6}",
    ) {
        let (path, hold, values_in) = HOSTS[host];
        let old = Digest::of(b"");
        let digest = digest_style.map(|style| format!("  digest:{}\n", SCALARS[style].replace('§', old.as_str())));
        let values = format!(
            "note: 配置\nimage:\n  repository: a\n  tag:{}\n{}last: 1.10",
            SCALARS[tag_style].replace('§', "PRIOR"),
            digest.unwrap_or_default(),
        );
        let before = SAVED_AS[save](&hold(&values));
        let after = pinned(Files::from([(path.into(), before.clone())]), Some(&tag)).remove(path).unwrap();

        let to = pin(&"a".parse().unwrap(), Some(&tag));
        let written = if digest_style.is_some() { tag.clone() } else { to.to_string() };
        let is_wanted = |quote: &&str| {
            let text = hold(&values).replace("PRIOR", &format!("{quote}{written}{quote}"));
            after == SAVED_AS[save](&text.replace(old.as_str(), to.digest.as_str()))
        };
        prop_assert!(["", "\"", "'"].iter().any(is_wanted), "{}", crate::text::decode_text(&after));

        let data = |bytes| values_in(serde_yaml::from_str(&crate::text::decode_text(bytes)).unwrap());
        let mut wanted = data(&before);
        wanted["image"]["tag"] = written.into();
        if digest_style.is_some() {
            wanted["image"]["digest"] = to.digest.as_str().into();
        }
        prop_assert_eq!(data(&after), wanted);
    }
}

#[test]
fn aliases_that_would_expand_without_end_are_walked_once_in_every_format() {
    let levels: String = (1..100)
        .map(|n| format!("a{n}: &a{n} {{<<: [*a{0}, *a{0}], b: [*a{0}]}}\n", n - 1))
        .collect();
    let uses = "services: *a99\nconfig: *a99\ncontainerDefinitions: [*a0]\nimages: [*a99]\npatches: [*a99, *a99]\n";
    for path in [
        "values.yaml",
        "compose.yaml",
        "Pulumi.dev.yaml",
        "kustomization.yaml",
    ] {
        let sites = survey(&format!(
            ">>> {path}\na0: &a0 {{image: a:1}}\n{levels}{uses}"
        ))
        .sites;
        assert_eq!(sites.len(), 1, "{path}");
    }
}
