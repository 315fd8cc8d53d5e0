//! Where the cluster runs something other than what git says.

mod containers;
mod judge;
mod pins;
pub mod pods;
mod report;
mod sameness;
#[cfg(test)]
mod tests;

pub use pins::Pins;
pub use report::Report;

use crate::plan::{Knowledge, settle};
use pods::Running;

/// Judges every container, asking the registry only what the digests alone do not settle.
pub async fn find(running: Running, pins: Pins, knowledge: &mut Knowledge) -> Report {
    let containers: Vec<_> = running.containers.iter().collect();
    let findings = settle::all(&containers, knowledge, |(container, replicas), facts| {
        judge::judge(container, replicas, &pins, facts)
    });
    let mut findings: Vec<_> = findings.await.into_iter().flatten().collect();
    findings.sort_by_key(|finding| finding.kind);
    Report { pods: running.pods, findings, problems: pins.problems }
}
