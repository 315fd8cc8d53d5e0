//! Puts together the values files that no object deploys.

use super::{Deployment, Search};

/// `deployed` are the deployments that objects define.
pub(super) fn find(_search: &Search, _deployed: &[Deployment]) -> Vec<Deployment> {
    Vec::new()
}
