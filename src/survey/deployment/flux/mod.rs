//! Finds deployments.

use super::{Deployment, Search};

pub(super) fn find(_search: &Search) -> Vec<Deployment> {
    Vec::new()
}
