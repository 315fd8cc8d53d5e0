//! Makes and shows a throwaway repository with no git program, for `tagpin demo` and for tests.

use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{DiffFormat, FileMode, Repository, RepositoryInitOptions, Signature};

use super::{Error, setup};
use crate::config::remote::Author;
use crate::history::ObjectId;

/// A commit, as `git show` would tell it.
#[derive(Debug)]
pub struct ShownCommit {
    pub id: ObjectId,
    pub message: String,
    /// A unified diff against the first parent.
    pub diff: String,
}

/// Makes a bare repository with one commit on `main`. Each of `files` is a path and its text.
pub fn create(
    bare_dir: &Path,
    files: &[(&str, &str)],
    author: &Author,
    message: &str,
) -> Result<(), Error> {
    setup::ready()?;
    init_with_commit(bare_dir, files, author, message)
        .map_err(|error| Error::local(bare_dir, error))
}

/// Undoes the newest commit on the default branch, as `git revert` would.
pub fn revert_tip(bare_dir: &Path, author: &Author) -> Result<(), Error> {
    setup::ready()?;
    commit_revert(bare_dir, author).map_err(|error| Error::local(bare_dir, error))
}

/// The newest commit on the default branch.
pub fn show_tip(bare_dir: &Path) -> Result<ShownCommit, Error> {
    setup::ready()?;
    read_tip(bare_dir).map_err(|error| Error::local(bare_dir, error))
}

fn init_with_commit(
    bare_dir: &Path,
    files: &[(&str, &str)],
    author: &Author,
    message: &str,
) -> Result<(), git2::Error> {
    let mut options = RepositoryInitOptions::new();
    options.bare(true);
    options.external_template(false);
    options.initial_head("main");
    let repository = Repository::init_opts(bare_dir, &options)?;

    let mut update = TreeUpdateBuilder::new();
    for (path, text) in files {
        let blob = repository.blob(text.as_bytes())?;
        update.upsert(*path, blob, FileMode::Blob);
    }
    let empty_tree_id = repository.treebuilder(None)?.write()?;
    let empty_tree = repository.find_tree(empty_tree_id)?;
    let tree_id = update.create_updated(&repository, &empty_tree)?;
    let tree = repository.find_tree(tree_id)?;

    let person = Signature::now(author.name(), author.email())?;
    repository.commit(Some("HEAD"), &person, &person, message, &tree, &[])?;
    Ok(())
}

fn commit_revert(bare_dir: &Path, author: &Author) -> Result<(), git2::Error> {
    let repository = Repository::open(bare_dir)?;
    let tip = repository.head()?.peel_to_commit()?;
    let id = tip.id();
    let subject = String::from_utf8_lossy(tip.summary_bytes().unwrap_or_default());
    let message = format!("Revert \"{subject}\"\n\nThis reverts commit {id}.\n");
    let person = Signature::now(author.name(), author.email())?;
    let tree = tip.parent(0)?.tree()?;
    repository.commit(Some("HEAD"), &person, &person, &message, &tree, &[&tip])?;
    Ok(())
}

fn read_tip(bare_dir: &Path) -> Result<ShownCommit, git2::Error> {
    let repository = Repository::open(bare_dir)?;
    let commit = repository.head()?.peel_to_commit()?;
    let before = match commit.parents().next() {
        Some(parent) => Some(parent.tree()?),
        None => None,
    };
    let after = commit.tree()?;
    let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&after), None)?;
    Ok(ShownCommit {
        id: ObjectId::from(commit.id()),
        message: String::from_utf8_lossy(commit.message_bytes()).into(),
        diff: unified_text(&diff)?,
    })
}

fn unified_text(diff: &git2::Diff<'_>) -> Result<String, git2::Error> {
    let mut text = String::new();
    diff.print(DiffFormat::Patch, |_, _, line| {
        // libgit2 marks headers with letters, which are no part of a patch.
        if matches!(line.origin(), '+' | '-' | ' ') {
            text.push(line.origin());
        }
        text.push_str(&String::from_utf8_lossy(line.content()));
        true
    })?;
    Ok(text)
}
