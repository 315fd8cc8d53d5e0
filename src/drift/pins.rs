//! Which of a checkout's digests a container could be meant to run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::pods::Container;
use crate::config::Policies;
use crate::image::{Digest, Name, Reference, Tag};
use crate::policy::{Selector, Settings};
use crate::scan::{Format, Problem, Site};
use crate::tree::Survey;

/// Digests, each with the first site that holds it.
pub type Places = BTreeMap<Digest, Arc<Site>>;

pub struct Pins {
    /// The files that could not be read, and so may hold a pin that is missed.
    pub problems: Vec<Problem>,
    images: HashMap<Name, ImagePins>,
    /// The containers that a policy or marker has us ignore, by image and `Site::workload`.
    ignored: HashSet<(Name, Arc<str>)>,
    operator: Selector,
}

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
        Self { problems: Vec::new(), images: HashMap::new(), ignored: HashSet::new(), operator }
    }

    pub fn add(&mut self, survey: Survey) {
        self.problems.extend(survey.problems);
        for (site, settings) in &survey.sites {
            let Some(image) = site.subject.image() else { continue };
            let name = image.name();
            if is_ignored(settings) {
                self.ignored.extend(site.workload.clone().map(|workload| (name.clone(), workload)));
            } else if !matches!(site.format, Format::Compose | Format::Dockerfile | Format::Ecs) {
                self.images.entry(name.clone()).or_default().add(image, site);
            }
        }
    }

    pub fn ignores(&self, container: &Container, image: &Name) -> bool {
        is_ignored(&self.operator.for_image(image))
            || spellings(container).into_iter().any(|workload| self.ignored.contains(&(image.clone(), workload.into())))
    }

    /// Nothing is rendered, so a Pod is matched with the closest sites that there are, and may run any of them.
    pub fn of(&self, container: &Container, image: &Reference) -> Vec<&Places> {
        let Some(pins) = self.images.get(image.name()) else { return Vec::new() };
        let own = spellings(container).iter().find_map(|workload| pins.by_workload.get(workload.as_str()));
        let others = if own.is_some() { &pins.overlays } else { &pins.all };
        own.into_iter().chain(others.like(image)).filter(|places| !places.is_empty()).collect()
    }
}

impl ImagePins {
    fn add(&mut self, image: &Reference, site: &Arc<Site>) {
        if let Some(workload) = &site.workload {
            keep(self.by_workload.entry(Arc::clone(workload)).or_default(), image, site);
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
            keep(self.tagged.entry(image.tag_or_latest()).or_default(), image, site);
            keep(&mut self.any, image, site);
        }
    }

    /// A Pod that is pinned to another tag has missed an update. One that is not pinned came from elsewhere.
    fn like(&self, image: &Reference) -> Option<&Places> {
        let same_tag = self.tagged.get(&image.tag_or_latest());
        match (image.tag(), image.digest()) {
            (_, None) => same_tag,
            (Some(_), Some(digest)) if !self.any.contains_key(digest) => same_tag.or(Some(&self.any)),
            (_, Some(_)) => Some(&self.any),
        }
    }
}

fn keep(places: &mut Places, image: &Reference, site: &Arc<Site>) {
    if let Some(digest) = image.digest() {
        places.entry(digest.clone()).or_insert_with(|| Arc::clone(site));
    }
}

fn is_ignored(settings: &Settings) -> bool {
    settings.switched_on_by(|policy| &policy.ignore).is_some()
}

/// How a site names this container's workload: with its namespace, or without.
fn spellings(container: &Container) -> [String; 2] {
    let (kind, name) = container.workload.split_once('/').unwrap_or_default();
    [format!("{kind} {}/{name}", container.namespace), format!("{kind} {name}")]
}
