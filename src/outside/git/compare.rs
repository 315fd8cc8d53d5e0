//! Asks libgit2 how versions of a file relate. The work is done in memory, on the bytes given.

use git2::{Delta, DiffFindOptions, FileMode, MergeFileInput, Odb, Repository, Tree};

use super::error::{Cause, InternalError};
use super::{Error, setup};

/// How alike two files must be for one to count as a rename of the other. This is git's default.
const RENAME_THRESHOLD_PERCENT: u16 = 50;

/// Whether git can merge two versions of `ancestor` without a conflict.
pub fn merges_cleanly(ancestor: &[u8], ours: &[u8], theirs: &[u8]) -> Result<bool, Error> {
    // git settles these cases without reading any lines, so they hold for binary files too.
    if ours == ancestor || theirs == ancestor || ours == theirs {
        return Ok(true);
    }
    setup::ready()?;
    let ancestor = merge_input(ancestor);
    let ours = merge_input(ours);
    let theirs = merge_input(theirs);
    let merged = git2::merge_file(&ancestor, &ours, &theirs, None).map_err(comparison_error)?;
    Ok(merged.is_automergeable())
}

fn merge_input(content: &[u8]) -> MergeFileInput<'_> {
    let mut input = MergeFileInput::new();
    input.content(content);
    input
}

/// Whether `added` is enough like `deleted` to be the same file, renamed and perhaps edited.
///
/// libgit2 counts the lines that the two share. In a file of more than 127 lines it counts only a
/// sample of them, and then finds fewer shared lines than there are.
pub fn is_rename(deleted: &[u8], added: &[u8]) -> Result<bool, Error> {
    setup::ready()?;
    detect_rename(deleted, added).map_err(comparison_error)
}

/// libgit2 measures likeness only within a diff, so each file is put in a tree of its own.
fn detect_rename(deleted: &[u8], added: &[u8]) -> Result<bool, git2::Error> {
    let repository = in_memory_repository()?;
    let before = tree_with_file(&repository, "deleted", deleted)?;
    let after = tree_with_file(&repository, "added", added)?;
    let mut diff = repository.diff_tree_to_tree(Some(&before), Some(&after), None)?;

    let mut options = DiffFindOptions::new();
    options.renames(true);
    options.rename_threshold(RENAME_THRESHOLD_PERCENT);
    diff.find_similar(Some(&mut options))?;
    Ok(diff.deltas().any(|delta| delta.status() == Delta::Renamed))
}

fn in_memory_repository() -> Result<Repository, git2::Error> {
    // The priority ranks a database's backends, and this one has no other.
    const PRIORITY: i32 = 1;
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(PRIORITY)?;
    Repository::from_odb(odb)
}

fn tree_with_file<'r>(
    repository: &'r Repository,
    name: &str,
    content: &[u8],
) -> Result<Tree<'r>, git2::Error> {
    let blob = repository.blob(content)?;
    let mut builder = repository.treebuilder(None)?;
    builder.insert(name, blob, FileMode::Blob.into())?;
    repository.find_tree(builder.write()?)
}

fn comparison_error(error: git2::Error) -> Error {
    InternalError::Comparison(Cause::from_libgit2(error)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_keeps_half_of_its_lines_is_a_rename() {
        let deleted = b"a\nb\nc\nd\n";
        assert!(is_rename(deleted, b"a\nb\nX\nY\n").unwrap());
        assert!(!is_rename(deleted, b"a\nX\nY\nZ\n").unwrap());
        assert!(!is_rename(deleted, b"").unwrap());
    }

    #[test]
    fn a_binary_file_merges_only_if_it_has_one_new_version() {
        assert!(merges_cleanly(b"\0a", b"\0a", b"\0b").unwrap());
        assert!(merges_cleanly(b"\0a", b"\0b", b"\0b").unwrap());
        assert!(!merges_cleanly(b"\0a", b"\0b", b"\0c").unwrap());
    }

    /// A file with one letter on each line.
    fn letter_lines(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    #[test]
    fn only_different_changes_that_touch_conflict() {
        for (other, expected) in [
            ("abcde", false),
            ("aXcde", false),
            ("abcYe", false),
            ("aXcdY", false),
            ("aYcde", true),
            ("abYde", true),
            ("abYcde", true),
            ("bcde", true),
        ] {
            let is_conflict = !merges_cleanly(
                &letter_lines("abcde"),
                &letter_lines("aXcde"),
                &letter_lines(other),
            )
            .unwrap();
            assert_eq!(is_conflict, expected, "{other}");
        }
    }
}
