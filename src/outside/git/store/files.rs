//! Lists and reads the files of a commit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use git2::{ObjectType, Oid};

use super::Store;
use super::tree::{self, EntryKind, WalkPosition};
use crate::history::ObjectId;
use crate::outside::git::Error;
use crate::outside::git::error::TreeError;
use crate::scan::MAX_FILE_BYTES;

/// A parsed tree: what each name in it stands for.
pub(super) type Folder = HashMap<Box<str>, Child>;

/// What one name in a folder stands for.
#[derive(Clone, Copy)]
pub(super) struct Child {
    kind: EntryKind,
    is_executable: bool,
    id: Oid,
}

impl Store<'_> {
    /// Visits each regular file's path and blob, in git's order. Links and submodules are skipped.
    pub fn files(
        &self,
        commit: ObjectId,
        mut visit: impl FnMut(&str, ObjectId),
    ) -> Result<(), Error> {
        self.files_and_links(commit, |path, blob| {
            if let Some(blob) = blob {
                visit(path, blob);
            }
        })
    }

    /// Like [`Self::files`], but links and submodules are visited too, with no blob.
    pub fn files_and_links(
        &self,
        commit: ObjectId,
        mut visit: impl FnMut(&str, Option<ObjectId>),
    ) -> Result<(), Error> {
        let tree = self.tree_of(commit)?;
        self.visit_tree(tree, &mut WalkPosition::default(), &mut visit)
    }

    fn visit_tree(
        &self,
        tree: Oid,
        position: &mut WalkPosition,
        visit: &mut impl FnMut(&str, Option<ObjectId>),
    ) -> Result<(), Error> {
        position.check_limits()?;
        let bytes = self.read_object(tree, ObjectType::Tree)?;
        for entry in tree::entries(&bytes)? {
            position.enter(&entry.name);
            match entry.kind {
                EntryKind::File => visit(position.path(), Some(ObjectId::from(entry.id))),
                EntryKind::Folder => self.visit_tree(entry.id, position, visit)?,
                EntryKind::LinkOrSubmodule => visit(position.path(), None),
            }
            position.leave();
        }
        Ok(())
    }

    /// The bytes of the file at `path`, or `None` if there is no such file. A link is an error: it
    /// is neither absent nor followed.
    pub fn read_path(&self, commit: ObjectId, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(found) = self.find_path(commit, path)? else {
            return Ok(None);
        };
        match found.kind {
            EntryKind::Folder => Ok(None),
            EntryKind::LinkOrSubmodule => Err(TreeError::NotAFile { path: path.into() }.into()),
            EntryKind::File => match self.read(ObjectId::from(found.id), MAX_FILE_BYTES)? {
                Some(bytes) => Ok(Some(bytes)),
                None => Err(TreeError::FileTooLarge { path: path.into() }.into()),
            },
        }
    }

    pub(super) fn is_executable(&self, commit: ObjectId, path: &str) -> Result<bool, Error> {
        let found = self.find_path(commit, path)?;
        Ok(found.is_some_and(|file| file.is_executable))
    }

    fn find_path(&self, commit: ObjectId, path: &str) -> Result<Option<Child>, Error> {
        let mut current = Child {
            kind: EntryKind::Folder,
            is_executable: false,
            id: self.tree_of(commit)?,
        };
        for name in path.split('/') {
            if current.kind != EntryKind::Folder {
                return Ok(None);
            }
            let Some(child) = self.find_child(current.id, name)? else {
                return Ok(None);
            };
            current = child;
        }
        Ok(Some(current))
    }

    fn find_child(&self, tree: Oid, name: &str) -> Result<Option<Child>, Error> {
        let mut folders = self.folders.borrow_mut();
        let folder = match folders.entry(tree) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(self.read_folder(tree)?),
        };
        Ok(folder.get(name).copied())
    }

    fn read_folder(&self, tree: Oid) -> Result<Folder, Error> {
        let bytes = self.read_object(tree, ObjectType::Tree)?;
        let entries = tree::entries(&bytes)?;
        let mut folder = Folder::with_capacity(entries.len());
        for entry in entries {
            let child = Child {
                kind: entry.kind,
                is_executable: entry.is_executable,
                id: entry.id,
            };
            folder.insert(entry.name.into(), child);
        }
        Ok(folder)
    }
}
