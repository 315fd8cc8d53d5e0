//! The name of a git object, free of any git library.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// How many digits git shows of an id.
const SHORT_LENGTH: usize = 7;

/// The SHA-1 of a commit or a blob. Every module names git objects by this type, so that only
/// `outside::git` depends on the git library.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub [u8; 20]);

/// The text is not a full git id.
#[derive(Debug, thiserror::Error)]
#[error("a git id is 40 hexadecimal digits")]
pub struct InvalidObjectId(#[from] hex::FromHexError);

impl ObjectId {
    /// The first seven digits, as git shows them.
    pub fn short(self) -> String {
        self.to_string().chars().take(SHORT_LENGTH).collect()
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ObjectId {
    type Err = InvalidObjectId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(hex::FromHex::from_hex(text)?))
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}
