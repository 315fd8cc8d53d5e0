//! Offers the files of a commit as a [`Tree`].

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::history::ObjectId;
use crate::outside::git::{self, Store};
use crate::scan::MAX_FILE_BYTES;
use crate::survey::{Tree, tree};

/// One commit in the git cache. Its files are listed when one is first asked for.
///
/// A [`Tree`] has no errors, so the first is kept for [`Self::finish`]. What was made of the tree
/// must not be used until that has been called.
pub struct CommitTree<'a> {
    store: &'a Store<'a>,
    commit: ObjectId,
    url: Option<String>,
    blobs: OnceCell<BTreeMap<Arc<str>, ObjectId>>,
    error: RefCell<Option<git::Error>>,
}

impl<'a> CommitTree<'a> {
    pub fn new(store: &'a Store<'a>, commit: ObjectId, url: Option<String>) -> Self {
        Self {
            store,
            commit,
            url,
            blobs: OnceCell::new(),
            error: RefCell::new(None),
        }
    }

    /// The first error that reading has met, if any.
    pub fn finish(self) -> Result<(), git::Error> {
        self.error.into_inner().map_or(Ok(()), Err)
    }

    fn blobs(&self) -> &BTreeMap<Arc<str>, ObjectId> {
        self.blobs.get_or_init(|| {
            let mut blobs = BTreeMap::new();
            let listed = self.store.files(self.commit, |path, blob| {
                blobs.insert(path.into(), blob);
            });
            self.keep_error(listed);
            blobs
        })
    }

    fn keep_error<T>(&self, result: Result<T, git::Error>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.error.borrow_mut().get_or_insert(error);
                None
            }
        }
    }
}

impl Tree for CommitTree<'_> {
    fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
        tree::paths_under(self.blobs(), folder)
    }

    fn read(&self, path: &str) -> Option<Arc<[u8]>> {
        let blob = *self.blobs().get(path)?;
        let bytes = self.keep_error(self.store.read(blob, MAX_FILE_BYTES))?;
        bytes.map(Arc::from)
    }

    fn url(&self) -> Option<String> {
        self.url.clone()
    }
}
