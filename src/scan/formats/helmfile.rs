//! Finds the images in the values that a helmfile's releases have inline.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Reader, helm};
use crate::scan::findings::Findings;
use crate::scan::paths;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::text::yaml::{Address, Node};

pub const READER: Reader = Reader {
    wants: is_helmfile,
    read,
};

/// One item of a helmfile's `releases`.
pub struct Release<'d> {
    pub address: Address,
    pub node: Node<'d>,
    /// Its name as a site's workload, such as `Release shop/web`.
    pub workload: Arc<str>,
}

impl<'d> Release<'d> {
    /// The items of its `values` that are maps. The other items name files.
    pub fn inline_values(&self) -> impl Iterator<Item = Node<'d>> {
        /// Through an alias, any number of releases can share one long list.
        const MAX_ITEMS: usize = 256;
        let items = self.node.get("values").into_iter().flat_map(Node::items);
        items.take(MAX_ITEMS).filter(|item| item.is_map())
    }
}

pub fn is_helmfile(path: &str) -> bool {
    let is_named_so = paths::file_name(path).contains("helmfile");
    let is_in_folder = paths::file_name(paths::folder(path)) == "helmfile.d";
    (is_named_so || is_in_folder) && paths::is_yaml(path)
}

/// The releases of a helmfile, in the order of the file. Any other file has none.
pub fn releases<'s>(source: &'s Source) -> Vec<Release<'s>> {
    if !is_helmfile(source.path) || !source.mentions_key("releases") {
        return Vec::new();
    }
    let mut releases = Vec::new();
    for (document, root) in source.roots().enumerate() {
        let mut seen = HashSet::new();
        let items = root.get("releases").into_iter().flat_map(Node::items);
        for (index, node) in items.enumerate() {
            if node.is_map() && seen.insert(node.id()) {
                releases.push(Release {
                    address: Address::root(document).under(&["releases"]).item(index),
                    node,
                    workload: workload_name(node),
                });
            }
        }
    }
    releases
}

fn workload_name(release: Node) -> Arc<str> {
    let name = release.text_at(&["name"]).map_or("", clipped);
    let workload = match release.text_at(&["namespace"]).map(clipped) {
        Some(namespace) => format!("Release {namespace}/{name}"),
        None => format!("Release {name}"),
    };
    workload.trim_end().into()
}

fn read(source: &Source, findings: &mut Findings) {
    for release in releases(source) {
        findings.with_workload(Some(Arc::clone(&release.workload)), |findings| {
            for values in release.inline_values() {
                helm::read_inline_values(values, &helm::Layer::Alone, findings);
            }
        });
    }
}
