//! Reads a tree object in place. An edit overwrites one entry's id, so names, modes and order stay byte for byte.

use std::borrow::Cow;
use std::ops::Range;

use git2::Oid;

use super::Error;

const ID_BYTES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    /// A link or a submodule.
    Other,
}

pub struct Entry<'a> {
    pub kind: Kind,
    /// Bytes that are not UTF-8 are written as `\xNN`.
    pub name: Cow<'a, str>,
    pub id: Oid,
    /// Where the id lies in the tree's bytes.
    pub id_span: Range<usize>,
}

pub fn entries(tree: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let (mut entries, mut start) = (Vec::new(), 0);
    while start < tree.len() {
        let entry = entry_at(tree, start).ok_or_else(|| {
            Error::Tree("a tree object is malformed; run `git fsck` on the repository".into())
        })?;
        start = entry.id_span.end;
        entries.push(entry);
    }
    Ok(entries)
}

/// An entry is an octal mode, a space, a name, a zero byte and an id.
fn entry_at(tree: &[u8], start: usize) -> Option<Entry<'_>> {
    let rest = tree.get(start..)?;
    let (space, zero) = (memchr::memchr(b' ', rest)?, memchr::memchr(0, rest)?);
    let mode = u32::from_str_radix(str::from_utf8(rest.get(..space)?).ok()?, 8).ok()?;
    let kind = match mode & 0o170_000 {
        0o100_000 => Kind::File,
        0o040_000 => Kind::Folder,
        _ => Kind::Other,
    };
    let id_span = start + zero + 1..start + zero + 1 + ID_BYTES;
    let id = Oid::from_bytes(tree.get(id_span.clone())?).ok()?;
    Some(Entry {
        kind,
        name: readable(rest.get(space + 1..zero)?),
        id,
        id_span,
    })
}

fn readable(name: &[u8]) -> Cow<'_, str> {
    str::from_utf8(name).map(Cow::Borrowed).unwrap_or_else(|_| {
        name.utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    })
}
