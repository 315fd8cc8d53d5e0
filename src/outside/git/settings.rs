//! Gathers from the config what is needed to reach one remote.

use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest;

use super::KeyLoader;
use crate::config::Config;
use crate::config::abilities::GitLogin;
use crate::config::remote::{Auth, Branch, PushOption, Url};
use crate::config::repository::Repository;
use crate::outside::forge::{App, AppCommitter};

/// The caches' folder in the state directory. `v1` is the version of their layout.
const CACHES_FOLDER: &str = "git/v1";
/// How much of the repository's name, and of the hash that follows it, a cache's folder shows.
const NAME_CHARACTERS: usize = 40;
const HASH_DIGITS: usize = 16;

/// One repository's address, login and cache location. A [`Remote`](super::Remote) owns it, and
/// lends it to each call.
pub struct RemoteSettings {
    /// The repository's name in the config.
    pub name: String,
    /// The repository that reads this one as its source. `None` in this one's own passes.
    pub reader: Option<String>,
    pub url: Url,
    /// `None` follows the remote's `HEAD`.
    pub branch: Option<Branch>,
    pub auth: Auth,
    pub git_login: GitLogin,
    /// The GitHub App that gives the token, in place of `auth.token`.
    pub app: Option<Arc<App>>,
    /// The key that signs every commit that tagpin makes for this remote.
    pub signing_key: Option<Arc<KeyLoader>>,
    /// Has GitHub sign those commits, under `signWithApp`.
    pub app_committer: Option<AppCommitter>,
    pub push_options: Vec<PushOption>,
    pub state_dir: PathBuf,
}

impl RemoteSettings {
    pub fn of(repository: &Repository, config: &Config) -> Self {
        let forge = repository.forge.as_ref();
        let ca_file = config.ca_file.as_deref();
        let github_app = repository.auth.github_app.as_ref();
        let app = github_app.and_then(|app| App::new(app, &repository.url, forge, ca_file));
        let app = app.map(Arc::new);
        let app_committer = match &app {
            Some(app) if repository.commit.sign_with_app => {
                AppCommitter::new(app, repository, ca_file)
            }
            _ => None,
        };
        let state_dir = config
            .state_dir()
            .unwrap_or_else(|| std::env::temp_dir().join("tagpin"));
        Self {
            name: repository.name.clone(),
            reader: None,
            url: repository.url.clone(),
            branch: repository.branch.clone(),
            auth: repository.auth.clone(),
            git_login: repository.git_login(),
            app,
            signing_key: KeyLoader::of(&repository.commit).map(Arc::new),
            app_committer,
            push_options: repository.push_options.clone(),
            state_dir,
        }
    }

    /// The user whose password the token is over HTTP. `None` if neither config nor forge names one.
    pub fn http_user(&self) -> Option<&str> {
        let configured = self.auth.username.as_deref().or(self.url.user());
        let GitLogin::FixedUser { unnamed, for_email } = self.git_login else {
            return configured;
        };
        match configured {
            None => Some(unnamed),
            Some(user) if user.contains('@') => Some(for_email),
            Some(user) => Some(user),
        }
    }

    /// Where this remote's caches are kept. Another name, URL, branch or reader gets another folder.
    pub fn cache_folder(&self) -> PathBuf {
        let branch = self.branch.as_ref().map_or("", Branch::as_str);
        let mut identity = format!("{}\n{}\n{branch}", self.name, self.url);
        if let Some(reader) = &self.reader {
            identity = format!("{identity}\n{reader}");
        }
        let mut hash = hex::encode(digest::digest(&digest::SHA256, identity.as_bytes()));
        hash.truncate(HASH_DIGITS);
        let name: String = self
            .name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(NAME_CHARACTERS)
            .collect();
        let folder = format!("{name}-{hash}");
        self.state_dir.join(CACHES_FOLDER).join(folder)
    }
}
