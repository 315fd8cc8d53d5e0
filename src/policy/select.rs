//! Matches policies to sites.

use std::collections::HashMap;
use std::sync::Arc;

use super::Settings;
use crate::config::policy::Policy;
use crate::image::Name;
use crate::scan::{Site, Subject};

/// Gives each site of one repository its settings. It tries a pattern once for each image, and
/// sites that match the same policies share their settings.
pub struct Selector {
    policies: Vec<Arc<Policy>>,
    by_image: HashMap<String, Vec<usize>>,
    by_match: HashMap<(Vec<usize>, bool), Arc<Settings>>,
}

impl Selector {
    /// `policies` are in the order in which they apply.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>, repository: Option<&str>) -> Self {
        let applies = |policy: &Arc<Policy>| match &policy.repositories {
            Some(names) => repository.is_some_and(|name| names.matches(name)),
            None => true,
        };
        let policies = policies.into_iter().filter(applies).collect();
        Self { policies, by_image: HashMap::new(), by_match: HashMap::new() }
    }

    /// The settings of an image that stands in no file.
    pub fn for_image(&self, name: &Name) -> Settings {
        let matches = |policy: &&Arc<Policy>| {
            policy.paths.is_none() && policy.formats.is_none() && has_image(policy, name.as_str())
        };
        Settings::new(self.policies.iter().filter(matches).cloned().collect(), true)
    }

    pub fn settings(&mut self, site: &Site) -> Arc<Settings> {
        let Self { policies, by_image, by_match } = self;
        let name = match &site.subject {
            Subject::Image(image) | Subject::Skipped { image: Some(image), .. } => image.name().as_str(),
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => text,
        };
        if !by_image.contains_key(name) {
            by_image
                .insert(name.into(), (0..policies.len()).filter(|index| has_image(&policies[*index], name)).collect());
        }
        let matching: Vec<usize> =
            by_image[name].iter().copied().filter(|index| covers(&policies[*index], site)).collect();
        let selected = match site.subject {
            // It has no name to select by, and may be what is left of a tracked image.
            Subject::Malformed { .. } => policies.iter().any(|policy| covers(policy, site)),
            _ => !matching.is_empty(),
        };
        let settings = by_match.entry((matching, selected)).or_insert_with_key(|(matching, _)| {
            Arc::new(Settings::new(matching.iter().map(|index| Arc::clone(&policies[*index])).collect(), selected))
        });
        Arc::clone(settings)
    }
}

fn has_image(policy: &Policy, name: &str) -> bool {
    policy.images.as_ref().is_none_or(|images| images.matches(name))
}

fn covers(policy: &Policy, site: &Site) -> bool {
    policy.formats.as_ref().is_none_or(|formats| formats.contains(&site.format))
        && policy.paths.as_ref().is_none_or(|paths| paths.matches(&site.path))
}
