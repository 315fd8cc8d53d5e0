//! A tag and a digest in every scalar style, in a file or inside a string of another file.

use proptest::prelude::*;
use serde_yaml::Value;

use super::{IN_TAG, SAVE_FORMATS, Side, as_utf8, files, pin_all, pin_for, survey};
use crate::image::Digest;
use crate::text::decode_text;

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

/// A kind of file that holds Helm values.
struct ValuesFile {
    path: &'static str,
    /// Makes the file's text from the text of the values.
    wrap: fn(&str) -> String,
    /// Finds the values again in the file, as an independent parser has read it.
    unwrap: fn(Value) -> Value,
}

fn application(values: &str) -> String {
    format!("kind: Application\nspec:\n source:\n  helm:\n   values: {values}\n   version: v3\n")
}

fn values_of_application(application: Value) -> Value {
    let values = &application["spec"]["source"]["helm"]["values"];
    serde_yaml::from_str(values.as_str().unwrap()).unwrap()
}

const VALUES_FILES: [ValuesFile; 3] = [
    ValuesFile {
        path: "values.yaml",
        wrap: |values| values.into(),
        unwrap: |values| values,
    },
    ValuesFile {
        path: "app.yaml",
        wrap: |values| application(&format!("|\n     {}", values.replace('\n', "\n     "))),
        unwrap: values_of_application,
    },
    ValuesFile {
        path: "app.yaml",
        wrap: |values| application(&serde_json::to_string(values).unwrap()),
        unwrap: values_of_application,
    },
];

/// Values with the tag `PRIOR` and, if it has a style, a digest. The styles index [`SCALARS`].
fn values_text(tag_style: usize, digest_style: Option<usize>, digest: &Digest) -> String {
    let tag = SCALARS[tag_style].replace('§', "PRIOR");
    let mut text = format!("note: 配置\nimage:\n  repository: a\n  tag:{tag}\n");
    if let Some(style) = digest_style {
        let digest = SCALARS[style].replace('§', digest.as_str());
        text += &format!("  digest:{digest}\n");
    }
    text + "last: 1.10"
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn only_the_tag_and_digest_change_and_the_tag_stays_a_string(
        (tag_style, digest_style) in (0..SCALARS.len(), prop::option::of(0..SCALARS.len())),
        (file, save) in (0..VALUES_FILES.len(), 0..SAVE_FORMATS.len()),
        tag in r"[0-9]{1,3}(\.[0-9]0)?|2024-0[1-9]-11|on|null|v[0-9a-z.]{1,6}",
    ) {
        let ValuesFile { path, wrap, unwrap } = VALUES_FILES[file];
        let save = SAVE_FORMATS[save];
        let old_digest = Digest::of(b"");
        let text = wrap(&values_text(tag_style, digest_style, &old_digest));
        let before = save(&text);
        let mut files = files(IN_TAG, Side::Old, as_utf8);
        files.insert(path.into(), before.clone());
        let after = pin_all(files, Some(&tag)).remove(path).unwrap();

        // The bytes are the old ones with the new values, and perhaps with quotes around the tag.
        let pin = pin_for(&"a".parse().unwrap(), Some(&tag));
        let written_tag = if digest_style.is_some() { tag.clone() } else { pin.to_string() };
        let allowed = ["", "\"", "'"].map(|quote| {
            let text = text.replace("PRIOR", &format!("{quote}{written_tag}{quote}"));
            save(&text.replace(old_digest.as_str(), pin.digest.as_str()))
        });
        prop_assert!(allowed.contains(&after), "{}", decode_text(&after));

        // Another parser reads the new values as strings, and everything else as before.
        let read_values = |bytes| unwrap(serde_yaml::from_str(&decode_text(bytes)).unwrap());
        let mut expected = read_values(&before);
        expected["image"]["tag"] = written_tag.into();
        if digest_style.is_some() {
            expected["image"]["digest"] = pin.digest.as_str().into();
        }
        prop_assert_eq!(read_values(&after), expected);
    }
}

#[test]
fn aliases_that_would_expand_without_end_are_walked_once_in_every_format() {
    let levels: String = (1..100)
        .map(|n| format!("a{n}: &a{n} {{<<: [*a{0}, *a{0}], b: [*a{0}]}}\n", n - 1))
        .collect();
    let uses = "services: *a99\nconfig: *a99\ncontainerDefinitions: [*a0]\n\
                images: [*a99]\npatches: [*a99, *a99]\n";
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
