//! What a chart's upgrade would change in the cluster, from the renderings of both versions.
//!
//! `objects` compares the renderings, with `permissions` for RBAC. `values` finds the keys that the
//! new version no longer has. All text here is the chart's, and must be escaped by whoever shows it.
//! It names objects, fields and images, and never holds the value of any other field.

mod objects;
mod permissions;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use serde::Serialize;

pub use objects::{ObjectChanges, ObjectName, TwoRuns};
pub use values::dropped_keys;

/// The name under which reports show whether a new version renders, as if that were a gate.
pub const RENDER: &str = "render";

/// What an upgrade does to one deployment of its chart.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ReleaseChanges {
    /// What messages call the deployment.
    pub release: Arc<str>,
    /// The chart's `appVersion`. It is empty if the chart states none, or cannot be had.
    pub old_app_version: String,
    pub new_app_version: String,
    /// The new version's `sources`, where its release notes may be. Markers hold a hash of the other
    /// fields, which this one must not change.
    #[serde(skip)]
    pub sources: Vec<String>,
    /// The keys that the values set and the old version has, but the new one lacks.
    pub dropped_keys: Vec<String>,
    /// The values that the deployment also takes, and that neither version was rendered with.
    pub unread_values: Vec<String>,
    /// See `Deployment::caveat`.
    pub caveat: Option<&'static str>,
    /// `None` if the old version does not render.
    pub objects: Option<ObjectChanges>,
}
