//! Replaces commits that are about to be pushed with copies that GitHub has signed.
//!
//! Only objects are made here. The caller then pushes the copies as it would have pushed its own
//! commits, so the branch still moves by one compare-and-swap, and no scratch ref is needed.

use std::collections::HashMap;

use super::Remote;
use crate::history::ObjectId;
use crate::outside::forge::{self, AppCommitter};
use crate::outside::git::error::{AppCommitError, InternalError};
use crate::outside::git::{Error, Store};

/// The signed copy of each commit that has one.
#[derive(Default)]
pub struct SignedCopies(HashMap<ObjectId, ObjectId>);

impl SignedCopies {
    /// The commit to push in place of this one. It is the same one if there is no copy.
    pub fn in_place_of(&self, commit: ObjectId) -> ObjectId {
        self.0.get(&commit).copied().unwrap_or(commit)
    }
}

impl Remote {
    /// Under `signWithApp`, has GitHub copy the commits from `head` down to `base`, without that
    /// one. The remote must have `base`. Without that setting, this does nothing.
    pub async fn sign_with_app(
        &self,
        base: ObjectId,
        head: ObjectId,
    ) -> Result<SignedCopies, Error> {
        let mut copies = SignedCopies::default();
        let Some(committer) = &self.settings.app_committer else {
            return Ok(copies);
        };
        let listing = self.with_store(move |store| oldest_first(store, base, head));
        let mut parent = base;
        for commit in listing.await? {
            let copy = self.copy_onto(committer, parent, commit).await?;
            copies.0.insert(commit, copy);
            parent = copy;
        }
        Ok(copies)
    }

    /// `parent` has the same tree as the parent of `commit`.
    async fn copy_onto(
        &self,
        committer: &AppCommitter,
        parent: ObjectId,
        commit: ObjectId,
    ) -> Result<ObjectId, Error> {
        let contents = self
            .with_store(move |store| store.contents(parent, commit))
            .await?;
        let tree = committer
            .create_tree(contents.parent_tree, &contents.files)
            .await
            .map_err(explain)?;
        if tree != contents.tree {
            return Err(AppCommitError::Differs { part: "tree" }.into());
        }
        let created = committer
            .create_commit(parent, tree, &contents.message)
            .await
            .map_err(explain)?;
        let copy = created.id;
        self.with_store(move |store| store.add_signed_copy(parent, &contents, &created))
            .await?;
        Ok(copy)
    }
}

/// The commits from `head` down to `base`, without that one.
fn oldest_first(store: &Store<'_>, base: ObjectId, head: ObjectId) -> Result<Vec<ObjectId>, Error> {
    let mut commits = Vec::new();
    let mut commit = head;
    while commit != base {
        commits.push(commit);
        let parents = store.info(commit)?.map(|info| info.parents);
        let Some(&[parent]) = parents.as_deref() else {
            return Err(Error::Internal(InternalError::NotFastForward {
                new: head,
                expected: base,
            }));
        };
        commit = parent;
    }
    commits.reverse();
    Ok(commits)
}

fn explain(error: forge::Error) -> Error {
    match error.refusal_of_content() {
        Some(words) => Error::CommitRefused(words.into()),
        None => Error::App(error),
    }
}
