//! Joins the scans of a tree's files, and settles what no file can tell alone.

mod helm;
mod overlay;
mod partial;
mod replaced;

use std::sync::Arc;

use helm::Charts;
pub use overlay::Overlay;
use replaced::Replaced;

use super::flux;
use crate::config::Format;
use crate::image::{Name, Reference};
use crate::scan::clue::Clue;
use crate::scan::site::Place;
use crate::scan::split::{Home, NAMELESS, Split};
use crate::scan::{FileScan, Problem, Site, Subject};

/// Every site and problem of a tree, ordered by path, then line. The sites are as their files have them.
#[derive(Debug, Default)]
pub struct Inventory {
    pub sites: Vec<Arc<Site>>,
    pub problems: Vec<Problem>,
    pub links: Links,
}

/// What the files of a tree mean for each other's sites.
#[derive(Debug, Default)]
pub struct Links {
    pub flux: flux::Catalog,
    replaced: Replaced,
    charts: Charts,
}

/// What policies say about how to read and write a site.
#[derive(Default)]
pub struct Choices<'a> {
    /// The image of the ImagePolicy that its marker names.
    pub tracked: Option<Reference>,
    pub resolve_as: Option<Name>,
    pub digest_field: Option<&'a str>,
    pub digest_prefix: Option<bool>,
}

/// The inventory of these files, in whatever order they come.
pub fn link<'a>(files: impl IntoIterator<Item = &'a FileScan>) -> Inventory {
    let (mut inventory, mut clues) = (Inventory::default(), Vec::new());
    for file in files {
        inventory.sites.extend_from_slice(&file.sites);
        inventory.problems.extend_from_slice(&file.problems);
        clues.extend(file.clues.as_deref());
    }
    // Stable, so each file keeps its own order.
    inventory.sites.sort_by(|a, b| a.path.cmp(&b.path));
    inventory.problems.sort_by(|a, b| a.path.cmp(&b.path));
    clues.sort_by(|a, b| a.0.cmp(&b.0));
    let clues = || {
        clues
            .iter()
            .flat_map(|(path, clues)| clues.iter().map(move |clue| (path, clue)))
    };
    let objects = clues().filter_map(|(_, clue)| {
        if let Clue::Flux(objects) = clue {
            Some(&**objects)
        } else {
            None
        }
    });
    inventory.links = Links {
        flux: flux::Catalog::new(objects),
        replaced: Replaced::new(clues()),
        charts: Charts::new(clues()),
    };
    inventory
}

/// A split site's name, and why it may be wrong.
#[derive(Default)]
struct Named {
    name: Option<String>,
    doubt: Option<String>,
}

impl Links {
    /// False for a lone `tag` in Helm values that turns out to be no image's.
    pub fn bears_out(&self, site: &Site) -> bool {
        let Place::Split(split) = &site.place else {
            return true;
        };
        let has_name = split
            .helm
            .as_ref()
            .is_some_and(|map| map.possible_name.is_some());
        site.marker.is_some() || has_name || !self.charts.is_stray_tag(site, split)
    }

    /// The image's name before any `resolveAs`, for policies to select by.
    pub fn name(&self, site: &Site, choices: &Choices) -> Option<Name> {
        match &site.place {
            Place::Split(split) => self.named(site, split, choices).name?.parse().ok(),
            Place::Whole(_) | Place::Closed => {
                site.subject.image().map(|image| image.name().clone())
            }
        }
    }

    /// For a Helm override: the unpinned site that it lies over, as policies see it, and that one's image.
    pub fn beneath(&self, site: &Site) -> Option<(Site, Name)> {
        let Place::Split(split) = &site.place else {
            return None;
        };
        let (path, name) = self.charts.unpinned_base(site, split.helm.as_ref()?)?;
        Some((
            Site {
                path,
                marker: None,
                ..site.clone()
            },
            name,
        ))
    }

    /// The site with the reference to ask the registry about and the place for its digest, or skipped.
    pub fn settle(&self, site: &Arc<Site>, choices: &Choices) -> Arc<Site> {
        let (mut subject, home) = match (&site.place, &site.subject) {
            (Place::Split(split), _) => self.settle_split(site, split, choices),
            (Place::Whole(_), Subject::Image(image)) => (resolved(image, choices), None),
            // `check` asks the registry about a digest that has no tag.
            (
                _,
                Subject::Skipped {
                    image: Some(image),
                    reason,
                    ..
                },
            ) if choices.resolve_as.is_some()
                && image.tag().is_none()
                && image.digest().is_some() =>
            {
                (resolved(image, choices).skipped(reason), None)
            }
            _ => return Arc::clone(site),
        };
        if let Some(reason) = self
            .replaced
            .objection(site)
            .or_else(|| mismatch(site, choices))
        {
            subject = subject.skipped(&reason);
        }
        if subject == site.subject && home.is_none() {
            return Arc::clone(site);
        }
        Arc::new(Site {
            subject,
            home,
            scanned: Some(Arc::clone(site)),
            ..Site::clone(site)
        })
    }

    fn settle_split(
        &self,
        site: &Site,
        split: &Split,
        choices: &Choices,
    ) -> (Subject, Option<Home>) {
        let naming = split.helm.as_ref().map(|map| self.charts.naming(site, map));
        let last_part = naming.and_then(|naming| naming.name().zip(naming.last_part));
        let Named { name, doubt } = match &choices.resolve_as {
            Some(name)
                if last_part
                    .as_ref()
                    .is_none_or(|(start, last)| fits_parts(name, start, last)) =>
            {
                Named {
                    name: Some(name.to_string()),
                    doubt: None,
                }
            }
            _ => self.named(site, split, choices),
        };
        let subject = split.subject(name.as_deref(), None);
        let Subject::Image(image) = &subject else {
            let is_unnamed_override = name.is_none() && split.helm.is_some();
            let reason = format!("{NAMELESS}, or with a policy's `resolveAs`");
            return (
                if is_unnamed_override {
                    subject.skipped_instead(&reason)
                } else {
                    subject
                },
                None,
            );
        };
        let home = match (&split.helm, doubt) {
            // A policy would select every image under the repository.
            (_, Some(doubt)) if last_part.is_some() => {
                Err(format!("{doubt}; add `# tagpin: image=FULL-NAME`"))
            }
            (_, Some(doubt)) => Err(format!(
                "{doubt}; settle it with {}",
                policy(image.name(), "resolveAs: FULL-NAME")
            )),
            _ if split.holds_digest(None) => Ok(None),
            (Some(map), _) if site.marker.is_none() || !self.charts.is_stray_tag(site, split) => {
                let written = self
                    .name(site, choices)
                    .unwrap_or_else(|| image.name().clone());
                self.charts
                    .home(site, split, map, &written, choices)
                    .map(Some)
            }
            (Some(_), _) => Ok(site
                .marker
                .as_ref()
                .is_some_and(|marker| marker.flux.is_none())
                .then_some(Home::Tag)),
            (None, _) => Ok(split.can_append.then_some(Home::Tag)),
        };
        match home {
            Ok(home) => (split.subject(name.as_deref(), home.as_ref()), home),
            Err(reason) => (subject.skipped(&reason), None),
        }
    }

    fn named(&self, site: &Site, split: &Split, choices: &Choices) -> Named {
        let certain = |name: &str| Named {
            name: Some(name.into()),
            doubt: None,
        };
        if let Some(name) = site
            .marker
            .as_ref()
            .and_then(|marker| marker.image.as_deref())
        {
            return certain(name);
        }
        let written = match &split.helm {
            Some(map) => {
                let naming = self.charts.naming(site, map);
                match (naming.name(), &map.possible_name) {
                    (None, Some(name)) if site.marker.is_none() => {
                        let doubt = "this `name` and `tag` may be an image's, or something else's";
                        Named {
                            name: Some(name.clone()),
                            doubt: Some(doubt.into()),
                        }
                    }
                    (name, _) => Named {
                        name,
                        doubt: naming.doubt(),
                    },
                }
            }
            None => split.name.as_deref().map(certain).unwrap_or_default(),
        };
        // A chart may supply the start of the name, but Flux was told all of it.
        let completes = |tracked: &&Reference| match &written.name {
            Some(name) if written.doubt.is_none() => {
                split.helm.is_some() && tracked.typed_name().ends_with(&format!("/{name}"))
            }
            _ => true,
        };
        choices
            .tracked
            .as_ref()
            .filter(completes)
            .map(|tracked| certain(tracked.typed_name()))
            .unwrap_or(written)
    }
}

/// False where `resolveAs` was meant for another image whose name has the same `start`.
fn fits_parts(name: &Name, start: &str, last: &str) -> bool {
    let rest = [name.as_str(), name.familiar()]
        .into_iter()
        .find_map(|it| it.strip_prefix(start)?.strip_prefix('/'));
    rest.is_none_or(|rest| format!("/{rest}").ends_with(&format!("/{last}")))
}

fn resolved(image: &Reference, choices: &Choices) -> Subject {
    let under = |name: &Name| {
        Reference::from_parts(name.as_str(), image.tag().cloned(), image.digest().cloned()).ok()
    };
    let alias = choices
        .resolve_as
        .as_ref()
        .filter(|name| *name != image.name());
    Subject::Image(alias.and_then(under).unwrap_or_else(|| image.clone()))
}

/// Flux would overwrite the name here. We never do, so its choice of tag would land on another image.
fn mismatch(site: &Site, choices: &Choices) -> Option<String> {
    let (written, tracked) = (
        site.subject.image()?.name(),
        choices.tracked.as_ref()?.name(),
    );
    let is_fluxs = site.format == Format::Marker || matches!(site.place, Place::Whole(_));
    (is_fluxs && written != tracked && choices.resolve_as.is_none()).then(|| {
        format!("its marker's ImagePolicy is for {tracked}; correct the name or the marker")
    })
}

/// A policy for one image, ready to paste.
fn policy(image: &Name, setting: &str) -> String {
    let short = image.path().rsplit('/').next().unwrap_or_default();
    format!("the policy {{name: \"{short}\", images: [\"{image}\"], {setting}}}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::{oversized, scan};

    #[test]
    fn the_inventory_is_ordered_by_path_then_line() {
        let two = b"z: &z {image: a}\ncontainers: [{image: b}, *z]";
        let files = [
            scan("b.yaml", two),
            oversized("z.yaml"),
            scan("a.yaml", two),
            scan("c.yaml", b"image: ["),
        ];
        let Inventory {
            sites, problems, ..
        } = link(&files);
        let places: Vec<_> = sites
            .iter()
            .map(|site| format!("{}:{} {}", site.path, site.line, site.format))
            .collect();
        assert_eq!(
            places,
            ["a.yaml:1", "a.yaml:2", "b.yaml:1", "b.yaml:2"]
                .map(|place| format!("{place} kubernetes"))
        );
        assert_eq!(
            problems
                .iter()
                .map(|problem| &*problem.path)
                .collect::<Vec<_>>(),
            ["c.yaml", "z.yaml"]
        );
    }
}
