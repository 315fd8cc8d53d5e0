//! What `drift` found, and how it prints as text and as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::pods::Container;
use crate::decide::Outcome;
use crate::image::Digest;
use crate::report::text::{BOLD, DIM, style};
use crate::scan::Problem;
use crate::text::{counted, one_line};

/// How many Pods the text names under one finding.
const MAX_PODS_NAMED: usize = 5;

/// A missing `helm` gives a note for every release, so the text lists only this many.
const MAX_NOTES_LISTED: usize = 5;

const NOT_RENDERED: &str =
    "Pods of a release that is not rendered are matched with the closest sites.";

/// What stands before the second and third lines of a finding.
const INDENT: &str = "           ";

/// The sorts of finding, in the order in which they are printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DriftKind {
    /// The Pods run another digest than git pins.
    Differs,
    /// The replicas of one workload run different images.
    Split,
    /// The Pods are not pinned, and their tag no longer points at what they run.
    Moved,
    /// The registry gave no answer.
    Failed,
    /// What the node reports cannot be compared. This alone does not fail the command.
    Unknown,
}

/// One thing to report about some Pods of one container. Its fields are those of the JSON output.
#[derive(Debug, Serialize)]
pub struct DriftFinding {
    pub kind: DriftKind,
    #[serde(flatten)]
    pub container: Container,
    /// The image as the Pods' spec has it.
    pub image: String,
    /// The digest that each Pod runs, or `None` if its node gives none.
    pub pods: BTreeMap<String, Option<Digest>>,
    /// What git pins, or where the tag points now.
    pub expected: Option<Digest>,
    /// The file that pins `expected`, if git does.
    pub path: Option<Arc<str>>,
    pub line: Option<u32>,
    pub reason: String,
}

/// The whole result of the command.
pub struct DriftReport {
    /// How many running Pods were looked at.
    pub pod_count: usize,
    pub findings: Vec<DriftFinding>,
    /// The files of the checkout that could not be read.
    pub problems: Vec<Problem>,
    /// What could not be rendered. These do not fail the command.
    pub notes: Vec<Problem>,
}

impl DriftKind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Differs => "differs",
            Self::Split => "split",
            Self::Moved => "moved",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }

    /// The colours are those of the other commands' outcomes.
    fn style(self) -> anstyle::Style {
        match self {
            Self::Differs | Self::Failed => style(Outcome::Failed),
            Self::Split | Self::Moved => style(Outcome::Held),
            Self::Unknown => style(Outcome::Skipped),
        }
    }
}

impl DriftFinding {
    /// A finding with no Pods yet.
    pub fn new(kind: DriftKind, container: &Container, image: &str, reason: String) -> Self {
        Self {
            kind,
            container: container.clone(),
            image: image.into(),
            pods: BTreeMap::new(),
            expected: None,
            path: None,
            line: None,
            reason,
        }
    }

    /// The first few Pods. In a `Split`, each is followed by the digest that it runs.
    fn pod_list(&self) -> String {
        let mut items = Vec::new();
        for (pod, digest) in self.pods.iter().take(MAX_PODS_NAMED) {
            match digest {
                Some(digest) if self.kind == DriftKind::Split => {
                    items.push(format!("{pod} ({})", digest.short()));
                }
                _ => items.push(pod.clone()),
            }
        }
        if self.pods.len() > MAX_PODS_NAMED {
            items.push(format!("and {} more", self.pods.len() - MAX_PODS_NAMED));
        }
        items.join(", ")
    }
}

/// Prints three lines: the container, the reason, and the Pods.
impl fmt::Display for DriftFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colour = self.kind.style();
        let kind = self.kind.as_str();
        let namespace = &self.container.namespace;
        let workload = one_line(&self.container.workload);
        let container = &self.container.name;
        let image_without_digest = one_line(self.image.split('@').next().unwrap_or_default());
        writeln!(
            f,
            "{colour}{kind:<7}{colour:#}  {BOLD}{namespace} {workload}{BOLD:#}, \
             container {container}  {image_without_digest}"
        )?;

        write!(f, "{INDENT}{}", one_line(&self.reason))?;
        if let Some(path) = &self.path
            && let Some(line) = self.line
        {
            write!(f, " at {}:{line}", one_line(path))?;
        }
        writeln!(f)?;

        writeln!(f, "{INDENT}{DIM}{}{DIM:#}", self.pod_list())
    }
}

impl DriftReport {
    /// True if every file could be read, and there is no finding but `Unknown` ones.
    pub fn is_clean(&self) -> bool {
        let has_drift = self
            .findings
            .iter()
            .any(|finding| finding.kind != DriftKind::Unknown);
        !has_drift && self.problems.is_empty()
    }

    pub fn to_json(&self) -> Value {
        let problems: Vec<Value> = self.problems.iter().map(problem_to_json).collect();
        let notes: Vec<Value> = self.notes.iter().map(problem_to_json).collect();
        json!({
            "version": 1,
            "pods": self.pod_count,
            "findings": self.findings,
            "problems": problems,
            "notes": notes,
        })
    }

    /// Such as `2 differs, 1 moved` or `no drift, 1 unknown`.
    fn totals(&self) -> String {
        let mut counts: BTreeMap<DriftKind, usize> = BTreeMap::new();
        for finding in &self.findings {
            *counts.entry(finding.kind).or_default() += 1;
        }

        let mut totals = Vec::new();
        if self.is_clean() {
            totals.push("no drift".to_owned());
        }
        for (kind, count) in counts {
            totals.push(format!("{count} {}", kind.as_str()));
        }
        if !self.problems.is_empty() {
            totals.push(counted(self.problems.len(), "problem"));
        }
        totals.join(", ")
    }
}

impl fmt::Display for DriftReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for problem in &self.problems {
            write_problem(f, "problem", Outcome::Failed, problem)?;
        }
        for note in self.notes.iter().take(MAX_NOTES_LISTED) {
            write_problem(f, "note", Outcome::Held, note)?;
        }
        if self.notes.len() > MAX_NOTES_LISTED {
            let more = self.notes.len() - MAX_NOTES_LISTED;
            writeln!(f, "{INDENT}and {more} more, which --format json lists")?;
        }
        if !self.notes.is_empty() {
            writeln!(f, "{INDENT}{DIM}{NOT_RENDERED}{DIM:#}")?;
        }
        for finding in &self.findings {
            write!(f, "{finding}")?;
        }
        if !self.problems.is_empty() || !self.notes.is_empty() || !self.findings.is_empty() {
            writeln!(f)?;
        }
        writeln!(f, "{}: {}", counted(self.pod_count, "Pod"), self.totals())
    }
}

fn problem_to_json(problem: &Problem) -> Value {
    json!({"path": problem.path, "line": problem.line, "message": problem.message})
}

/// The `word` that starts the line gets the colour of this outcome.
fn write_problem(
    f: &mut fmt::Formatter<'_>,
    word: &str,
    outcome: Outcome,
    problem: &Problem,
) -> fmt::Result {
    let colour = style(outcome);
    write!(
        f,
        "{colour}{word:<7}{colour:#}  {}",
        one_line(&problem.path)
    )?;
    if let Some(line) = problem.line {
        write!(f, ":{line}")?;
    }
    writeln!(f, ": {}", one_line(&problem.message))
}
