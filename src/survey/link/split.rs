//! Settles a split site, whose tag stands apart from its name as in Helm values: finds the image's
//! name, and the place for its digest.

use super::helm::DigestTargetError;
use super::{Choices, Links, Reading, suggested_policy};
use crate::image::{Name, Reference};
use crate::scan::formats::helm::ImageMap;
use crate::scan::split::{DigestTarget, NAMELESS, Split};
use crate::scan::{Site, Subject};

/// The name of a split site's image, as far as it is known.
#[derive(Default)]
pub(super) struct SplitName {
    /// `None` if nothing names the image.
    pub name: Option<String>,
    /// Why the name may be wrong. `None` if it is certain.
    doubt: Option<String>,
}

impl SplitName {
    fn certain(name: &str) -> Self {
        Self {
            name: Some(name.into()),
            doubt: None,
        }
    }
}

/// A Helm map such as `{repository: r.example/acme, name: api}`, where the chart may put the
/// second key after the first.
struct TwoPartName {
    start: String,
    last_part: Box<str>,
}

impl TwoPartName {
    /// Whether `resolveAs` names another image that has the same start, such as
    /// `r.example/acme/web`. The policy then matches this map only by accident.
    fn is_sibling_of(&self, resolve_as: &Name) -> bool {
        for spelling in [resolve_as.as_str(), resolve_as.familiar()] {
            if let Some(rest) = spelling.strip_prefix(&self.start)
                && rest.starts_with('/')
            {
                return !rest.ends_with(&format!("/{}", self.last_part));
            }
        }
        false
    }
}

impl Links {
    pub(super) fn read_split(&self, site: &Site, split: &Split, choices: &Choices) -> Reading {
        let two_part_name = self.two_part_name(site, split);
        let is_sibling = |name| {
            let parts = two_part_name.as_ref();
            parts.is_some_and(|parts| parts.is_sibling_of(name))
        };
        let SplitName { name, doubt } = match &choices.resolve_as {
            Some(name) if !is_sibling(name) => SplitName::certain(name.as_str()),
            _ => self.split_name(site, split, choices),
        };

        let subject = split.subject(name.as_deref(), None);
        let Subject::Image(image) = &subject else {
            let is_nameless_override = name.is_none() && split.helm.is_some();
            if is_nameless_override {
                let reason = format!("{NAMELESS}, or with a policy's `resolveAs`");
                return Reading::without_digest_target(subject.skipped_instead(&reason));
            }
            return Reading::without_digest_target(subject);
        };

        if let Some(doubt) = doubt {
            let reason = if two_part_name.is_some() {
                // A policy would select every image under the repository, so only a marker helps.
                format!("{doubt}; add `# tagpin: image=FULL-NAME`")
            } else {
                let policy = suggested_policy(image.name(), "resolveAs: FULL-NAME");
                format!("{doubt}; settle it with {policy}")
            };
            return Reading::without_digest_target(subject.skipped(&reason));
        }

        match self.digest_target(site, split, image, choices) {
            Ok(digest_target) => Reading {
                subject: split.subject(name.as_deref(), digest_target.as_ref()),
                digest_target,
            },
            Err(error) => Reading::without_digest_target(subject.skipped(&error.to_string())),
        }
    }

    fn two_part_name(&self, site: &Site, split: &Split) -> Option<TwoPartName> {
        let naming = self.charts.naming(site, split.helm.as_ref()?);
        Some(TwoPartName {
            start: naming.name()?,
            last_part: naming.last_part?,
        })
    }

    /// Where the site takes its first digest. `None` if it has a place for one already, or takes
    /// only a tag.
    fn digest_target(
        &self,
        site: &Site,
        split: &Split,
        image: &Reference,
        choices: &Choices,
    ) -> Result<Option<DigestTarget>, DigestTargetError> {
        if split.holds_digest(None) {
            return Ok(None);
        }
        let Some(map) = &split.helm else {
            return Ok(split.can_append.then_some(DigestTarget::Tag));
        };
        if let Some(marker) = &site.marker
            && self.charts.is_stray_tag(site, split)
        {
            // Only the marker says that this is an image's tag. Flux's marker asks for a tag alone.
            return Ok(marker.flux.is_none().then_some(DigestTarget::Tag));
        }
        let written_name = self.name(site, choices);
        let written_name = written_name.as_ref().unwrap_or(image.name());
        let digest_target = self
            .charts
            .digest_target(site, split, map, written_name, choices)?;
        Ok(Some(digest_target))
    }

    /// The name from the site's marker, from the files or from Flux, without any `resolveAs`.
    pub(super) fn split_name(&self, site: &Site, split: &Split, choices: &Choices) -> SplitName {
        if let Some(marker) = &site.marker
            && let Some(name) = &marker.image
        {
            return SplitName::certain(name);
        }
        let written = if let Some(map) = &split.helm {
            self.name_in_helm(site, map)
        } else if let Some(name) = &split.name {
            SplitName::certain(name)
        } else {
            SplitName::default()
        };
        let Some(flux_image) = &choices.flux_image else {
            return written;
        };

        let flux_name = flux_image.typed_name();
        let prefers_flux_name = match &written.name {
            // A chart may supply the start of the name, but Flux was told all of it.
            Some(name) if written.doubt.is_none() => {
                split.helm.is_some() && flux_name.ends_with(&format!("/{name}"))
            }
            _ => true,
        };
        if prefers_flux_name {
            SplitName::certain(flux_name)
        } else {
            written
        }
    }

    /// The name that a Helm map gives, together with the values beneath it.
    fn name_in_helm(&self, site: &Site, map: &ImageMap) -> SplitName {
        let naming = self.charts.naming(site, map);
        let name = naming.name();
        if name.is_none() && map.possible_name.is_some() && site.marker.is_none() {
            return SplitName {
                name: map.possible_name.clone(),
                doubt: Some("this `name` and `tag` may be an image's, or something else's".into()),
            };
        }
        SplitName {
            name,
            doubt: naming.doubt(),
        }
    }
}
