//! An Application, or the template of an ApplicationSet, and the files that it deploys.

use std::collections::BTreeSet;

use crate::flux::labels::{self, Labels};
use crate::import::{File, subject};
use crate::scan::yaml::Node;

pub struct Application<'a> {
    pub file: &'a File,
    pub subject: String,
    pub name: &'a str,
    pub labels: Labels,
    pub annotations: Labels,
    sources: Vec<Node<'a>>,
}

impl<'a> Application<'a> {
    pub fn read(file: &'a File, object: Node<'a>) -> Option<Self> {
        let application = match object.text_at(&["kind"])? {
            "Application" => object,
            "ApplicationSet" => object.at(&["spec", "template"])?,
            _ => return None,
        };
        let several = application.at(&["spec", "sources"]).into_iter().flat_map(Node::items);
        Some(Self {
            file,
            subject: subject(file, object),
            name: object.text_at(&["metadata", "name"])?,
            labels: labels::read(application.at(&["metadata", "labels"])),
            annotations: labels::read(application.at(&["metadata", "annotations"])),
            sources: application.at(&["spec", "source"]).into_iter().chain(several).collect(),
        })
    }

    pub fn revisions(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(|source| source.text_at(&["targetRevision"]))
    }

    /// Globs for where its image may stand: its own file, its sources, their values and the write-back target.
    pub fn paths(&self, target: Option<&str>) -> BTreeSet<String> {
        let mut paths = BTreeSet::from([globset::escape(&self.file.path)]);
        for source in &self.sources {
            let folder = source.text_at(&["path"]);
            paths.extend(folder.map(|folder| glob(folder, "", true)));
            let values = source.at(&["helm", "valueFiles"]).into_iter().flat_map(Node::items).filter_map(Node::text);
            for file in values.filter(|file| !file.contains("://")) {
                match file.strip_prefix('$').and_then(|file| file.split_once('/')) {
                    Some((_, from_root)) => paths.extend([glob("", from_root, false)]),
                    None => paths.extend(folder.map(|folder| glob(folder, file, false))),
                }
            }
            if let Some((kind, path)) = target.and_then(|target| target.split_once(':'))
                && (folder.is_some() || path.starts_with('/'))
            {
                paths.insert(glob(folder.unwrap_or_default(), path, kind == "kustomization"));
            }
        }
        let folders: Vec<String> = paths.iter().filter_map(|path| path.strip_suffix("**").map(String::from)).collect();
        paths.retain(|path| !folders.iter().any(|folder| path.strip_prefix(folder).is_some_and(|rest| rest != "**")));
        paths
    }
}

/// `path` from `folder`, or from the root if it starts with `/`. A part with a template in it may be any folders.
fn glob(folder: &str, path: &str, is_folder: bool) -> String {
    let folder = if path.starts_with('/') { "" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ if part.contains("{{") || part.contains("}}") => parts.push("**".into()),
            _ => parts.push(globset::escape(part)),
        }
    }
    parts.extend(is_folder.then(|| "**".into()));
    parts.dedup_by(|one, other| one == "**" && other == "**");
    parts.join("/")
}
