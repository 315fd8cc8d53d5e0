//! Checks that the manual, the example configs and the published schemas agree with the binary.

mod keys;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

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

/// Fails unless a generated file of the project has this text. With `TAGPIN_REGENERATE` set, it
/// writes the file first.
fn assert_is_current(file: &str, text: &str) {
    let path = project_path(file);
    if std::env::var_os("TAGPIN_REGENERATE").is_some() {
        fs::write(&path, text).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == text;
    assert!(
        is_current,
        "{file} is stale; run: TAGPIN_REGENERATE=1 tests/run manual"
    );
}

/// The anchor that GitHub and Gitea give to each heading of a page.
fn anchors(page: &str) -> Vec<String> {
    let dropped = Regex::new(r"[^\w -]").unwrap();
    captures(r"(?m)^#+ (.+)$", page)
        .iter()
        .map(|heading| dropped.replace_all(heading, "").replace(' ', "-"))
        .map(|anchor| anchor.to_lowercase())
        .collect()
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
        let printed = World::new().tagpin(args).exits(0).out;
        assert_is_current(&format!("config/{file}.schema.json"), &printed);
    }
}

#[test]
fn the_reference_of_keys_is_the_schemas() {
    let schema = World::new().tagpin(&["schema"]).json();
    assert_is_current("docs/keys.md", &keys::page(&schema));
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
fn every_link_between_pages_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in captures(r"\]\(([^):]+)\)", &page.text) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.path.clone()
            } else {
                page.path.parent().unwrap().join(file)
            };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap();
                anchors(&text).iter().any(|found| found == anchor)
            };
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
