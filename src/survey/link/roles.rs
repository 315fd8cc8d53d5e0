//! Scans the files again whose names and contents do not show all that they hold: an
//! `envs/prod.yaml` that an Application lists as values, a ConfigMap that a HelmRelease names, a
//! Dockerfile that only Compose calls one, or an object that `imageFields` describes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::config::ImageFields;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::is_values_file;
use crate::scan::paths::is_yaml_or_json;
use crate::scan::{self, FileScan, Problem, Role, Site};
use crate::survey::Tree;
use crate::survey::deployment::{Deployment, ValuesPart};

/// The role of each such file.
#[derive(Debug, Default)]
pub struct Roles {
    by_path: HashMap<Arc<str>, Arc<Role>>,
    /// The role that every manifest has, which holds the `imageFields` alone.
    common: Arc<Role>,
}

/// The scans of the files that have a role, by path.
pub struct Rescans(BTreeMap<Arc<str>, FileScan>);

impl Roles {
    pub fn new(image_fields: &[ImageFields]) -> Self {
        let common = Role {
            image_fields: image_fields.into(),
            ..Role::default()
        };
        Self {
            by_path: HashMap::new(),
            common: Arc::new(common),
        }
    }

    /// Has the file scanned again if it mentions a kind that `imageFields` names.
    pub fn add_image_fields(&mut self, file: &FileScan) {
        let Some(kinds) = &file.kinds else {
            return;
        };
        let mut entries = self.common.image_fields.iter();
        if entries.any(|entry| kinds.contains(&entry.kind)) {
            self.by_path
                .insert(Arc::clone(&kinds.path), Arc::clone(&self.common));
        }
    }

    pub fn add_dockerfiles<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        for path in paths.filter(|path| !scan::has_format(path)) {
            self.role_of(&path.into()).is_dockerfile = true;
        }
    }

    pub fn add_values(&mut self, deployments: &[Deployment]) {
        for place in deployments.iter().flat_map(|deployment| &deployment.stack) {
            let config_map_key = match &place.part {
                ValuesPart::File if !is_values_file(&place.path) => None,
                ValuesPart::ConfigMap { workload, key } => {
                    Some((Arc::clone(workload), Arc::clone(key)))
                }
                ValuesPart::File | ValuesPart::Inline(_) => continue,
            };
            let role = self.role_of(&place.path);
            match config_map_key {
                None => role.is_values_file = true,
                Some(key) if role.config_map_keys.contains(&key) => {}
                Some(key) => role.config_map_keys.push(key),
            }
        }
    }

    fn role_of(&mut self, path: &Arc<str>) -> &mut Role {
        let entry = self.by_path.entry(Arc::clone(path));
        Arc::make_mut(entry.or_insert_with(|| Arc::clone(&self.common)))
    }

    /// The role of any version of a file, even one that the tree no longer has.
    pub fn of_file(&self, path: &str) -> Option<&Arc<Role>> {
        let has_common_role = !self.common.image_fields.is_empty() && is_yaml_or_json(path);
        self.by_path
            .get(path)
            .or(has_common_role.then_some(&self.common))
    }

    pub fn scan_again(&self, tree: &dyn Tree) -> Rescans {
        let mut scans = BTreeMap::new();
        for (path, role) in &self.by_path {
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
