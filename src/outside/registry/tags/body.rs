//! Parses the JSON of one page of a tag list, in bounded memory.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::MAX_TAGS;

/// The OCI distribution specification allows no longer tag.
const MAX_TAG_LENGTH: usize = 128;

/// The body of a response from `/tags/list`. Each field is `None` if it is left out.
#[derive(Deserialize)]
pub struct TagListBody {
    name: Option<String>,
    #[serde(default, deserialize_with = "bounded_names")]
    tags: Option<Vec<Box<str>>>,
}

impl TagListBody {
    /// The names in the page, which need not be valid tags. `None` if the JSON has neither field,
    /// and so is no tag list.
    pub fn into_names(self) -> Option<Vec<Box<str>>> {
        if self.name.is_none() && self.tags.is_none() {
            return None;
        }
        Some(self.tags.unwrap_or_default())
    }
}

fn bounded_names<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Vec<Box<str>>>, D::Error> {
    field.deserialize_any(BoundedNames).map(Some)
}

/// Reads a list of names, but keeps only one name more than [`MAX_TAGS`], and of each name only
/// one character more than [`MAX_TAG_LENGTH`]. That is enough to show that a limit is exceeded.
struct BoundedNames;

impl<'de> Visitor<'de> for BoundedNames {
    type Value = Vec<Box<str>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tags")
    }

    /// An empty list may be written as null.
    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut names = Vec::new();
        while let Some(name) = list.next_element::<String>()? {
            if names.len() <= MAX_TAGS {
                let end = name.ceil_char_boundary(MAX_TAG_LENGTH + 1);
                names.push(name[..end].into());
            }
        }
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::image::Tag;

    fn names_in(body: Value) -> Vec<Box<str>> {
        let body: TagListBody = serde_json::from_value(body).unwrap();
        body.into_names().unwrap()
    }

    #[test]
    fn a_null_list_is_empty() {
        assert!(names_in(json!({"tags": null})).is_empty());
    }

    #[test]
    fn an_overlong_name_is_cut_but_stays_invalid() {
        let names = names_in(json!({"tags": ["a".repeat(128), "a".repeat(999), "é".repeat(999)]}));
        let lengths: Vec<usize> = names.iter().map(|name| name.len()).collect();
        assert_eq!(lengths, [128, 129, 130]);
        assert!(names[0].parse::<Tag>().is_ok());
        assert!(names[1].parse::<Tag>().is_err());
        assert!(names[2].parse::<Tag>().is_err());
    }
}
