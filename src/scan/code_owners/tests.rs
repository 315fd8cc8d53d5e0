use super::CodeOwners;
use crate::config::abilities::CodeOwnersDialect;

/// Each case is a path, and the accounts that own it.
#[track_caller]
fn assert_owners(dialect: CodeOwnersDialect, text: &str, cases: &[(&str, &str)]) {
    let as_windows_saves_it = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [text, &as_windows_saves_it] {
        let file = CodeOwners::parse(dialect, text.as_bytes());
        for (path, expected) in cases {
            let accounts = Vec::from_iter(file.of([*path]).accounts);
            assert_eq!(accounts.join(" "), *expected, "{path}");
        }
    }
}

#[test]
fn on_github_the_last_rule_that_matches_wins() {
    let text = "* @all\n# @nobody\n*.json\t@json # @nobody\napps/ @acme/apps\n/top/* @top\n\
                teams/a @a @b\nteams/a/free\n**/logs @logs\nmy\\ files/ @mine\n/[id]/ @id\n";
    let cases = [
        ("x/y.yaml", "all"),
        ("x/y.json", "json"),
        ("x/apps/y/z.json", "acme/apps"),
        ("top/y.yaml", "top"),
        ("top/x/y.yaml", "all"),
        ("teams/a/x/y.yaml", "a b"),
        ("teams/ab/y.yaml", "all"),
        ("x/teams/a/y.yaml", "all"),
        ("teams/a/free/y.yaml", ""),
        ("x/logs/y.yaml", "logs"),
        ("my files/y.yaml", "mine"),
        ("[id]/y.yaml", "id"),
    ];
    assert_owners(CodeOwnersDialect::Github, text, &cases);
}

#[test]
fn on_gitlab_the_sections_add_up() {
    let text = "* @all\n[Team A][2] @a\nteams/a/\n!*.json\n^[Prod] @ops\nprod/\n\
                [team a]\n/teams/a/db/ @acme/data/db\n";
    let cases = [
        ("y.yaml", "all"),
        ("x/teams/a/y.yaml", "a all"),
        ("teams/a/prod/y.yaml", "a all ops"),
        ("teams/a/db/y.yaml", "acme/data/db all"),
        ("teams/a/db/y.json", "all"),
    ];
    assert_owners(CodeOwnersDialect::Gitlab, text, &cases);
}

#[test]
fn on_gitea_every_regular_expression_that_matches_counts() {
    let text = ".*\\\\.yaml @yaml # @nobody\nteams/(a|b)/.* acme/ab\n!teams/.* @ops\n";
    let cases = [
        ("teams/a/y.yaml", "acme/ab yaml"),
        ("teams/c/yxyaml", ""),
        ("x/teams/a/y.json", "ops"),
    ];
    assert_owners(CodeOwnersDialect::Gitea, text, &cases);
}

#[test]
fn addresses_roles_and_invalid_lines_are_set_aside() {
    let file = CodeOwners::parse(
        CodeOwnersDialect::Gitlab,
        b"* @a a@acme.example @@maintainer\nx[ @b\n",
    );
    let owners = file.of(["y.yaml"]);
    assert_eq!(Vec::from_iter(owners.accounts), ["a"]);
    assert_eq!(
        Vec::from_iter(owners.others),
        ["@@maintainer", "a@acme.example"]
    );
    assert_eq!(file.invalid_lines, [2]);
    assert_eq!(
        CodeOwners::parse(CodeOwnersDialect::Gitea, b"(x @a").invalid_lines,
        [1]
    );
}
