//! What is worth telling about a pass. Serialized, it is the message that `json` receivers get.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::config::OwnConfig;
use crate::config::service::Topic;
use crate::decide::{Outcome, PlanEntry};
use crate::image::{Digest, Name, Pin, Tag};
use crate::report::Report;
use crate::scan::Subject;

#[derive(Debug, Serialize)]
pub struct News {
    pub repository: String,
    pub url: String,
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub story: Story,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Story {
    Update {
        branch: String,
        before: String,
        after: String,
        commits: Vec<Commit>,
        changes: Vec<Change>,
    },
    PullRequest {
        number: u64,
        link: String,
        changes: Vec<Change>,
    },
    Failure {
        failures: Vec<Failure>,
    },
    Recovery {
        failures: Vec<Failure>,
    },
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    pub image: Name,
    pub tag: Option<Tag>,
    pub digest: Option<Digest>,
    pub to: Pin,
    pub paths: BTreeSet<Arc<str>>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Failure {
    pub subject: String,
    pub message: String,
}

/// What receivers already know.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// By subject. A failure whose message changes is still the same failure.
    failures: BTreeMap<String, String>,
    #[serde(default)]
    files: Files,
    /// Forges number them upwards.
    last_pull_request: u64,
}

/// Where each failing image stands, by its subject.
type Files = BTreeMap<String, BTreeSet<String>>;

const BRANCH: &str = "the branch";
const SIDE_WORK: &str = "pull requests and state";

impl Story {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Update { .. } => Topic::Update,
            Self::PullRequest { .. } => Topic::PullRequest,
            Self::Failure { .. } | Self::Recovery { .. } => Topic::Failure,
        }
    }
}

impl Told {
    /// The stories in a report, and what will have been told after them.
    pub fn update(&self, report: &Report) -> (Vec<Story>, Self) {
        let mut stories = Vec::from_iter(push(report));
        stories.extend(pull_requests(report, self.last_pull_request));
        let (failures, files) = self.failures_after(report);
        let only_in = |these: &BTreeMap<String, String>, those: &BTreeMap<String, String>| {
            let new = these
                .iter()
                .filter(|(subject, _)| !those.contains_key(*subject));
            let new = new.map(|(subject, message)| Failure {
                subject: subject.clone(),
                message: message.clone(),
            });
            Some(new.collect::<Vec<_>>()).filter(|new| !new.is_empty())
        };
        stories
            .extend(only_in(&failures, &self.failures).map(|failures| Story::Failure { failures }));
        stories.extend(
            only_in(&self.failures, &failures).map(|failures| Story::Recovery { failures }),
        );
        let last_pull_request = report
            .pull_requests
            .iter()
            .map(|pull| pull.number)
            .fold(self.last_pull_request, u64::max);
        (
            stories,
            Self {
                failures,
                files,
                last_pull_request,
            },
        )
    }

    /// The failures after this report, with the files of those that are an image's.
    fn failures_after(&self, report: &Report) -> (BTreeMap<String, String>, Files) {
        let (mut failures, mut files) = self.out_of_sight(report);
        let whole = report
            .failure
            .iter()
            .map(|failure| (BRANCH.to_owned(), failure.to_string()));
        let beside = report
            .other_failures
            .iter()
            .chain(&report.blocker)
            .map(|setback| (SIDE_WORK.to_owned(), setback.to_string()));
        let problems = report
            .plan
            .problems
            .iter()
            .map(|problem| (problem.path.to_string(), problem.message.clone()));
        let sites = report.plan.entries().iter().filter(|entry| {
            entry.decision.outcome == Outcome::Failed
                && (report.failure.is_none() || report.failure != entry.decision.cause)
        });
        let sites = sites.map(|entry| {
            files
                .entry(entry.label())
                .or_default()
                .insert(entry.site.path.to_string());
            (entry.label(), entry.decision.reason.to_string())
        });
        for (subject, message) in whole.chain(beside).chain(problems).chain(sites) {
            failures.entry(subject).or_insert_with_key(|subject| {
                self.failures.get(subject).cloned().unwrap_or(message)
            });
        }
        (failures, files)
    }

    /// The failures of which this report cannot say that they have ended.
    fn out_of_sight(&self, report: &Report) -> (BTreeMap<String, String>, Files) {
        let unread: BTreeSet<&str> = report
            .plan
            .problems
            .iter()
            .map(|problem| &*problem.path)
            .collect();
        let (mut failures, mut files) = (self.failures.clone(), self.files.clone());
        if report.failure.is_some() {
            return (failures, files);
        }
        if unread.contains(OwnConfig::PATH) {
            failures.retain(|subject, _| subject != BRANCH && subject != SIDE_WORK);
        } else {
            // A file that does not parse can keep a site in another from being understood.
            let is_obscured = |subject: &str, path: &str| {
                let first = report
                    .plan
                    .entries()
                    .partition_point(|entry| *entry.site.path < *path);
                let sites = || {
                    report.plan.entries()[first..]
                        .iter()
                        .take_while(|entry| *entry.site.path == *path)
                };
                let is_skipped =
                    |entry: &PlanEntry| matches!(entry.site.subject, Subject::Skipped { .. });
                !unread.is_empty()
                    && sites().any(is_skipped)
                    && sites().all(|it| is_skipped(it) || it.label() != subject)
            };
            for (subject, paths) in &mut files {
                paths.retain(|path| unread.contains(path.as_str()) || is_obscured(subject, path));
            }
            files.retain(|_, paths| !paths.is_empty());
            failures.retain(|subject, _| files.contains_key(subject));
        }
        (failures, files)
    }
}

fn push(report: &Report) -> Option<Story> {
    let (tip, last) = (report.tip.as_ref()?, report.commits.last()?);
    let commits = report.commits.iter().map(|commit| Commit {
        id: commit.id.to_string(),
        subject: commit.subject.clone(),
    });
    Some(Story::Update {
        branch: tip.branch.clone(),
        before: tip.commit.to_string(),
        after: last.id.to_string(),
        commits: commits.collect(),
        changes: changes(report.plan.pushes()),
    })
}

fn pull_requests(report: &Report, after: u64) -> impl Iterator<Item = Story> {
    let new = report
        .pull_requests
        .iter()
        .filter(|pull| pull.number > after);
    let mut new: BTreeMap<u64, (&str, Vec<&PlanEntry>)> = new
        .map(|pull| (pull.number, (&*pull.url, Vec::new())))
        .collect();
    for entry in report.plan.entries() {
        if let Some((_, entries)) = entry
            .pull_request
            .as_ref()
            .and_then(|pull| new.get_mut(&pull.number))
        {
            entries.push(entry);
        }
    }
    new.into_iter()
        .map(|(number, (link, entries))| Story::PullRequest {
            number,
            link: link.into(),
            changes: changes(entries),
        })
}

fn changes<'a>(entries: impl IntoIterator<Item = &'a PlanEntry>) -> Vec<Change> {
    let mut paths: BTreeMap<_, BTreeSet<Arc<str>>> = BTreeMap::new();
    for entry in entries {
        if let Some((image, to)) = entry.image().zip(entry.decision.to.as_ref()) {
            paths
                .entry((image.name(), image.tag(), image.digest(), to))
                .or_default()
                .insert(Arc::clone(&entry.site.path));
        }
    }
    let changes = paths
        .into_iter()
        .map(|((image, tag, digest, to), paths)| Change {
            image: image.clone(),
            tag: tag.cloned(),
            digest: digest.cloned(),
            to: to.clone(),
            paths,
        });
    changes.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::PullLink;
    use crate::scan::Problem;
    use crate::testing::{plan, pod};

    fn told(reports: impl IntoIterator<Item = Report>) -> Vec<String> {
        let mut told = Told::default();
        let tell = |report| {
            let stories;
            (stories, told) = told.update(&report);
            let words = stories.iter().map(|story| match story {
                Story::Failure { failures } => format!("{} began", failures[0].message),
                Story::Recovery { failures } => format!("{} ended", failures[0].message),
                Story::PullRequest { number, .. } => format!("#{number}"),
                Story::Update { .. } => "update".into(),
            });
            words.collect::<Vec<_>>().join(", ")
        };
        reports.into_iter().map(tell).collect()
    }

    #[test]
    fn a_failure_is_told_when_it_begins_and_ends_whatever_its_words_and_whatever_fails_meanwhile() {
        let setback = |words: &str| Report {
            other_failures: vec![crate::testing::outage(words)],
            ..Report::default()
        };
        let down = Report {
            failure: Some(crate::testing::outage("down")),
            ..Report::default()
        };
        let reports = [
            setback("502"),
            setback("503"),
            down,
            setback("504"),
            Report::default(),
            Report::default(),
        ];
        assert_eq!(
            told(reports),
            ["502 began", "", "down began", "down ended", "502 ended", ""]
        );
    }

    #[test]
    fn an_image_does_not_recover_by_going_out_of_sight() {
        let site = |outcome| Report {
            plan: plan(
                "[{name: all}]",
                &[("web.yaml", &pod(&["app:1"]))],
                &[outcome],
            ),
            ..Report::default()
        };
        let broken = |path: &str| {
            let mut report = Report::default();
            report.plan.problems.push(Problem {
                path: path.into(),
                line: None,
                message: "typo".into(),
            });
            report
        };
        for path in ["web.yaml", OwnConfig::PATH] {
            let reports = [
                site("failed"),
                broken(path),
                broken(path),
                site("failed"),
                site("current"),
            ];
            assert_eq!(
                told(reports),
                [
                    "so it is began",
                    "typo began",
                    "",
                    "typo ended",
                    "so it is ended"
                ]
            );
        }
        assert_eq!(
            told([site("failed"), broken("other.yaml")])[1],
            "typo began, so it is ended"
        );
        let mut obscured = plan(
            "[{name: all}]",
            &[("web.yaml", &pod(&["${APP}"]))],
            &["skipped"],
        );
        obscured.problems = broken("other.yaml").plan.problems;
        assert_eq!(
            told([
                site("failed"),
                Report {
                    plan: obscured,
                    ..Report::default()
                }
            ])[1],
            "typo began"
        );
    }

    #[test]
    fn a_pull_request_is_told_once() {
        let link = |number: &u64| {
            Arc::new(PullLink {
                number: *number,
                url: String::new(),
            })
        };
        let open = |numbers: &[u64]| Report {
            pull_requests: numbers.iter().map(link).collect(),
            ..Report::default()
        };
        assert_eq!(
            told([open(&[4]), open(&[]), open(&[4, 9, 7])]),
            ["#4", "", "#7, #9"]
        );
    }
}
