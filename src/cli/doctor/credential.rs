//! Says where a repository's logins come from, so that the user knows which one to fix. A `Secret`
//! prints as its file or variable, never as its value.

use crate::config::remote::Address;
use crate::config::repository::Repository;

/// Where the login for fetching and pushing comes from.
pub fn git_login_source(repository: &Repository) -> String {
    match repository.url.address() {
        Address::Http(_) => token_source(repository),
        Address::Ssh(_) => match &repository.auth.ssh_key {
            Some(key) => format!("the SSH key in {key}"),
            None => "the SSH agent, or a key in ~/.ssh".into(),
        },
        Address::Local(_) => "none".into(),
    }
}

/// Where the token for the forge's API, and for git over HTTP, comes from.
pub fn token_source(repository: &Repository) -> String {
    if let Some(app) = &repository.auth.github_app {
        return format!(
            "GitHub App {}, with the key in {}",
            app.app_id, app.private_key
        );
    }
    match &repository.auth.token {
        Some(token) => token.to_string(),
        None => "anonymous".into(),
    }
}
