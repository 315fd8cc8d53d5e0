use std::path::Path;
use std::time::SystemTime;

/// Changes when a file does, so that a rotated certificate or login is read again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp(Option<(SystemTime, u64)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self(
            std::fs::metadata(path)
                .and_then(|file| Ok((file.modified()?, file.len())))
                .ok(),
        )
    }
}
