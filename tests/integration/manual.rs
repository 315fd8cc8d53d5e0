//! Keeps the manual, the examples and the schemas true.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::world::World;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(project(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    [files(".", "md"), files("docs", "md")].concat()
}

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
    assert!(
        written.len() >= 2 && written[0] != written[1],
        "{}",
        ran.out
    );
    assert_eq!(
        fs::read_dir(temporary).unwrap().count()
            + fs::read_dir(&world.env["HOME"]).unwrap().count(),
        0
    );
}

#[test]
fn the_schemas_on_file_are_the_programs() {
    for (file, args) in [
        ("tagpin", &["schema"][..]),
        ("repository", &["schema", "--repository"]),
    ] {
        let file = format!("config/{file}.schema.json");
        let is_current =
            World::new().tagpin(args).exits(0).out == fs::read_to_string(project(&file)).unwrap();
        assert!(is_current, "run: cargo run -- {} > {file}", args.join(" "));
    }
}

#[test]
fn every_example_is_a_valid_config() {
    let world = World::new();
    let mut examples = files("config", "yaml");
    for (page, text) in pages() {
        let blocks = captures(
            r"(?s)```yaml\n((?:version: 1|policies:|registries:|repositories:)\n.*?)```",
            &text,
        );
        let whole = |block: String| {
            if block.starts_with("version") {
                block
            } else {
                format!("version: 1\n{block}")
            }
        };
        examples.extend(blocks.into_iter().map(|block| (page.clone(), whole(block))));
    }
    assert!(examples.len() > 3);
    for (source, text) in examples {
        let is_own = source.ends_with("repository.tagpin.yaml") || text.contains("\nexclude:");
        let (config, own) = if is_own {
            ("version: 1", &*text)
        } else {
            (&*text, "version: 1")
        };
        let (config, tree) = (
            world.folder(&[("c.yaml", config)]).join("c.yaml"),
            world.folder(&[(".tagpin.yaml", own)]),
        );
        let ran = world.pin(&tree, config.to_str().unwrap());
        assert_eq!(ran.code, Some(0), "{}: {}", source.display(), ran.text());
    }
}

#[test]
fn every_command_and_option_is_documented_and_completed() {
    let (world, page) = (
        World::new(),
        fs::read_to_string(project("docs/commands.md")).unwrap(),
    );
    let completions = world.tagpin(&["completions", "bash"]).exits(0).out;
    let commands = captures(r"(?m)^  ([a-z]+)  ", &world.tagpin(&["--help"]).out);
    assert!(commands.len() > 5);
    for command in commands.iter().filter(|command| *command != "help") {
        assert!(
            page.contains(&format!("## `{command}`")) && completions.contains(command),
            "{command}"
        );
        for option in captures(
            r"(?m)^ +(?:-\w, )?(--[a-z-]+)",
            &world.tagpin(&[command, "--help"]).out,
        ) {
            assert!(
                option == "--help" || page.contains(&option),
                "{command} {option}"
            );
        }
    }
}

#[test]
fn every_config_key_is_documented() {
    fn keys(schema: &Value, found: &mut Vec<String>) {
        found.extend(
            schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|keys| keys.keys().cloned()),
        );
        let below = schema.as_object().into_iter().flat_map(|map| map.values());
        below
            .chain(schema.as_array().into_iter().flatten())
            .for_each(|child| keys(child, found));
    }
    let (mut found, manual) = (
        Vec::new(),
        pages()
            .into_iter()
            .map(|(_, text)| text)
            .collect::<String>(),
    );
    keys(&World::new().tagpin(&["schema"]).json(), &mut found);
    assert!(found.len() > 20);
    found.retain(|key| {
        !Regex::new(&format!(r"[`.{{]{key}[`.:]"))
            .unwrap()
            .is_match(&manual)
    });
    assert_eq!(found, [""; 0], "these keys are in no page");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for (page, text) in pages() {
        for target in captures(r"\]\(([^):#]+)[#)]", &text) {
            assert!(
                page.parent().unwrap().join(&target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
