//! How a site is written back.

use std::borrow::Cow;
use std::ops::Range;

use super::{Splice, yaml};
use crate::image::Pin;

/// A stretch of a file's text that takes a pin, or a part of one. A site whose tag and digest lie apart has two.
#[derive(Debug, Clone)]
pub struct Slot {
    /// What is replaced. It is empty where there is nothing yet.
    pub span: Range<usize>,
    /// Written before the value: the `:` after a name, or a key that the file lacks.
    pub lead: Cow<'static, str>,
    /// The part of the pin that goes here.
    pub value: fn(&Pin) -> String,
    /// The value is a whole unquoted YAML scalar, so it gains quotes if it would not be read as a string.
    pub unquoted: bool,
}

impl Slot {
    /// The `:tag@digest` that follows a name.
    pub fn after_name(span: Range<usize>) -> Self {
        Self { span, lead: ":".into(), value: Pin::to_string, unquoted: false }
    }

    pub fn fill(&self, pin: &Pin) -> Splice {
        let value = (self.value)(pin);
        let quote = if self.unquoted && yaml::needs_quotes(&value) { "\"" } else { "" };
        Splice { span: self.span.clone(), text: format!("{}{quote}{value}{quote}", self.lead) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Digest;

    #[test]
    fn only_a_whole_unquoted_value_gains_quotes() {
        for (tag, lead, unquoted, written) in [
            ("1.20", "", true, "\"1.20\""),
            ("1.20", "\n  tag: ", true, "\n  tag: \"1.20\""),
            ("1.20", "", false, "1.20"),
            ("v1.20", "", true, "v1.20"),
        ] {
            let slot = Slot { span: 0..0, lead: lead.into(), value: |pin| pin.tag.to_string(), unquoted };
            assert_eq!(slot.fill(&Pin { tag: tag.parse().unwrap(), digest: Digest::of(b"") }).text, written);
        }
    }
}
