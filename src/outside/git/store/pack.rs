//! Gathers new objects in memory, and saves them as one pack.
//!
//! libgit2's own ways cost too much when thousands of files change: each write rescans the pack
//! directory, a loose object is a file of its own, and its in-memory store dumps whole trees.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY as SHA1};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Odb, Oid};

use crate::outside::git::Error;

/// How a pack of version 2 starts.
const PACK_SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
const WRITE_BUFFER_BYTES: usize = 64 << 10;

/// The objects that a [`Store`](super::Store) has added and not yet saved.
#[derive(Default)]
pub struct PendingObjects {
    objects: HashMap<Oid, PendingObject>,
    bytes: usize,
}

pub struct PendingObject {
    pub kind: ObjectType,
    pub data: Vec<u8>,
}

impl PendingObjects {
    /// Adds an object, and gives its id.
    pub fn add(&mut self, kind: ObjectType, data: Vec<u8>) -> Result<Oid, Error> {
        let id = Oid::hash_object(kind, &data).map_err(Error::damaged)?;
        self.bytes += data.len();
        self.objects.insert(id, PendingObject { kind, data });
        Ok(id)
    }

    pub fn get(&self, id: Oid) -> Option<&PendingObject> {
        self.objects.get(&id)
    }

    /// The size of everything that was added.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Streams the objects as a pack to libgit2, which checks it, indexes it and stores it.
    pub fn save(self, odb: &Odb<'_>) -> Result<(), Error> {
        if self.objects.is_empty() {
            return Ok(());
        }
        let mut indexer = odb.packwriter().map_err(Error::unwritable)?;
        let buffered = BufWriter::with_capacity(WRITE_BUFFER_BYTES, &mut indexer);
        self.write_pack(buffered).map_err(Error::unwritable)?;
        indexer.commit().map_err(Error::unwritable)?;
        Ok(())
    }

    /// The format is that of gitformat-pack(5), with no deltas.
    fn write_pack(&self, out: impl Write) -> io::Result<()> {
        let mut out = ChecksumWriter::new(out);
        let count = u32::try_from(self.objects.len()).map_err(io::Error::other)?;
        out.write(PACK_SIGNATURE)?;
        out.write(&count.to_be_bytes())?;

        // Each object is a zlib stream. None is compressed, because a push compresses what it sends
        // by itself. One encoder serves them all, because it is costly to make.
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
        for object in self.objects.values() {
            encoder.write_all(&object.data)?;
            let stream = encoder.reset(Vec::new())?;
            out.write(&object_header(object.kind, object.data.len()))?;
            out.write(&stream)?;
        }
        out.finish()
    }
}

/// An object's type and size. The first byte has the type and the size's four lowest bits, and each
/// further byte has seven more.
fn object_header(kind: ObjectType, size: usize) -> Vec<u8> {
    const MORE_BYTES_FOLLOW: u8 = 0x80;
    let mut header = Vec::new();
    let mut byte = ((kind.raw() as u8) << 4) | (size & 0x0f) as u8;
    let mut remaining_size = size >> 4;
    while remaining_size > 0 {
        header.push(byte | MORE_BYTES_FOLLOW);
        byte = (remaining_size & 0x7f) as u8;
        remaining_size >>= 7;
    }
    header.push(byte);
    header
}

/// Passes bytes on, and ends them with their SHA-1, as a pack must end.
struct ChecksumWriter<W> {
    out: W,
    checksum: Context,
}

impl<W: Write> ChecksumWriter<W> {
    fn new(out: W) -> Self {
        Self {
            out,
            checksum: Context::new(&SHA1),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.out.write_all(bytes)
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.write_all(self.checksum.finish().as_ref())?;
        self.out.flush()
    }
}
