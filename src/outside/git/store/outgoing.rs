//! Builds the pack that a push sends.
//!
//! Only what each commit changes is read, and each version of a path is sent as a delta of the one
//! before it. libgit2's pack builder looks up every folder of every commit, reads the whole tree of
//! each branch that the server lists, and tries ten bases for each object.

use std::collections::{HashMap, HashSet};

use flate2::Compression;
use git2::{ObjectType, Oid};

use super::pack::PackWriter;
use super::tree::{self, EntryKind, WalkPosition};
use super::{Store, delta};
use crate::history::ObjectId;
use crate::outside::git::Error;

/// How many deltas may rest on each other. This is git's own default.
const LONGEST_CHAIN: u32 = 50;
/// How much memory the versions may take that are kept for the next delta.
const MOST_KEPT_BYTES: usize = 2 << 20;
/// About what keeping a version takes, beside its content.
const BYTES_PER_KEPT_VERSION: usize = 200;

/// A line of commits that a remote may lack.
pub struct NewCommits {
    /// The newest first.
    pub commits: Vec<ObjectId>,
    /// The commit that the oldest of them is built on, which the remote has. `None` if that one has
    /// no parent.
    pub base: Option<ObjectId>,
}

impl Store<'_> {
    /// The commits from `head` down to one that is known to be `on_remote`, without that one.
    ///
    /// tagpin makes no merge, and builds only on commits that are here. So the line also ends at a
    /// merge or at a commit whose parent is missing, since those came from the remote.
    pub(in crate::outside::git) fn new_commits(
        &self,
        head: ObjectId,
        on_remote: &[Option<ObjectId>],
    ) -> Result<NewCommits, Error> {
        let mut commits = Vec::new();
        let mut next = Some(head);
        while let Some(commit) = next
            && !on_remote.contains(&next)
        {
            next = match self.stored_info(commit)?.parents[..] {
                [] if commit == head => None,
                [parent] if self.has(parent) => Some(parent),
                _ => break,
            };
            commits.push(commit);
        }
        Ok(NewCommits {
            commits,
            base: next,
        })
    }

    /// A pack of these commits, and of every object that they add to their base.
    pub(in crate::outside::git) fn pack_of(&self, new: &NewCommits) -> Result<Vec<u8>, Error> {
        let mut pack = OutgoingPack {
            store: self,
            writer: PackWriter::new(Compression::fast()),
            added: HashSet::new(),
            kept: HashMap::new(),
            kept_bytes: 0,
            largest_bytes: 0,
        };
        let mut old_tree = new.base.map(|base| self.tree_of(base)).transpose()?;
        for &commit in new.commits.iter().rev() {
            let text = self.read_object(commit.into(), ObjectType::Commit)?;
            let added = pack.writer.add(ObjectType::Commit, &text);
            added.map_err(Error::unwritable)?;
            let tree = self.tree_of(commit)?;
            pack.add_tree(old_tree, tree, &mut WalkPosition::default())?;
            old_tree = Some(tree);
        }
        Ok(pack.writer.finish())
    }
}

struct OutgoingPack<'a> {
    store: &'a Store<'a>,
    writer: PackWriter,
    added: HashSet<Oid>,
    /// The version of each path that was added last.
    kept: HashMap<Box<str>, AddedVersion>,
    kept_bytes: usize,
    /// The size of the largest version so far.
    largest_bytes: usize,
}

struct AddedVersion {
    id: Oid,
    kind: ObjectType,
    data: Vec<u8>,
    /// How many deltas lead to it from a whole object.
    chain_length: u32,
}

impl OutgoingPack<'_> {
    /// Adds the tree `new`, with whatever it has that `old` has not.
    fn add_tree(
        &mut self,
        old: Option<Oid>,
        new: Oid,
        position: &mut WalkPosition,
    ) -> Result<(), Error> {
        position.check_limits()?;
        if !self.added.insert(new) {
            return Ok(());
        }
        let old_data = match (old, self.kept.get(position.path())) {
            (None, _) => Vec::new(),
            (Some(old), Some(kept)) if kept.id == old => kept.data.clone(),
            (Some(old), _) => self.store.read_object(old, ObjectType::Tree)?,
        };
        let new_data = self.store.read_object(new, ObjectType::Tree)?;

        // tagpin's commits keep each entry in its place. In any other commit, an entry that has
        // moved is only sent needlessly.
        let mut old_entries = tree::entries(&old_data)?.into_iter();
        for entry in tree::entries(&new_data)? {
            let in_its_place = old_entries.next().filter(|old| old.kind == entry.kind);
            let old_id = in_its_place.map(|old| old.id);
            if old_id == Some(entry.id) {
                continue;
            }
            position.enter(&entry.name);
            match entry.kind {
                EntryKind::Folder => self.add_tree(old_id, entry.id, position)?,
                EntryKind::File => self.add_blob(entry.id, position.path())?,
                // tagpin changes neither, so this one came from the remote.
                EntryKind::LinkOrSubmodule => {}
            }
            position.leave();
        }
        self.add_version(position.path(), new, ObjectType::Tree, new_data)
    }

    fn add_blob(&mut self, id: Oid, path: &str) -> Result<(), Error> {
        if !self.added.insert(id) {
            return Ok(());
        }
        let data = self.store.read_object(id, ObjectType::Blob)?;
        self.add_version(path, id, ObjectType::Blob, data)
    }

    fn add_version(
        &mut self,
        path: &str,
        id: Oid,
        kind: ObjectType,
        data: Vec<u8>,
    ) -> Result<(), Error> {
        let chain_length = match self.take_kept(path) {
            Some(base) if base.kind == kind && base.chain_length < LONGEST_CHAIN => {
                let delta = delta::between(&base.data, &data);
                let added = self.writer.add_delta(base.id, &delta);
                added.map_err(Error::unwritable)?;
                base.chain_length + 1
            }
            _ => {
                self.writer.add(kind, &data).map_err(Error::unwritable)?;
                0
            }
        };
        let version = AddedVersion {
            id,
            kind,
            data,
            chain_length,
        };
        self.keep(path, version);
        Ok(())
    }

    fn take_kept(&mut self, path: &str) -> Option<AddedVersion> {
        let version = self.kept.remove(path)?;
        self.kept_bytes -= version.data.len() + BYTES_PER_KEPT_VERSION;
        Some(version)
    }

    /// The largest version does not count towards the limit, so that a file of any size gets deltas.
    fn keep(&mut self, path: &str, version: AddedVersion) {
        self.largest_bytes = self.largest_bytes.max(version.data.len());
        if self.kept_bytes > MOST_KEPT_BYTES + self.largest_bytes {
            self.kept.clear();
            self.kept_bytes = 0;
        }
        self.kept_bytes += version.data.len() + BYTES_PER_KEPT_VERSION;
        self.kept.insert(path.into(), version);
    }
}
