//! The files of a tree, for what the scans of single files cannot tell.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::scan::STDIN_PATH;

/// A commit, a checkout, or files in memory. The survey reads through this the few files that a
/// deployment names, and so does no I/O of its own.
pub trait Tree {
    /// The regular files in this folder and below it, in ascending order. The root is `""`.
    fn paths_under(&self, folder: &str) -> Vec<Arc<str>>;

    /// `None` if there is no regular file at this path, or if it is past the size limit.
    fn read(&self, path: &str) -> Option<Arc<[u8]>>;

    /// The URL of the tree's repository, if that is known.
    fn url(&self) -> Option<String> {
        None
    }
}

/// Files in memory, by path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Files(pub BTreeMap<Arc<str>, Arc<[u8]>>);

impl Files {
    /// The one file that YAML or JSON on standard input stands for.
    pub fn of_stream(bytes: &[u8]) -> Self {
        let mut files = Self::default();
        files.insert(STDIN_PATH, bytes);
        files
    }

    pub fn insert(&mut self, path: impl Into<Arc<str>>, bytes: impl Into<Arc<[u8]>>) {
        self.0.insert(path.into(), bytes.into());
    }
}

impl Tree for Files {
    fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
        paths_under(&self.0, folder)
    }

    fn read(&self, path: &str) -> Option<Arc<[u8]>> {
        self.0.get(path).cloned()
    }
}

/// The keys of a map of files that lie in this folder or below it.
pub fn paths_under<T>(files: &BTreeMap<Arc<str>, T>, folder: &str) -> Vec<Arc<str>> {
    let prefix: Arc<str> = folder_prefix(folder).into();
    let from_prefix = files.range(Arc::clone(&prefix)..).map(|(path, _)| path);
    from_prefix
        .take_while(|path| path.starts_with(&*prefix))
        .cloned()
        .collect()
}

/// What the path of every file in this folder or below it starts with.
pub fn folder_prefix(folder: &str) -> String {
    if folder.is_empty() {
        return String::new();
    }
    format!("{folder}/")
}
