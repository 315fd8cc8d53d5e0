//! Gathers new objects in memory, and saves them as one pack.
//!
//! libgit2's own ways cost too much when thousands of files change: a loose object is a file of its
//! own, its in-memory store dumps whole trees, and its indexer hashes every byte twice more.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY as SHA1};
use flate2::Compression;
use git2::{ObjectType, Oid};
use tempfile::NamedTempFile;

use super::pack::{self, PackWriter};

/// How the name of a pack starts if it was saved here, and not downloaded.
pub const OWN_PACK_PREFIX: &str = "own-";

/// The objects that a [`Store`](super::Store) has added and not yet saved.
#[derive(Default)]
pub struct PendingObjects {
    objects: BTreeMap<Oid, PendingObject>,
    bytes: usize,
}

pub struct PendingObject {
    pub kind: ObjectType,
    pub data: Vec<u8>,
}

impl PendingObjects {
    /// Adds an object, and gives its id.
    pub fn add(&mut self, kind: ObjectType, data: Vec<u8>) -> Oid {
        let id = id_of(kind, &data);
        self.bytes += data.len();
        self.objects.insert(id, PendingObject { kind, data });
        id
    }

    pub fn get(&self, id: Oid) -> Option<&PendingObject> {
        self.objects.get(&id)
    }

    /// The size of everything that was added.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Writes the objects to a repository's folder of packs. libgit2 looks there again whenever it
    /// misses an object.
    pub fn save(self, folder: &Path) -> io::Result<()> {
        if self.objects.is_empty() {
            return Ok(());
        }
        // Nothing is compressed, because a push compresses what it sends by itself.
        let mut writer = PackWriter::new(Compression::none());
        let mut places = Vec::with_capacity(self.objects.len());
        for (id, object) in self.objects {
            places.push((id, writer.add(object.kind, &object.data)?));
        }
        let pack = writer.finish();
        let index = pack::index_of(&pack, &places)?;

        // The index is written last, because a pack without one is not read.
        let name = format!("{OWN_PACK_PREFIX}{}", hex::encode(pack::checksum_of(&pack)));
        for (ending, content) in [("pack", pack), ("idx", index)] {
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(&content)?;
            file.persist(folder.join(format!("{name}.{ending}")))?;
        }
        Ok(())
    }
}

/// The id that git gives an object. This takes a fraction of the time of libgit2's hash, which also
/// looks for forged collisions. That one still checks every object that is fetched.
pub fn id_of(kind: ObjectType, data: &[u8]) -> Oid {
    let mut hash = Context::new(&SHA1);
    hash.update(format!("{} {}\0", kind.str(), data.len()).as_bytes());
    hash.update(data);
    // A SHA-1 has the 20 bytes of an id, so this cannot fall back to zeros.
    Oid::from_bytes(hash.finish().as_ref()).unwrap_or(Oid::ZERO_SHA1)
}
