//! Lists the files that differ between two commits.
//!
//! A folder whose id is the same in both is skipped unread. libgit2's own diff reads every folder,
//! which is too slow to do for each commit of a long history.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use git2::{ObjectType, Oid};

use super::Store;
use super::tree::{self, EntryKind, TreeEntry, WalkPosition};
use crate::history::ObjectId;
use crate::outside::git::Error;

/// A regular file whose content differs between two commits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: Arc<str>,
    /// The old blob, or `None` if the file was added.
    pub before: Option<ObjectId>,
    /// The new blob, or `None` if the file was deleted.
    pub after: Option<ObjectId>,
}

/// What one file or folder is in each of the two commits. `None` means that it is not there.
#[derive(Default, Clone, Copy)]
struct Versions {
    before: Option<Oid>,
    after: Option<Oid>,
}

/// What pairs an entry with one in the other tree. A file is never paired with a folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EntryKey<'a> {
    name: Cow<'a, str>,
    is_folder: bool,
}

impl<'a> EntryKey<'a> {
    /// `None` for a link or a submodule, which is not compared.
    fn of(entry: &TreeEntry<'a>) -> Option<Self> {
        if entry.kind == EntryKind::LinkOrSubmodule {
            return None;
        }
        Some(Self {
            name: entry.name.clone(),
            is_folder: entry.kind == EntryKind::Folder,
        })
    }
}

impl Store<'_> {
    /// With no `from`, every file of `to` is new. A rename shows as one file deleted and another
    /// added.
    pub fn changes(&self, from: Option<ObjectId>, to: ObjectId) -> Result<Vec<FileChange>, Error> {
        let trees = Versions {
            before: from.map(|commit| self.tree_of(commit)).transpose()?,
            after: Some(self.tree_of(to)?),
        };
        let mut changes = Vec::new();
        self.compare_trees(trees, &mut WalkPosition::default(), &mut changes)?;
        Ok(changes)
    }

    fn compare_trees(
        &self,
        trees: Versions,
        position: &mut WalkPosition,
        changes: &mut Vec<FileChange>,
    ) -> Result<(), Error> {
        position.check_limits()?;
        let before = self.read_tree_or_empty(trees.before)?;
        let after = self.read_tree_or_empty(trees.after)?;
        for (key, versions) in pair_entries(&before, &after)? {
            if versions.before == versions.after {
                continue;
            }
            position.enter(&key.name);
            if key.is_folder {
                self.compare_trees(versions, position, changes)?;
            } else {
                changes.push(FileChange {
                    path: position.path().into(),
                    before: versions.before.map(ObjectId::from),
                    after: versions.after.map(ObjectId::from),
                });
            }
            position.leave();
        }
        Ok(())
    }

    fn read_tree_or_empty(&self, tree: Option<Oid>) -> Result<Vec<u8>, Error> {
        match tree {
            Some(tree) => self.read_object(tree, ObjectType::Tree),
            None => Ok(Vec::new()),
        }
    }
}

/// The files and folders of two trees, with the id of each in both. One that has the same place and
/// id in both is left out, which spares nearly all of them.
fn pair_entries<'a>(
    before: &'a [u8],
    after: &'a [u8],
) -> Result<BTreeMap<EntryKey<'a>, Versions>, Error> {
    let before = tree::entries(before)?;
    let after = tree::entries(after)?;
    let is_also_in = |entry: &TreeEntry, position: usize, others: &[TreeEntry]| {
        others.get(position).is_some_and(|other| {
            other.id == entry.id && other.name == entry.name && other.kind == entry.kind
        })
    };
    let mut pairs: BTreeMap<EntryKey, Versions> = BTreeMap::new();
    for (position, entry) in before.iter().enumerate() {
        if !is_also_in(entry, position, &after)
            && let Some(key) = EntryKey::of(entry)
        {
            pairs.entry(key).or_default().before = Some(entry.id);
        }
    }
    for (position, entry) in after.iter().enumerate() {
        if !is_also_in(entry, position, &before)
            && let Some(key) = EntryKey::of(entry)
        {
            pairs.entry(key).or_default().after = Some(entry.id);
        }
    }
    Ok(pairs)
}
