//! Makes a tree's own settings from its `.tagpin.yaml` or `.tagpin.yml`.

use crate::config::{Invalid, OwnConfig};
use crate::scan::Problem;

/// The bytes of a tree's settings under each of their two names. `None` is a missing file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OwnFiles {
    yaml: Option<Vec<u8>>,
    yml: Option<Vec<u8>>,
}

impl OwnFiles {
    /// `read` gives the file at a path, or `None` if there is none.
    pub fn read<E>(read: impl Fn(&'static str) -> Result<Option<Vec<u8>>, E>) -> Result<Self, E> {
        Ok(Self {
            yaml: read(OwnConfig::PATH)?,
            yml: read(OwnConfig::SHORT_PATH)?,
        })
    }

    /// The settings, or the defaults if there is no file. Settings with a problem may have been
    /// meant to exclude any site, so the caller must then survey none.
    pub fn parse(&self) -> Result<OwnConfig, Vec<Problem>> {
        match (&self.yaml, &self.yml) {
            (None, None) => Ok(OwnConfig::default()),
            (Some(bytes), None) => parse(OwnConfig::PATH, bytes),
            (None, Some(bytes)) => parse(OwnConfig::SHORT_PATH, bytes),
            (Some(_), Some(_)) => {
                let message = "there is a .tagpin.yaml too; merge the two files into one";
                Err(vec![problem(OwnConfig::SHORT_PATH, None, message)])
            }
        }
    }
}

fn parse(path: &str, bytes: &[u8]) -> Result<OwnConfig, Vec<Problem>> {
    OwnConfig::parse(path, bytes).map_err(|invalid| problems_of(&invalid))
}

/// The mistakes in the root's own settings, as problems that stop the whole repository.
pub(super) fn problems_of(invalid: &Invalid) -> Vec<Problem> {
    let mistakes = invalid.mistakes.iter();
    mistakes
        .map(|mistake| problem(&invalid.file, mistake.line, &mistake.message))
        .collect()
}

fn problem(path: &str, line: Option<u32>, message: &str) -> Problem {
    Problem {
        path: path.into(),
        line,
        message: format!("{message} (nothing in this repository is touched until then)"),
    }
}
