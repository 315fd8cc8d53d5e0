//! Reads files and builds commits, with no checkout.
//!
//! This file has the [`Store`], which reads and adds single objects. The others add to it:
//!
//! - `files` lists and reads the files of a commit, and `changes` compares two commits.
//! - `commit_info` reads what a commit says.
//! - `commit` makes new commits, and `app_commit` swaps one for a copy that GitHub has signed.
//! - `pending` saves new objects to the disk, and `outgoing` gathers those that a push sends.
//! - `tree` reads git's format for a folder. `pack` and `delta` write its formats for many objects.

mod app_commit;
mod changes;
mod commit;
mod commit_info;
mod delta;
mod files;
mod outgoing;
mod pack;
mod pending;
mod tree;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use git2::{ObjectType, Odb, OdbObject, Oid, Repository};

pub use self::changes::FileChange;
pub use self::commit_info::CommitInfo;
use self::files::Folder;
pub(super) use self::pending::OWN_PACK_PREFIX;
use self::pending::PendingObjects;
use super::error::{Cause, TreeError};
use super::{Error, KeyLoader, SigningKey};
use crate::history::ObjectId;

/// New objects wait in memory up to this size, so that many commits share a pack.
const MOST_PENDING_BYTES: usize = 2 << 20;

/// The objects of one cache or checkout. A pass borrows one from
/// [`Remote::with_store`](super::Remote::with_store), on a thread of its own, because every call
/// blocks.
pub struct Store<'a> {
    /// libgit2's object database: the objects on disk.
    odb: Odb<'a>,
    /// Where new objects are saved.
    pack_folder: PathBuf,
    /// The size of all objects that were read so far.
    bytes_read: Cell<usize>,
    /// The objects that were added and are not yet on disk.
    pending: RefCell<PendingObjects>,
    /// The trees that paths were looked up in. Reading all files of a folder parses it only once.
    folders: RefCell<HashMap<Oid, Folder>>,
    /// The commit that was read last. Without this, a long message would be inflated and hashed
    /// again for every file.
    last_commit: Cell<Option<CommitTree>>,
    /// Gives the key that signs new commits. `None` leaves them unsigned.
    key_loader: Option<Arc<KeyLoader>>,
    /// That key, which is read when the first commit is made.
    signing_key: OnceCell<Result<Arc<SigningKey>, Error>>,
}

/// A commit and its top tree.
#[derive(Clone, Copy)]
struct CommitTree {
    commit: ObjectId,
    tree: Oid,
}

impl<'a> Store<'a> {
    pub(super) fn open(repository: &'a Repository) -> Result<Self, git2::Error> {
        Ok(Self {
            odb: repository.odb()?,
            pack_folder: repository.commondir().join("objects/pack"),
            bytes_read: Cell::default(),
            pending: RefCell::default(),
            folders: RefCell::default(),
            last_commit: Cell::default(),
            key_loader: None,
            signing_key: OnceCell::new(),
        })
    }

    pub(super) fn signing_with(mut self, key_loader: Option<Arc<KeyLoader>>) -> Self {
        self.key_loader = key_loader;
        self
    }

    /// The size of all objects that were read so far. It is a measure of the work done.
    pub fn bytes_read(&self) -> usize {
        self.bytes_read.get()
    }

    /// The id of the blob that has this content.
    pub fn blob_id(content: &[u8]) -> ObjectId {
        pending::id_of(ObjectType::Blob, content).into()
    }

    /// Whether the commit is here. A shallow cache lacks most old commits.
    pub fn has(&self, commit: ObjectId) -> bool {
        self.pending.borrow().get(commit.into()).is_some() || self.odb.exists(commit.into())
    }

    /// A blob's bytes. A blob larger than `limit` is not inflated, and gives `None`.
    pub fn read(&self, blob: ObjectId, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let (size, kind) = match self.pending.borrow().get(blob.into()) {
            Some(object) => (object.data.len(), object.kind),
            None => self.odb.read_header(blob.into()).map_err(Error::damaged)?,
        };
        if kind == ObjectType::Blob && size as u64 > limit {
            return Ok(None);
        }
        self.read_object(blob.into(), ObjectType::Blob).map(Some)
    }

    /// Stores a file's new content, for a commit to name.
    pub fn add_blob(&self, content: Vec<u8>) -> Result<ObjectId, Error> {
        let blob = self.add_object(ObjectType::Blob, content)?;
        Ok(ObjectId::from(blob))
    }

    /// Adds every object of `other`, and fails if they come to more than `most_bytes`.
    pub(super) fn copy_all(&self, other: &Odb<'_>, most_bytes: u64) -> Result<(), Error> {
        let mut bytes = 0_u64;
        for id in object_ids(other).map_err(Error::damaged)? {
            let (size, kind) = other.read_header(id).map_err(Error::damaged)?;
            bytes = bytes.saturating_add(size as u64);
            if bytes > most_bytes {
                let cause = Cause::from_text("its packs are too large to merge");
                return Err(Error::DamagedCache(cause));
            }
            let object = read_checked(other, id)?;
            self.add_object(kind, object.data().to_vec())?;
        }
        Ok(())
    }

    /// Writes the objects that wait in memory to the disk.
    pub(super) fn save_pending(&self) -> Result<(), Error> {
        let pending = self.pending.take();
        pending.save(&self.pack_folder).map_err(Error::unwritable)
    }

    /// The id of the commit's top tree.
    fn tree_of(&self, commit: ObjectId) -> Result<Oid, Error> {
        if let Some(last) = self.last_commit.get()
            && last.commit == commit
        {
            return Ok(last.tree);
        }
        let text = self.read_object(commit.into(), ObjectType::Commit)?;
        let tree = tree_header(&text).ok_or(TreeError::MalformedCommit { commit })?;
        self.last_commit.set(Some(CommitTree { commit, tree }));
        Ok(tree)
    }

    /// libgit2 hashes what it reads, so damage on disk is an error and never wrong content.
    fn read_object(&self, id: Oid, wanted: ObjectType) -> Result<Vec<u8>, Error> {
        if let Some(object) = self.pending.borrow().get(id) {
            check_type(id, object.kind, wanted)?;
            return Ok(object.data.clone());
        }
        let object = read_checked(&self.odb, id)?;
        check_type(id, object.kind(), wanted)?;
        self.bytes_read.update(|bytes| bytes + object.len());
        Ok(object.data().to_vec())
    }

    fn add_object(&self, kind: ObjectType, data: Vec<u8>) -> Result<Oid, Error> {
        if self.pending.borrow().bytes() > MOST_PENDING_BYTES {
            self.save_pending()?;
        }
        Ok(self.pending.borrow_mut().add(kind, data))
    }
}

/// Reads an object from the disk, and checks that it still has its id. `setup` turns libgit2's own
/// check off, because its hash is several times as slow.
fn read_checked<'a>(odb: &'a Odb<'_>, id: Oid) -> Result<OdbObject<'a>, Error> {
    let object = odb.read(id).map_err(Error::damaged)?;
    if pending::id_of(object.kind(), object.data()) != id {
        let cause = Cause::from_text("an object's content does not match its id");
        return Err(Error::DamagedCache(cause));
    }
    Ok(object)
}

fn object_ids(odb: &Odb<'_>) -> Result<HashSet<Oid>, git2::Error> {
    let mut ids = HashSet::new();
    odb.foreach(|id| {
        ids.insert(*id);
        true
    })?;
    Ok(ids)
}

/// Reads a commit's first line, which is `tree` and an id in hex.
fn tree_header(commit: &[u8]) -> Option<Oid> {
    let first_line = commit.split(|byte| *byte == b'\n').next()?;
    let digits = first_line.strip_prefix(b"tree ")?;
    let id = hex::decode(digits).ok()?;
    Oid::from_bytes(&id).ok()
}

fn check_type(id: Oid, found: ObjectType, wanted: ObjectType) -> Result<(), TreeError> {
    if found == wanted {
        return Ok(());
    }
    Err(TreeError::WrongObjectType {
        id: ObjectId::from(id),
        found: found.str(),
        wanted: wanted.str(),
    })
}
