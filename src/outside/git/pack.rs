//! New objects, gathered in memory and stored as one pack.
//!
//! libgit2's own ways cost too much when thousands of files change: each write rescans the pack directory, a
//! loose object is a file of its own, and its in-memory store dumps whole trees.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY as SHA1};
use git2::{ObjectType, Odb, Oid};

use super::Error;

#[derive(Default)]
pub struct Pack {
    objects: HashMap<Oid, (ObjectType, Vec<u8>)>,
    bytes: usize,
}

impl Pack {
    pub fn add(&mut self, kind: ObjectType, data: Vec<u8>) -> Result<Oid, Error> {
        let id = Oid::hash_object(kind, &data).map_err(Error::damaged)?;
        self.bytes += data.len();
        self.objects.insert(id, (kind, data));
        Ok(id)
    }

    pub fn get(&self, id: Oid) -> Option<(ObjectType, &[u8])> {
        self.objects
            .get(&id)
            .map(|(kind, data)| (*kind, data.as_slice()))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn store(self, odb: &Odb<'_>) -> Result<(), Error> {
        if self.objects.is_empty() {
            return Ok(());
        }
        let mut indexer = odb.packwriter().map_err(Error::unwritable)?;
        self.write(BufWriter::with_capacity(1 << 16, &mut indexer))
            .map_err(Error::unwritable)?;
        indexer.commit().map(drop).map_err(Error::unwritable)
    }

    /// The format is that of gitformat-pack(5), with no deltas.
    fn write(&self, mut out: impl Write) -> io::Result<()> {
        let mut checksum = Context::new(&SHA1);
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            out.write_all(bytes)
        };
        put(b"PACK\0\0\0\x02")?;
        put(&u32::try_from(self.objects.len())
            .map_err(io::Error::other)?
            .to_be_bytes())?;
        for (kind, data) in self.objects.values() {
            put(&object_header(*kind, data.len()))?;
            put(&uncompressed_zlib(data))?;
        }
        out.write_all(checksum.finish().as_ref())?;
        out.flush()
    }
}

/// The type and four bits of the size, then seven bits a byte; the top bit says that more follow.
fn object_header(kind: ObjectType, size: usize) -> Vec<u8> {
    let mut header = Vec::new();
    let (mut byte, mut rest) = ((kind.raw() as u8) << 4 | (size & 0x0f) as u8, size >> 4);
    while rest > 0 {
        header.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    header.push(byte);
    header
}

/// A zlib stream of stored blocks (RFC 1950 and 1951). A push compresses what it sends by itself.
fn uncompressed_zlib(data: &[u8]) -> Vec<u8> {
    const ADLER_BASE: u64 = 65_521;
    const LAST_EMPTY_BLOCK: [u8; 5] = [1, 0, 0, 0xff, 0xff];
    let mut stream = Vec::with_capacity(data.len() + 16);
    stream.extend([0x78, 0x01]);
    let (mut sum, mut sum_of_sums) = (1, 0);
    for block in data.chunks(u16::MAX.into()) {
        let length = block.len() as u16;
        stream.push(0);
        stream.extend(length.to_le_bytes());
        stream.extend((!length).to_le_bytes());
        stream.extend_from_slice(block);
        for byte in block {
            sum += u64::from(*byte);
            sum_of_sums += sum;
        }
        (sum, sum_of_sums) = (sum % ADLER_BASE, sum_of_sums % ADLER_BASE);
    }
    stream.extend(LAST_EMPTY_BLOCK);
    stream.extend(((sum_of_sums << 16 | sum) as u32).to_be_bytes());
    stream
}
