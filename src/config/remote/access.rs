//! Checks that a repository's `url`, `auth`, `forge` and `insecure` fit together.

#[cfg(test)]
mod tests;

use super::{Address, Auth, Url};
use crate::config::Mistake;
use crate::config::abilities::GitLogin;
use crate::config::forge::Forge;
use crate::config::loopback::is_plain_http_beyond_loopback;

/// The keys of a repository entry that say how its remote and its forge are reached. It exists to
/// find those that are unsafe with the `url`, or would do nothing.
pub struct Access<'a> {
    pub url: &'a Url,
    pub auth: &'a Auth,
    pub forge: Option<&'a Forge>,
    pub insecure: bool,
}

impl Access<'_> {
    pub fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = self.plain_http_mistakes();
        mistakes.extend(self.token_and_app_mistakes());
        mistakes.extend(self.forge_mistakes());
        mistakes.extend(self.ssh_mistakes());
        mistakes.extend(self.username_mistakes());
        mistakes
    }

    /// Plain HTTP beyond loopback needs `insecure`, and `insecure` needs plain HTTP.
    fn plain_http_mistakes(&self) -> Vec<Mistake> {
        let clone_url = self.http_url();
        let api_url = self.api_url();
        let mut mistakes = Vec::new();
        if !self.insecure && clone_url.is_some_and(is_plain_http_beyond_loopback) {
            mistakes.push(Mistake::at(
                "url",
                "plain HTTP lets others read and change what is sent; \
                 use https://, or set `insecure: true`",
            ));
        }
        if !self.insecure && api_url.is_some_and(is_plain_http_beyond_loopback) {
            mistakes.push(Mistake::at(
                "forge.api",
                "plain HTTP lets others read the token; use https://, or set `insecure: true`",
            ));
        }
        let is_plain_http = |url: &url::Url| url.scheme() == "http";
        let uses_plain_http =
            clone_url.is_some_and(is_plain_http) || api_url.is_some_and(is_plain_http);
        if self.insecure && !uses_plain_http {
            mistakes.push(Mistake::at(
                "insecure",
                "this only allows an http:// `url`; for a private CA, set `caFile`",
            ));
        }
        mistakes
    }

    fn token_and_app_mistakes(&self) -> Vec<Mistake> {
        let has_token = self.auth.token.is_some();
        let has_app = self.auth.github_app.is_some();
        let can_use_token = self.http_url().is_some() || self.forge.is_some();
        let mut mistakes = Vec::new();
        if has_token && !can_use_token {
            mistakes.push(Mistake::at(
                "auth.token",
                "a token needs an https:// `url` or a `forge`; add one, or remove this",
            ));
        }
        if has_app && !can_use_token {
            mistakes.push(Mistake::at(
                "auth.githubApp",
                "an App needs an https:// `url` or a `forge`; add one, or remove this",
            ));
        }
        if has_app && has_token {
            mistakes.push(Mistake::at(
                "auth.githubApp",
                "the App gets its own token; remove this or `token`",
            ));
        }
        if has_app
            && self
                .forge
                .is_some_and(|forge| !forge.kind.abilities().has_apps)
        {
            mistakes.push(Mistake::at(
                "auth.githubApp",
                "only GitHub has Apps; use `token`",
            ));
        }
        mistakes
    }

    /// A forge needs a login, and a `url` that names a repository on it.
    fn forge_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        let has_api_login = self.auth.token.is_some() || self.auth.github_app.is_some();
        if self.forge.is_some() && !has_api_login {
            mistakes.push(Mistake::at(
                "forge",
                "a forge needs a credential, even beside an SSH key; \
                 set `auth.token` or `auth.githubApp`",
            ));
        }
        if let Some(key) = self.key_that_uses_a_forge()
            && let Err(error) = self.url.on_forge()
        {
            mistakes.push(Mistake::at(key, error.to_string()));
        }
        mistakes
    }

    /// The key because of which a forge's API will be called, or `None` if it will not be. An App
    /// gets its token from GitHub's API even if there is no `forge`.
    fn key_that_uses_a_forge(&self) -> Option<&'static str> {
        if self.forge.is_some() {
            Some("forge")
        } else if self.auth.github_app.is_some() && self.http_url().is_some() {
            Some("auth.githubApp")
        } else {
            None
        }
    }

    fn ssh_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if self.auth.ssh_key.is_some() && !self.is_ssh() {
            mistakes.push(Mistake::at(
                "auth.sshKey",
                "a key needs an SSH `url`; use one such as `git@host:path`, or remove the key",
            ));
        }
        if self.auth.known_hosts.is_some() && !self.is_ssh() {
            mistakes.push(Mistake::at(
                "auth.knownHosts",
                "only an SSH `url` has host keys; remove this",
            ));
        }
        mistakes
    }

    fn username_mistakes(&self) -> Vec<Mistake> {
        let Some(username) = &self.auth.username else {
            return Vec::new();
        };
        let mut mistakes = Vec::new();
        if self.auth.token.is_none() && !self.is_ssh() {
            mistakes.push(Mistake::at(
                "auth.username",
                "a user name alone does nothing; put the password in `token`, or remove this",
            ));
        }
        let is_another_user = self.url.user().is_some_and(|in_url| in_url != username);
        if is_another_user && !self.is_for_api_alone(username) {
            mistakes.push(Mistake::at(
                "auth.username",
                "`url` names another user; remove one of the two",
            ));
        }
        mistakes
    }

    /// Whether the name is an email address that the forge's API needs, and its git server refuses.
    fn is_for_api_alone(&self, username: &str) -> bool {
        let Some(forge) = self.forge else {
            return false;
        };
        let git_login = forge.kind.abilities().git_login;
        username.contains('@') && matches!(git_login, GitLogin::FixedUser { .. })
    }

    /// The clone URL, if it is an `http://` or `https://` one.
    fn http_url(&self) -> Option<&url::Url> {
        match self.url.address() {
            Address::Http(url) => Some(url),
            Address::Ssh(_) | Address::Local(_) => None,
        }
    }

    /// `forge.api`, if it is set.
    fn api_url(&self) -> Option<&url::Url> {
        let api = self.forge?.api.as_ref()?;
        Some(api.url())
    }

    fn is_ssh(&self) -> bool {
        matches!(self.url.address(), Address::Ssh(_))
    }
}
