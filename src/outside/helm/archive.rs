//! Reads a chart's archive in memory, within limits, and packs one.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{Entry, EntryType, Header};

use super::error::{BadChart, shown};
use super::limits::Limits;
use crate::survey::Files;

/// What is left of the limits for one chart. The archives of its subcharts draw on it too.
pub struct Allowance {
    limits: Limits,
    bytes: u64,
    files: usize,
}

impl Allowance {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            bytes: limits.unpacked_bytes as u64,
            files: limits.file_count,
        }
    }

    /// Counts one file of this size.
    pub fn take_file(&mut self, size: u64) -> Result<(), BadChart> {
        let too_many = BadChart::TooManyFiles(self.limits.file_count);
        self.files = self.files.checked_sub(1).ok_or(too_many)?;
        self.bytes = self.bytes.checked_sub(size).ok_or(self.too_large())?;
        Ok(())
    }

    fn too_large(&self) -> BadChart {
        BadChart::UnpackedTooLarge(self.limits.unpacked_bytes)
    }
}

/// The files that are `wanted`, by their paths within the chart. Every entry is checked, whether it
/// is wanted or not.
pub fn unpack(
    packed: &[u8],
    allowance: &mut Allowance,
    wanted: impl Fn(&str) -> bool,
) -> Result<Files, BadChart> {
    // This also caps what is in no file, such as an endless name.
    let allowed_bytes = allowance.bytes;
    let mut stream = MultiGzDecoder::new(packed).take(allowed_bytes);
    let outcome = read_entries(&mut stream, allowance, wanted);
    if stream.limit() == 0 {
        return Err(allowance.too_large());
    }
    allowance.bytes = stream.limit();
    outcome
}

fn read_entries(
    stream: impl Read,
    allowance: &mut Allowance,
    wanted: impl Fn(&str) -> bool,
) -> Result<Files, BadChart> {
    let mut files = Files::default();
    let mut archive = tar::Archive::new(stream);
    for entry in archive.entries().map_err(BadChart::NotAnArchive)? {
        let mut entry = entry.map_err(BadChart::NotAnArchive)?;
        allowance.take_file(entry.size())?;
        let Some(path) = path_in_chart(&entry)? else {
            continue;
        };
        if wanted(&path) {
            let mut content = Vec::new();
            let outcome = entry.read_to_end(&mut content);
            outcome.map_err(BadChart::NotAnArchive)?;
            files.insert(path, content);
        }
    }
    Ok(files)
}

/// The entry's path below the archive's top folder, whatever that is called. `None` if it is no
/// file of the chart.
fn path_in_chart(entry: &Entry<impl Read>) -> Result<Option<String>, BadChart> {
    // Helm takes a backslash as a separator, for archives that were made on Windows.
    let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(BadChart::LeavesFolder { path: shown(&path) });
    }
    match entry.header().entry_type() {
        EntryType::Regular | EntryType::Continuous => {}
        EntryType::Directory | EntryType::XGlobalHeader => return Ok(None),
        _ => return Err(BadChart::NotRegular { path: shown(&path) }),
    }
    let below_top = path.split('/').skip(1);
    let parts: Vec<&str> = below_top
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    Ok((!parts.is_empty()).then(|| parts.join("/")))
}

/// An archive of a chart with these files.
pub fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in &files.0 {
        let mut header = Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, format!("chart/{path}"), &content[..])?;
    }
    builder.into_inner()?.finish()
}
