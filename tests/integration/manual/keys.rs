//! Writes the reference of config keys, `docs/keys.md`, from the descriptions in the JSON Schema.

use std::collections::BTreeMap;

use serde_json::Value;

const INTRODUCTION: &str = "\
# Keys

This page lists every key of [the config](configuration.md). It is generated from the descriptions in `tagpin schema`,
so change those and not this file. Keys in bold are required.
";

/// The whole page for this schema.
pub fn page(schema: &Value) -> String {
    let mut page = Page {
        schema,
        kinds: BTreeMap::new(),
        // `defaults` has the same keys and comes first, but readers look for them under `policies`.
        section_paths: BTreeMap::from([("Policy".into(), "policies".into())]),
    };
    let sections = page.sections("", schema);
    let mut text = format!("{INTRODUCTION}{sections}\n## Kinds of value\n\n");
    for (kind, description) in &page.kinds {
        text.push_str(&format!("- **{kind}**: {description}\n"));
    }
    text
}

struct Page<'a> {
    schema: &'a Value,
    /// The description of each named kind of value that a key has used, such as "duration".
    kinds: BTreeMap<String, String>,
    /// The key under which each type of map is described. Other keys of that type link there.
    section_paths: BTreeMap<String, String>,
}

/// What the table says about the values of one key.
#[derive(Default)]
struct Values<'a> {
    /// Each form that a value may take.
    forms: Vec<String>,
    /// A sentence for each word that the key accepts.
    explanations: Vec<String>,
    /// The maps whose own keys get a section.
    maps: Vec<&'a Value>,
}

impl<'a> Page<'a> {
    /// The table of one map's keys, followed by the sections of the maps below it.
    fn sections(&mut self, path: &str, map: &'a Value) -> String {
        let mut text = if path.is_empty() {
            "\n## Top level\n\n".to_owned()
        } else {
            format!("\n## `{path}`\n\n")
        };
        if !path.is_empty() && map["description"].is_string() {
            text.push_str(&format!("{}\n\n", description(map)));
        }
        text.push_str("| Key | Value | Meaning |\n|---|---|---|\n");

        let mut below = String::new();
        for (key, property) in map["properties"].as_object().unwrap() {
            let own_path = format!("{path}.{key}");
            let own_path = own_path.trim_start_matches('.');
            let values = self.values(own_path, property);
            text.push_str(&row(map, key, &values));
            for inner in values.maps {
                below.push_str(&self.sections(own_path, inner));
            }
        }
        text + &below
    }

    fn values(&mut self, path: &str, node: &'a Value) -> Values<'a> {
        if let Some(reference) = node["$ref"].as_str() {
            return self.named_values(path, reference);
        }
        let mut values = Values::default();
        if let Some(alternatives) = alternatives(node) {
            for alternative in alternatives {
                let more = self.values(path, alternative);
                values.forms.extend(more.forms);
                values.explanations.extend(more.explanations);
                values.maps.extend(more.maps);
            }
        } else if node["items"].is_object() {
            values = self.values(path, &node["items"]);
            values.forms = vec![format!("list of {}", values.forms.join(", "))];
        } else if node["properties"].is_object() {
            values.forms.push(link_to_section(path));
            values.maps.push(node);
        } else {
            values.forms = plain_forms(node);
            if node["const"].is_string() && node["description"].is_string() {
                let explanation = format!("{}: {}", values.forms[0], description(node));
                values.explanations.push(explanation);
            }
        }
        values
    }

    /// A described type that is neither a map nor a choice of words is explained once, at the end
    /// of the page.
    fn named_values(&mut self, path: &str, reference: &str) -> Values<'a> {
        let name = reference.trim_start_matches("#/$defs/");
        let definition = &self.schema["$defs"][name];
        let first_form = alternatives(definition).map_or(definition, |forms| &forms[0]);
        let is_choice = first_form["const"].is_string() || first_form["enum"].is_array();
        let is_map = definition["properties"].is_object();
        if is_map {
            let section_path = self.section_paths.entry(name.into()).or_insert(path.into());
            if section_path != path {
                return Values {
                    forms: vec![link_to_section(section_path)],
                    ..Values::default()
                };
            }
        }
        if is_choice || is_map || definition["description"].is_null() {
            return self.values(path, definition);
        }
        let kind = in_words(name);
        self.kinds.insert(kind.clone(), description(definition));
        Values {
            forms: vec![format!("[{kind}](#kinds-of-value)")],
            ..Values::default()
        }
    }
}

fn row(map: &Value, key: &str, values: &Values) -> String {
    let required = map["required"].as_array().into_iter().flatten();
    let name = if required.into_iter().any(|required| required == key) {
        format!("**`{key}`**")
    } else {
        format!("`{key}`")
    };
    let mut meaning = vec![description(&map["properties"][key])];
    assert!(!meaning[0].is_empty(), "`{key}` needs a doc comment");
    meaning.extend_from_slice(&values.explanations);
    let meaning = meaning.join("<br>").replace('|', "\\|");
    format!("| {name} | {} | {meaning} |\n", values.forms.join(", "))
}

fn link_to_section(path: &str) -> String {
    let anchor = path.replace('.', "").to_lowercase();
    format!("[keys](#{anchor})")
}

fn alternatives(node: &Value) -> Option<&Vec<Value>> {
    node["anyOf"].as_array().or(node["oneOf"].as_array())
}

/// The words that a value may be, or else its type. `null` only means that a key is optional.
fn plain_forms(node: &Value) -> Vec<String> {
    let as_code = |word: &Value| format!("`{}`", word.to_string().trim_matches('"'));
    if !node["const"].is_null() {
        return vec![as_code(&node["const"])];
    }
    if let Some(words) = node["enum"].as_array() {
        return words.iter().map(as_code).collect();
    }
    let first_type = node["type"].get(0).unwrap_or(&node["type"]);
    match first_type.as_str() {
        Some("null") => Vec::new(),
        Some("string") => vec!["text".into()],
        Some("integer") => vec!["number".into()],
        Some("boolean") => vec!["`true`, `false`".into()],
        _ => panic!("the reference cannot describe {node}"),
    }
}

fn description(node: &Value) -> String {
    let text = node["description"].as_str().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `ImageGlob` becomes `image glob`.
fn in_words(type_name: &str) -> String {
    let mut words = String::new();
    for letter in type_name.chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}
