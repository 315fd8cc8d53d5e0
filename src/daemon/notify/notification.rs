//! What a notification says. Serialized, these types are the message that `json` receivers get, so
//! the names of their fields and variants are part of tagpin's interface.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::audience::Audience;
use crate::config::service::Topic;
use crate::decide::{HoldKind, PlanEntry};
use crate::image::{Digest, Name, Pin, Tag};
use crate::report::Report;

const VANISHED_WARNING: &str =
    "the old digest is gone from its registry; set `keep` in the policy to prevent that";

/// One event in one repository. A `RepositoryNotifier` makes it, and every receiver that wants it
/// gets it in its own format.
#[derive(Debug, Serialize)]
pub struct Notification {
    /// The repository's name in the config.
    pub repository: String,
    /// The repository's web URL.
    pub url: String,
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub event: PassEvent,
}

/// Something in a pass that is worth a notification.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum PassEvent {
    /// tagpin pushed commits, which moved the branch from the commit `before` to `after`.
    Update {
        branch: String,
        before: String,
        after: String,
        commits: Vec<NotifiedCommit>,
        changes: Vec<ImageChange>,
    },
    /// tagpin opened a pull request.
    PullRequest {
        number: u64,
        link: String,
        changes: Vec<ImageChange>,
    },
    /// These failures have begun.
    Failure { failures: Vec<NotifiedFailure> },
    /// These failures have ended.
    Recovery { failures: Vec<NotifiedFailure> },
    /// These images were rolled back, by a person or by `health`, and are kept from returning.
    Rollback { holds: Vec<NotifiedHold> },
    /// These other holds have begun.
    Hold { holds: Vec<NotifiedHold> },
}

/// An image that is kept from going to the pin `to`, in the files at `paths`.
#[derive(Debug, PartialEq, Serialize)]
pub struct NotifiedHold {
    pub image: String,
    pub kind: HoldKind,
    /// `None` if the image is paused and no update is known.
    pub to: Option<Pin>,
    pub reason: String,
    pub paths: BTreeSet<Arc<str>>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct NotifiedCommit {
    pub id: String,
    pub subject: String,
}

/// An image that goes from `tag` and `digest` to the pin `to`, in the files at `paths`.
#[derive(Debug, PartialEq, Serialize)]
pub struct ImageChange {
    pub image: Name,
    pub tag: Option<Tag>,
    pub digest: Option<Digest>,
    pub to: Pin,
    pub paths: BTreeSet<Arc<str>>,
    /// What has failed, if the change is an automatic rollback.
    #[serde(rename = "rollbackCause", skip_serializing_if = "Option::is_none")]
    pub rollback_cause: Option<String>,
    /// Says so if the registry no longer has the old digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct NotifiedFailure {
    /// What fails: an image, a file, or a part of the pass such as "the branch".
    pub subject: String,
    pub message: String,
}

/// What the sites of one [`ImageChange`] share. Changes are sorted by these fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ChangeGroup<'a> {
    image: &'a Name,
    tag: Option<&'a Tag>,
    digest: Option<&'a Digest>,
    to: &'a Pin,
    rollback_cause: Option<&'a str>,
    has_vanished_pin: bool,
}

/// A pull request that is to be notified, and the plan's entries that it updates.
struct OpenedPullRequest<'a> {
    link: &'a str,
    entries: Vec<&'a PlanEntry>,
}

impl PassEvent {
    /// The topic by which a receiver chooses whether it gets this event.
    pub fn topic(&self) -> Topic {
        match self {
            Self::Update { .. } => Topic::Update,
            Self::PullRequest { .. } => Topic::PullRequest,
            Self::Failure { .. } | Self::Recovery { .. } => Topic::Failure,
            Self::Rollback { .. } => Topic::Rollback,
            Self::Hold { .. } => Topic::Hold,
        }
    }

    /// The event for what the pass pushed to the audience's files. `None` if it pushed nothing there.
    pub fn update_in(report: &Report, audience: &Audience) -> Option<Self> {
        let fetched = report.tip.as_ref()?;
        let last_pushed = report.commits.last()?;
        let mut commits = Vec::new();
        for commit in &report.commits {
            if commit.paths.iter().any(|path| audience.hears_of(path)) {
                commits.push(NotifiedCommit {
                    id: commit.id.to_string(),
                    subject: commit.subject.clone(),
                });
            }
        }
        if commits.is_empty() {
            return None;
        }
        let pushes = report.plan.pushes();
        Some(Self::Update {
            branch: fetched.branch.clone(),
            before: fetched.commit.to_string(),
            after: last_pushed.id.to_string(),
            commits,
            changes: image_changes(pushes.filter(|entry| audience.hears_of(&entry.site.path))),
        })
    }

    /// An event for each open pull request whose number is above `last_notified`, the lowest first.
    pub fn pull_requests_in(report: &Report, audience: &Audience, last_notified: u64) -> Vec<Self> {
        let mut by_number = BTreeMap::new();
        for pull in &report.pull_requests {
            if pull.number > last_notified {
                let opened = OpenedPullRequest {
                    link: &pull.url,
                    entries: Vec::new(),
                };
                by_number.insert(pull.number, opened);
            }
        }
        for entry in audience.entries(report) {
            if let Some(pull) = &entry.pull_request
                && let Some(opened) = by_number.get_mut(&pull.number)
            {
                opened.entries.push(entry);
            }
        }
        if !audience.hears_everything() {
            by_number.retain(|_, opened| !opened.entries.is_empty());
        }
        let to_event = |(number, opened): (u64, OpenedPullRequest)| Self::PullRequest {
            number,
            link: opened.link.into(),
            changes: image_changes(opened.entries),
        };
        by_number.into_iter().map(to_event).collect()
    }
}

/// The changes that these entries make. Entries that make the same change are merged.
fn image_changes<'a>(entries: impl IntoIterator<Item = &'a PlanEntry>) -> Vec<ImageChange> {
    let mut paths_by_change: BTreeMap<ChangeGroup, BTreeSet<Arc<str>>> = BTreeMap::new();
    for entry in entries {
        // The removal or renewal of a pin moves no image, and its commit's subject tells of it.
        if let Some(from) = entry.image()
            && let Some(to) = &entry.decision.to
            && !entry.is_upkeep()
        {
            let group = ChangeGroup {
                image: from.name(),
                tag: from.tag(),
                digest: from.digest(),
                to,
                rollback_cause: entry.decision.rollback_cause.as_deref(),
                has_vanished_pin: entry.decision.has_vanished_pin,
            };
            let paths = paths_by_change.entry(group).or_default();
            paths.insert(Arc::clone(&entry.site.path));
        }
    }
    let mut changes = Vec::new();
    for (group, paths) in paths_by_change {
        changes.push(ImageChange {
            image: group.image.clone(),
            tag: group.tag.cloned(),
            digest: group.digest.cloned(),
            to: group.to.clone(),
            rollback_cause: group.rollback_cause.map(String::from),
            warning: group.has_vanished_pin.then(|| VANISHED_WARNING.into()),
            paths,
        });
    }
    changes
}
