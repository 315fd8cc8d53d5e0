//! Matches policies to sites, by their `repositories`, `images`, `paths`, `formats` and
//! `markedOnly`.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Folders, Settings};
use crate::config::policy::Policy;
use crate::config::{Format, Origin, OwnConfig, Policies};
use crate::image::Name;
use crate::scan::{Site, Subject};

/// Gives each site of one repository its [`Settings`], for the survey.
///
/// A site's policies apply in this order, and a later one wins: the operator's `defaults`, each
/// `.tagpin.yaml` from the root down, Flux's ImagePolicy, the operator's `policies`, and last the
/// `ignore` of the site's marker. A mistake in a folder's settings pauses the folder, whatever any
/// of these say.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    /// The operator's `defaults` and `policies`.
    operator: Policies,
    pub(super) root: Arc<OwnConfig>,
    pub(super) folders: Arc<Folders>,
    /// The repository's name in the operator's config.
    repository: Option<Arc<str>>,
    /// Sites that match the same policies share their settings.
    cache: HashMap<Selection, Arc<Settings>>,
}

/// Everything that a site's settings depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Selection {
    /// The policies that match, in the order in which they apply.
    policies: Vec<ByAddress>,
    marker_ignores: bool,
    is_selected: bool,
    is_chart: bool,
}

/// A policy that is equal only to itself, and not to another with the same keys.
#[derive(Debug, Clone)]
struct ByAddress(Arc<Policy>);

impl PartialEq for ByAddress {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ByAddress {}

impl Hash for ByAddress {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Selector {
    /// `root` is the `.tagpin.yaml` at the root, and `repository` is the repository's name in the
    /// operator's config.
    pub fn new(
        root: &OwnConfig,
        folders: Folders,
        operator: &Policies,
        repository: Option<&str>,
    ) -> Self {
        Self {
            operator: operator.clone(),
            root: Arc::new(root.clone()),
            folders: Arc::new(folders),
            repository: repository.map(Arc::from),
            cache: HashMap::new(),
        }
    }

    /// A selector for images that stand in no repository.
    pub fn of_operator(policies: &Policies) -> Self {
        Self {
            operator: policies.clone(),
            ..Self::default()
        }
    }

    /// Whether a policy with this name governs the file at `path`.
    pub fn knows(&self, path: &str, name: &str) -> bool {
        let policies = self.policies_over(&[path]);
        policies.iter().any(|policy| policy.name == name)
    }

    /// The settings of an image that stands in no file.
    pub fn for_image(&self, name: &Name) -> Settings {
        let mut policies = self.policies_over(&[]);
        policies.retain(|policy| matches_image_alone(policy, name));
        Settings::new(policies.into_iter().cloned().collect(), true)
    }

    /// The policies that may match an image in the Helm values at this path, whatever its name.
    pub fn for_helm_values<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Arc<Policy>> {
        let policies = self.policies_over(&[path]).into_iter();
        policies.filter(move |policy| {
            let paths = policy.paths.as_ref();
            let formats = policy.formats.as_ref();
            policy.marked_only != Some(true)
                && paths.is_none_or(|paths| paths.matches(path))
                && formats.is_none_or(|formats| formats.contains(&Format::Helm))
        })
    }

    /// The settings that every image in the Helm values at this path has, whatever its name.
    pub fn for_every_image_in(&self, path: &str) -> Settings {
        let for_every_image = self
            .for_helm_values(path)
            .filter(|policy| policy.images.is_none());
        let policies: Vec<_> = for_every_image.cloned().collect();
        let is_selected = !policies.is_empty();
        Settings::new(policies, is_selected)
    }

    /// The settings of a site. `names` are the names that its image goes by, and `flux_policy` is
    /// the policy that its Flux marker found.
    pub fn settings(
        &mut self,
        site: &Site,
        names: &[Name],
        flux_policy: Option<&Arc<Policy>>,
    ) -> Arc<Settings> {
        let selection = self.select(site, names, flux_policy);
        let cached = self.cache.entry(selection);
        Arc::clone(cached.or_insert_with_key(|selection| Arc::new(selection.settings())))
    }

    fn select(&self, site: &Site, names: &[Name], flux_policy: Option<&Arc<Policy>>) -> Selection {
        let mut policies = matching(&self.operator, site, names);
        policies.extend(matching(&self.root.policies, site, names));
        for folder in self.folders.above(&site.path) {
            policies.extend(matching(&folder.policies, site, names));
        }
        policies.retain(|policy| self.is_for_repository(policy));

        let is_chart = site.format == Format::Chart;
        let stop = self.folders.stop_above(&site.path);
        let is_selected = if is_chart {
            policies.iter().any(|policy| policy.names_charts())
        } else if site.is_marked() || stop.is_some() {
            // The file that cannot be used may be all that selects the site.
            true
        } else if let Subject::Malformed { .. } = site.subject {
            // Such a site has no name to select by, and may be what is left of a tracked image.
            let all = self.policies_over(&[&site.path]);
            all.iter()
                .any(|policy| matches_apart_from_image(policy, site))
        } else {
            !policies.is_empty()
        };
        if is_chart && !is_selected {
            policies.clear();
        }

        policies.sort_by_key(|policy| rank(policy));
        if let Some(flux_policy) = flux_policy {
            let position = policies.partition_point(|policy| rank(policy) < Rank::Operator);
            policies.insert(position, flux_policy);
        }
        policies.extend(stop);
        Selection {
            policies: policies.into_iter().cloned().map(ByAddress).collect(),
            marker_ignores: site.marker.as_ref().is_some_and(|marker| marker.ignore),
            is_selected,
            is_chart,
        }
    }

    /// The policies of the configs that govern any of these files, in the order in which they
    /// apply. Their own `paths` may still leave the files out.
    pub fn policies_over(&self, paths: &[&str]) -> Vec<&Arc<Policy>> {
        let mut folders = Vec::new();
        for path in paths {
            folders.extend(self.folders.above(path));
        }
        // A folder's path is longer than that of any folder above it.
        folders.sort_by_key(|&folder| (folder.path().len(), folder.path()));
        folders.dedup_by(|one, other| std::ptr::eq(*one, *other));
        self.policies_with(folders)
    }

    /// The policies for this repository, of all its folders.
    pub fn all_policies(&self) -> Vec<&Arc<Policy>> {
        self.policies_with(self.folders.all().map(|file| &file.config).collect())
    }

    fn policies_with<'a>(&'a self, folders: Vec<&'a OwnConfig>) -> Vec<&'a Arc<Policy>> {
        let mut policies = Vec::from_iter(self.operator.iter());
        policies.extend(self.root.policies.iter());
        for folder in folders {
            policies.extend(folder.policies.iter());
        }
        policies.retain(|policy| self.is_for_repository(policy));
        policies.sort_by_key(|policy| rank(policy));
        policies
    }

    fn is_for_repository(&self, policy: &Policy) -> bool {
        matches_repository(policy, self.repository.as_deref())
    }
}

impl Selection {
    fn settings(&self) -> Settings {
        let mut policies = Vec::new();
        for ByAddress(policy) in &self.policies {
            if self.is_chart {
                policies.push(Arc::new(policy.for_charts()));
            } else {
                policies.push(Arc::clone(policy));
            }
        }
        if self.marker_ignores {
            policies.push(Arc::new(Policy {
                name: "marker".into(),
                ignore: Some(true),
                ..Policy::default()
            }));
        }
        Settings::new(policies, self.is_selected).within_limits()
    }
}

/// The groups of policies, in the order in which they apply.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Defaults,
    Repository,
    Operator,
}

fn rank(policy: &Policy) -> Rank {
    match policy.origin {
        Origin::Defaults => Rank::Defaults,
        Origin::Root { .. } | Origin::Folder { .. } => Rank::Repository,
        _ => Rank::Operator,
    }
}

/// Those of the policies that match the site, in their order. Their `repositories` are not looked at.
fn matching<'a>(policies: &'a Policies, site: &Site, names: &[Name]) -> Vec<&'a Arc<Policy>> {
    let by_image = if names.is_empty() {
        match &site.subject {
            Subject::Image(_) => return Vec::new(),
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => {
                matching_nameless(policies, site, text)
            }
        }
    } else {
        let with_name = |name| policies.with_image(Name::as_str(name));
        ascending(names.iter().flat_map(with_name))
    };
    let by_path = ascending(policies.with_path(&site.path));

    // Only these can match, so a long list of policies is not tried one by one.
    let candidates = by_image
        .iter()
        .chain(&by_path)
        .chain(policies.without_images_or_paths());
    let mut matching = Vec::new();
    for position in ascending(candidates.copied()) {
        let policy = &policies[position];
        let image_fits = policy.images.is_none() || by_image.binary_search(&position).is_ok();
        let path_fits = policy.paths.is_none() || by_path.binary_search(&position).is_ok();
        if image_fits && path_fits && matches_marker_and_format(policy, site) {
            matching.push(policy);
        }
    }
    matching
}

/// The positions of the policies whose `images` count as matching a site that has no name.
///
/// These are the ones that match its `text`, and the ones that its marker names: a bare tag has
/// no name for `images` to match until such a policy gives it one.
fn matching_nameless(policies: &Policies, site: &Site, text: &str) -> Vec<usize> {
    let named =
        (0..policies.len()).filter(|&position| is_named_by_marker(&policies[position], site));
    ascending(policies.with_image(text).chain(named))
}

/// Sorts the positions, and drops duplicates.
fn ascending(positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut positions = Vec::from_iter(positions);
    positions.sort_unstable();
    positions.dedup();
    positions
}

pub(super) fn matches_repository(policy: &Policy, repository: Option<&str>) -> bool {
    match &policy.repositories {
        Some(names) => repository.is_some_and(|name| names.matches(name)),
        None => true,
    }
}

/// Whether a policy matches an image that has no path, format or marker.
fn matches_image_alone(policy: &Policy, name: &Name) -> bool {
    let needs_site =
        policy.paths.is_some() || policy.formats.is_some() || policy.marked_only == Some(true);
    if needs_site {
        return false;
    }
    let images = policy.images.as_ref();
    images.is_none_or(|images| images.matches(name.as_str()))
}

fn matches_apart_from_image(policy: &Policy, site: &Site) -> bool {
    let paths = policy.paths.as_ref();
    matches_marker_and_format(policy, site) && paths.is_none_or(|paths| paths.matches(&site.path))
}

/// Whether the policy's `markedOnly` and `formats` admit the site.
fn matches_marker_and_format(policy: &Policy, site: &Site) -> bool {
    if policy.marked_only == Some(true) && !is_named_by_marker(policy, site) {
        return false;
    }
    let formats = policy.formats.as_ref();
    formats.is_none_or(|formats| formats.contains(&site.format))
}

fn is_named_by_marker(policy: &Policy, site: &Site) -> bool {
    let marker = site.marker.as_ref();
    marker.is_some_and(|marker| marker.names(&policy.name))
}
