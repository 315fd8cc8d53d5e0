//! Works out what each kustomization includes, from the files alone.
//!
//! - `graph` holds the kustomizations with what they list, and `walk` goes down from one of them.
//! - `applied` reads what a Flux Kustomization or an Application adds to a folder. `expansion` finds
//!   each `root`, and follows it through those objects.
//! - On its way, an object that matters to Flux becomes an `instance`, and the `catalog` finds the
//!   one that a reference means. Its edits are recorded as an `object`, which a `reader` can put
//!   together again from another tree, with `patching` and `variables`.

mod applied;
mod catalog;
mod expansion;
mod graph;
mod instance;
mod object;
mod patching;
mod reader;
mod root;
mod variables;
mod walk;

use std::sync::Arc;

pub use catalog::{Catalog, ObjectReference};
pub use instance::Instance;
pub use object::{Edit, Object};
pub use reader::{Extent, Reader, is_ciphertext, text_of};
pub use root::Root;
pub use variables::STAND_IN;

use super::Tree;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::deployers::flux::Kind;
use graph::Graph;
use walk::ObjectsByFile;

/// What includes what in one tree. It is made once for each survey.
#[derive(Debug, Default)]
pub struct Inclusions {
    /// The HelmReleases, their sources and the ConfigMaps, once for each way of including them.
    pub catalog: Catalog,
    /// True if the tree includes things in so many ways that some were not followed.
    pub is_cut_short: bool,
}

impl Inclusions {
    /// Each fact comes with the path of its file.
    pub fn new(facts: &[(&Arc<str>, &CrossFileFact)], tree: &dyn Tree) -> Self {
        let mut graph = Graph::new(facts);
        let expanded = expansion::expand(&mut graph, &objects_by_file(facts), tree);
        Self {
            catalog: expanded.catalog,
            is_cut_short: expanded.is_cut_short,
        }
    }
}

/// The objects that are worth following. Sources and ConfigMaps matter only to Flux.
fn objects_by_file(facts: &[(&Arc<str>, &CrossFileFact)]) -> ObjectsByFile {
    let files = facts.iter().filter_map(|(path, fact)| match fact {
        CrossFileFact::FluxDeploys(fact) => Some((*path, &fact.objects)),
        _ => None,
    });
    let uses_flux = (files.clone().flat_map(|(_, objects)| objects))
        .any(|object| matches!(object.kind, Kind::HelmRelease | Kind::FluxKustomization));
    let mut by_file = ObjectsByFile::new();
    for (path, objects) in files {
        let mut objects = objects.clone();
        objects.retain(|object| uses_flux || object.kind.applies_folder());
        if !objects.is_empty() {
            by_file.insert(Arc::clone(path), objects);
        }
    }
    by_file
}
