//! The places in a file's text that can take a new value or a new key, and how those are quoted.

use std::ops::Range;

use super::{Splice, yaml};

/// The place where a pin, or a part of one, is written.
///
/// The scanner records a slot for each site, and the rewriter fills it with the new value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    /// The text that the new value replaces. It is empty if nothing is written there yet.
    pub span: Range<usize>,
    /// What is written before the value: the `:` after a name, or the blank after a key.
    pub lead: &'static str,
    pub quoting: Quoting,
}

/// The place where a key, such as `digest`, can be inserted into a map that lacks it.
#[derive(Debug, Clone)]
pub struct InsertionPoint {
    /// The offset at which the new entry is inserted.
    pub at: usize,
    /// What is written before the key: a line end and an indent, or a comma.
    pub lead: String,
    pub quoting: Quoting,
}

/// When a new value gets quotes. A variant's text is the quote to write on both sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// The slot is within quotes already, or is only a part of a value.
    Never,
    /// The value is quoted if YAML would otherwise not read it as a string.
    IfNeeded(&'static str),
    /// Every value is quoted, as JSON requires.
    Always(&'static str),
}

impl Slot {
    /// A slot that takes the value alone, with nothing before it and no quotes.
    pub fn bare(span: Range<usize>) -> Self {
        Self {
            span,
            lead: "",
            quoting: Quoting::Never,
        }
    }

    /// The slot for the `:tag@digest` that follows an image's name.
    pub fn after_name(span: Range<usize>) -> Self {
        Self {
            lead: ":",
            ..Self::bare(span)
        }
    }

    /// The change that writes `value` here.
    pub fn fill(&self, value: &str) -> Splice {
        let value = self.quoting.apply(value);
        Splice {
            span: self.span.clone(),
            text: format!("{}{value}", self.lead),
        }
    }
}

impl InsertionPoint {
    /// The change that inserts `key: value` here.
    pub fn fill(&self, key: &str, value: &str) -> Splice {
        let key = self.quoting.apply(key);
        let value = self.quoting.apply(value);
        Splice {
            span: self.at..self.at,
            text: format!("{}{key}: {value}", self.lead),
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
