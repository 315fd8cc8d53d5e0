//! Reads each forge's events about pushes and declined pull requests.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::body::require_json;
use super::refusal::Refusal;
use crate::outside::forge::BRANCH_PREFIX;

/// What an event says, whichever forge sent it.
#[derive(Default)]
pub struct GitEvent {
    /// The branches that need a pass. There are none if the event is about something else.
    pub branches: Vec<ChangedBranch>,
    /// The addresses that the event gives for its repository.
    pub urls: Vec<String>,
    /// `project/name`, from Bitbucket Data Center, whose events need not have an address.
    pub project_and_name: Option<String>,
}

/// A branch that was pushed to, or the base of a pull request of ours that was declined.
pub struct ChangedBranch {
    pub name: String,
    /// The commit that was pushed.
    pub commit: Option<String>,
}

/// `event_type` is what the forge's header calls the event.
pub fn parse(event_type: Option<&str>, json: &[u8]) -> Result<GitEvent, Refusal> {
    match event_type {
        Some("push" | "Push Hook") => read(json).map(PushEvent::into_event),
        Some("repo:push" | "pullrequest:rejected") => read(json).map(CloudEvent::into_event),
        Some("repo:refs_changed") => read(json).map(DataCenterPush::into_event),
        Some("pr:declined") => read(json).map(DataCenterDecline::into_event),
        Some(_) => {
            require_json(json)?;
            Ok(GitEvent::default())
        }
        None => match read::<AzureEnvelope>(json)?.event_type.as_deref() {
            Some("git.push" | "git.pullrequest.updated") => read(json).map(AzureEvent::into_event),
            Some(_) => Ok(GitEvent::default()),
            None => read(json).map(PushEvent::into_event),
        },
    }
}

fn read<T: DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(json).map_err(Refusal::not_json)
}

impl GitEvent {
    /// Notes a change of `reference`, unless that is no branch.
    fn add_ref(&mut self, reference: &str, commit: Option<String>) {
        if let Some(name) = reference.strip_prefix("refs/heads/") {
            let name = name.into();
            self.branches.push(ChangedBranch { name, commit });
        }
    }

    /// Notes that the pull request between these refs was declined, unless it is not tagpin's.
    fn add_declined(&mut self, source: &str, base: &str) {
        if source.starts_with(&branch_ref(BRANCH_PREFIX)) {
            self.add_ref(base, None);
        }
    }
}

fn branch_ref(name: &str) -> String {
    format!("refs/heads/{name}")
}

/// A push on GitHub, GitLab or Gitea.
#[derive(Deserialize)]
struct PushEvent {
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

impl PushEvent {
    fn into_event(self) -> GitEvent {
        let mut event = GitEvent::default();
        event.add_ref(&self.reference, self.after);
        for urls in self.repository.into_iter().chain(self.project) {
            event.urls.extend(urls.clone_url);
            event.urls.extend(urls.ssh_url);
            event.urls.extend(urls.html_url);
            event.urls.extend(urls.git_http_url);
            event.urls.extend(urls.git_ssh_url);
            event.urls.extend(urls.web_url);
        }
        event
    }
}

/// A push or a declined pull request on Bitbucket Cloud.
#[derive(Deserialize)]
struct CloudEvent {
    repository: CloudRepository,
    push: Option<CloudPush>,
    pullrequest: Option<CloudPull>,
}

#[derive(Deserialize)]
struct CloudRepository {
    links: CloudLinks,
}

#[derive(Deserialize)]
struct CloudLinks {
    html: CloudLink,
}

#[derive(Deserialize)]
struct CloudLink {
    href: String,
}

#[derive(Deserialize)]
struct CloudPush {
    changes: Vec<CloudChange>,
}

#[derive(Deserialize)]
struct CloudChange {
    /// `None` if the ref was deleted.
    new: Option<CloudRef>,
}

#[derive(Deserialize)]
struct CloudRef {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: String,
    target: Option<CloudCommit>,
}

#[derive(Deserialize)]
struct CloudCommit {
    hash: String,
}

#[derive(Deserialize)]
struct CloudPull {
    source: CloudEndpoint,
    destination: CloudEndpoint,
}

#[derive(Deserialize)]
struct CloudEndpoint {
    branch: CloudRef,
}

impl CloudEvent {
    fn into_event(self) -> GitEvent {
        let mut event = GitEvent::default();
        event.urls.push(self.repository.links.html.href);
        let changes = self.push.into_iter().flat_map(|push| push.changes);
        for new in changes.filter_map(|change| change.new) {
            if new.kind.as_deref() == Some("branch") {
                event.add_ref(&branch_ref(&new.name), new.target.map(|commit| commit.hash));
            }
        }
        if let Some(pull) = self.pullrequest {
            let source = branch_ref(&pull.source.branch.name);
            event.add_declined(&source, &branch_ref(&pull.destination.branch.name));
        }
        event
    }
}

#[derive(Deserialize)]
struct DataCenterPush {
    repository: DataCenterRepository,
    changes: Vec<RefUpdate>,
}

/// A ref and its new commit, on Bitbucket Data Center or on Azure DevOps.
#[derive(Deserialize)]
struct RefUpdate {
    #[serde(alias = "refId")]
    name: String,
    #[serde(rename = "newObjectId", alias = "toHash")]
    commit: Option<String>,
}

#[derive(Deserialize)]
struct DataCenterRepository {
    slug: String,
    project: DataCenterProject,
}

#[derive(Deserialize)]
struct DataCenterProject {
    key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DataCenterDecline {
    pull_request: DataCenterPull,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DataCenterPull {
    from_ref: DataCenterRef,
    to_ref: DataCenterRef,
}

#[derive(Deserialize)]
struct DataCenterRef {
    id: String,
    repository: Option<DataCenterRepository>,
}

impl DataCenterRepository {
    fn event(self) -> GitEvent {
        GitEvent {
            project_and_name: Some(format!("{}/{}", self.project.key, self.slug)),
            ..GitEvent::default()
        }
    }
}

impl DataCenterPush {
    fn into_event(self) -> GitEvent {
        let mut event = self.repository.event();
        for change in self.changes {
            event.add_ref(&change.name, change.commit);
        }
        event
    }
}

impl DataCenterDecline {
    fn into_event(self) -> GitEvent {
        let DataCenterPull { from_ref, to_ref } = self.pull_request;
        let event = to_ref.repository.map(DataCenterRepository::event);
        let mut event = event.unwrap_or_default();
        event.add_declined(&from_ref.id, &to_ref.id);
        event
    }
}

/// Any event that no header names. Only Azure DevOps gives it a type.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureEnvelope {
    event_type: Option<String>,
}

#[derive(Deserialize)]
struct AzureEvent {
    resource: AzureResource,
}

/// A push, or a pull request that has changed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureResource {
    repository: AzureRepository,
    #[serde(default)]
    ref_updates: Vec<RefUpdate>,
    status: Option<String>,
    #[serde(default)]
    source_ref_name: String,
    #[serde(default)]
    target_ref_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureRepository {
    remote_url: Option<String>,
    web_url: Option<String>,
}

impl AzureEvent {
    fn into_event(self) -> GitEvent {
        let resource = self.resource;
        let mut event = GitEvent::default();
        event.urls.extend(resource.repository.remote_url);
        event.urls.extend(resource.repository.web_url);
        for update in resource.ref_updates {
            event.add_ref(&update.name, update.commit);
        }
        if resource.status.as_deref() == Some("abandoned") {
            event.add_declined(&resource.source_ref_name, &resource.target_ref_name);
        }
        event
    }
}
