//! Works out what each kustomization includes, from the files alone.

use std::sync::Arc;

use super::Tree;
use crate::scan::cross_file::CrossFileFact;

#[derive(Debug, Default)]
pub struct Inclusions {}

impl Inclusions {
    /// Each fact comes with the path of its file.
    pub fn new(_facts: &[(&Arc<str>, &CrossFileFact)], _tree: &dyn Tree) -> Self {
        Self {}
    }
}
