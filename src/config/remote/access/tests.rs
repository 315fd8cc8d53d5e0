//! Tests of which key is blamed when a repository's URL, login and forge do not fit together.

use super::*;
use crate::config::mistake::assert_only_mistake_at;

#[test]
fn keys_must_fit_the_url() {
    for (url, yaml, insecure, wrong) in [
        (
            "https://example.com/a",
            "{token: {env: T}, username: me}",
            false,
            None,
        ),
        ("http://localhost:3000/a", "{}", false, None),
        ("http://[::1]/a", "{}", false, None),
        ("http://example.com/a", "{}", true, None),
        (
            "git@example.com:a",
            "{sshKey: {env: K}, knownHosts: hosts}",
            false,
            None,
        ),
        ("http://127.0.0.1.example.com/a", "{}", false, Some("url")),
        ("https://example.com/a", "{}", true, Some("insecure")),
        (
            "git@example.com:a",
            "{token: {env: T}}",
            false,
            Some("auth.token"),
        ),
        (
            "git@example.com:a",
            "{username: me}",
            false,
            Some("auth.username"),
        ),
        (
            "https://example.com/a",
            "{sshKey: {env: K}}",
            false,
            Some("auth.sshKey"),
        ),
        (
            "https://example.com/a",
            "{username: me}",
            false,
            Some("auth.username"),
        ),
        (
            "/srv/a",
            "{knownHosts: hosts}",
            false,
            Some("auth.knownHosts"),
        ),
    ] {
        let access = Access {
            url: &url.parse().unwrap(),
            auth: &serde_yaml::from_str(yaml).unwrap(),
            forge: None,
            insecure,
        };
        assert_only_mistake_at(&access.mistakes(), wrong, &format!("{url} {yaml}"));
    }
}

/// The forge with these keys, or `None` if there are none.
fn forge_with(keys: &str) -> Option<Forge> {
    if keys.is_empty() {
        return None;
    }
    Some(serde_yaml::from_str(&format!("{{{keys}}}")).unwrap())
}

#[test]
fn a_forge_needs_one_credential_and_a_safe_address() {
    const APP: &str = "githubApp: {appId: 1, privateKey: {env: K}}";
    const TOKEN: &str = "token: {env: T}";
    for (url, login, forge, wrong) in [
        ("git@example.com:a/b", TOKEN, "kind: gitlab", None),
        ("git@example.com:a/b", APP, "kind: github", None),
        ("https://example.com/a/b", APP, "", None),
        ("git@example.com:a/b", APP, "", Some("auth.githubApp")),
        ("https://example.com/b", APP, "", Some("auth.githubApp")),
        (
            "https://example.com/a/b",
            APP,
            "kind: gitea",
            Some("auth.githubApp"),
        ),
        (
            "https://example.com/a/b",
            &format!("{APP}, {TOKEN}"),
            "",
            Some("auth.githubApp"),
        ),
        (
            "git@example.com:a/b",
            "sshKey: {env: K}",
            "kind: gitea",
            Some("forge"),
        ),
        ("/srv/a/b", TOKEN, "kind: gitea", Some("forge")),
        (
            "https://example.com/a/b",
            TOKEN,
            "kind: gitea, api: 'http://example.com/api/v1'",
            Some("forge.api"),
        ),
    ] {
        let settings = forge_with(forge);
        let access = Access {
            url: &url.parse().unwrap(),
            auth: &serde_yaml::from_str(&format!("{{{login}}}")).unwrap(),
            forge: settings.as_ref(),
            insecure: false,
        };
        assert_only_mistake_at(&access.mistakes(), wrong, &format!("{url} {login} {forge}"));
    }
}
