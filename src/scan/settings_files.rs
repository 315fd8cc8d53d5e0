//! Reads the `.tagpin.yaml` of a folder. Its scan holds the settings, so they are cached like any
//! other scan, and a tree without such files pays nothing.

use std::sync::Arc;

use super::{FileScan, MAX_FILE_BYTES, Problem, paths, refused};
use crate::config::OwnConfig;
use crate::image::Digest;

const CONSEQUENCE: &str = "(nothing in this folder is updated until then)";

/// The valid `.tagpin.yaml` of a folder below the root.
#[derive(Debug, Clone)]
pub struct FolderConfig {
    pub path: Arc<str>,
    pub config: OwnConfig,
    /// The hash of the file's bytes, which tells whether two trees have the same file.
    pub content: Digest,
}

/// Whether this file is meant as the settings of its folder, though its name may have a slip. A
/// problem with such a file stops its folder. The root's own file is read apart from the scans.
pub fn is_folder_settings(path: &str) -> bool {
    let name = paths::file_name(path);
    let names = [
        OwnConfig::PATH,
        OwnConfig::SHORT_PATH,
        ".tagpin.json",
        ".tagpin",
    ];
    !OwnConfig::is_at(path) && names.iter().any(|one| one.eq_ignore_ascii_case(name))
}

/// The scan of a file for which [`is_folder_settings`] is true.
pub(super) fn scan(path: &str, bytes: &[u8]) -> FileScan {
    if !OwnConfig::is_nested_at(path) {
        let cause = "settings are read only from a file named .tagpin.yaml; rename it";
        return unusable_settings(path, cause);
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return super::oversized(path);
    }
    let mut scan = FileScan::default();
    match OwnConfig::parse(path, bytes) {
        Ok(config) => {
            scan.folder_config = Some(Arc::new(FolderConfig {
                path: path.into(),
                config,
                content: Digest::of(bytes),
            }));
        }
        Err(invalid) => {
            for mistake in &invalid.mistakes {
                scan.problems.push(Problem {
                    path: path.into(),
                    line: mistake.line,
                    message: format!("{} {CONSEQUENCE}", mistake.message),
                });
            }
        }
    }
    scan
}

/// Stands in for the scan of a folder's settings that cannot be used. `cause` ends in what to do.
pub fn unusable_settings(path: &str, cause: &str) -> FileScan {
    refused(path, format!("{cause} {CONSEQUENCE}"))
}

/// Stands in for the scan of a folder's settings that are a link.
pub fn linked_settings(path: &str) -> FileScan {
    unusable_settings(path, "links are never followed; replace it with a file")
}
