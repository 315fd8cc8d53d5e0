//! A throwaway repository, made and shown with no git program.

use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{DiffFormat, FileMode, Repository, RepositoryInitOptions, Signature};

use super::{Error, setup};
use crate::config::remote::Author;
use crate::history::ObjectId;

/// A commit, as `git show` would tell it.
#[derive(Debug)]
pub struct Shown {
    pub id: ObjectId,
    pub message: String,
    /// A unified diff against the first parent.
    pub diff: String,
}

/// Makes a bare repository with one commit on `main`.
pub fn create(
    bare_dir: &Path,
    files: &[(&str, &str)],
    author: &Author,
    message: &str,
) -> Result<(), Error> {
    setup::ready()?;
    let create = || {
        let mut options = RepositoryInitOptions::new();
        let repository = Repository::init_opts(
            bare_dir,
            options
                .bare(true)
                .external_template(false)
                .initial_head("main"),
        )?;
        let mut update = TreeUpdateBuilder::new();
        for (path, text) in files {
            update.upsert(*path, repository.blob(text.as_bytes())?, FileMode::Blob);
        }
        let empty = repository.find_tree(repository.treebuilder(None)?.write()?)?;
        let tree = repository.find_tree(update.create_updated(&repository, &empty)?)?;
        let signature = Signature::now(author.name(), author.email())?;
        repository
            .commit(Some("HEAD"), &signature, &signature, message, &tree, &[])
            .map(drop)
    };
    create().map_err(|error| Error::local(bare_dir, &error))
}

/// Undoes the newest commit on the default branch, as `git revert` would.
pub fn revert_tip(bare_dir: &Path, author: &Author) -> Result<(), Error> {
    setup::ready()?;
    let revert = || {
        let repository = Repository::open(bare_dir)?;
        let tip = repository.head()?.peel_to_commit()?;
        let subject = String::from_utf8_lossy(tip.summary_bytes().unwrap_or_default());
        let message = format!(
            "Revert \"{subject}\"\n\nThis reverts commit {}.\n",
            tip.id()
        );
        let signature = Signature::now(author.name(), author.email())?;
        repository
            .commit(
                Some("HEAD"),
                &signature,
                &signature,
                &message,
                &tip.parent(0)?.tree()?,
                &[&tip],
            )
            .map(drop)
    };
    revert().map_err(|error| Error::local(bare_dir, &error))
}

/// The newest commit on the default branch.
pub fn show_tip(bare_dir: &Path) -> Result<Shown, Error> {
    setup::ready()?;
    let show = || {
        let repository = Repository::open(bare_dir)?;
        let commit = repository.head()?.peel_to_commit()?;
        let before = commit
            .parents()
            .next()
            .map(|parent| parent.tree())
            .transpose()?;
        let mut diff = String::new();
        let changes = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        changes.print(DiffFormat::Patch, |_, _, line| {
            diff.extend(Some(line.origin()).filter(|origin| "+- ".contains(*origin)));
            diff.push_str(&String::from_utf8_lossy(line.content()));
            true
        })?;
        Ok(Shown {
            id: ObjectId::from(commit.id()),
            message: String::from_utf8_lossy(commit.message_bytes()).into(),
            diff,
        })
    };
    show().map_err(|error| Error::local(bare_dir, &error))
}
