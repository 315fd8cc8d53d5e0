//! What is needed to reach one remote.

use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest;

use crate::config::remote::{Auth, Branch, Url};
use crate::config::repository::Repository;
use crate::config::{Config, Secret};
use crate::outside::forge::App;

pub struct RemoteSettings {
    pub name: String,
    pub url: Url,
    /// `None` follows the remote's `HEAD`.
    pub branch: Option<Branch>,
    pub auth: Auth,
    /// Gives the token, in place of `auth.token`.
    pub app: Option<Arc<App>>,
    /// Signs every commit that is made here.
    pub signing_key: Option<Secret>,
    pub state_dir: PathBuf,
}

impl RemoteSettings {
    pub fn of(repository: &Repository, config: &Config) -> Self {
        let Repository {
            url, auth, forge, ..
        } = repository;
        let app = |app| App::new(app, url, forge.as_ref(), config.ca_file.as_deref()).map(Arc::new);
        Self {
            name: repository.name.clone(),
            url: url.clone(),
            branch: repository.branch.clone(),
            auth: auth.clone(),
            app: auth.github_app.as_ref().and_then(app),
            signing_key: repository.commit.signing_key.clone(),
            state_dir: config
                .state_dir()
                .unwrap_or_else(|| std::env::temp_dir().join("tagpin")),
        }
    }

    /// `v1` is the version of the cache's layout. Another URL or branch gets a cache of its own.
    pub fn cache_folder(&self) -> PathBuf {
        let identity = format!(
            "{}\n{}\n{}",
            self.name,
            self.url,
            self.branch.as_ref().map_or("", Branch::as_str)
        );
        let hash: String = hex::encode(digest::digest(&digest::SHA256, identity.as_bytes()))
            .chars()
            .take(16)
            .collect();
        let name: String = self
            .name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(40)
            .collect();
        self.state_dir.join("git/v1").join(format!("{name}-{hash}"))
    }
}
