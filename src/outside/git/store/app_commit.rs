//! Takes a commit of ours apart for GitHub, and stores the signed copy that GitHub makes of it.

use git2::{ObjectType, Oid};

use super::{Store, tree_header};
use crate::history::ObjectId;
use crate::outside::forge::{ChangedFile, CreatedCommit};
use crate::outside::git::Error;
use crate::outside::git::error::{AppCommitError, TreeError};
use crate::outside::git::signing::signature_header;

/// All that GitHub needs to make a commit like one of ours.
pub struct CommitContents {
    pub parent_tree: ObjectId,
    pub tree: ObjectId,
    /// The files in which those two trees differ.
    pub files: Vec<ChangedFile>,
    pub message: String,
}

impl Store<'_> {
    /// What `commit` changes in its `parent`. It must be one that [`Self::commit`] made.
    pub fn contents(&self, parent: ObjectId, commit: ObjectId) -> Result<CommitContents, Error> {
        let mut files = Vec::new();
        for change in self.changes(Some(parent), commit)? {
            let blob = change.after.ok_or(TreeError::MalformedCommit { commit })?;
            files.push(ChangedFile {
                is_executable: self.is_executable(commit, &change.path)?,
                content: self.read_object(blob.into(), ObjectType::Blob)?,
                path: change.path,
            });
        }
        let info = self.info(commit)?;
        let info = info.ok_or(TreeError::MalformedCommit { commit })?;
        Ok(CommitContents {
            parent_tree: self.tree_of(parent)?.into(),
            tree: self.tree_of(commit)?.into(),
            files,
            message: info.message.trim_end().into(),
        })
    }

    /// Stores the commit that GitHub made, if it has these `contents` and this one `parent`.
    pub fn add_signed_copy(
        &self,
        parent: ObjectId,
        contents: &CommitContents,
        created: &CreatedCommit,
    ) -> Result<(), Error> {
        let text = commit_text(created)?;
        if tree_header(text.as_bytes()) != Some(contents.tree.into()) {
            return Err(AppCommitError::Differs { part: "tree" }.into());
        }
        self.add_object(ObjectType::Commit, text.into_bytes())?;
        let info = self.info(created.id)?;
        let info = info.ok_or(AppCommitError::WrongId { id: created.id })?;
        if info.parents != [parent] {
            return Err(AppCommitError::Differs { part: "parent" }.into());
        }
        if info.message.trim_end() != contents.message {
            return Err(AppCommitError::Differs { part: "message" }.into());
        }
        Ok(())
    }
}

/// Puts the commit together from the signed text and the signature. Its id proves that the result
/// is the very commit that GitHub holds, so no download is needed.
fn commit_text(created: &CreatedCommit) -> Result<String, AppCommitError> {
    let verification = &created.verification;
    if !verification.verified {
        let reason = verification.reason.clone();
        return Err(AppCommitError::Unverified { reason });
    }
    let payload = verification.payload.as_deref().unwrap_or_default();
    let signature = verification.signature.as_deref().unwrap_or_default();
    let (headers, message) = payload.split_once("\n\n").unwrap_or_default();
    // GitHub keeps the signature's final line end in the header, and git itself drops it.
    for signature in [signature, signature.trim_end()] {
        let text = format!("{headers}\n{}\n{message}", signature_header(signature));
        let id = Oid::hash_object(ObjectType::Commit, text.as_bytes());
        if id.is_ok_and(|id| ObjectId::from(id) == created.id) {
            return Ok(text);
        }
    }
    Err(AppCommitError::WrongId { id: created.id })
}
