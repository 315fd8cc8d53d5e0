//! The error for a config file that cannot be used.

use std::fmt;

use crate::config::Mistake;
use crate::text::yaml::lines_of;

/// A config file that cannot be used, with everything that is wrong in it. It prints one mistake a
/// line, as `file:line: message`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    pub file: String,
    pub mistakes: Vec<LocatedMistake>,
}

/// A mistake and its line. The line comes first, so the derived order is that of the file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocatedMistake {
    /// `None` if the mistake is in the file as a whole.
    pub line: Option<u32>,
    pub message: String,
}

impl Invalid {
    /// A file with one mistake that belongs to no line, such as being unreadable.
    pub fn whole_file(file: &str, message: String) -> Self {
        Self::single(file, None, message)
    }

    /// A file with one mistake.
    pub(super) fn single(file: &str, line: Option<u32>, message: String) -> Self {
        Self {
            file: file.into(),
            mistakes: vec![LocatedMistake { line, message }],
        }
    }

    /// Finds the line of each mistake in the file's `text`, and sorts the mistakes by line.
    pub(super) fn locate(file: &str, text: &str, mistakes: &[Mistake]) -> Self {
        let routes: Vec<_> = mistakes
            .iter()
            .map(|mistake| mistake.route.clone())
            .collect();
        let mut located = Vec::new();
        for (mistake, line) in mistakes.iter().zip(lines_of(text, &routes)) {
            located.push(LocatedMistake {
                line: Some(line),
                message: mistake.to_string(),
            });
        }
        located.sort();
        Self {
            file: file.into(),
            mistakes: located,
        }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, mistake) in self.mistakes.iter().enumerate() {
            if index > 0 {
                f.write_str("\n")?;
            }
            f.write_str(&self.file)?;
            if let Some(line) = mistake.line {
                write!(f, ":{line}")?;
            }
            write!(f, ": {}", mistake.message)?;
        }
        Ok(())
    }
}
