//! The trailers by which tagpin knows its own commits. They are a stored format: every later
//! release must read them.
//!
//! Git looks for trailers in the last paragraph alone. A squash merge joins several messages and
//! may indent them, so here a trailer counts on any line.

use crate::image::{Digest, Name, Pin, Reference};

/// Names one image that a commit wrote, as `name:tag@digest`.
pub const UPDATE: &str = "Tagpin-Update";

/// Names one of a commit's updates that is an automatic rollback. It counts as a person's edit.
pub const ROLLBACK: &str = "Tagpin-Rollback";

/// Names an image that was failing in its cluster when the commit replaced it. No automatic
/// rollback goes back to it.
pub const FAILED: &str = "Tagpin-Failed";

/// Names the commit that a pull request's branch was built on, with a checksum of all that changed
/// since.
pub const BASE: &str = "Tagpin-Base";

/// The pins that a commit says tagpin chose. A first pin can name thousands, and each of its sites
/// looks here, so they are kept in the order of their digests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claims(Vec<Pin>);

impl Claims {
    pub fn new(mut pins: Vec<Pin>) -> Self {
        pins.sort_by(|one, other| one.digest.cmp(&other.digest));
        Self(pins)
    }

    pub fn all(&self) -> &[Pin] {
        &self.0
    }

    /// The pins that have this digest, in the order of their trailers.
    pub fn with_digest(&self, digest: &Digest) -> &[Pin] {
        let start = self.0.partition_point(|pin| pin.digest < *digest);
        let end = self.0.partition_point(|pin| pin.digest <= *digest);
        &self.0[start..end]
    }
}

/// The value of each trailer with this key.
pub fn values<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    message.lines().filter_map(move |line| {
        let value = line.trim().strip_prefix(key)?.strip_prefix(':')?;
        Some(value.trim())
    })
}

/// The images and pins that a commit with this message says it wrote.
pub fn updates(message: &str) -> impl Iterator<Item = (Name, Pin)> {
    pins(message, UPDATE)
}

/// The pins that count as tagpin's own choice: the commit's updates, without its rollbacks.
pub fn claims(message: &str) -> Claims {
    let rollbacks: Vec<_> = pins(message, ROLLBACK).collect();
    let chosen = updates(message).filter(|update| !rollbacks.contains(update));
    Claims::new(chosen.map(|(_, pin)| pin).collect())
}

/// The pins that were failing when the commit replaced them.
pub fn failed(message: &str) -> Vec<Pin> {
    pins(message, FAILED).map(|(_, pin)| pin).collect()
}

fn pins<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = (Name, Pin)> + 'a {
    values(message, key).filter_map(|value| {
        let reference = Reference::parse_image_or_chart(value).ok()?;
        Some((reference.name().clone(), reference.pin()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::digest;

    #[test]
    fn the_trailers_of_every_squashed_commit_are_read() {
        let a = digest("a");
        let b = digest("b");
        let message = format!(
            "Squashed commit of the following:\n\n    Update app\n\n    \
             Tagpin-Update: app:1@{a}\n\n\
             * Update db\n\nTagpin-Update: db:2@{b}\nTagpin-Update: db:3\n\n\
             Reviewed-by: A reviewer\n"
        );
        let digests: Vec<_> = updates(&message).map(|(_, pin)| pin.digest).collect();
        assert_eq!(digests, [a, b]);
    }

    #[test]
    fn the_claims_of_a_digest_keep_the_order_of_their_trailers() {
        let mut message = String::new();
        for (tag, content) in [("9", "c"), ("8", "b"), ("7", "a"), ("6", "b")] {
            message += &format!("Tagpin-Update: app:{tag}@{}\n", digest(content));
        }
        let claims = claims(&message);
        let tags_of = |content| {
            let pins = claims.with_digest(&digest(content));
            Vec::from_iter(pins.iter().map(|pin| pin.tag.to_string()))
        };
        assert_eq!(tags_of("a"), ["7"]);
        assert_eq!(tags_of("b"), ["8", "6"]);
        assert_eq!(tags_of("c"), ["9"]);
        assert!(tags_of("d").is_empty());
    }
}
