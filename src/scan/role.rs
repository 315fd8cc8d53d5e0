//! What other files say about how one file is to be read.

use std::sync::Arc;

/// The Helm values in a file whose name and contents do not show them. Only the deployments that
/// name the file can tell, so the survey scans such a file again with its role.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Role {
    /// True if the whole file is Helm values.
    pub is_values_file: bool,
    /// The keys of its ConfigMaps that hold values, each after its ConfigMap's workload name.
    pub config_map_keys: Vec<(Arc<str>, Arc<str>)>,
}
