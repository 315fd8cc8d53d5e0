//! Tests of comparisons. The tests of pull request texts use the helpers here too.

use serde_json::{Value, json};

use super::*;
use crate::decide::{Answer, Question};
use crate::image::Layer;

fn name() -> Name {
    "ghcr.io/acme/app".parse().unwrap()
}

/// An image with this config, these labels under `org.opencontainers.image.`, and a layer of 1 MB
/// for each letter.
pub fn details(runtime: Value, labels: &[(&str, &str)], layers: &str) -> Details {
    let labels = labels
        .iter()
        .map(|(key, text)| (format!("org.opencontainers.image.{key}"), (*text).into()));
    Details {
        created: None,
        labels: labels.collect(),
        layers: layers.bytes().map(layer).collect(),
        diff_ids: layers.chars().map(String::from).collect(),
        runtime: runtime.as_object().cloned().unwrap(),
    }
}

fn layer(letter: u8) -> Layer {
    Layer {
        digest: Digest::of(&[letter]),
        size: 1_000_000,
    }
}

/// Adds an index with an image for each of these platforms, and gives its digest.
fn publish(facts: &mut Facts, images: &[(&str, &Details)]) -> Digest {
    let mut variants = Variants::default();
    for (platform, details) in images {
        let digest = Digest::of(format!("{platform}{details:?}").as_bytes());
        let answer = Answer::Details(Fact::Known(Arc::new((*details).clone())));
        facts.learn(Question::Details(name(), digest.clone()), answer);
        variants.images.push(Variant {
            platform: (*platform).into(),
            digest,
        });
    }
    let digest = Digest::of(format!("{variants:?}").as_bytes());
    facts.learn(
        Question::Variants(name(), digest.clone()),
        Answer::Variants(Fact::Known(Arc::new(variants))),
    );
    digest
}

/// Compares two indexes, each given as its platforms and their images.
pub fn of_indexes(old: &[(&str, &Details)], new: &[(&str, &Details)]) -> Comparison {
    let mut facts = Facts::default();
    let old = publish(&mut facts, old);
    let new = publish(&mut facts, new);
    compare(&name(), Some(&old), &new, &facts).unwrap()
}

/// Compares two images of one platform.
pub fn of(old: &Details, new: &Details) -> Comparison {
    of_indexes(&[("linux/amd64", old)], &[("linux/amd64", new)])
}

#[test]
fn every_kind_of_change_is_told_and_no_environment_value_is() {
    let source = ("source", "https://github.com/acme/app");
    let old = details(
        json!({
            "User": "app",
            "Cmd": ["serve"],
            "ExposedPorts": {"80/tcp": {}},
            "Env": ["A=s3cret", "B=1", "C=1"],
        }),
        &[
            source,
            ("version", "1.0"),
            ("revision", "aaaaaaa"),
            ("created", "2026-01-02T03:04:05Z"),
        ],
        "ab",
    );
    let new = details(
        json!({
            "Entrypoint": ["/init", "a b"],
            "Volumes": {"/data": {}},
            "Env": ["A=t0ken", "C=1", "D=1"],
            "Shell": ["sh"],
        }),
        &[source, ("version", "1.1\x1b[2J"), ("revision", "bbbbbbb")],
        "acd",
    );
    let comparison = of_indexes(
        &[("linux/amd64", &old), ("linux/arm64", &old)],
        &[("linux/s390x", &new), ("linux/amd64", &new)],
    );
    let expected = [
        "warning: it now runs as root",
        "warning: it is no longer built for linux/arm64",
        r"version: 1.0 → 1.1\u{1b}[2J",
        "revision: aaaaaaa → bbbbbbb",
        "source changes: https://github.com/acme/app/compare/aaaaaaa...bbbbbbb",
        "built: 2026-01-02 03:04 UTC → (not set)",
        "platforms: linux/amd64, linux/s390x",
        "platforms added: linux/s390x",
        "compared: linux/amd64",
        "compressed size: 2.0 MB → 3.0 MB",
        "layers: 1 of 3 shared",
        "user: app → (not set)",
        r#"entrypoint: (not set) → ["/init","a b"]"#,
        r#"command: ["serve"] → (not set)"#,
        "ports: removed 80/tcp",
        "volumes: added /data",
        "environment: added D; removed B; changed A",
        "other settings: added Shell",
    ];
    assert_eq!(comparison.lines(), expected);
    let json = serde_json::to_string(&comparison).unwrap();
    assert!(
        !json.contains("s3cret") && !json.contains("t0ken"),
        "{json}"
    );
}

#[test]
fn root_is_known_by_every_spelling_and_only_a_change_to_it_counts() {
    let user = |user| details(json!({"User": user}), &[], "a");
    for root in ["", "root", "0", "00", "0:1000", "root:root"] {
        assert!(of(&user("1000:0"), &user(root)).becomes_root(), "{root}");
        assert!(!of(&user(""), &user(root)).becomes_root(), "{root}");
    }
    assert!(!of(&user("app"), &user("rootless")).becomes_root());
}

#[test]
fn a_rebuild_has_the_same_layers_settings_and_platforms() {
    let old = details(
        json!({"Cmd": ["a"], "Volumes": null, "Image": "1"}),
        &[("version", "1")],
        "ab",
    );
    let relabelled = details(
        json!({"Cmd": ["a"], "Image": "2"}),
        &[("version", "2")],
        "ab",
    );
    assert!(of(&old, &relabelled).rebuilt);
    assert!(!of(&old, &details(json!({"Cmd": ["a"]}), &[], "ac")).rebuilt);
    assert!(!of(&old, &details(json!({"Cmd": ["b"]}), &[], "ab")).rebuilt);
    assert!(
        !of_indexes(
            &[("linux/amd64", &old), ("linux/arm64", &old)],
            &[("linux/amd64", &relabelled)]
        )
        .rebuilt
    );
}

#[test]
fn the_platform_that_changed_is_the_one_compared() {
    let old = details(json!({}), &[], "a");
    let new = details(json!({}), &[], "b");
    let comparison = of_indexes(
        &[("linux/amd64", &old), ("linux/arm64", &old)],
        &[("linux/amd64", &old), ("linux/arm64", &new)],
    );
    assert_eq!(comparison.platform.as_deref(), Some("linux/arm64"));
    assert!(!comparison.rebuilt);

    let respelt = of_indexes(&[("linux/arm64/v8", &old)], &[("linux/arm64", &new)]);
    assert!(respelt.platforms_lost.is_empty());
}

#[test]
fn a_rebuild_of_one_platform_hides_no_change_in_another() {
    let old = details(json!({"User": "app"}), &[("version", "1")], "a");
    let relabelled = details(json!({"User": "app"}), &[("version", "2")], "a");
    let changed = details(json!({"User": "root"}), &[], "b");
    for platforms in [
        ["linux/amd64", "linux/arm64"],
        ["windows/amd64", "windows/amd64"],
    ] {
        let [one, two] = platforms;
        let with_second_image = |second| {
            of_indexes(
                &[(one, &old), (two, &old)],
                &[(one, &relabelled), (two, second)],
            )
        };
        assert!(with_second_image(&relabelled).rebuilt);
        assert!(with_second_image(&old).rebuilt);
        let comparison = with_second_image(&changed);
        assert!(!comparison.rebuilt);
        assert!(comparison.becomes_root());
        assert_eq!(comparison.platform.as_deref(), Some(two));
    }
}

/// The link from a build of the commit `aaaaaaa` of `old_source` to this build.
fn link(old_source: &str, source: &str, revision: &str) -> Option<String> {
    let old_labels = [("source", old_source), ("revision", "aaaaaaa")];
    let new_labels = [("source", source), ("revision", revision)];
    let old = details(json!({}), &old_labels, "a");
    let new = details(json!({}), &new_labels, "b");
    of(&old, &new).source_changes
}

#[test]
fn the_link_needs_a_plain_https_source_and_two_commits() {
    for (source, project) in [
        (
            "https://github.com/acme/app.git#1234:mainline/debian",
            "https://github.com/acme/app",
        ),
        (
            "https://github.com/acme/app/tree/main/web/",
            "https://github.com/acme/app",
        ),
        (
            "https://gitlab.com/a/b/c/-/tree/main",
            "https://gitlab.com/a/b/c/-",
        ),
        (
            "https://git.example:8443/a/b",
            "https://git.example:8443/a/b",
        ),
    ] {
        assert_eq!(
            link(source, source, "bbbbbbb"),
            Some(format!("{project}/compare/aaaaaaa...bbbbbbb"))
        );
    }
    for source in [
        "http://github.com/a/b",
        "javascript:alert(1)",
        "git@github.com:a/b.git",
        "https://user:password@github.com/a/b",
        "https://github.com/a/b)[x](y",
        "https://github.com/a/b\n/merge",
        "https://github.com/a/b?x=1",
        "https://a(b).example/a/b",
        "https://github.com",
    ] {
        assert_eq!(link(source, source, "bbbbbbb"), None, "{source}");
    }
    let source = "https://github.com/a/b";
    for revision in ["main", "bbbbbbb)", "abc", "aaaaaaa"] {
        assert_eq!(link(source, source, revision), None, "{revision}");
    }
    assert_eq!(link("https://github.com/a/other", source, "bbbbbbb"), None);
}

#[test]
fn what_cannot_be_read_is_a_gap_and_the_rest_is_still_told() {
    let mut facts = Facts::default();
    let new = publish(
        &mut facts,
        &[("linux/amd64", &details(json!({}), &[("version", "2")], "a"))],
    );
    let old = Digest::of(b"old");
    let question = Question::Variants(name(), old.clone());
    assert_eq!(
        compare(&name(), Some(&old), &new, &facts),
        Err(MissingFacts(vec![question.clone()]))
    );
    for (fact, may_improve) in [
        (Fact::Absent, false),
        (Fact::Unknown(crate::testing::outage("503")), true),
    ] {
        facts.learn(question.clone(), Answer::Variants(fact));
        let comparison = compare(&name(), Some(&old), &new, &facts).unwrap();
        assert_eq!(comparison.gaps.len(), 1);
        assert_eq!(comparison.may_improve, may_improve);
        assert_eq!(comparison.lines()[0], "version: 2");
    }
    let new_alone = compare(&name(), None, &new, &facts).unwrap();
    assert!(new_alone.gaps.is_empty());
}
