//! Writes git's format for many objects, and the index to it. gitformat-pack(5) describes both.

use std::io::{self, Write};
use std::ops::Range;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA1_OUTPUT_LEN, digest};
use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use git2::{ObjectType, Oid};

/// How a pack of version 2 starts. The count of its objects follows.
const PACK_SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
const COUNT_SPAN: Range<usize> = 8..12;
/// How an index of version 2 starts.
const INDEX_SIGNATURE: &[u8] = b"\xfftOc\0\0\0\x02";
/// The type of an entry that is a delta, and names its base by id.
const DELTA_TYPE: u8 = 7;

/// Builds one pack in memory.
pub struct PackWriter {
    bytes: Vec<u8>,
    count: u32,
    /// Each entry is a zlib stream. One encoder serves them all, because it is costly to make.
    encoder: ZlibEncoder<Vec<u8>>,
}

impl PackWriter {
    pub fn new(compression: Compression) -> Self {
        let mut bytes = PACK_SIGNATURE.to_vec();
        bytes.resize(COUNT_SPAN.end, 0);
        Self {
            bytes,
            count: 0,
            encoder: ZlibEncoder::new(Vec::new(), compression),
        }
    }

    /// Adds a whole object, and gives its place in the pack.
    pub fn add(&mut self, kind: ObjectType, data: &[u8]) -> io::Result<Range<usize>> {
        let start = self.bytes.len();
        self.add_header(kind.raw() as u8, data.len());
        self.add_stream(data)?;
        Ok(start..self.bytes.len())
    }

    /// Adds the object that `delta` makes of `base`, which must be in this pack.
    pub fn add_delta(&mut self, base: Oid, delta: &[u8]) -> io::Result<()> {
        self.add_header(DELTA_TYPE, delta.len());
        self.bytes.extend_from_slice(base.as_bytes());
        self.add_stream(delta)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes[COUNT_SPAN].copy_from_slice(&self.count.to_be_bytes());
        with_checksum(self.bytes)
    }

    /// The first byte has the entry's type and the four lowest bits of its size. Each further byte
    /// has seven more.
    fn add_header(&mut self, entry_type: u8, size: usize) {
        const MORE_BYTES_FOLLOW: u8 = 0x80;
        let mut byte = (entry_type << 4) | (size & 0x0f) as u8;
        let mut remaining_size = size >> 4;
        while remaining_size > 0 {
            self.bytes.push(byte | MORE_BYTES_FOLLOW);
            byte = (remaining_size & 0x7f) as u8;
            remaining_size >>= 7;
        }
        self.bytes.push(byte);
        self.count += 1;
    }

    fn add_stream(&mut self, data: &[u8]) -> io::Result<()> {
        self.encoder.write_all(data)?;
        self.bytes.extend(self.encoder.reset(Vec::new())?);
        Ok(())
    }
}

/// The index of a finished `pack`. `places` has each of its objects, in the order of their ids.
pub fn index_of(pack: &[u8], places: &[(Oid, Range<usize>)]) -> io::Result<Vec<u8>> {
    // A larger number would need another layout, and no pack that is built in memory has one.
    let encode = |number: usize| match i32::try_from(number) {
        Ok(number) => Ok(number.to_be_bytes()),
        Err(error) => Err(io::Error::other(error)),
    };
    let mut index = INDEX_SIGNATURE.to_vec();
    for first_byte in 0..=u8::MAX {
        let count_so_far = places.partition_point(|(id, _)| id.as_bytes()[0] <= first_byte);
        index.extend(encode(count_so_far)?);
    }
    for (id, _) in places {
        index.extend_from_slice(id.as_bytes());
    }
    for (_, span) in places {
        let mut crc = Crc::new();
        crc.update(&pack[span.clone()]);
        index.extend(crc.sum().to_be_bytes());
    }
    for (_, span) in places {
        index.extend(encode(span.start)?);
    }
    index.extend_from_slice(checksum_of(pack));
    Ok(with_checksum(index))
}

/// The checksum with which a finished pack ends.
pub fn checksum_of(pack: &[u8]) -> &[u8] {
    &pack[pack.len() - SHA1_OUTPUT_LEN..]
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = digest(&SHA1, &bytes);
    bytes.extend_from_slice(checksum.as_ref());
    bytes
}
