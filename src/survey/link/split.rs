//! Settles a split site, whose tag stands apart from its name as in Helm values: finds the image's
//! name, and the place for its digest.

use super::first_digest::{self, DigestPlace};
use super::{ChartAnswer, Choices, Links, Reading, suggested_policy};
use crate::image::Name;
use crate::scan::formats::helm::ImageMap;
use crate::scan::split::{NAMELESS, Split};
use crate::scan::{Obstacle, Site, Subject};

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
        let DigestPlace { target, obstacle } = first_digest::place(self, site, split, choices);
        let subject = split.subject(name.as_deref(), target.as_ref());

        let why_unclear = match &subject {
            Subject::Image(image) => match doubt {
                // A policy would select every image under the repository, so only a marker helps.
                Some(doubt) if two_part_name.is_some() => {
                    Some(format!("{doubt}; add `# tagpin: image=FULL-NAME`"))
                }
                Some(doubt) => {
                    let policy = suggested_policy(image.name(), "resolveAs: FULL-NAME");
                    Some(format!("{doubt}; name the image with {policy}"))
                }
                None if choices.chart.image_name().is_some() => None,
                None => split.helm.as_ref().and_then(|map| map.doubt.clone()),
            },
            _ if name.is_none() && split.helm.is_some() => Some(format!(
                "{NAMELESS}, or name its chart with a policy's `chart`"
            )),
            _ => return Reading::without_digest_target(subject),
        };
        let Some(reason) = why_unclear else {
            return Reading {
                subject,
                digest_target: target,
                obstacle,
            };
        };
        // The chart could still clear this up, or has said more about why it cannot.
        let obstacle = match (choices.chart, obstacle) {
            (ChartAnswer::NoChart, _) => None,
            (_, Some(Obstacle::NameUnconfirmed(failure))) => Some(Obstacle::Failed(failure)),
            (_, obstacle) => obstacle,
        };
        Reading {
            subject: subject.skipped_instead(&reason),
            digest_target: target,
            obstacle,
        }
    }

    fn two_part_name(&self, site: &Site, split: &Split) -> Option<TwoPartName> {
        let naming = self.stacks.naming(site, split.helm.as_ref()?);
        Some(TwoPartName {
            start: naming.name()?,
            last_part: naming.last_part?,
        })
    }

    /// The name from the site's marker, its chart, the files or Flux, without any `resolveAs`.
    pub(super) fn split_name(&self, site: &Site, split: &Split, choices: &Choices) -> SplitName {
        if let Some(marker) = &site.marker
            && let Some(name) = &marker.image
        {
            return SplitName::certain(name);
        }
        let written = if let Some(name) = choices.chart.image_name() {
            SplitName::certain(name)
        } else if let Some(map) = &split.helm {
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
        let naming = self.stacks.naming(site, map);
        let name = naming.name();
        if name.is_none() && map.possible_name.is_some() && !site.is_marked() {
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
