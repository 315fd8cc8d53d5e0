//! Adds, updates and removes pins in generated files, and has another parser read each result.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use serde_yaml::Value;

use super::*;
use crate::text::decode_text;

/// Entries of a person's. `KEY` stands for a key of its own, and a tab for one level of indent.
const ENTRIES: [&str; 14] = [
    "KEY: 1\n",
    "KEY: größe # note\n\n",
    "KEY:\n",
    "# About this.\nKEY: 'a'\n# After it.\n",
    "KEY:\n\tinner: 1\n\t# Within it.\n",
    "KEY:\n- 1\n- a: 1\n  b:\n",
    "KEY:\n\t- 1\n\t-\n",
    "KEY: |\n\ttext\n\t# more text\n\n",
    "KEY: |+\n\ttext\n\n\n",
    "KEY: |+\n\n",
    "KEY: >-\n\ttext\n",
    "KEY: [a,\n\tb]\n",
    "KEY: one\n\ttwo\n",
    "KEYImage: acme/other:1\n",
];
const KEYS: [&str; 6] = [
    "tag",
    "image/tag",
    "image/sha",
    "a/b/digest",
    "a/suffix",
    "on/reference",
];
const SELECTED: [&str; 3] = ["acme/web:1.4", "acme/web:1.5", "busybox"];
const PIN_COUNT: usize = KEYS.len() + SELECTED.len();

/// How the values begin. They are missing if this is empty.
const VALUES_HEADERS: [&str; 5] = [
    "",
    "values:\n",
    "values: |\n",
    "values: |-\n",
    "values: |+\n",
];

const ENCODINGS: [fn(&str) -> Vec<u8>; 3] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| {
        let units = std::iter::once(0xFEFF).chain(text.encode_utf16());
        units.flat_map(u16::to_le_bytes).collect()
    },
];

fn indented(block: &str) -> String {
    let lines = block.split_inclusive('\n');
    let indent = |line: &str| {
        if line == "\n" {
            line.into()
        } else {
            format!("\t{line}")
        }
    };
    lines.map(indent).collect()
}

fn any_entries(prefix: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(select(&ENTRIES[..]), 0..3).prop_map(move |entries| {
        let numbered = entries.iter().enumerate();
        numbered
            .map(|(number, entry)| entry.replace("KEY", &format!("{prefix}{number}")))
            .collect()
    })
}

prop_compose! {
    fn any_spec()(
        header in select(&VALUES_HEADERS[..]),
        values in any_entries("v"),
        image in prop::option::of(any_entries("i")),
        renderers in select(&["", "postRenderers:\n", "postRenderers:\n- kustomize: {}\n"][..]),
        others in any_entries("s"),
    ) -> String {
        let mut values = values;
        if let Some(image) = image {
            values += &format!("image:\n{}", indented(&image));
        }
        let values = if header.is_empty() { String::new() } else { indented(&values) };
        format!("{renderers}{header}{values}{others}")
    }
}

prop_compose! {
    fn any_file()(
        spec in any_spec(),
        width in 1..5_usize,
        line_end in select(&["\n", "\r\n"][..]),
        ending in select(&["", "---\nnext: 1\n", "last: 1"][..]),
        encoding in 0..ENCODINGS.len(),
    ) -> Vec<u8> {
        let text = format!("{RELEASE}spec:\n{}{ending}", indented(&spec));
        ENCODINGS[encoding](&text.replace('\t', &" ".repeat(width)).replace('\n', line_end))
    }
}

fn new_site(number: usize) -> Site {
    match KEYS.get(number) {
        Some(keys) => value_pin(release_values(), keys),
        None => selector(SELECTED[number - KEYS.len()]),
    }
}

/// Each scalar that is not null in the first document's `spec`, by the keys that lead to it.
fn scalars(bytes: &[u8]) -> BTreeMap<String, Value> {
    fn collect(path: &str, value: &Value, found: &mut BTreeMap<String, Value>) {
        match value {
            Value::String(text) if path == "/values" => {
                collect(path, &serde_yaml::from_str(text).unwrap(), found);
            }
            Value::Mapping(map) => {
                for (key, value) in map {
                    collect(&format!("{path}/{}", key.as_str().unwrap()), value, found);
                }
            }
            Value::Sequence(items) => {
                for (index, item) in items.iter().enumerate() {
                    let name = item["name"]
                        .as_str()
                        .map_or(index.to_string(), |name| name.trim_end_matches('$').into());
                    collect(&format!("{path}/{name}"), item, found);
                }
            }
            Value::Null => {}
            _ => drop(found.insert(path.into(), value.clone())),
        }
    }
    let text = decode_text(bytes);
    let document: Value = serde_yaml::from_str(text.split("---").next().unwrap()).unwrap();
    let mut found = BTreeMap::new();
    collect("", &document["spec"], &mut found);
    found
}

/// Checks that `edited` has the data of `original`, with the `present` pins at this digest.
fn assert_data(original: &[u8], edited: &[u8], present: &[bool], digest: &Digest) {
    let text = decode_text(edited);
    let mut found = scalars(edited);
    let mut take = |ending: &str| {
        let path = found.keys().find(|path| path.ends_with(ending)).cloned();
        found
            .remove(&path.unwrap_or_else(|| panic!("no {ending} in\n{text}")))
            .unwrap()
    };
    for number in (0..PIN_COUNT).filter(|number| present[*number]) {
        let value = if let Some(keys) = KEYS.get(number) {
            take(&format!("/values/{keys}"))
        } else {
            let item = format!("/kustomize/images/{}", SELECTED[number - KEYS.len()]);
            take(&format!("{item}/name"));
            take(&format!("{item}/newTag"));
            take(&format!("{item}/digest"))
        };
        assert!(value.as_str().unwrap().ends_with(digest.hex()), "{text}");
    }
    assert_eq!(found, scalars(original), "{text}");
}

proptest! {
    #![proptest_config(crate::testing::seeded(192))]

    /// In each round, the pins that are wanted are added or updated, and the others are removed.
    #[test]
    fn pins_come_and_go_in_any_order_and_leave_the_original_bytes(
        original in any_file(),
        rounds in prop::collection::vec(any::<[bool; PIN_COUNT]>(), 1..4),
    ) {
        let mut bytes = original.clone();
        for (round, wanted) in rounds.into_iter().chain([[false; PIN_COUNT]]).enumerate() {
            let kept = pins_of(&bytes, &Upkeep::Keep);
            let removed = pins_of(&bytes, &Upkeep::Remove);
            let mut edits = Vec::new();
            for (number, is_wanted) in wanted.into_iter().enumerate() {
                let new = new_site(number);
                match kept.iter().position(|site| site.id() == new.id()) {
                    Some(position) if is_wanted => edits.push(kept[position].clone()),
                    Some(position) => edits.push(removed[position].clone()),
                    None if is_wanted => edits.push(new),
                    None => {}
                }
            }
            let digest = Digest::of(&round.to_le_bytes());
            let result = apply_digest(&bytes, &edits, &digest);
            bytes = result.unwrap_or_else(|error| panic!("{error} in\n{}", decode_text(&bytes)));
            assert_data(&original, &bytes, &wanted, &digest);
        }
        prop_assert_eq!(decode_text(&bytes), decode_text(&original));
        prop_assert_eq!(bytes, original);
    }
}

#[test]
fn a_file_keeps_its_line_ends_and_gets_no_final_one() {
    let pin = [value_pin(values_file(), "image/tag")];
    for line_end in ["\n", "\r\n", "\r"] {
        let before = format!("a: 1{line_end}b: 2");
        let after = filled("a: 1\nb: 2\nimage: ADDED\n  TAG_PIN").replace('\n', line_end);
        assert_eq!(apply(&before, &pin).as_ref(), Ok(&after));
        assert_eq!(apply(&after, &pins_of(&after, &Upkeep::Remove)), Ok(before));
    }
}

#[test]
fn forty_pins_go_into_a_large_file_in_one_call() {
    let before: String = (0..2000)
        .map(|number| format!("key{number}:\n  a: 1\n"))
        .collect();
    let pin = |number: usize| value_pin(values_file(), &format!("key{}/image/tag", number * 50));
    let after = apply(&before, &(0..40).map(pin).collect::<Vec<_>>()).unwrap();
    let written = pins_of(&after, &Upkeep::Remove);
    assert_eq!(written.len(), 40);
    assert_eq!(apply(&after, &written), Ok(before));
}
