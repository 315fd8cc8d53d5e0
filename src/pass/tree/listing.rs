//! Lists the regular files on disk that git would see. Links and nested checkouts are not followed.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::{DirEntry, Walk, WalkBuilder};

use crate::outside::git::checkout;
use crate::scan;

/// How far below a root the listing looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    WholeTree,
    RootFolderOnly,
}

/// The files under one root.
#[derive(Default)]
pub struct FileListing {
    /// Relative to the root.
    pub paths: BTreeSet<String>,
    /// The links that stand where the settings of a folder would.
    pub linked_settings: Vec<String>,
    /// Why parts of the tree could not be listed.
    pub errors: Vec<ignore::Error>,
}

impl FileListing {
    pub fn of(root: &Path, reach: Reach) -> Self {
        let mut listing = Self::default();
        for entry in walk(root, reach) {
            match entry {
                Ok(entry) => listing.add_if_file(root, &entry),
                Err(error) => listing.errors.push(error),
            }
        }
        // The walk obeys `.gitignore`, which does not apply to a file that git already tracks.
        for path in checkout::tracked(root) {
            if !listing.paths.contains(&path) && is_file_without_links(&root.join(&path)) {
                listing.paths.insert(path);
            }
        }
        listing
    }

    fn add_if_file(&mut self, root: &Path, entry: &DirEntry) {
        let Ok(relative) = entry.path().strip_prefix(root) else {
            return;
        };
        let path = relative.to_string_lossy().into_owned();
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            self.paths.insert(path);
        } else if entry.path_is_symlink() && scan::is_folder_settings(&path) {
            self.linked_settings.push(path);
        }
    }
}

/// A walk that includes hidden files, and obeys git's ignore files even outside a git checkout.
fn walk(root: &Path, reach: Reach) -> Walk {
    let max_depth = match reach {
        Reach::WholeTree => None,
        Reach::RootFolderOnly => Some(1),
    };
    WalkBuilder::new(root)
        .hidden(false)
        .ignore(false)
        .parents(false)
        .require_git(false)
        .max_depth(max_depth)
        .filter_entry(|entry| entry.file_name() != ".git" && !is_nested_checkout(entry))
        .build()
}

fn is_nested_checkout(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    is_folder && entry.path().join(".git").exists()
}

/// True if `path` is a regular file, and neither the file nor a folder above it is a link.
fn is_file_without_links(path: &Path) -> bool {
    path.is_file() && path.canonicalize().is_ok_and(|resolved| resolved == path)
}
