//! Reading files and building commits, with no checkout.

mod history;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use git2::{ObjectType, Odb, Oid};

pub use self::history::{CommitInfo, FileChange};
use super::Error;
use super::pack::Pack;
use super::signing::SigningKey;
use super::tree::{self, Kind};
use crate::config::Secret;
use crate::config::remote::Author;
use crate::history::ObjectId;
use crate::scan::MAX_FILE_BYTES;

const DEEPEST_FOLDER: usize = 512;
/// A few small trees that each name the next many times can stand for billions of paths.
const MOST_PATHS: usize = 5_000_000;
/// New objects wait in memory up to this size, so that many commits share a pack.
const MOST_PENDING_BYTES: usize = 2 << 20;

/// The objects of one cache. Every call blocks.
pub struct Store<'a> {
    odb: Odb<'a>,
    pending: RefCell<Pack>,
    /// The trees that paths have been looked up in, so that reading every file of a folder parses it once.
    folders: RefCell<HashMap<Oid, Folder>>,
    /// The commit last read, and its tree. A long message would otherwise be inflated and hashed for every file.
    last_commit: Cell<Option<(ObjectId, Oid)>>,
    signing_key: Option<Secret>,
    /// Read when the first commit is made.
    signer: OnceCell<Result<SigningKey, Error>>,
}

type Folder = HashMap<Box<str>, (Kind, Oid)>;

/// A path below some tree, and the blob to put there.
type Change<'a> = (&'a str, Oid);

impl<'a> Store<'a> {
    pub(super) fn new(odb: Odb<'a>, signing_key: Option<Secret>) -> Self {
        let (pending, folders, last_commit, signer) = Default::default();
        Self {
            odb,
            pending,
            folders,
            last_commit,
            signing_key,
            signer,
        }
    }

    /// Runs `work`, and saves the commits that it made.
    pub(super) fn saving<T>(
        self,
        work: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = work(&self)?;
        self.pending.take().store(&self.odb)?;
        Ok(result)
    }

    /// Takes in every object of `other`, unless they come to more than `most_bytes`.
    pub(super) fn copy_all(&self, other: &Odb<'_>, most_bytes: u64) -> Result<(), Error> {
        let mut ids = HashSet::new();
        let listed = other.foreach(|id| {
            ids.insert(*id);
            true
        });
        listed.map_err(Error::damaged)?;
        let mut room = most_bytes;
        for id in ids {
            let (size, kind) = other.read_header(id).map_err(Error::damaged)?;
            room = room
                .checked_sub(size as u64)
                .ok_or_else(|| Error::DamagedCache("its packs are too large to merge".into()))?;
            self.add(
                kind,
                other.read(id).map_err(Error::damaged)?.data().to_vec(),
            )?;
        }
        Ok(())
    }

    /// Visits each regular file's path and blob, in git's order. Links and submodules are passed over.
    pub fn files(
        &self,
        commit: ObjectId,
        mut visit: impl FnMut(&str, ObjectId),
    ) -> Result<(), Error> {
        self.walk(
            self.tree_of(commit)?,
            &mut String::new(),
            0,
            &mut 0,
            &mut visit,
        )
    }

    fn walk(
        &self,
        tree: Oid,
        path: &mut String,
        depth: usize,
        seen: &mut usize,
        visit: &mut impl FnMut(&str, ObjectId),
    ) -> Result<(), Error> {
        check_size(depth, *seen)?;
        let folder = path.len();
        for entry in tree::entries(&self.object(tree, ObjectType::Tree)?)? {
            *seen += 1;
            path.push_str(&entry.name);
            match entry.kind {
                Kind::File => visit(path, ObjectId::from(entry.id)),
                Kind::Folder => {
                    path.push('/');
                    self.walk(entry.id, path, depth + 1, seen, visit)?;
                }
                Kind::Other => {}
            }
            path.truncate(folder);
        }
        Ok(())
    }

    /// A blob's bytes. One larger than `limit` is not inflated, and gives `None`.
    pub fn read(&self, blob: ObjectId, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let (size, kind) = match self.pending.borrow().get(blob.into()) {
            Some((kind, data)) => (data.len(), kind),
            None => self.odb.read_header(blob.into()).map_err(Error::damaged)?,
        };
        if kind == ObjectType::Blob && size as u64 > limit {
            return Ok(None);
        }
        self.object(blob.into(), ObjectType::Blob).map(Some)
    }

    /// The bytes of the file at `path`, if there is one. A link is an error: it is neither absent nor followed.
    pub fn read_path(&self, commit: ObjectId, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let mut found = Some((Kind::Folder, self.tree_of(commit)?));
        for name in path.split('/') {
            let Some((Kind::Folder, tree)) = found else {
                return Ok(None);
            };
            found = self.look_up(tree, name)?;
        }
        let too_large = || {
            Error::Tree(format!(
                "{path:?} is larger than the limit of 16 MiB; make it smaller"
            ))
        };
        match found {
            Some((Kind::File, blob)) => self
                .read(ObjectId::from(blob), MAX_FILE_BYTES)?
                .ok_or_else(too_large)
                .map(Some),
            Some((Kind::Other, _)) => Err(Error::Tree(format!(
                "{path:?} is a link or a submodule; make it a file"
            ))),
            Some((Kind::Folder, _)) | None => Ok(None),
        }
    }

    fn look_up(&self, tree: Oid, name: &str) -> Result<Option<(Kind, Oid)>, Error> {
        let mut folders = self.folders.borrow_mut();
        let folder = match folders.entry(tree) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let bytes = self.object(tree, ObjectType::Tree)?;
                let entries = tree::entries(&bytes)?.into_iter();
                unknown.insert(
                    entries
                        .map(|entry| (entry.name.into(), (entry.kind, entry.id)))
                        .collect(),
                )
            }
        };
        Ok(folder.get(name).copied())
    }

    /// Stores a file's new content, for a commit to name.
    pub fn add_blob(&self, content: Vec<u8>) -> Result<ObjectId, Error> {
        self.add(ObjectType::Blob, content).map(ObjectId::from)
    }

    /// A commit on `parent` that gives these existing files new blobs, or `parent` itself if nothing differs.
    pub fn commit(
        &self,
        parent: ObjectId,
        files: &[(&str, ObjectId)],
        author: &Author,
        message: &str,
    ) -> Result<ObjectId, Error> {
        let before = self.tree_of(parent)?;
        let tree = self.edit(
            before,
            files
                .iter()
                .map(|(path, blob)| (*path, (*blob).into()))
                .collect(),
        )?;
        if tree == before {
            return Ok(parent);
        }
        self.seal(format!("tree {tree}\nparent {parent}\n"), author, message)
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
            return Err(Error::Stopped(format!("{file:?} is not a file name")));
        }
        let blob = self.add(ObjectType::Blob, bytes)?;
        let tree = self.add(
            ObjectType::Tree,
            [b"100644 ", file.as_bytes(), b"\0", blob.as_bytes()].concat(),
        )?;
        self.seal(format!("tree {tree}\n"), author, message)
    }

    /// Finishes the commit that starts with these headers.
    fn seal(&self, mut text: String, author: &Author, message: &str) -> Result<ObjectId, Error> {
        let person = format!("{author} {} +0000", chrono::Utc::now().timestamp());
        text += &format!("author {person}\ncommitter {person}\n");
        let end_of_headers = text.len();
        // A first pin's message can run to a megabyte, so it is copied once.
        text.reserve_exact(message.len() + 2);
        text.push('\n');
        // Servers that check what they are sent refuse a zero byte.
        text.extend(message.trim_end().split('\0'));
        text.push('\n');
        if let Some(place) = &self.signing_key {
            let key = self
                .signer
                .get_or_init(|| SigningKey::read(place))
                .as_ref()
                .map_err(Error::clone)?;
            text.insert_str(end_of_headers, &key.header(&text)?);
        }
        self.add(ObjectType::Commit, text.into_bytes())
            .map(ObjectId::from)
    }

    fn edit(&self, tree: Oid, changes: Vec<Change<'_>>) -> Result<Oid, Error> {
        let (mut files, mut folders) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (path, blob) in changes {
            match path.split_once('/') {
                Some((folder, rest)) => folders.entry(folder).or_default().push((rest, blob)),
                None => drop(files.insert(path, blob)),
            }
        }
        let before = self.object(tree, ObjectType::Tree)?;
        let mut after = before.clone();
        let entries = tree::entries(&before)?;
        let is_changed = |entry: &&tree::Entry<'_>| {
            files.contains_key(&*entry.name) || folders.contains_key(&*entry.name)
        };
        if entries.iter().filter(is_changed).count() > files.len() + folders.len() {
            return Err(Error::Tree(format!(
                "tree {tree} has two entries of one name; run `git fsck` on the repository"
            )));
        }
        for entry in entries {
            let id = match entry.kind {
                Kind::File => files.remove(&*entry.name),
                Kind::Folder => folders
                    .remove(&*entry.name)
                    .map(|below| self.edit(entry.id, below))
                    .transpose()?,
                Kind::Other => None,
            };
            if let Some((id, place)) = id.zip(after.get_mut(entry.id_span)) {
                place.copy_from_slice(id.as_bytes());
            }
        }
        match files.keys().chain(folders.keys()).next() {
            Some(name) => Err(Error::Stopped(format!(
                "{name:?} is not a regular file or folder of the parent commit"
            ))),
            None => self.add(ObjectType::Tree, after),
        }
    }

    fn tree_of(&self, commit: ObjectId) -> Result<Oid, Error> {
        if let Some((_, tree)) = self.last_commit.get().filter(|(last, _)| *last == commit) {
            return Ok(tree);
        }
        let text = self.object(commit.into(), ObjectType::Commit)?;
        let digits = text
            .strip_prefix(b"tree ")
            .and_then(|rest| rest.split(|byte| *byte == b'\n').next());
        digits
            .and_then(|digits| Oid::from_bytes(&hex::decode(digits).ok()?).ok())
            .inspect(|tree| self.last_commit.set(Some((commit, *tree))))
            .ok_or_else(|| {
                Error::Tree(format!(
                    "commit {commit} is malformed; run `git fsck` on the repository"
                ))
            })
    }

    /// libgit2 hashes what it reads, so damage on disk is an error and never wrong content.
    fn object(&self, id: Oid, wanted: ObjectType) -> Result<Vec<u8>, Error> {
        let (kind, data) = match self.pending.borrow().get(id) {
            Some((kind, data)) => (kind, data.to_vec()),
            None => self
                .odb
                .read(id)
                .map(|object| (object.kind(), object.data().to_vec()))
                .map_err(Error::damaged)?,
        };
        if kind != wanted {
            return Err(Error::Tree(format!(
                "{id} is a {kind}, not a {wanted}; run `git fsck` on the repository"
            )));
        }
        Ok(data)
    }

    fn add(&self, kind: ObjectType, data: Vec<u8>) -> Result<Oid, Error> {
        if self.pending.borrow().bytes() > MOST_PENDING_BYTES {
            self.pending.take().store(&self.odb)?;
        }
        self.pending.borrow_mut().add(kind, data)
    }
}

fn check_size(depth: usize, paths: usize) -> Result<(), Error> {
    if depth > DEEPEST_FOLDER || paths > MOST_PATHS {
        return Err(Error::Tree(format!(
            "the repository is past the limit of {MOST_PATHS} paths or {DEEPEST_FOLDER} nested folders; split it"
        )));
    }
    Ok(())
}
