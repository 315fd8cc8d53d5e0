//! Finds the repositories and branches that a forge's event means.

use super::Event;
use super::git_events::{self, GitEvent};
use super::refusal::Refusal;
use crate::config::remote::{Address, Url};
use crate::config::repository::Repository;
use crate::daemon::refresh::RefreshRequest;

const MAX_URL_BYTES: usize = 2048;
const NOT_A_BRANCH_PUSH: &str = "this is not a push to a branch";
const NO_SUCH_REPOSITORY: &str = "no repository has this URL and branch; add \
     `?repository=NAME` to the webhook's URL to name one";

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
    let event = git_events::parse(event_type, json)?;
    if event.branches.is_empty() {
        return Ok(Event::Ignored(NOT_A_BRANCH_PUSH));
    }
    let mut request = RefreshRequest::default();
    for repository in repositories {
        let is_meant = match named_repository {
            Some(name) => name == repository.name,
            None => is_about(&event, repository),
        };
        for branch in &event.branches {
            if is_meant && may_follow_branch(repository, &branch.name) {
                let commit = branch.commit.as_deref();
                request.merge(RefreshRequest::push(&repository.name, &branch.name, commit));
            }
        }
    }
    if request.is_empty() {
        return Ok(Event::Ignored(NO_SUCH_REPOSITORY));
    }
    Ok(Event::Push(request))
}

fn is_about(event: &GitEvent, repository: &Repository) -> bool {
    if let Some(path) = &event.project_and_name {
        // A repository that only pushes need not name its forge.
        let kind = repository.forge_kind();
        let may_be_there = kind.is_none_or(|kind| kind.abilities().has_events_without_url);
        let address = repository.url.on_forge();
        return may_be_there
            && address.is_ok_and(|address| {
                path.eq_ignore_ascii_case(&format!("{}/{}", address.owner, address.name))
            });
    }
    let mut urls = event.urls.iter().filter(|url| url.len() <= MAX_URL_BYTES);
    urls.any(|url| is_same_repository(&repository.url, url))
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
        - {name: inner, url: 'https://gitea.internal/acme/fleet'}
        - {name: cloud, url: 'git@bitbucket.org:acme/shop.git', branch: main}
        - {name: center, url: 'ssh://git@bb.example:7999/ops/shop.git', branch: main}
        - {name: azure, url: 'git@ssh.dev.azure.com:v3/acme/Ops/shop', branch: main}";

    /// The names of the repositories that an event refreshes.
    fn refreshed(event_type: &str, event: &Value, named: Option<&str>) -> Vec<String> {
        let repositories: Vec<Repository> = serde_yaml::from_str(REPOSITORIES).unwrap();
        let json = event.to_string();
        let event_type = (!event_type.is_empty()).then_some(event_type);
        match read(event_type, json.as_bytes(), named, &repositories).unwrap() {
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
    fn bitbucket_cloud_reports_pushes_and_declined_pull_requests() {
        let repository = json!({"links": {"html": {"href": "https://bitbucket.org/acme/shop"}}});
        let push = |kind| {
            let new = json!({"type": kind, "name": "main", "target": {"hash": "a"}});
            json!({"repository": repository, "push": {"changes": [{"new": null}, {"new": new}]}})
        };
        assert_eq!(refreshed("repo:push", &push("branch"), None), ["cloud"]);
        assert!(refreshed("repo:push", &push("tag"), None).is_empty());
        let declined = |source| {
            let pull = json!({"source": {"branch": {"name": source}}, "destination": {"branch": {"name": "main"}}});
            let event = json!({"repository": repository, "pullrequest": pull});
            refreshed("pullrequest:rejected", &event, None)
        };
        assert_eq!(declined("tagpin/main/app"), ["cloud"]);
        assert!(declined("feature").is_empty());
    }

    #[test]
    fn bitbucket_data_center_names_a_repository_without_a_url() {
        let repository = json!({"slug": "shop", "project": {"key": "OPS"}});
        let change = json!({"refId": "refs/heads/main", "toHash": "a"});
        let push = json!({"repository": repository, "changes": [change]});
        assert_eq!(refreshed("repo:refs_changed", &push, None), ["center"]);
        let from = json!({"id": "refs/heads/tagpin/main/app"});
        let to = json!({"id": "refs/heads/main", "repository": repository});
        let declined = json!({"pullRequest": {"fromRef": from, "toRef": to}});
        assert_eq!(refreshed("pr:declined", &declined, None), ["center"]);
        assert!(refreshed("diagnostics:ping", &json!({"test": true}), None).is_empty());
    }

    #[test]
    fn azure_devops_names_its_event_in_the_body() {
        let repository = json!({"remoteUrl": "https://acme@dev.azure.com/acme/Ops/_git/shop"});
        let update = json!({"name": "refs/heads/main", "newObjectId": "a"});
        let resource = json!({"repository": repository, "refUpdates": [update]});
        let push = json!({"eventType": "git.push", "resource": resource});
        assert_eq!(refreshed("", &push, None), ["azure"]);
        let updated = |status| {
            let resource = json!({
                "repository": repository,
                "status": status,
                "sourceRefName": "refs/heads/tagpin/main/app",
                "targetRefName": "refs/heads/main",
            });
            let event = json!({"eventType": "git.pullrequest.updated", "resource": resource});
            refreshed("", &event, None)
        };
        assert_eq!(updated("abandoned"), ["azure"]);
        assert!(updated("active").is_empty());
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
