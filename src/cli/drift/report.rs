//! What `drift` found, for people and as JSON.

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
const MOST_PODS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Another digest runs than git pins.
    Differs,
    /// The replicas of one workload run different images.
    Split,
    /// An unpinned tag no longer points at what runs.
    Moved,
    /// The registry gave no answer.
    Failed,
    /// The node's word cannot be compared. This alone is no finding.
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    #[serde(flatten)]
    pub container: Container,
    /// As the Pods' spec has it.
    pub image: String,
    /// The digest that each Pod runs.
    pub pods: BTreeMap<String, Option<Digest>>,
    /// What git pins, or where the tag points now.
    pub expected: Option<Digest>,
    pub path: Option<Arc<str>>,
    pub line: Option<u32>,
    pub reason: String,
}

pub struct Report {
    pub pods: usize,
    pub findings: Vec<Finding>,
    pub problems: Vec<Problem>,
}

impl Finding {
    /// One about Pods whose digest is not known.
    pub fn new(
        kind: Kind,
        container: &Container,
        image: &str,
        pods: &[String],
        reason: String,
    ) -> Self {
        let (container, pods) = (
            container.clone(),
            pods.iter().map(|pod| (pod.clone(), None)).collect(),
        );
        Self {
            kind,
            container,
            image: image.into(),
            pods,
            expected: None,
            path: None,
            line: None,
            reason,
        }
    }
}

impl Kind {
    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.problems.is_empty()
            && self
                .findings
                .iter()
                .all(|finding| finding.kind == Kind::Unknown)
    }

    pub fn json(&self) -> Value {
        let problem = |found: &Problem| json!({"path": found.path, "line": found.line, "message": found.message});
        let problems: Vec<_> = self.problems.iter().map(problem).collect();
        json!({"version": 1, "pods": self.pods, "findings": self.findings, "problems": problems})
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let red = style(Outcome::Failed);
        for Problem {
            path,
            line,
            message,
        } in &self.problems
        {
            let line = line.map_or(String::new(), |line| format!(":{line}"));
            writeln!(
                f,
                "{red}problem{red:#}  {}{line}: {}",
                one_line(path),
                one_line(message)
            )?;
        }
        let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
        for finding in &self.findings {
            *counts.entry(finding.kind).or_default() += 1;
            write!(f, "{finding}")?;
        }
        let mut total: Vec<_> = counts
            .iter()
            .map(|(kind, count)| format!("{count} {}", kind.word()))
            .collect();
        if !self.problems.is_empty() {
            total.push(counted(self.problems.len(), "problem"));
        }
        let gap = if total.is_empty() { "" } else { "\n" };
        if self.is_clean() {
            total.insert(0, "no drift".into());
        }
        writeln!(
            f,
            "{gap}{}: {}",
            counted(self.pods, "Pod"),
            total.join(", ")
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colour = style(match self.kind {
            Kind::Differs | Kind::Failed => Outcome::Failed,
            Kind::Split | Kind::Moved => Outcome::Held,
            Kind::Unknown => Outcome::Skipped,
        });
        let Container {
            namespace,
            workload,
            name,
        } = &self.container;
        let image = one_line(self.image.split('@').next().unwrap_or_default());
        let (word, workload) = (self.kind.word(), one_line(workload));
        writeln!(
            f,
            "{colour}{word:<7}{colour:#}  {BOLD}{namespace} {workload}{BOLD:#}, container {name}  {image}"
        )?;
        let place = self
            .path
            .as_ref()
            .zip(self.line)
            .map(|(path, line)| format!(" at {}:{line}", one_line(path)));
        writeln!(
            f,
            "           {}{}",
            one_line(&self.reason),
            place.unwrap_or_default()
        )?;
        let pods = self
            .pods
            .iter()
            .take(MOST_PODS)
            .map(|(pod, digest)| match digest {
                Some(digest) if self.kind == Kind::Split => format!("{pod} ({})", digest.short()),
                _ => pod.clone(),
            });
        let more = self
            .pods
            .len()
            .checked_sub(MOST_PODS)
            .filter(|more| *more > 0);
        let pods: Vec<_> = pods
            .chain(more.map(|more| format!("and {more} more")))
            .collect();
        writeln!(f, "           {DIM}{}{DIM:#}", pods.join(", "))
    }
}
