//! Scans the files again that hold Helm values although their names do not show it, such as an
//! `envs/prod.yaml` that an Application lists, or a ConfigMap that a HelmRelease names.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::is_values_file;
use crate::scan::{self, FileScan, Problem, Role, Site};
use crate::survey::Tree;
use crate::survey::deployment::{Deployment, ValuesPart};

/// The role of each such file, by path.
#[derive(Debug, Default)]
pub struct Roles(HashMap<Arc<str>, Arc<Role>>);

/// The scans of the files that have a role, by path.
pub struct Rescans(BTreeMap<Arc<str>, FileScan>);

impl Roles {
    pub fn of(deployments: &[Deployment]) -> Self {
        let mut roles: HashMap<Arc<str>, Arc<Role>> = HashMap::new();
        for place in deployments.iter().flat_map(|deployment| &deployment.stack) {
            let config_map_key = match &place.part {
                ValuesPart::File if !is_values_file(&place.path) => None,
                ValuesPart::ConfigMap { workload, key } => {
                    Some((Arc::clone(workload), Arc::clone(key)))
                }
                ValuesPart::File | ValuesPart::Inline(_) => continue,
            };
            let role = Arc::make_mut(roles.entry(Arc::clone(&place.path)).or_default());
            match config_map_key {
                None => role.is_values_file = true,
                Some(key) if role.config_map_keys.contains(&key) => {}
                Some(key) => role.config_map_keys.push(key),
            }
        }
        Self(roles)
    }

    pub fn of_file(&self, path: &str) -> Option<&Arc<Role>> {
        self.0.get(path)
    }

    pub fn scan_again(&self, tree: &dyn Tree) -> Rescans {
        let mut scans = BTreeMap::new();
        for (path, role) in &self.0 {
            if let Some(bytes) = tree.read(path) {
                scans.insert(Arc::clone(path), scan::scan_as(path, &bytes, Some(role)));
            }
        }
        Rescans(scans)
    }
}

impl Rescans {
    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Each fact comes with the path of its file.
    pub fn facts(&self) -> impl Iterator<Item = (&Arc<str>, &CrossFileFact)> {
        let by_file = self.0.values().filter_map(|scan| scan.facts.as_deref());
        by_file.flat_map(|(path, facts)| facts.iter().map(move |fact| (path, fact)))
    }

    /// Puts these scans' sites and problems in the place of the first scans'. Both lists stay ordered
    /// by path.
    pub fn replace(self, sites: &mut Vec<Arc<Site>>, problems: &mut Vec<Problem>) {
        if self.0.is_empty() {
            return;
        }
        sites.retain(|site| !self.has(&site.path));
        problems.retain(|problem| !self.has(&problem.path));
        for scan in self.0.into_values() {
            sites.extend(scan.sites);
            problems.extend(scan.problems);
        }
        sites.sort_by(|one, other| one.path.cmp(&other.path));
        problems.sort_by(|one, other| one.path.cmp(&other.path));
    }
}
