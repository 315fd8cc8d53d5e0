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
    assert!(mistakes("version: '1'")[0].ends_with("a whole number, without quotes"));
}

#[test]
fn a_word_in_place_of_a_map_is_shown_the_form() {
    let repository = |key| format!("repositories: [{{name: a, url: /a, {key}}}]");
    let policy = |key| format!("policies: [{{name: a, {key}}}]");
    for (section, form) in [
        (repository("forge: gitea"), "`{kind: gitea}`"),
        (repository("forge: [gitea]"), "`api`, `kind`"),
        (repository("auth: token"), "`{token: …}`"),
        (repository("commit: Update"), "`author`, `message`"),
        (policy("tags: minor"), "`{bump: minor}`"),
        (policy("tags: semver"), "`{semver: …}`"),
        (policy("promote: staging"), "from: …"),
        (policy("pullRequest: true"), "`autoMerge`"),
        ("repositories: [fleet]".into(), "`{name: …, url: …}`"),
        ("notify: [slack]".into(), "`{kind: slack, url: …}`"),
        ("leaderElection: true".into(), "`{lease: …}`"),
    ] {
        let found = mistakes(&format!("version: 1\n{section}")).join("\n");
        assert!(found.contains("this must be a map, as in"), "{found}");
        assert!(found.contains(form), "{found}");
    }
}

#[test]
fn a_character_that_only_looks_like_a_space_is_named_with_its_line() {
    // `_` marks where the character goes. Each text starts on line 3.
    let places = [
        ("__- name: a", 3),
        ("  -_name: a", 3),
        ("  - name:_a", 3),
        ("  - name_: a", 3),
        ("  - name: a_", 3),
        ("  - name: a_# the first", 3),
        ("  - name: a\n____pause: true", 4),
        (
            "  - name: a\n    pause:_true\n\n    # soon\n    minAge: 1h",
            4,
        ),
        ("  - name: a\n    pause: _true", 4),
        ("  - name: a\n    paths: [a,_b]", 4),
        ("  - name: a\n_\n  - name: b", 4),
    ];
    for (character, name) in [
        ("\u{a0}", "a no-break space (U+00A0)"),
        ("\u{3000}", "a full-width space (U+3000)"),
        ("\u{200b}", "a zero-width space (U+200B)"),
    ] {
        for (place, line) in places {
            let text = format!("version: 1\npolicies:\n{place}\n").replace('_', character);
            let found = mistakes(&text).join("\n");
            assert!(found.starts_with(&format!("c.yaml:{line}: ")), "{found}");
            assert!(found.contains(name), "{place}: {found}");
        }
    }
}

#[test]
fn a_tab_that_indents_is_named_with_its_column() {
    for (policies, place) in [
        ("\t- name: a", "3: column 1"),
        ("  -\tname: a", "3: column 4"),
        ("  - name: a\n  \tpause: true", "4: column 3"),
    ] {
        let found = mistakes(&format!("version: 1\npolicies:\n{policies}\n"));
        let expected = format!("c.yaml:{place} has a tab; indent with spaces, not tabs");
        assert_eq!(found, [expected]);
    }
}

#[test]
fn an_unusual_space_may_stand_in_a_comment_a_message_or_between_words() {
    let text = "version: 1 #_a_comment_
repositories:
  - {name: our_fleet, url: /a, commit: {message: 'Image_:_new'}}";
    let text = text.replace('_', "\u{a0}");
    Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref()).unwrap();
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
fn too_many_values_or_too_much_text_is_refused() {
    let long_text = "a".repeat(1 << 20);
    for list in [
        "a,".repeat(200_000),
        // The parser is not even started for this one, or it would object to the `@`.
        format!("@, {}", "a,".repeat(1_000_000)),
        format!("&a {long_text}, {}", "*a,".repeat(16)),
    ] {
        let text = format!("version: 1\nexclude: [{list}]\n");
        let error = OwnConfig::parse(OwnConfig::PATH, text.as_bytes()).unwrap_err();
        assert!(
            error
                .to_string()
                .contains("16 MiB or 200000 keys and values")
        );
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
