//! Tests of how the mistakes in a whole config file are found and worded.

use crate::config::{Config, Invalid, OwnConfig};

fn mistakes(text: &str) -> Vec<String> {
    let invalid = Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref()).unwrap_err();
    invalid.to_string().lines().map(String::from).collect()
}

#[test]
fn every_mistake_is_found_in_one_run_with_its_line() {
    let found = mistakes(
        "version: 1
repositories:
  - name: a
    ulr: https://example.com/a.git
  - name: b
    url: https://example.com/b.git
    scedule: 5m
    exclude: [ok, '[', '{']
  - name: b
    url: https://example.com/c.git
  - url: https://example.com/d.git
policies:
  - name: p
    pause: maybe
    images: nginx
",
    );
    let expected = [
        "c.yaml:4: repositories[0].ulr: unknown key; did you mean `url`?",
        "c.yaml:7: repositories[1].scedule: unknown key; did you mean `schedule`?",
        "c.yaml:8: repositories[1].exclude[1]: \"[\" is not a glob",
        "c.yaml:8: repositories[1].exclude[2]: \"{\" is not a glob",
        "c.yaml:9: repositories[2].name: another repository has this name",
        "c.yaml:11: repositories[3]: `name` is missing; add it",
        "c.yaml:14: policies[0].pause: this must be `true` or `false`",
        "c.yaml:15: policies[0].images: this must be a list",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn a_chart_is_a_url_with_a_version_or_else_a_path_inside_the_repository() {
    let config = |chart: &str| format!("version: 1\npolicies:\n  - name: a\n    chart: {chart}\n");
    for (chart, key, words) in [
        ("{url: 'oci://r.example/web'}", "url", "`version` too"),
        (
            "{url: 'https://r.example', version: '1'}",
            "url",
            "the chart's name",
        ),
        (
            "{url: 'r.example/web', version: '1'}",
            "url",
            "repository's URL",
        ),
        (
            "{url: 'https://me:hunter2@r.example/web', version: '1'}",
            "url",
            "no login",
        ),
        ("{path: ../web}", "path", "from the repository's root"),
        ("{path: /web}", "path", "from the repository's root"),
        ("{path: web, version: '1'}", "path", "either"),
        ("{}", "path", "either"),
    ] {
        let found = mistakes(&config(chart)).join("\n");
        let start = format!("c.yaml:4: policies[0].chart.{key}: ");
        assert!(
            found.starts_with(&start) && found.contains(words),
            "{found}"
        );
        assert!(!found.contains("hunter2"), "{found}");
    }
    for chart in [
        "{url: 'https://r.example/web', version: 1.x}",
        "{path: charts/web}",
    ] {
        OwnConfig::parse(OwnConfig::PATH, config(chart).as_bytes()).unwrap();
    }
}

#[test]
fn a_pasted_secret_is_refused_once_and_not_repeated() {
    for section in [
        "repositories: [{name: a, url: 'https://example.com/a', auth: {token: hunter2}}]",
        "repositories: [{name: a, url: 'https://example.com/a', auth: hunter2}]",
        "repositories: [{name: a, url: 'https://me:hunter2@example.com/a'}]",
        "registries: [{host: ghcr.io, username: me, password: hunter2}]",
    ] {
        let found = mistakes(&format!("version: 1\n{section}"));
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(!found[0].contains("hunter2"), "{found:?}");
    }
}

#[test]
fn an_empty_or_broken_file_says_what_to_do() {
    assert_eq!(mistakes(""), ["c.yaml:1: `version` is missing; add it"]);
    assert!(mistakes("version: 2")[0].contains("upgrade tagpin"));
    assert!(mistakes("version: 1\nlisten: [\n")[0].contains("not valid YAML"));
    assert!(mistakes("version: 1\npolicies:\n\t- name: a\n")[0].ends_with("not tabs"));
    assert!(mistakes("version:\u{a0}1\npolicies: []\n")[0].contains("no-break space"));
    assert!(mistakes("version: '1'")[0].ends_with("a whole number, without quotes"));
}

/// Parses `count` policies that each copy a list of `count` patterns, followed by the text `end`.
fn parse_with_aliases(count: usize, end: &str) -> Result<OwnConfig, Invalid> {
    let list = "a, ".repeat(count);
    let policies = "- {name: p, images: *all}\n".repeat(count);
    let text = format!("version: 1\nexclude: &all [{list}]\npolicies:\n{policies}{end}");
    OwnConfig::parse(OwnConfig::PATH, text.as_bytes())
}

#[test]
fn aliases_cannot_fill_the_memory() {
    assert!(parse_with_aliases(3, "").is_ok());
    // The parser has made the copies by the time it meets a later fault.
    for end in ["", "policies: []", "]"] {
        let message = parse_with_aliases(1100, end).unwrap_err().to_string();
        assert!(message.contains("limit of 16 MiB"), "{end}");
    }
}

#[test]
fn relative_paths_start_at_the_config_file() {
    let text = "\u{feff}version: 1\r\nstateDir: cache\r\n";
    let config = Config::parse("c.yaml", text.as_bytes(), "/etc/tagpin".as_ref()).unwrap();
    assert_eq!(
        config.state_dir().unwrap().to_str(),
        Some("/etc/tagpin/cache")
    );
}

#[test]
fn a_repository_cannot_configure_registries() {
    let invalid = OwnConfig::parse(OwnConfig::PATH, b"version: 1\nregistries: []").unwrap_err();
    let message = invalid.to_string();
    assert!(
        message.starts_with(".tagpin.yaml:2: registries: unknown key"),
        "{invalid}"
    );
}
