//! A repository's `commit`: who tagpin's commits are by, what they say, and how they are signed.

use schemars::JsonSchema;
use serde::Deserialize;

use super::commit_template::Template;
use super::remote::{Auth, Author};
use super::{Mistake, Secret};

// The value of a repository's `commit`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Commit {
    /// The author and committer, as `Name <email>`. Default: `tagpin <tagpin@localhost>`.
    #[serde(default)]
    pub author: Author,
    /// A Jinja template that replaces the subject and body, such as `chore: {{ subject }}`. The trailers are always added.
    pub message: Option<Template>,
    /// The private key that signs every commit, such as `{file: /secrets/signing/key}`. It is an OpenPGP key as `gpg --export-secret-keys` writes it, or an OpenSSH key with no passphrase. Default: commits are not signed.
    pub signing_key: Option<Secret>,
    /// The passphrase of the OpenPGP key in `signingKey`, such as `{env: SIGNING_PASSPHRASE}`. It is read only if the key has one.
    pub signing_passphrase: Option<Secret>,
    /// Set to `true` to have GitHub sign each commit, with the App of `auth.githubApp` as its author. It takes the place of `author` and `signingKey`. Default: `false`.
    #[serde(default)]
    pub sign_with_app: bool,
}

impl Commit {
    /// Finds the keys that would do nothing. `auth` is that of the same repository.
    pub(super) fn mistakes(&self, auth: &Auth) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if self.signing_passphrase.is_some() && self.signing_key.is_none() {
            mistakes.push(Mistake::at(
                "signingPassphrase",
                "a passphrase alone does nothing; set `signingKey`, or remove this",
            ));
        }
        if !self.sign_with_app {
            return mistakes;
        }
        if auth.github_app.is_none() {
            mistakes.push(Mistake::at(
                "signWithApp",
                "GitHub signs only for an App; set `auth.githubApp`, or use `signingKey`",
            ));
        }
        if self.signing_key.is_some() {
            mistakes.push(Mistake::at(
                "signingKey",
                "under `signWithApp`, GitHub signs with its own key; remove one of the two",
            ));
        }
        if self.author != Author::default() {
            mistakes.push(Mistake::at(
                "author",
                "under `signWithApp`, the App is the author; remove one of the two",
            ));
        }
        mistakes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_would_do_nothing_is_a_mistake() {
        const APP: &str = "{githubApp: {appId: 1, privateKey: {env: K}}}";
        const TOKEN: &str = "{token: {env: T}}";
        for (commit, auth, wrong) in [
            ("author: 'A <a@x>', signingKey: {env: K}", APP, ""),
            (
                "signingKey: {env: K}, signingPassphrase: {env: P}",
                TOKEN,
                "",
            ),
            ("signingPassphrase: {env: P}", TOKEN, "signingPassphrase"),
            ("signWithApp: true, message: hello", APP, ""),
            ("signWithApp: true", TOKEN, "signWithApp"),
            ("signWithApp: true, signingKey: {env: K}", APP, "signingKey"),
            ("signWithApp: true, author: 'A <a@x>'", APP, "author"),
        ] {
            let settings: Commit = serde_yaml::from_str(&format!("{{{commit}}}")).unwrap();
            let mistakes = settings.mistakes(&serde_yaml::from_str(auth).unwrap());
            let mut keys = String::new();
            for mistake in mistakes {
                keys += mistake.to_string().split(':').next().unwrap();
            }
            assert_eq!(keys, wrong, "{commit}");
        }
    }
}
