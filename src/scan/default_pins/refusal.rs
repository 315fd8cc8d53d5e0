//! Why a default image's pin cannot be written.

/// A pin that cannot be added or changed safely, and where that shows.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}:{line}: no pin for a default image can be written here: {cause}")]
pub struct Refusal {
    pub path: String,
    pub line: u32,
    pub cause: RefusalCause,
}

/// What stands in a pin's way. Text from a chart or a file is held as it may be printed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RefusalCause {
    #[error("the YAML does not parse, or is a template; correct it, or pin the image by hand")]
    Unparsable,
    #[error("SOPS signs this whole file; move the values to a plain file")]
    Signed,
    #[error("JSON has no comments to mark the pin with; write the file as YAML")]
    Json,
    #[error(
        "this map or list is written in brackets; give each key or item a line, or delete an \
         empty `{{}}` or `[]`"
    )]
    Flow,
    #[error("an anchor shares this value with another place; give it a copy of its own")]
    Shared,
    #[error("`{0}` is set here already; delete that line, or set the image's tag there")]
    KeyExists(String),
    #[error("`{0}` is the key of a pin that tagpin has added; delete that line")]
    KeyOfPin(String),
    #[error("only a string after `|` can take new lines; write the values in that style")]
    StringStyle,
    #[error("this value is not a {0}; delete it, or make it one")]
    NotA(&'static str),
    #[error("the object that should take the pin is gone from the file; try again")]
    HomeMissing,
    #[error("a new line would change the string that the YAML ends with; end it with a line break")]
    OpenString,
    #[error("the layout of these lines is unusual; write them as plain `key: value` lines")]
    Layout,
    #[error("Helm reads U+0085, U+2028 and U+2029 as line ends; remove the one that is here")]
    OddLineEnd,
    #[error(
        "the chart's {what} `{text}` cannot be written safely on one line; pin the image by hand"
    )]
    UnsafeText { what: &'static str, text: String },
    #[error("no key of the chart's values is known for the image; pin it by hand")]
    NoKeys,
    #[error("the chart chooses the tag, and `{0}` is another; set the tag in the values by hand")]
    OtherTag(String),
    #[error("two pins need the key `{0}`; pin one of the images by hand")]
    Contested(String),
}

/// A cause, and the offset in the file at which it shows.
pub(super) struct Obstruction {
    pub offset: usize,
    pub cause: RefusalCause,
}

impl RefusalCause {
    pub(super) fn at(self, offset: usize) -> Obstruction {
        Obstruction {
            offset,
            cause: self,
        }
    }
}

/// Outside text, made fit for a message.
pub(super) fn shown(text: &str) -> String {
    const MAX_CHARACTERS: usize = 80;
    crate::text::one_line(&crate::text::clipped(text, MAX_CHARACTERS)).into()
}
