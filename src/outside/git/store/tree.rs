//! Reads git's tree objects, and bounds a walk through them.
//!
//! A tree is read in place. An edit overwrites one entry's id, so names, modes and order stay byte
//! for byte.

use std::borrow::Cow;
use std::ops::Range;

use git2::Oid;

use crate::outside::git::error::TreeError;

const ID_BYTES: usize = 20;
/// The bits of an entry's mode that give its type, and two of their values.
const TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;
const DIRECTORY: u32 = 0o040_000;

const DEEPEST_FOLDER: usize = 512;
/// A few small trees that each name the next many times can stand for billions of paths.
const MOST_PATHS: usize = 5_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    LinkOrSubmodule,
}

/// One name in a tree, borrowed from the tree's bytes.
pub struct TreeEntry<'a> {
    pub kind: EntryKind,
    pub is_executable: bool,
    /// Bytes that are not UTF-8 are written as `\xNN`.
    pub name: Cow<'a, str>,
    pub id: Oid,
    /// Where the id lies in the tree's bytes.
    pub id_span: Range<usize>,
}

pub fn entries(tree: &[u8]) -> Result<Vec<TreeEntry<'_>>, TreeError> {
    let mut entries = Vec::new();
    let mut start = 0;
    while start < tree.len() {
        let entry = entry_at(tree, start).ok_or(TreeError::MalformedTree)?;
        start = entry.id_span.end;
        entries.push(entry);
    }
    Ok(entries)
}

/// An entry is an octal mode, a space, a name, a zero byte and an id. `None` if it is malformed.
fn entry_at(tree: &[u8], start: usize) -> Option<TreeEntry<'_>> {
    let rest = tree.get(start..)?;
    let mode_end = memchr::memchr(b' ', rest)?;
    let name_end = memchr::memchr(0, rest)?;
    let mode = rest.get(..mode_end)?;
    let name = rest.get(mode_end + 1..name_end)?;
    let id_start = start + name_end + 1;
    let id_span = id_start..id_start + ID_BYTES;
    let id = tree.get(id_span.clone())?;
    Some(TreeEntry {
        kind: kind_of(mode)?,
        is_executable: mode == b"100755",
        name: readable_name(name),
        id: Oid::from_bytes(id).ok()?,
        id_span,
    })
}

fn kind_of(octal_mode: &[u8]) -> Option<EntryKind> {
    let mode = match octal_mode {
        // Nearly every entry has one of these two, so they are not parsed.
        b"100644" => REGULAR_FILE,
        b"40000" => DIRECTORY,
        other => u32::from_str_radix(str::from_utf8(other).ok()?, 8).ok()?,
    };
    Some(match mode & TYPE_BITS {
        REGULAR_FILE => EntryKind::File,
        DIRECTORY => EntryKind::Folder,
        _ => EntryKind::LinkOrSubmodule,
    })
}

fn readable_name(name: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(name) {
        return Cow::Borrowed(text);
    }
    name.utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}

/// Where a walk through nested trees stands, and how many paths it has seen.
#[derive(Default)]
pub struct WalkPosition {
    path: String,
    /// For each name that was entered and not yet left, the length of `path` before it.
    parent_lengths: Vec<usize>,
    paths_seen: usize,
}

impl WalkPosition {
    /// The path of the entry that was last entered.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Steps down to an entry of the present folder.
    pub fn enter(&mut self, name: &str) {
        let is_at_top = self.parent_lengths.is_empty();
        self.parent_lengths.push(self.path.len());
        if !is_at_top {
            self.path.push('/');
        }
        self.path.push_str(name);
        self.paths_seen += 1;
    }

    /// Steps back up to the folder that holds the present entry.
    pub fn leave(&mut self) {
        let length = self.parent_lengths.pop().unwrap_or_default();
        self.path.truncate(length);
    }

    /// Fails if the walk has gone too deep, or has seen too many paths.
    pub fn check_limits(&self) -> Result<(), TreeError> {
        if self.parent_lengths.len() > DEEPEST_FOLDER || self.paths_seen > MOST_PATHS {
            return Err(TreeError::TooManyPaths {
                most_paths: MOST_PATHS,
                deepest_folder: DEEPEST_FOLDER,
            });
        }
        Ok(())
    }
}
