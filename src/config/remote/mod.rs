//! How to reach a git remote.

mod address;
pub mod on_forge;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

pub use self::address::{Address, SshAddress, Url};
use super::forge::{ApiUrl, Forge, GithubApp, Kind};
use super::{Mistake, Secret};

/// A valid branch name, without `refs/heads/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch(String);

parsed_from_text!(Branch, "The name of a branch, such as `main`.");

impl Branch {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Branch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("refs/heads/") {
            return Err(format!("{text:?} is a full ref; write only {name:?}"));
        }
        let is_bad_part =
            |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
        let is_bad = matches!(text, "@" | "HEAD")
            || text.starts_with('-')
            || text.ends_with('.')
            || text.contains("..")
            || text.contains("@{")
            || text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
            || text.split('/').any(is_bad_part);
        if is_bad {
            return Err(format!(
                "{text:?} is not a branch name; name one branch, such as `main`"
            ));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// How to log in to a git remote.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    /// An access token or a password, for HTTPS and for the forge.
    pub token: Option<Secret>,
    /// A GitHub App to log in as, in place of `token`.
    pub github_app: Option<GithubApp>,
    /// The user to log in as. Default: the one in `url`, or else `x-access-token` for HTTPS and `git` for SSH.
    pub username: Option<String>,
    /// A private key with no passphrase, for SSH. Default: the SSH agent, then the usual keys in `~/.ssh`.
    pub ssh_key: Option<Secret>,
    /// The host keys to trust, in OpenSSH's format. Default: `~/.ssh/known_hosts`.
    pub known_hosts: Option<KnownHosts>,
}

impl Auth {
    /// Makes a relative `knownHosts` path start at the config file.
    pub fn anchored(mut self, config_dir: &Path) -> Self {
        if let Some(KnownHosts::Path(path)) = &mut self.known_hosts {
            *path = config_dir.join(&path);
        }
        self
    }
}

/// Where trusted host keys are kept: a path, `{file: PATH}` or `{env: NAME}`.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[serde(untagged)]
pub enum KnownHosts {
    Path(PathBuf),
    Kept(Secret),
}

impl<'de> Deserialize<'de> for KnownHosts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let known_hosts = match serde_yaml::Value::deserialize(deserializer)? {
            // Every SSH key starts with `AAAA`, so this is the file's content, pasted.
            serde_yaml::Value::String(text) if text.is_empty() || text.contains(" AAAA") => None,
            serde_yaml::Value::String(path) => Some(Self::Path(path.into())),
            other => Secret::deserialize(other).ok().map(Self::Kept),
        };
        known_hosts.ok_or_else(|| {
            de::Error::custom("give the path of a known_hosts file, or `{env: NAME}`")
        })
    }
}

/// Who a commit is by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Author {
    name: String,
    email: String,
}

parsed_from_text!(Author, "A name and an address, as `Name <email>`.");

impl Author {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn email(&self) -> &str {
        &self.email
    }
}

impl Default for Author {
    fn default() -> Self {
        Self {
            name: "tagpin".into(),
            email: "tagpin@localhost".into(),
        }
    }
}

impl FromStr for Author {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |part: &str| {
            !part.is_empty() && !part.contains(|c: char| c.is_control() || "<>".contains(c))
        };
        let parts = text
            .trim()
            .strip_suffix('>')
            .and_then(|text| text.split_once('<'));
        match parts.map(|(name, email)| (name.trim(), email.trim())) {
            Some((name, email)) if is_plain(name) && is_plain(email) => Ok(Self {
                name: name.into(),
                email: email.into(),
            }),
            _ => Err(format!(
                "{text:?} is not an author; write it as `Name <email>`"
            )),
        }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

/// Keys of a repository entry that are unsafe with its `url`, or would do nothing.
pub fn mistakes(url: &Url, auth: &Auth, forge: Option<&Forge>, insecure: bool) -> Vec<Mistake> {
    let is_http = matches!(url.address(), Address::Http(_));
    let is_ssh = matches!(url.address(), Address::Ssh(_));
    let is_plain = matches!(url.address(), Address::Http(url) if url.scheme() == "http");
    let user_in_url = url
        .user()
        .is_some_and(|user| auth.username.as_ref().is_some_and(|name| name != user));
    let plain_api = forge
        .and_then(|forge| forge.api.as_ref())
        .map(ApiUrl::url)
        .filter(|api| api.scheme() == "http");
    let (has_app, takes_token) = (auth.github_app.is_some(), is_http || forge.is_some());
    let (place_key, placed) =
        forge.map_or(("auth.githubApp", &Forge::GITHUB), |forge| ("forge", forge));
    let needs_forge_address = forge.is_some() || (has_app && is_http);
    let unplaceable = if needs_forge_address {
        url.on_forge().err().map(|error| error.to_string())
    } else {
        None
    };
    let rules = [
        (
            is_plain && !insecure && !url.is_loopback(),
            "url",
            "plain HTTP lets others read and change what is sent; use https://, or set `insecure: true`",
        ),
        (
            plain_api.is_some_and(|api| !insecure && !crate::config::loopback::is_loopback(api)),
            "forge.api",
            "plain HTTP lets others read the token; use https://, or set `insecure: true`",
        ),
        (
            insecure && !is_plain && plain_api.is_none(),
            "insecure",
            "this only allows an http:// `url`; for a private CA, set `caFile`",
        ),
        (
            auth.token.is_some() && !takes_token,
            "auth.token",
            "a token needs an https:// `url` or a `forge`; add one, or remove this",
        ),
        (
            has_app && !takes_token,
            "auth.githubApp",
            "an App needs an https:// `url` or a `forge`; add one, or remove this",
        ),
        (
            has_app && auth.token.is_some(),
            "auth.githubApp",
            "the App gets its own token; remove this or `token`",
        ),
        (
            has_app && placed.kind != Kind::Github,
            "auth.githubApp",
            "only GitHub has Apps; use `token`",
        ),
        (
            forge.is_some() && !has_app && auth.token.is_none(),
            "forge",
            "a forge needs a credential, even beside an SSH key; set `auth.token` or `auth.githubApp`",
        ),
        (
            unplaceable.is_some(),
            place_key,
            unplaceable.as_deref().unwrap_or_default(),
        ),
        (
            auth.ssh_key.is_some() && !is_ssh,
            "auth.sshKey",
            "a key needs an SSH `url`; change one or the other",
        ),
        (
            auth.known_hosts.is_some() && !is_ssh,
            "auth.knownHosts",
            "only an SSH `url` has host keys; remove this",
        ),
        (
            auth.username.is_some() && auth.token.is_none() && !is_ssh,
            "auth.username",
            "a user name alone does nothing; put the password in `token`, or remove this",
        ),
        (
            user_in_url,
            "auth.username",
            "`url` names another user; remove one of the two",
        ),
    ];
    Mistake::of_rules(rules)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn auth(yaml: &str) -> Auth {
        serde_yaml::from_str(yaml).unwrap()
    }

    #[test]
    fn branch_names_follow_gits_rules() {
        for name in ["main", "release/1.2", "größe", "a@b"] {
            assert_eq!(name.parse::<Branch>().unwrap().as_str(), name);
        }
        for name in [
            "",
            "HEAD",
            "-x",
            "a..b",
            "a b",
            "a:b",
            "a/",
            "a//b",
            "a/.b",
            "a.lock",
            "x/*",
            "refs/heads/x",
        ] {
            assert!(name.parse::<Branch>().is_err(), "{name}");
        }
    }

    #[test]
    fn an_author_cannot_add_commit_headers() {
        assert_eq!(
            " Bot  <bot@example.com> "
                .parse::<Author>()
                .unwrap()
                .to_string(),
            "Bot <bot@example.com>"
        );
        for text in [
            "Bot",
            "<bot@example.com>",
            "Bot <>",
            "Bot\nparent x <a@b>",
            "Bot <a> <b>",
        ] {
            assert!(text.parse::<Author>().is_err(), "{text}");
        }
    }

    #[test]
    fn known_hosts_are_a_path_or_a_place() {
        let read = |yaml| auth(yaml).anchored(Path::new("/etc")).known_hosts.unwrap();
        assert_eq!(
            read("knownHosts: hosts"),
            KnownHosts::Path("/etc/hosts".into())
        );
        assert_eq!(
            read("knownHosts: {env: HOSTS}"),
            KnownHosts::Kept(Secret::Env("HOSTS".into()))
        );
        assert!(
            serde_yaml::from_str::<Auth>("knownHosts: example.com ssh-ed25519 AAAAC3").is_err()
        );
    }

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
            let found = mistakes(&url.parse().unwrap(), &auth(yaml), None, insecure);
            let routes: Vec<_> = found.into_iter().map(|mistake| mistake.route).collect();
            assert_eq!(
                routes,
                Vec::from_iter(wrong.map(|keys| Mistake::at(keys, "").route)),
                "{url} {yaml}"
            );
        }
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
            let settings =
                (!forge.is_empty()).then(|| serde_yaml::from_str(&format!("{{{forge}}}")).unwrap());
            let found = mistakes(
                &url.parse().unwrap(),
                &auth(&format!("{{{login}}}")),
                settings.as_ref(),
                false,
            );
            let routes: Vec<_> = found.into_iter().map(|mistake| mistake.route).collect();
            assert_eq!(
                routes,
                Vec::from_iter(wrong.map(|keys| Mistake::at(keys, "").route)),
                "{url} {login} {forge}"
            );
        }
    }
}
