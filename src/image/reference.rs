//! A whole image reference, such as `ghcr.io/acme/shop:1.2@sha256:…`.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::name::IMAGE_ID_LENGTH;
use super::{Digest, Name, ParseError, Tag};

/// `[host[:port]/]path[:tag][@digest]`. It prints as it was typed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    typed_name: Arc<str>,
    name: Name,
    tag: Option<Tag>,
    digest: Option<Digest>,
}

/// A tag and the digest that goes with it. They only ever change together.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pin {
    pub tag: Tag,
    pub digest: Digest,
}

impl Reference {
    /// Joins a name, as typed, with a tag and digest that were written apart from it.
    pub(crate) fn from_parts(
        name: &str,
        tag: Option<Tag>,
        digest: Option<Digest>,
    ) -> Result<Self, ParseError> {
        let canonical: Name = name.parse()?;
        // Many names are typed in full. Those share one allocation with the canonical name.
        let typed_name = if canonical.as_str() == name {
            canonical.shared_text()
        } else {
            name.into()
        };
        Ok(Self {
            typed_name,
            name: canonical,
            tag,
            digest,
        })
    }

    pub(crate) fn of_name(name: Name, tag: Option<Tag>, digest: Option<Digest>) -> Self {
        Self {
            typed_name: name.shared_text(),
            name,
            tag,
            digest,
        }
    }

    /// The name in the writer's own spelling.
    pub fn typed_name(&self) -> &str {
        &self.typed_name
    }

    /// The canonical name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The tag, if one was written.
    pub fn tag(&self) -> Option<&Tag> {
        self.tag.as_ref()
    }

    /// The digest, if one was written.
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The tag that a runtime would pull: the written one, or `latest`.
    pub(crate) fn tag_or_latest(&self) -> Tag {
        self.tag.clone().unwrap_or_else(Tag::latest)
    }

    /// The tag and digest, if both were written.
    pub(crate) fn pin(&self) -> Option<Pin> {
        Some(Pin {
            tag: self.tag.clone()?,
            digest: self.digest.clone()?,
        })
    }

    /// Whether writing `pin` only adds a digest to the tag that is already there.
    pub(crate) fn is_first_pin(&self, pin: &Pin) -> bool {
        self.digest.is_none() && self.tag_or_latest() == pin.tag
    }

    /// The same name, in the same spelling, at `pin`.
    pub(crate) fn pinned(&self, pin: &Pin) -> Self {
        Self {
            tag: Some(pin.tag.clone()),
            digest: Some(pin.digest.clone()),
            ..self.clone()
        }
    }

    /// The same name, in the same spelling, with neither tag nor digest.
    pub(crate) fn name_alone(&self) -> Self {
        Self {
            tag: None,
            digest: None,
            ..self.clone()
        }
    }

    /// The same reference, with its name spelt in full.
    pub(crate) fn in_full(&self) -> Self {
        Self::of_name(self.name.clone(), self.tag.clone(), self.digest.clone())
    }

    /// The same tag and digest under another name.
    pub(crate) fn renamed(&self, name: Name) -> Self {
        Self {
            typed_name: name.familiar().into(),
            name,
            ..self.clone()
        }
    }

    /// Validates the tag, then the digest, then the name, and reports the first that is wrong.
    fn parse_parts(
        name: &str,
        tag: Option<&str>,
        digest: Option<&str>,
    ) -> Result<Self, ParseError> {
        let tag = tag.map(Tag::from_str).transpose()?;
        let digest = digest.map(Digest::from_str).transpose()?;
        Self::from_parts(name, tag, digest)
    }
}

impl FromStr for Reference {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // An error quotes the whole reference, even if only one part is wrong.
        let invalid = |cause| ParseError::new(text, "image reference", cause);
        if text.contains("<none>") {
            return Err(invalid(
                "`<none>` is what Docker prints for an image that was never tagged or pushed",
            ));
        }
        let (name_and_tag, digest) = match text.split_once('@') {
            Some((name_and_tag, digest)) => (name_and_tag, Some(digest)),
            None => (text, None),
        };
        // A colon before the last slash belongs to the port.
        let (name, tag) = match name_and_tag.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name_and_tag, None),
        };
        if name == "sha256" && tag.is_some_and(|tag| tag.len() == IMAGE_ID_LENGTH) {
            return Err(invalid(
                "this is a local image ID or a bare digest, with no name",
            ));
        }
        Self::parse_parts(name, tag, digest).map_err(|error| invalid(error.cause))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed_name)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        if let Some(digest) = &self.digest {
            write!(f, "@{digest}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.tag, self.digest)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_become_canonical_and_keep_their_spelling() {
        for (typed, name, tag, familiar) in [
            ("nginx", "docker.io/library/nginx", None, "nginx"),
            (
                "index.docker.io/nginx:1",
                "docker.io/library/nginx",
                Some("1"),
                "nginx",
            ),
            (
                "acme/app:v1.2_3",
                "docker.io/acme/app",
                Some("v1.2_3"),
                "acme/app",
            ),
            (
                "docker.io/a.b/c",
                "docker.io/a.b/c",
                None,
                "docker.io/a.b/c",
            ),
            (
                "localhost:5000",
                "docker.io/library/localhost",
                Some("5000"),
                "localhost",
            ),
            (
                "localhost:5000/a",
                "localhost:5000/a",
                None,
                "localhost:5000/a",
            ),
            (
                "localhost/a__b--c.d",
                "localhost/a__b--c.d",
                None,
                "localhost/a__b--c.d",
            ),
            (
                "[::1]:5000/a/b:1",
                "[::1]:5000/a/b",
                Some("1"),
                "[::1]:5000/a/b",
            ),
            ("[fe80::1]/a", "[fe80::1]/a", None, "[fe80::1]/a"),
            ("GHCR.io/a/b:V1", "ghcr.io/a/b", Some("V1"), "ghcr.io/a/b"),
            ("Registry/a", "Registry/a", None, "Registry/a"),
        ] {
            let reference: Reference = typed.parse().unwrap();
            assert_eq!(reference.name().as_str(), name);
            assert_eq!(reference.tag().map(Tag::as_str), tag);
            assert_eq!(reference.name().familiar(), familiar);
            assert_eq!(reference.to_string(), typed);
        }
    }

    #[test]
    fn malformed_references_say_what_is_wrong() {
        let id = "ab".repeat(32);
        for (text, cause) in [
            ("<none>@<none>", "never tagged"),
            ("app:<none>", "never tagged"),
            ("", "empty"),
            ("ghcr.io/", "empty"),
            ("App", "lower case"),
            ("a//b", "each part"),
            ("a___b", "each part"),
            ("a:", "1 to 128"),
            ("a:é", "only letters"),
            ("a:1+2", "only letters"),
            ("a:-1", "cannot start"),
            ("a:1@sha256:abc", "64 lower-case"),
            ("host.example:99999/a", "optional port"),
            ("https://example.com/a", "optional port"),
            (&id, "local image ID"),
            (&format!("sha256:{id}"), "local image ID"),
            (&"a".repeat(256), "255"),
        ] {
            let error = text.parse::<Reference>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn a_name_at_a_limit_reads_back_in_each_spelling() {
        for typed in ["a".repeat(247), format!("library/{}", "ab".repeat(32))] {
            let name: Name = typed.parse().unwrap();
            assert_eq!(name.as_str().parse(), Ok(name.clone()));
            assert_eq!(name.familiar().parse(), Ok(name.clone()));
        }
        assert!("a".repeat(248).parse::<Name>().is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_parts_of_a_generated_reference_come_back(
            host in r"([a-z]{1,5}\.[a-z]{2}|localhost|\[::1\]|10\.0\.0\.1)(:[1-9][0-9]{0,3})?",
            path in r"[a-z0-9]{1,4}((\.|_|__|-{1,3}|/)[a-z0-9]{1,4}){0,4}",
            tag in proptest::option::of("[A-Za-z0-9_][A-Za-z0-9_.-]{0,20}"),
            digest in proptest::option::of("sha256:[0-9a-f]{64}"),
        ) {
            let mut text = format!("{host}/{path}");
            if let Some(tag) = &tag {
                text += &format!(":{tag}");
            }
            if let Some(digest) = &digest {
                text += &format!("@{digest}");
            }
            let reference: Reference = text.parse().unwrap();
            prop_assert_eq!(reference.name().host(), &host);
            prop_assert_eq!(reference.name().path(), &path);
            prop_assert_eq!(reference.tag().map(Tag::as_str), tag.as_deref());
            prop_assert_eq!(reference.digest().map(Digest::as_str), digest.as_deref());
        }

        #[test]
        fn whatever_parses_prints_as_typed_and_has_a_stable_name(
            text in r"[abA1é.:/@_\[\]-]{0,9}",
        ) {
            if let Ok(reference) = text.parse::<Reference>() {
                prop_assert_eq!(reference.to_string(), text);
                let name = reference.name();
                prop_assert_eq!(&name.as_str().parse::<Name>().unwrap(), name);
                prop_assert_eq!(&name.familiar().parse::<Name>().unwrap(), name);
            }
        }
    }
}
