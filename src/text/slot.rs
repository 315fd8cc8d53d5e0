//! The stretches of a file's text that take a new value.

use std::ops::Range;

use super::{Splice, yaml};

/// Where a pin, or a part of one, is written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    /// What is replaced. It is empty where there is nothing yet.
    pub span: Range<usize>,
    /// Written before the value: the `:` after a name, or the blank after a key.
    pub lead: &'static str,
    pub quoting: Quoting,
}

/// Where a map can take a key that it lacks.
#[derive(Debug, Clone)]
pub struct Opening {
    pub at: usize,
    /// A line end and an indent, or a comma.
    pub lead: String,
    pub quoting: Quoting,
}

/// When a new value gets quotes, and which.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// It is within quotes already, or is only a part of a value.
    Never,
    /// If YAML would not read it as a string.
    IfNeeded(&'static str),
    /// JSON.
    Always(&'static str),
}

impl Slot {
    pub fn bare(span: Range<usize>) -> Self {
        Self {
            span,
            lead: "",
            quoting: Quoting::Never,
        }
    }

    /// The `:tag@digest` that follows a name.
    pub fn after_name(span: Range<usize>) -> Self {
        Self {
            lead: ":",
            ..Self::bare(span)
        }
    }

    pub fn fill(&self, value: &str) -> Splice {
        Splice {
            span: self.span.clone(),
            text: format!("{}{}", self.lead, self.quoting.apply(value)),
        }
    }
}

impl Opening {
    pub fn fill(&self, key: &str, value: &str) -> Splice {
        let text = format!(
            "{}{}: {}",
            self.lead,
            self.quoting.apply(key),
            self.quoting.apply(value)
        );
        Splice {
            span: self.at..self.at,
            text,
        }
    }
}

impl Quoting {
    fn apply(self, value: &str) -> String {
        let quote = match self {
            Self::Always(quote) => quote,
            Self::IfNeeded(quote) if yaml::needs_quotes(value) => quote,
            Self::IfNeeded(_) | Self::Never => "",
        };
        format!("{quote}{value}{quote}")
    }
}
