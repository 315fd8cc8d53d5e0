//! Reads the push events of GitHub, GitLab and Gitea, and finds the repositories that they mean.

use serde::Deserialize;

use super::Event;
use super::body::require_json;
use super::refusal::Refusal;
use crate::config::remote::{Address, Url};
use crate::config::repository::Repository;
use crate::daemon::refresh::RefreshRequest;

const MAX_URL_BYTES: usize = 2048;
const NOT_A_BRANCH_PUSH: &str = "this is not a push to a branch";
const NO_SUCH_REPOSITORY: &str =
    "no repository has this URL and branch; `?repository=NAME` names one outright";

/// The fields of a push event that matter here.
#[derive(Deserialize)]
struct PushEvent {
    /// The ref that was pushed to, such as `refs/heads/main`.
    #[serde(rename = "ref")]
    reference: String,
    /// The commit that the ref now points to.
    after: Option<String>,
    repository: Option<RepositoryUrls>,
    /// GitLab's word for the repository.
    project: Option<RepositoryUrls>,
}

/// The first three are GitHub's and Gitea's fields, and the others are GitLab's.
#[derive(Deserialize)]
struct RepositoryUrls {
    clone_url: Option<String>,
    ssh_url: Option<String>,
    html_url: Option<String>,
    git_http_url: Option<String>,
    git_ssh_url: Option<String>,
    web_url: Option<String>,
}

/// Reads an event that was sent to `/hooks/git`. `event_type` is what the forge's header calls it.
///
/// The event's URLs say which of the `repositories` it means, unless `named_repository` does. That
/// is for a forge which knows itself by another address than the config does.
pub fn read(
    event_type: Option<&str>,
    json: &[u8],
    named_repository: Option<&str>,
    repositories: &[Repository],
) -> Result<Event, Refusal> {
    let may_be_push = matches!(event_type, None | Some("push" | "Push Hook"));
    if !may_be_push {
        require_json(json)?;
        return Ok(Event::Ignored(NOT_A_BRANCH_PUSH));
    }
    let push: PushEvent = serde_json::from_slice(json).map_err(Refusal::not_json)?;
    let Some(branch) = push.reference.strip_prefix("refs/heads/") else {
        return Ok(Event::Ignored(NOT_A_BRANCH_PUSH));
    };

    let urls = push.urls();
    let commit = push.after.as_deref();
    let mut request = RefreshRequest::default();
    for repository in repositories {
        let is_meant = match named_repository {
            Some(name) => name == repository.name,
            None => urls
                .iter()
                .any(|url| is_same_repository(&repository.url, url)),
        };
        if is_meant && may_follow_branch(repository, branch) {
            request.merge(RefreshRequest::push(&repository.name, branch, commit));
        }
    }
    if request.is_empty() {
        return Ok(Event::Ignored(NO_SUCH_REPOSITORY));
    }
    Ok(Event::Push(request))
}

impl PushEvent {
    /// Every URL that the event gives for its repository, less any that is too long.
    fn urls(&self) -> Vec<&String> {
        let mut all = Vec::new();
        for urls in self.repository.iter().chain(&self.project) {
            all.extend(&urls.clone_url);
            all.extend(&urls.ssh_url);
            all.extend(&urls.html_url);
            all.extend(&urls.git_http_url);
            all.extend(&urls.git_ssh_url);
            all.extend(&urls.web_url);
        }
        all.retain(|url| url.len() <= MAX_URL_BYTES);
        all
    }
}

/// A repository with no `branch` in the config follows the remote's default, which may be any.
fn may_follow_branch(repository: &Repository, branch: &str) -> bool {
    match &repository.branch {
        Some(configured) => configured.as_str() == branch,
        None => true,
    }
}

fn is_same_repository(configured: &Url, in_event: &str) -> bool {
    if is_local(configured) {
        return configured.same_repository(in_event);
    }
    // Forges ignore the case of a path, so the config may spell it otherwise than their events do.
    let in_event = in_event.to_lowercase();
    let Ok(configured) = configured.to_string().to_lowercase().parse::<Url>() else {
        return false;
    };
    let is_local_in_event = in_event.parse().is_ok_and(|url| is_local(&url));
    !is_local_in_event && configured.same_repository(&in_event)
}

fn is_local(url: &Url) -> bool {
    matches!(url.address(), Address::Local(_))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const REPOSITORIES: &str = "
        - {name: any, url: 'git@git.example:Acme/Fleet.git'}
        - {name: next, url: 'https://git.example/acme/fleet', branch: next}
        - {name: inner, url: 'https://gitea.internal/acme/fleet'}";

    /// The names of the repositories that an event refreshes.
    fn refreshed(event_type: &str, event: &Value, named: Option<&str>) -> Vec<String> {
        let repositories: Vec<Repository> = serde_yaml::from_str(REPOSITORIES).unwrap();
        let json = event.to_string();
        match read(Some(event_type), json.as_bytes(), named, &repositories).unwrap() {
            Event::Push(request) => request.pushes.into_keys().collect(),
            Event::Ignored(_) => Vec::new(),
        }
    }

    fn github_push(reference: &str) -> Value {
        json!({"ref": reference, "repository": {"html_url": "https://git.example/acme/fleet"}})
    }

    fn gitlab_push(url: &str) -> Value {
        json!({"ref": "refs/heads/main", "project": {"git_ssh_url": url, "web_url": null}})
    }

    #[test]
    fn a_push_finds_its_repositories_in_any_spelling_of_the_url() {
        let to_main = github_push("refs/heads/main");
        assert_eq!(refreshed("push", &to_main, None), ["any"]);
        assert_eq!(refreshed("push", &to_main, Some("inner")), ["inner"]);
        let to_next = github_push("refs/heads/next");
        assert_eq!(refreshed("push", &to_next, None), ["any", "next"]);
        assert!(refreshed("push", &github_push("refs/tags/main"), None).is_empty());
        assert!(refreshed("ping", &json!({"zen": ""}), None).is_empty());

        let to_fleet = gitlab_push("git@git.example:acme/fleet.git");
        assert_eq!(refreshed("Push Hook", &to_fleet, None), ["any"]);
        let to_other = gitlab_push("git@git.example:acme/other.git");
        assert!(refreshed("Push Hook", &to_other, None).is_empty());
    }

    #[test]
    fn a_body_that_is_no_push_is_malformed_and_is_not_quoted() {
        for body in [
            "",
            "{",
            "[]",
            "{}",
            r#"{"ref": 1}"#,
            r#"{"ref": "a", "repository": "hunter2"}"#,
        ] {
            let refusal = read(Some("push"), body.as_bytes(), None, &[]).unwrap_err();
            assert!(matches!(refusal, Refusal::Malformed(_)), "{body}");
            assert!(!refusal.to_string().contains("hunter2"), "{body}");
        }
    }
}
