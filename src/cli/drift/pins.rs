//! Which of a checkout's digests a container could be meant to run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::containers;
use super::pods::Container;
use crate::config::{Format, Policies};
use crate::image::{Digest, Name, Reference, Tag};
use crate::scan::{Problem, Site};
use crate::survey::{Selector, Settings, Survey};

/// Digests, each with the first site that holds it.
pub type Places = BTreeMap<Digest, Arc<Site>>;

pub struct Pins {
    /// The files that could not be read, and so may hold a pin that is missed.
    pub problems: Vec<Problem>,
    images: HashMap<Name, ImagePins>,
    /// What manifests give each container, by `Site::workload` and its name.
    containers: HashMap<(String, String), Manifests>,
    /// The names and digests that kustomizations put in place of others.
    substitutes: (HashSet<Name>, HashSet<Digest>),
    /// The containers that a policy or marker has us ignore, by image and `Site::workload`.
    ignored: HashSet<(Name, Arc<str>)>,
    operator: Selector,
}

/// By image, which is `None` if it cannot be read. One that is not pinned has no places.
type Manifests = BTreeMap<Option<Name>, Places>;

#[derive(Default)]
struct ImagePins {
    /// By `Site::workload`. One whose manifest is not pinned has no places.
    by_workload: HashMap<Arc<str>, Places>,
    /// Those of kustomizations, which replace what a manifest says.
    overlays: ByTag,
    all: ByTag,
}

#[derive(Default)]
struct ByTag {
    tagged: HashMap<Tag, Places>,
    any: Places,
}

impl Pins {
    /// `policies` are the operator's, which can also name images that stand in no file.
    pub fn new(policies: &Policies) -> Self {
        let operator = Selector::of_operator(policies);
        let (problems, images, containers, substitutes, ignored) = Default::default();
        Self {
            problems,
            images,
            containers,
            substitutes,
            ignored,
            operator,
        }
    }

    /// `read` gives the bytes of one of the survey's files.
    pub fn add(&mut self, survey: Survey, read: impl Fn(&str) -> Option<Vec<u8>>) {
        self.add_containers(&survey, read);
        self.problems.extend(survey.problems);
        for (site, settings) in &survey.sites {
            let Some(image) = site.subject.image() else {
                continue;
            };
            let name = image.name();
            if site.format == Format::Kustomize {
                self.substitutes.0.insert(name.clone());
                self.substitutes.1.extend(image.digest().cloned());
            }
            if is_ignored(settings) {
                self.ignored.extend(
                    site.workload
                        .clone()
                        .map(|workload| (name.clone(), workload)),
                );
            } else if !matches!(
                site.format,
                Format::Compose | Format::Dockerfile | Format::Ecs
            ) {
                self.images
                    .entry(name.clone())
                    .or_default()
                    .add(image, site);
            }
        }
    }

    fn add_containers(&mut self, survey: &Survey, read: impl Fn(&str) -> Option<Vec<u8>>) {
        for in_file in survey
            .sites
            .chunk_by(|(one, _), (other, _)| one.path == other.path)
        {
            let mut names = None;
            for (site, settings) in in_file
                .iter()
                .filter(|(site, _)| site.format == Format::Kubernetes)
            {
                let Some(workload) = &site.workload else {
                    continue;
                };
                let names = names.get_or_insert_with(|| {
                    containers::names(&read(&site.path).unwrap_or_default())
                });
                let Some(name) = names.get(&site.line) else {
                    continue;
                };
                let manifests = self
                    .containers
                    .entry((workload.to_string(), name.clone()))
                    .or_default();
                let image = site.subject.image().filter(|_| !is_ignored(settings));
                let places = manifests
                    .entry(image.map(|image| image.name().clone()))
                    .or_default();
                image
                    .into_iter()
                    .for_each(|image| keep(places, image, site));
            }
        }
    }

    pub fn ignores(&self, container: &Container, image: &Name) -> bool {
        is_ignored(&self.operator.for_image(image))
            || spellings(container)
                .into_iter()
                .any(|workload| self.ignored.contains(&(image.clone(), workload.into())))
    }

    /// Nothing is rendered, so a Pod is matched with the closest sites that there are, and may run any of them.
    pub fn of(&self, container: &Container, image: &Reference) -> Vec<&Places> {
        let Some(pins) = self.images.get(image.name()) else {
            return Vec::new();
        };
        let own = spellings(container).into_iter().find_map(|workload| {
            let of_workload = pins.by_workload.get(workload.as_str())?;
            let manifests = self.containers.get(&(workload, container.name.clone()));
            Some(
                manifests
                    .and_then(|manifests| manifests.get(&Some(image.name().clone())))
                    .unwrap_or(of_workload),
            )
        });
        let others = if own.is_some() {
            &pins.overlays
        } else {
            &pins.all
        };
        own.into_iter()
            .chain(others.like(image))
            .filter(|places| !places.is_empty())
            .collect()
    }

    /// The pins of the container's own manifests, if all are for other images and nothing in git explains this one.
    pub fn instead_of(
        &self,
        container: &Container,
        image: &Reference,
    ) -> Option<Vec<(&Name, &Places)>> {
        let (names, digests) = &self.substitutes;
        if names.contains(image.name())
            || image
                .digest()
                .is_some_and(|digest| digests.contains(digest))
        {
            return None;
        }
        let [placed, anywhere] = spellings(container)
            .map(|workload| self.containers.get(&(workload, container.name.clone())));
        // A manifest with no namespace may be a namesake's, which is likely if git has this image elsewhere.
        let anywhere = anywhere.filter(|_| !self.images.contains_key(image.name()));
        let is_patched = |pins: &ImagePins| {
            spellings(container)
                .iter()
                .any(|it| pins.by_workload.contains_key(it.as_str()))
        };
        let manifests = placed
            .or(anywhere)
            .filter(|_| !self.images.get(image.name()).is_some_and(is_patched))?;
        let pinned = manifests
            .iter()
            .map(|(name, places)| name.as_ref().zip(Some(places).filter(|it| !it.is_empty())));
        pinned.collect()
    }
}

impl ImagePins {
    fn add(&mut self, image: &Reference, site: &Arc<Site>) {
        if let Some(workload) = &site.workload {
            keep(
                self.by_workload.entry(Arc::clone(workload)).or_default(),
                image,
                site,
            );
        }
        if site.format == Format::Kustomize {
            self.overlays.add(image, site);
        }
        self.all.add(image, site);
    }
}

impl ByTag {
    fn add(&mut self, image: &Reference, site: &Arc<Site>) {
        if image.digest().is_some() {
            keep(
                self.tagged.entry(image.tag_or_latest()).or_default(),
                image,
                site,
            );
            keep(&mut self.any, image, site);
        }
    }

    /// A Pod that is pinned to another tag has missed an update. One that is not pinned came from elsewhere.
    fn like(&self, image: &Reference) -> Option<&Places> {
        let same_tag = self.tagged.get(&image.tag_or_latest());
        match (image.tag(), image.digest()) {
            (_, None) => same_tag,
            (Some(_), Some(digest)) if !self.any.contains_key(digest) => {
                same_tag.or(Some(&self.any))
            }
            (_, Some(_)) => Some(&self.any),
        }
    }
}

fn keep(places: &mut Places, image: &Reference, site: &Arc<Site>) {
    if let Some(digest) = image.digest() {
        places
            .entry(digest.clone())
            .or_insert_with(|| Arc::clone(site));
    }
}

fn is_ignored(settings: &Settings) -> bool {
    settings.switched_on_by(|policy| &policy.ignore).is_some()
}

/// How a site names this container's workload: with its namespace, or without.
fn spellings(container: &Container) -> [String; 2] {
    let (kind, name) = container.workload.split_once('/').unwrap_or_default();
    [
        format!("{kind} {}/{name}", container.namespace),
        format!("{kind} {name}"),
    ]
}
