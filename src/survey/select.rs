//! Matches policies to sites.

use std::collections::HashMap;
use std::sync::Arc;

use super::Settings;
use crate::config::Policies;
use crate::config::policy::Policy;
use crate::image::Name;
use crate::scan::{Site, Subject};

/// Gives each site of one repository its settings. Sites that match the same policies share them.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    own: Layer,
    operator: Layer,
    by_match: HashMap<Match, Arc<Settings>>,
}

/// The policies of one file.
#[derive(Debug, Clone, Default)]
struct Layer {
    policies: Policies,
    /// For each, whether its `repositories` admit this one.
    applies: Arc<[bool]>,
}

/// All that a site's settings depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Match {
    own: Vec<usize>,
    /// The address of Flux's policy, which the settings keep alive.
    flux: Option<usize>,
    operator: Vec<usize>,
    ignore: bool,
    pause: bool,
    selected: bool,
}

impl Selector {
    /// The repository's own policies apply first, then Flux's, then the operator's, and last a marker's word.
    pub fn new(own: &Policies, operator: &Policies, repository: Option<&str>) -> Self {
        Self {
            own: Layer::new(own, repository),
            operator: Layer::new(operator, repository),
            by_match: HashMap::new(),
        }
    }

    /// For images that stand in no repository.
    pub fn of_operator(policies: &Policies) -> Self {
        Self::new(&Policies::default(), policies, None)
    }

    /// Whether a policy has this name.
    pub fn knows(&self, name: &str) -> bool {
        self.policies().any(|policy| policy.name == name)
    }

    /// The settings of an image that stands in no file.
    pub fn for_image(&self, name: &Name) -> Settings {
        let matches = |policy: &&Arc<Policy>| {
            let needs_site = policy.paths.is_some()
                || policy.formats.is_some()
                || policy.marked_only == Some(true);
            !needs_site
                && policy
                    .images
                    .as_ref()
                    .is_none_or(|images| images.matches(name.as_str()))
        };
        Settings::new(self.policies().filter(matches).cloned().collect(), true)
    }

    /// `names` are those that the site's image goes by, and `flux` is the policy that its Flux marker found.
    pub fn settings(
        &mut self,
        site: &Site,
        names: &[Name],
        flux: Option<&Arc<Policy>>,
    ) -> Arc<Settings> {
        let (own, operator) = (
            self.own.matching(site, names),
            self.operator.matching(site, names),
        );
        let selected = match site.subject {
            _ if site.marker.is_some() => true,
            // It has no name to select by, and may be what is left of a tracked image.
            Subject::Malformed { .. } => self.policies().any(|policy| {
                takes_kind(policy, site)
                    && policy
                        .paths
                        .as_ref()
                        .is_none_or(|paths| paths.matches(&site.path))
            }),
            _ => !own.is_empty() || !operator.is_empty(),
        };
        let (ignore, pause) = site
            .marker
            .as_ref()
            .map_or((false, false), |marker| (marker.ignore, marker.pause));
        let key = Match {
            own,
            flux: flux.map(|it| Arc::as_ptr(it).addr()),
            operator,
            ignore,
            pause,
            selected,
        };
        let settings = self.by_match.entry(key).or_insert_with_key(|key| {
            let marker = (ignore || pause).then(|| {
                let (ignore, pause) = (ignore.then_some(true), pause.then_some(true));
                Arc::new(Policy {
                    name: "marker".into(),
                    ignore,
                    pause,
                    ..Policy::default()
                })
            });
            let policies = self
                .own
                .at(&key.own)
                .chain(flux)
                .chain(self.operator.at(&key.operator));
            Arc::new(Settings::new(
                policies.cloned().chain(marker).collect(),
                selected,
            ))
        });
        Arc::clone(settings)
    }

    fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        let all = [&self.own, &self.operator]
            .into_iter()
            .flat_map(|layer| layer.policies.iter().zip(&*layer.applies));
        all.filter(|(_, applies)| **applies)
            .map(|(policy, _)| policy)
    }
}

impl Layer {
    fn new(policies: &Policies, repository: Option<&str>) -> Self {
        let applies = |policy: &Arc<Policy>| {
            policy
                .repositories
                .as_ref()
                .is_none_or(|names| repository.is_some_and(|name| names.matches(name)))
        };
        Self {
            policies: policies.clone(),
            applies: policies.iter().map(applies).collect(),
        }
    }

    fn at(&self, positions: &[usize]) -> impl Iterator<Item = &Arc<Policy>> {
        positions.iter().map(|at| &self.policies[*at])
    }

    /// The positions of the policies that select the site, ascending.
    fn matching(&self, site: &Site, names: &[Name]) -> Vec<usize> {
        let policies = &self.policies;
        let by_image = match (names, &site.subject) {
            // A bare tag has no name for `images` to match, until the policy that its marker names gives it one.
            ([], Subject::Skipped { text, .. } | Subject::Malformed { text, .. }) => {
                let named = (0..policies.len()).filter(|at| is_named(&policies[*at], site));
                ascending(policies.with_image(text).chain(named))
            }
            ([], Subject::Image(_)) => return Vec::new(),
            _ => ascending(
                names
                    .iter()
                    .flat_map(|name| policies.with_image(name.as_str())),
            ),
        };
        let by_path = ascending(policies.with_path(&site.path));
        let selects = |at: &usize| {
            let policy = &policies[*at];
            self.applies[*at]
                && (policy.images.is_none() || by_image.binary_search(at).is_ok())
                && (policy.paths.is_none() || by_path.binary_search(at).is_ok())
                && takes_kind(policy, site)
        };
        ascending(
            by_image
                .iter()
                .chain(&by_path)
                .chain(policies.unbound())
                .copied()
                .filter(selects),
        )
    }
}

fn ascending(positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut positions = Vec::from_iter(positions);
    positions.sort_unstable();
    positions.dedup();
    positions
}

fn is_named(policy: &Policy, site: &Site) -> bool {
    site.marker
        .as_ref()
        .is_some_and(|marker| marker.names(&policy.name))
}

/// Whether `markedOnly` and `formats` admit the site.
fn takes_kind(policy: &Policy, site: &Site) -> bool {
    (policy.marked_only != Some(true) || is_named(policy, site))
        && policy
            .formats
            .as_ref()
            .is_none_or(|formats| formats.contains(&site.format))
}
