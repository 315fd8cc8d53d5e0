//! Push events from GitHub, GitLab and Gitea.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Event, Hints, Refusal};
use crate::config::remote::{Address, Url};
use crate::config::repository::Repository;

const LONGEST_URL: usize = 2048;

#[derive(Deserialize)]
struct Push {
    #[serde(rename = "ref")]
    reference: String,
    after: Option<String>,
    repository: Option<Urls>,
    project: Option<Urls>,
}

#[derive(Deserialize)]
struct Urls {
    clone_url: Option<String>,
    ssh_url: Option<String>,
    html_url: Option<String>,
    git_http_url: Option<String>,
    git_ssh_url: Option<String>,
    web_url: Option<String>,
}

/// `named` stands in for the event's URLs, where the forge knows itself by another address than we do.
pub fn read(
    kind: Option<&str>,
    json: &[u8],
    named: Option<&str>,
    repositories: &[Repository],
) -> Result<Event, Refusal> {
    if kind.is_some_and(|kind| !matches!(kind, "push" | "Push Hook")) {
        serde_json::from_slice::<IgnoredAny>(json).map_err(Refusal::not_json)?;
        return Ok(Event::Ignored("this is not a push to a branch"));
    }
    let push: Push = serde_json::from_slice(json).map_err(Refusal::not_json)?;
    let Some(branch) = push.reference.strip_prefix("refs/heads/") else {
        return Ok(Event::Ignored("this is not a push to a branch"));
    };
    let urls = push
        .repository
        .iter()
        .chain(&push.project)
        .flat_map(|urls| {
            [
                &urls.clone_url,
                &urls.ssh_url,
                &urls.html_url,
                &urls.git_http_url,
                &urls.git_ssh_url,
                &urls.web_url,
            ]
        });
    let urls: Vec<&String> = urls
        .flatten()
        .filter(|url| url.len() <= LONGEST_URL)
        .collect();
    let mut hints = Hints::default();
    for repository in repositories {
        let is_meant = named.map_or_else(
            || urls.iter().any(|url| same(&repository.url, url)),
            |name| name == repository.name,
        );
        if is_meant
            && repository
                .branch
                .as_ref()
                .is_none_or(|ours| ours.as_str() == branch)
        {
            hints.merge(Hints::push(&repository.name, branch, push.after.as_deref()));
        }
    }
    if hints.is_empty() {
        return Ok(Event::Ignored(
            "no repository has this URL and branch; `?repository=NAME` names one outright",
        ));
    }
    Ok(Event::Push(hints))
}

fn same(ours: &Url, theirs: &str) -> bool {
    let is_local = |url: &Url| matches!(url.address(), Address::Local(_));
    if is_local(ours) {
        return ours.same_repository(theirs);
    }
    // Forges ignore the case of a path, so a config may spell it otherwise than their events do.
    let (ours, theirs) = (
        ours.to_string().to_lowercase().parse::<Url>(),
        theirs.to_lowercase(),
    );
    !theirs.parse().is_ok_and(|theirs| is_local(&theirs))
        && ours.is_ok_and(|ours| ours.same_repository(&theirs))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pushed(kind: &str, event: &Value, named: Option<&str>) -> Vec<String> {
        let repositories: Vec<Repository> = serde_yaml::from_str(
            "- {name: any, url: 'git@git.example:Acme/Fleet.git'}
- {name: next, url: 'https://git.example/acme/fleet', branch: next}
- {name: inner, url: 'https://gitea.internal/acme/fleet'}",
        )
        .unwrap();
        match read(
            Some(kind),
            event.to_string().as_bytes(),
            named,
            &repositories,
        )
        .unwrap()
        {
            Event::Push(hints) => hints.pushes.into_keys().collect(),
            Event::Ignored(_) => Vec::new(),
        }
    }

    #[test]
    fn a_push_finds_its_repositories_in_any_spelling_of_the_url() {
        let github = |reference| json!({"ref": reference, "repository": {"html_url": "https://git.example/acme/fleet"}});
        assert_eq!(pushed("push", &github("refs/heads/main"), None), ["any"]);
        assert_eq!(
            pushed("push", &github("refs/heads/next"), None),
            ["any", "next"]
        );
        assert_eq!(
            pushed("push", &github("refs/heads/main"), Some("inner")),
            ["inner"]
        );
        assert!(pushed("push", &github("refs/tags/main"), None).is_empty());
        assert!(pushed("ping", &json!({"zen": ""}), None).is_empty());
        let gitlab = |url| json!({"ref": "refs/heads/main", "project": {"git_ssh_url": url, "web_url": null}});
        assert_eq!(
            pushed("Push Hook", &gitlab("git@git.example:acme/fleet.git"), None),
            ["any"]
        );
        assert!(pushed("Push Hook", &gitlab("git@git.example:acme/other.git"), None).is_empty());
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
            assert!(
                matches!(refusal, Refusal::Malformed(words) if !words.contains("hunter2")),
                "{body}"
            );
        }
    }
}
