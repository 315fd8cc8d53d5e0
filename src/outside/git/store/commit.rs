//! Makes commits, and the trees that they need.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid};

use super::Store;
use super::tree::{self, EntryKind};
use crate::config::remote::Author;
use crate::history::ObjectId;
use crate::outside::git::error::{InternalError, TreeError};
use crate::outside::git::{Error, SigningKey};

/// A path below some tree, and the blob to put there.
type NewContent<'a> = (&'a str, ObjectId);

impl Store<'_> {
    /// A commit on `parent` that gives these existing files new blobs, or `parent` itself if
    /// nothing differs.
    pub fn commit(
        &self,
        parent: ObjectId,
        files: &[(&str, ObjectId)],
        author: &Author,
        message: &str,
    ) -> Result<ObjectId, Error> {
        let parent_tree = self.tree_of(parent)?;
        let tree = self.edit_tree(parent_tree, files)?;
        if tree == parent_tree {
            return Ok(parent);
        }
        self.add_commit(tree, Some(parent), author, message)
    }

    /// A commit with no parent, of one file at the top of its tree.
    pub fn root_commit(
        &self,
        file: &str,
        bytes: Vec<u8>,
        author: &Author,
        message: &str,
    ) -> Result<ObjectId, Error> {
        if matches!(file, "" | "." | ".." | ".git") || file.contains(['/', '\0']) {
            return Err(InternalError::BadFileName(file.into()).into());
        }
        let blob = self.add_object(ObjectType::Blob, bytes)?;
        let only_entry = [b"100644 ", file.as_bytes(), b"\0", blob.as_bytes()].concat();
        let tree = self.add_object(ObjectType::Tree, only_entry)?;
        self.add_commit(tree, None, author, message)
    }

    fn add_commit(
        &self,
        tree: Oid,
        parent: Option<ObjectId>,
        author: &Author,
        message: &str,
    ) -> Result<ObjectId, Error> {
        let mut text = commit_headers(tree, parent, author);
        let end_of_headers = text.len();
        // A first pin's message can run to a megabyte, so it is copied only once.
        text.reserve_exact(message.len() + "\n\n".len());
        text.push('\n');
        // Zero bytes are left out, because servers that check what they are sent refuse them.
        text.extend(message.trim_end().split('\0'));
        text.push('\n');
        if let Some(key) = self.signing_key()? {
            let signature = key.header(&text)?;
            text.insert_str(end_of_headers, &signature);
        }
        let commit = self.add_object(ObjectType::Commit, text.into_bytes())?;
        Ok(ObjectId::from(commit))
    }

    /// `None` if commits are not to be signed.
    fn signing_key(&self) -> Result<Option<&SigningKey>, Error> {
        let Some(loader) = &self.key_loader else {
            return Ok(None);
        };
        match self.signing_key.get_or_init(|| loader.current()) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(error.clone()),
        }
    }

    /// Adds a copy of `tree` in which these files have their new blobs, and gives its id.
    fn edit_tree(&self, tree: Oid, files: &[NewContent<'_>]) -> Result<Oid, Error> {
        let mut edits = FolderEdits::of(files);
        let original = self.read_object(tree, ObjectType::Tree)?;
        let entries = tree::entries(&original)?;
        let matching_entries = entries.iter().filter(|entry| edits.names(&entry.name));
        if matching_entries.count() > edits.len() {
            let tree = ObjectId::from(tree);
            return Err(TreeError::DuplicateName { tree }.into());
        }

        let mut edited = original.clone();
        for entry in entries {
            let new_id = match entry.kind {
                EntryKind::File => edits.files.remove(&*entry.name),
                EntryKind::Folder => match edits.subfolders.remove(&*entry.name) {
                    Some(files_below) => Some(self.edit_tree(entry.id, &files_below)?),
                    None => None,
                },
                EntryKind::LinkOrSubmodule => None,
            };
            if let Some(new_id) = new_id
                && let Some(id_bytes) = edited.get_mut(entry.id_span)
            {
                id_bytes.copy_from_slice(new_id.as_bytes());
            }
        }

        let mut unmatched = edits.files.keys().chain(edits.subfolders.keys());
        if let Some(name) = unmatched.next() {
            return Err(InternalError::NotInParent(name.to_string()).into());
        }
        self.add_object(ObjectType::Tree, edited)
    }
}

fn commit_headers(tree: Oid, parent: Option<ObjectId>, author: &Author) -> String {
    let mut headers = format!("tree {tree}\n");
    if let Some(parent) = parent {
        headers += &format!("parent {parent}\n");
    }
    let person = format!("{author} {} +0000", chrono::Utc::now().timestamp());
    headers += &format!("author {person}\ncommitter {person}\n");
    headers
}

/// The edits to one folder, by the name of the entry that each changes. There are usually few, and
/// every entry is looked up here, so comparing names costs less than hashing them.
#[derive(Default)]
struct FolderEdits<'a> {
    files: BTreeMap<&'a str, Oid>,
    /// The paths in these lists start below the subfolder.
    subfolders: BTreeMap<&'a str, Vec<NewContent<'a>>>,
}

impl<'a> FolderEdits<'a> {
    fn of(files: &[NewContent<'a>]) -> Self {
        let mut edits = Self::default();
        for &(path, blob) in files {
            if let Some((subfolder, rest)) = path.split_once('/') {
                let files_below = edits.subfolders.entry(subfolder).or_default();
                files_below.push((rest, blob));
            } else {
                edits.files.insert(path, blob.into());
            }
        }
        edits
    }

    /// Whether some edit is to an entry of this name.
    fn names(&self, name: &str) -> bool {
        self.files.contains_key(name) || self.subfolders.contains_key(name)
    }

    /// How many entries are to change.
    fn len(&self) -> usize {
        self.files.len() + self.subfolders.len()
    }
}
