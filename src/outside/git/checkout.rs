//! A user's work tree on disk, which is only ever read.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Repository};

use super::{Error, Store, setup};
use crate::history::ObjectId;

/// Reads the checkout's commits. Any that `work` makes are thrown away.
pub fn with_store<T>(
    root: &Path,
    work: impl FnOnce(&Store<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let repository = open(root)?;
    let store = Store::new(
        repository
            .odb()
            .map_err(|error| Error::local(root, &error))?,
        None,
    );
    work(&store).map_err(|error| match error {
        Error::DamagedCache(cause) | Error::UnwritableCache(cause) => Error::Tree(format!(
            "cannot read the history of {}: {cause}; if this is a partial clone, clone without `--filter`, or else \
             run `git fsck`",
            root.display()
        )),
        other => other,
    })
}

/// The commit that `revision` names, as `git rev-parse` reads it.
pub fn resolve(root: &Path, revision: &str) -> Result<ObjectId, Error> {
    let repository = open(root)?;
    let found = repository
        .revparse_single(revision)
        .and_then(|object| object.peel_to_commit());
    found
        .map(|commit| ObjectId::from(commit.id()))
        .map_err(|error| {
            let advice = match error.code() {
                ErrorCode::Ambiguous => "several start like that, so give more digits",
                _ if repository.is_shallow() => {
                    "this clone is shallow, so fetch more of it: `git fetch --unshallow`"
                }
                _ if repository.head().is_err() => "make a first commit",
                _ => "check the spelling, or fetch it first",
            };
            Error::NoRevision {
                path: root.into(),
                revision: revision.into(),
                advice,
            }
        })
}

fn open(root: &Path) -> Result<Repository, Error> {
    setup::ready()?;
    Repository::open(root).map_err(|error| Error::local(root, &error))
}

/// The paths in the index. There are none outside a checkout, or in one that libgit2 cannot read.
pub fn tracked(root: &Path) -> Vec<String> {
    let index = root
        .join(".git")
        .exists()
        .then(|| open(root).ok()?.index().ok())
        .flatten();
    index
        .iter()
        .flat_map(|index| index.iter())
        .filter_map(|entry| String::from_utf8(entry.path).ok())
        .collect()
}

/// The top of the work tree that holds this path.
pub fn root(from: &Path) -> Option<PathBuf> {
    let from = from.canonicalize().ok()?;
    from.ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_path_buf)
}

/// The URL of `origin`, as the repository's own config has it. It may hold a password, so never print it.
pub fn origin(root: &Path) -> Option<String> {
    // In a submodule or a linked work tree, `.git` is a file that names the real folder.
    let mut folder = root.join(".git");
    if let Ok(link) = fs::read_to_string(&folder) {
        folder = root.join(link.strip_prefix("gitdir:")?.trim());
    }
    if let Ok(shared) = fs::read_to_string(folder.join("commondir")) {
        folder = folder.join(shared.trim());
    }
    let url = origin_in(&String::from_utf8_lossy(
        &fs::read(folder.join("config")).ok()?,
    ))?;
    Some(if url.starts_with('.') {
        root.join(url).to_string_lossy().into_owned()
    } else {
        url
    })
}

fn origin_in(config: &str) -> Option<String> {
    let mut is_origin = false;
    for mut line in config.lines().map(str::trim) {
        if let Some((section, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
        {
            let (kind, name) = section.split_once([' ', '\t', '.']).unwrap_or_default();
            is_origin =
                kind.eq_ignore_ascii_case("remote") && name.trim().trim_matches('"') == "origin";
            line = rest;
        }
        match line.split_once('=') {
            Some((key, value)) if is_origin && key.trim().eq_ignore_ascii_case("url") => {
                return Some(unquoted(value));
            }
            _ => {}
        }
    }
    None
}

fn unquoted(value: &str) -> String {
    let (mut text, mut is_quoted, mut characters) = (String::new(), false, value.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    text.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_url_of_origin_counts() {
        let config = "[remote \"fork\"]\nurl = a\n[Remote \"origin\"]\n# url = b\npushurl = c\n\tURL = \"d#1\" ; e\nurl = f";
        assert_eq!(origin_in(config).as_deref(), Some("d#1"));
        assert_eq!(
            origin_in("[remote \"origin\"]\n[submodule \"origin\"]\nurl = a"),
            None
        );
    }

    #[test]
    fn a_linked_work_tree_has_its_own_root_and_the_shared_origin() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        for (path, text) in [
            (
                ".git/config",
                "[remote \"origin\"]\n\turl = git@example.com:a.git\n",
            ),
            (".git/worktrees/linked/commondir", "../..\n"),
            ("linked/.git", "gitdir: ../.git/worktrees/linked\n"),
            ("linked/apps/web.yaml", ""),
        ] {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), text).unwrap();
        }
        assert_eq!(
            root(&top.join("linked/apps/web.yaml")),
            Some(top.join("linked"))
        );
        assert_eq!(
            origin(&top.join("linked")).as_deref(),
            Some("git@example.com:a.git")
        );
    }
}
