//! Asks libgit2 whether two versions of a file merge. The work is done in memory, on the bytes given.

use git2::MergeFileInput;

use super::error::{Cause, InternalError};
use super::{Error, setup};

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

fn comparison_error(error: git2::Error) -> Error {
    InternalError::Comparison(Cause::from_libgit2(error)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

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
