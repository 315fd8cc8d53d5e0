//! Writes files on the local disk.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Gives the file this content in one step, so that a crash leaves the old content or the new.
///
/// A file that exists keeps its permissions, and its owner if this process may set that.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(content)?;
    file.commit()
}
