//! Works out what each kustomization includes, from the files alone.
//!
//! - `graph` holds the kustomizations with what they list, and `walk` goes down from one of them.
//! - `applied` reads what a Flux Kustomization or an Application adds to a folder. `expansion`
//!   finds each `root`, and follows it through those objects.
//! - On its way, an object that matters to Flux becomes an `instance`, and the `catalog` finds the
//!   one that a reference means. Its edits are recorded as an `object`, which a `reader` can put
//!   together again from another tree, with `patching` and `variables`.
//! - `roots` goes up from a file, and `fate` follows an image that way through each `images` list.
//!   `routes` lists those ways, for the names that they give an object.
//! - `inputs` gathers what `kustomize build` needs for a root, and `synthesis` writes the
//!   kustomization that Flux or Argo CD would.

mod applied;
mod catalog;
mod expansion;
mod fate;
mod graph;
mod inputs;
mod instance;
mod object;
mod patching;
mod reader;
mod root;
mod roots;
mod routes;
mod synthesis;
#[cfg(test)]
pub mod tests;
mod variables;
mod walk;

use std::cell::OnceCell;
use std::sync::Arc;

pub use catalog::{Catalog, ObjectReference};
pub use fate::{Fate, ImageEntry};
pub use inputs::{BuildInputs, kustomization_in};
pub use instance::Instance;
pub use object::{Edit, Object};
pub use reader::{Extent, Reader, is_ciphertext};
pub use root::Root;
pub use roots::Roots;
pub use routes::Route;
pub use variables::UNKNOWN_VARIABLE;

use super::Tree;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::deployers::flux::Kind;
use graph::Graph;
use walk::ObjectsByFile;

/// What includes what in one tree. It is made once for each survey.
#[derive(Debug, Default)]
pub struct Inclusions {
    pub roots: Arc<Roots>,
    /// The HelmReleases, their sources and the ConfigMaps, once for each way of including them.
    pub catalog: Catalog,
    /// True if the tree includes things in so many ways that some were not followed.
    pub is_cut_short: bool,
}

impl Inclusions {
    /// Each fact comes with the path of its file.
    pub fn new(facts: &[(&Arc<str>, &CrossFileFact)], tree: &dyn Tree) -> Self {
        let tree = &WithCachedUrl {
            tree,
            url: OnceCell::new(),
        };
        let mut graph = Graph::new(facts);
        let expanded = expansion::expand(&mut graph, &objects_by_file(facts), tree);
        Self {
            roots: Arc::new(Roots::new(graph, expanded.roots, expanded.vague)),
            catalog: expanded.catalog,
            is_cut_short: expanded.is_cut_short,
        }
    }
}

/// A checkout reads its URL from git's config, and thousands of objects may ask for it.
struct WithCachedUrl<'t> {
    tree: &'t dyn Tree,
    url: OnceCell<Option<String>>,
}

impl Tree for WithCachedUrl<'_> {
    fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
        self.tree.paths_under(folder)
    }

    fn read(&self, path: &str) -> Option<Arc<[u8]>> {
        self.tree.read(path)
    }

    fn url(&self) -> Option<String> {
        self.url.get_or_init(|| self.tree.url()).clone()
    }
}

/// The objects that are worth following. Sources and ConfigMaps matter only to Flux.
fn objects_by_file(facts: &[(&Arc<str>, &CrossFileFact)]) -> ObjectsByFile {
    let files = facts.iter().filter_map(|(path, fact)| match fact {
        CrossFileFact::FluxDeploys(fact) => Some((*path, &fact.objects)),
        _ => None,
    });
    let uses_flux = (files.clone().flat_map(|(_, objects)| objects)).any(|object| {
        matches!(
            object.kind,
            Kind::HelmRelease | Kind::HelmChart | Kind::FluxKustomization
        )
    });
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
