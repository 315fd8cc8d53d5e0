//! Writes files on the local disk.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use serde::Serialize;

/// Gives the file this content in one step, so that a crash leaves the old content or the new.
///
/// A file that exists keeps its permissions, and its owner if this process may set that.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(content)?;
    file.commit()
}

/// As [`replace`], with the JSON of `value`. That text is never in memory as a whole.
pub fn replace_with_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut writer = BufWriter::new(AtomicWriteFile::open(path)?);
    serde_json::to_writer(&mut writer, value)?;
    writer.into_inner()?.commit()
}
