//! Reads one item of a kustomization's `configMapGenerator`.

use std::sync::Arc;

use serde_json::json;

use super::settings::distinct_items;
use super::{SettingsPlace, reference};
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::scan::paths::file_name;
use crate::scan::value::{clipped, excerpt};
use crate::text::yaml::{Address, Node};

/// No more of a generator's files or literals than this are looked at.
const MAX_SOURCES: usize = 256;

/// Makes a ConfigMap from files and literals, or adds them to a ConfigMap of the same name.
#[derive(Debug)]
pub struct Generator {
    pub name: String,
    pub behavior: Behavior,
    /// The ConfigMap before it has any data. Its path is that of the kustomization.
    pub empty: Arc<WrittenObject>,
    /// The key and the path of each file.
    pub files: Vec<(String, Arc<str>)>,
    /// The files that have a `key=value` on each line.
    pub env_files: Vec<Arc<str>>,
    pub literal_keys: Vec<String>,
    /// Where the literals are written in the kustomization.
    pub literals: Address,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behavior {
    Create,
    Merge,
    Replace,
}

impl Generator {
    pub(super) fn read(item: Node, index: usize, place: &SettingsPlace) -> Option<Self> {
        let name = excerpt(item.text_at(&["name"])?);
        let texts = |key| {
            let items = distinct_items(item.get(key)).take(MAX_SOURCES);
            items.filter_map(|(_, item)| item.text().map(clipped))
        };
        let resolve = |path| reference::resolve(&place.folder, path);
        let files = texts("files").filter_map(|text| {
            let (key, path) = text.split_once('=').unwrap_or((file_name(text), text));
            Some((key.into(), resolve(path)?))
        });
        let literal_keys = texts("literals").filter_map(|text| Some(text.split_once('=')?.0));
        let address = Address::root(place.document?).under(&["configMapGenerator"]);
        Some(Self {
            behavior: match item.text_at(&["behavior"]) {
                Some("merge") => Behavior::Merge,
                Some("replace") => Behavior::Replace,
                _ => Behavior::Create,
            },
            empty: Arc::new(empty_config_map(&name, item, place)),
            files: files.collect(),
            env_files: texts("envs").filter_map(resolve).collect(),
            literal_keys: literal_keys.map(String::from).collect(),
            literals: address.item(index).under(&["literals"]),
            name,
        })
    }

    pub fn creates(&self) -> bool {
        self.behavior == Behavior::Create
    }
}

fn empty_config_map(name: &str, item: Node, place: &SettingsPlace) -> WrittenObject {
    let namespace = item.text_at(&["namespace"]).map(clipped);
    let metadata = json!({"name": name, "namespace": namespace});
    let head = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    WrittenObject {
        path: Arc::clone(&place.path),
        address: None,
        line: 1,
        kind: Kind::ConfigMap,
        workload: format!("ConfigMap {name}").into(),
        head: head.to_string().into(),
        is_encrypted: false,
        may_have_variables: true,
    }
}
