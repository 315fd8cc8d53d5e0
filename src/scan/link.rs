//! Joins the scans of a tree's files.

use std::sync::Arc;

use super::{FileScan, Problem, Site};

/// Every site and problem of a tree, ordered by path, then line.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
}

/// The inventory of these files, in whatever order they come.
pub fn link<'a>(files: impl IntoIterator<Item = &'a FileScan>) -> Inventory {
    let mut inventory = Inventory::default();
    for file in files {
        inventory.sites.extend_from_slice(&file.sites);
        inventory.problems.extend_from_slice(&file.problems);
    }
    // Stable, so each file keeps its own order.
    inventory.sites.sort_by(|a, b| a.path.cmp(&b.path));
    inventory.problems.sort_by(|a, b| a.path.cmp(&b.path));
    inventory
}
