//! Matches policies to sites.

use std::collections::HashMap;
use std::sync::Arc;

use super::Settings;
use crate::config::policy::Policy;
use crate::image::Name;
use crate::scan::{Site, Subject};

/// Gives each site of one repository its settings. It tries a pattern once for each image, and
/// sites that match the same policies share their settings.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    policies: Vec<Arc<Policy>>,
    /// How many of them are the repository's own, and so come before Flux's.
    own: usize,
    by_image: HashMap<String, Vec<usize>>,
    by_match: HashMap<Match, Arc<Settings>>,
}

/// All that a site's settings depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Match {
    policies: Vec<usize>,
    /// The address of Flux's policy, which the settings keep alive.
    flux: Option<usize>,
    ignore: bool,
    pause: bool,
    selected: bool,
}

impl Selector {
    /// `policies` are in the order in which they apply.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>, repository: Option<&str>) -> Self {
        let applies = |policy: &Arc<Policy>| match &policy.repositories {
            Some(names) => repository.is_some_and(|name| names.matches(name)),
            None => true,
        };
        Self { policies: policies.into_iter().filter(applies).collect(), ..Self::default() }
    }

    /// The repository's own policies apply first, then Flux's, then the operator's, and last a marker's word.
    pub fn layered(own: &[Arc<Policy>], operator: &[Arc<Policy>], repository: Option<&str>) -> Self {
        let mut selector = Self::new(own.iter().cloned(), repository);
        selector.own = selector.policies.len();
        selector.policies.append(&mut Self::new(operator.iter().cloned(), repository).policies);
        selector
    }

    /// Whether a policy has this name.
    pub fn knows(&self, name: &str) -> bool {
        self.policies.iter().any(|policy| policy.name == name)
    }

    /// The settings of an image that stands in no file.
    pub fn for_image(&self, name: &Name) -> Settings {
        let matches = |policy: &&Arc<Policy>| {
            let needs_site = policy.paths.is_some() || policy.formats.is_some() || policy.marked_only == Some(true);
            !needs_site && has_image(policy, name.as_str())
        };
        Settings::new(self.policies.iter().filter(matches).cloned().collect(), true)
    }

    /// `names` are those that the site's image goes by, and `flux` is the policy that its Flux marker found.
    pub fn settings(&mut self, site: &Site, names: &[Name], flux: Option<&Arc<Policy>>) -> Arc<Settings> {
        let mut matching: Vec<usize> = names.iter().flat_map(|name| self.with_image(name.as_str()).to_vec()).collect();
        if let ([], Subject::Skipped { text, .. } | Subject::Malformed { text, .. }) = (names, &site.subject) {
            matching.extend_from_slice(self.with_image(text));
            // A bare tag has no name for `images` to match, until the policy that its marker names gives it one.
            matching.extend((0..self.policies.len()).filter(|index| is_named(&self.policies[*index], site)));
        }
        matching.sort_unstable();
        matching.dedup();
        matching.retain(|index| covers(&self.policies[*index], site));
        let selected = match site.subject {
            _ if site.marker.is_some() => true,
            // It has no name to select by, and may be what is left of a tracked image.
            Subject::Malformed { .. } => self.policies.iter().any(|policy| covers(policy, site)),
            _ => !matching.is_empty(),
        };
        let (ignore, pause) = site.marker.as_ref().map_or((false, false), |marker| (marker.ignore, marker.pause));
        let key = Match { policies: matching, flux: flux.map(|it| Arc::as_ptr(it).addr()), ignore, pause, selected };
        let settings = self.by_match.entry(key).or_insert_with_key(|key| {
            let (own, operator) = key.policies.split_at(key.policies.partition_point(|index| *index < self.own));
            let policy = |index: &usize| Arc::clone(&self.policies[*index]);
            let marker = (ignore || pause).then(|| {
                let (ignore, pause) = (ignore.then_some(true), pause.then_some(true));
                Arc::new(Policy { name: "marker".into(), ignore, pause, ..Policy::default() })
            });
            let policies = own.iter().map(policy).chain(flux.cloned()).chain(operator.iter().map(policy)).chain(marker);
            Arc::new(Settings::new(policies.collect(), selected))
        });
        Arc::clone(settings)
    }

    fn with_image(&mut self, name: &str) -> &[usize] {
        if !self.by_image.contains_key(name) {
            let matching = (0..self.policies.len()).filter(|index| has_image(&self.policies[*index], name));
            self.by_image.insert(name.into(), matching.collect());
        }
        &self.by_image[name]
    }
}

fn has_image(policy: &Policy, name: &str) -> bool {
    policy.images.as_ref().is_none_or(|images| images.matches(name))
}

fn is_named(policy: &Policy, site: &Site) -> bool {
    site.marker.as_ref().is_some_and(|marker| marker.names(&policy.name))
}

fn covers(policy: &Policy, site: &Site) -> bool {
    (policy.marked_only != Some(true) || is_named(policy, site))
        && policy.formats.as_ref().is_none_or(|formats| formats.contains(&site.format))
        && policy.paths.as_ref().is_none_or(|paths| paths.matches(&site.path))
}
