//! Checks that the manual, the example configs and the published schemas agree with the binary.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::world::World;

/// A text file of this project.
#[derive(Clone)]
struct Document {
    path: PathBuf,
    text: String,
}

fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files with this extension that stand directly in a folder of the project.
fn documents(folder: &str, extension: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    for entry in fs::read_dir(project_path(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|found| found == extension) {
            let text = fs::read_to_string(&path).unwrap();
            documents.push(Document { path, text });
        }
    }
    documents
}

/// The Markdown pages at the project's root and in `docs/`.
fn pages() -> Vec<Document> {
    [documents(".", "md"), documents("docs", "md")].concat()
}

/// The configs in `config/` and in the pages' YAML blocks. A block that shows only a part of a
/// config is given the `version` that it lacks.
fn example_configs() -> Vec<Document> {
    let config_block = r"(?s)```yaml\n((?:version: 1|policies:|registries:|repositories:)\n.*?)```";
    let mut examples = documents("config", "yaml");
    for page in pages() {
        for mut text in captures(config_block, &page.text) {
            if !text.starts_with("version") {
                text.insert_str(0, "version: 1\n");
            }
            let path = page.path.clone();
            examples.push(Document { path, text });
        }
    }
    examples
}

/// The name of every property in a JSON schema, at any depth.
fn property_names(schema: &Value) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        names.extend(properties.keys().cloned());
    }
    match schema {
        Value::Object(children) => names.extend(children.values().flat_map(property_names)),
        Value::Array(children) => names.extend(children.iter().flat_map(property_names)),
        _ => {}
    }
    names
}

/// The first group of each match of `pattern`.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn the_demo_needs_nothing_and_leaves_nothing() {
    let mut world = World::new();
    let temporary = world.folder(&[]);
    world.set("TMPDIR", temporary.display());
    world.set("PATH", "");
    let ran = world.tagpin(&["demo"]).exits(0).says("1 site: 1 current");
    let written = captures(r"(?m)^\+ +image: \S+@(sha256:\w{64})", &ran.out);
    assert!(written.len() >= 2, "{}", ran.out);
    assert!(written[0] != written[1], "{}", ran.out);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    assert_eq!(fs::read_dir(&world.env["HOME"]).unwrap().count(), 0);
}

#[test]
fn the_schemas_on_file_are_the_programs() {
    for (file, args) in [
        ("tagpin", &["schema"][..]),
        ("repository", &["schema", "--repository"]),
    ] {
        let file = format!("config/{file}.schema.json");
        let printed = World::new().tagpin(args).exits(0).out;
        let on_file = fs::read_to_string(project_path(&file)).unwrap();
        let is_current = printed == on_file;
        assert!(is_current, "run: cargo run -- {} > {file}", args.join(" "));
    }
}

#[test]
fn every_example_is_a_valid_config() {
    let world = World::new();
    let examples = example_configs();
    assert!(examples.len() > 3);
    for Document { path, text } in examples {
        // An example is either the operator's config or a repository's own `.tagpin.yaml`.
        let is_own = path.ends_with("repository.tagpin.yaml") || text.contains("\nexclude:");
        let mut operators = "version: 1";
        let mut own = "version: 1";
        if is_own {
            own = &text;
        } else {
            operators = &text;
        }
        let config = world.folder(&[("c.yaml", operators)]).join("c.yaml");
        let tree = world.folder(&[(".tagpin.yaml", own)]);
        let ran = world.pin(&tree, config.to_str().unwrap());
        assert_eq!(ran.code, Some(0), "{}: {}", path.display(), ran.text());
    }
}

#[test]
fn every_command_and_option_is_documented_and_completed() {
    let world = World::new();
    let page = fs::read_to_string(project_path("docs/commands.md")).unwrap();
    let completions = world.tagpin(&["completions", "bash"]).exits(0).out;
    let commands = captures(r"(?m)^  ([a-z]+)  ", &world.tagpin(&["--help"]).out);
    assert!(commands.len() > 5);
    for command in commands.iter().filter(|command| *command != "help") {
        assert!(page.contains(&format!("## `{command}`")), "{command}");
        assert!(completions.contains(command), "{command}");
        let help = world.tagpin(&[command, "--help"]).out;
        for option in captures(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &help) {
            assert!(
                option == "--help" || page.contains(&option),
                "{command} {option}"
            );
        }
    }
}

#[test]
fn every_config_key_is_documented() {
    let manual: String = pages().into_iter().map(|page| page.text).collect();
    let schema = World::new().tagpin(&["schema"]).json();
    let keys = property_names(&schema);
    assert!(keys.len() > 20);

    let mut undocumented = Vec::new();
    for key in keys {
        let mention = Regex::new(&format!(r"[`.{{]{key}[`.:]")).unwrap();
        if !mention.is_match(&manual) {
            undocumented.push(key);
        }
    }
    assert!(
        undocumented.is_empty(),
        "these keys are in no page: {undocumented:?}"
    );
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in pages() {
        let folder = page.path.parent().unwrap();
        for target in captures(r"\]\(([^):#]+)[#)]", &page.text) {
            assert!(
                folder.join(&target).exists(),
                "{}: {target}",
                page.path.display()
            );
        }
    }
}
