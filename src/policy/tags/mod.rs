//! Choosing a tag.

use crate::image::Tag;

/// Every tag of one image.
#[derive(Debug)]
pub struct Listing(Vec<Tag>);

impl Listing {
    pub fn new(tags: Vec<Tag>) -> Self {
        Self(tags)
    }
}
