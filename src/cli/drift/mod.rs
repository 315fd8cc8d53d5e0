//! Where the cluster runs something other than what git says.

mod command;
mod containers;
mod judge;
mod pins;
pub mod pods;
mod report;
mod sameness;
#[cfg(test)]
mod tests;

pub(super) use command::{Args, run};
pub use pins::Pins;
pub use report::Report;

use crate::pass::{FactCache, answering};
use pods::Running;

/// Judges every container, asking the registry only what the digests alone do not settle.
pub async fn find(running: Running, pins: Pins, fact_cache: &mut FactCache) -> Report {
    let containers: Vec<_> = running.containers.iter().collect();
    let findings = answering::all(&containers, fact_cache, |(container, replicas), facts| {
        judge::judge(container, replicas, &pins, facts)
    });
    let mut findings: Vec<_> = findings.await.into_iter().flatten().collect();
    findings.sort_by_key(|finding| finding.kind);
    Report {
        pods: running.pods,
        findings,
        problems: pins.problems,
    }
}
