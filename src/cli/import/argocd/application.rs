//! An Application, or the template of an ApplicationSet, and the files that it deploys.

use std::collections::{BTreeSet, HashMap};

use crate::cli::import::{File, subject};
use crate::scan::flux::labels::{self, Labels};
use crate::text::yaml::Node;

pub struct Application<'a> {
    pub file: &'a File,
    pub subject: String,
    pub name: &'a str,
    pub labels: Labels,
    pub annotations: Labels,
    sources: Vec<Node<'a>>,
    /// The globs of what an application of another name deploys too.
    shared: BTreeSet<String>,
}

impl<'a> Application<'a> {
    pub fn read(file: &'a File, object: Node<'a>) -> Option<Self> {
        let application = match object.text_at(&["kind"])? {
            "Application" => object,
            "ApplicationSet" => object.at(&["spec", "template"])?,
            _ => return None,
        };
        let several = application
            .at(&["spec", "sources"])
            .into_iter()
            .flat_map(Node::items);
        Some(Self {
            file,
            subject: subject(file, object),
            name: object.text_at(&["metadata", "name"])?,
            labels: labels::read(application.at(&["metadata", "labels"])),
            annotations: labels::read(application.at(&["metadata", "annotations"])),
            sources: application
                .at(&["spec", "source"])
                .into_iter()
                .chain(several)
                .collect(),
            shared: BTreeSet::new(),
        })
    }

    pub fn revisions(&self) -> impl Iterator<Item = &str> {
        self.sources
            .iter()
            .filter_map(|source| source.text_at(&["targetRevision"]))
    }

    /// Tells each what it shares with others. An update there would reach applications that never asked for it.
    pub fn compare(all: &mut [Self]) {
        let mut names: HashMap<String, BTreeSet<&str>> = HashMap::new();
        for application in all.iter() {
            for path in application.deployed() {
                names.entry(path).or_default().insert(application.name);
            }
        }
        for application in all {
            application.shared = application
                .deployed()
                .filter(|path| names[path].len() > 1)
                .collect();
        }
    }

    /// Globs for its source folders and its values files.
    fn deployed(&self) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(|source| {
            let folder = source.text_at(&["path"]);
            let values = source
                .at(&["helm", "valueFiles"])
                .into_iter()
                .flat_map(Node::items)
                .filter_map(Node::text);
            let values = values
                .filter(|file| !file.contains("://"))
                .filter_map(move |file| {
                    match file.strip_prefix('$').and_then(|file| file.split_once('/')) {
                        Some((_, from_root)) => Some(glob("", from_root, false)),
                        None => Some(glob(folder?, file, false)),
                    }
                });
            values.chain(folder.map(|folder| glob(folder, "", true)))
        })
    }

    /// Globs for where its image may stand: its own file, the write-back target, and what it alone deploys.
    pub fn paths(&self, target: Option<&str>) -> BTreeSet<String> {
        let target = target.and_then(|target| target.split_once(':'));
        let mut paths = BTreeSet::from([globset::escape(&self.file.path)]);
        let is_one_file = target.is_some_and(|(kind, _)| kind == "helmvalues");
        paths.extend(
            self.deployed()
                .filter(|path| !is_one_file && !self.shared.contains(path)),
        );
        for folder in self.sources.iter().map(|source| source.text_at(&["path"])) {
            paths.extend(match target {
                Some((kind, path)) if folder.is_some() || path.starts_with('/') => Some(glob(
                    folder.unwrap_or_default(),
                    path,
                    kind == "kustomization",
                )),
                _ => folder.map(|folder| {
                    glob(folder, &format!(".argocd-source-{}.yaml", self.name), false)
                }),
            });
        }
        let folders: Vec<String> = paths
            .iter()
            .filter_map(|path| path.strip_suffix("**").map(String::from))
            .collect();
        paths.retain(|path| {
            !folders
                .iter()
                .any(|folder| path.strip_prefix(folder).is_some_and(|rest| rest != "**"))
        });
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
