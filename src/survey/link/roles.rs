//! Scans the files again whose names and contents do not show all that they hold: an
//! `envs/prod.yaml` that an Application lists as values, a ConfigMap that a HelmRelease names, a
//! Dockerfile that only Compose calls one, or an object that `imageFields` describes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::config::ImageFields;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::is_values_file;
use crate::scan::paths::{folder, folders_above, is_yaml_or_json};
use crate::scan::{self, FileScan, Problem, Role, Site};
use crate::survey::deployment::{Deployment, ValuesPart};
use crate::survey::{Folders, Tree};

/// The role of each such file.
#[derive(Debug, Default)]
pub struct Roles {
    by_path: HashMap<Arc<str>, Arc<Role>>,
    /// The role that every manifest in or below a folder has, which holds the `imageFields` alone.
    /// Only the root and the folders whose own settings have that key are here.
    common: HashMap<Box<str>, Arc<Role>>,
}

/// The scans of the files that have a role, by path.
pub struct Rescans(BTreeMap<Arc<str>, FileScan>);

impl Roles {
    /// `image_fields` are those for the whole tree.
    pub fn new(image_fields: &[ImageFields], folders: &Folders) -> Self {
        let mut roles = Self::default();
        if !image_fields.is_empty() {
            roles.set_common("", image_fields.to_vec());
        }
        for file in folders.all() {
            if file.config.image_fields.is_empty() {
                continue;
            }
            let mut fields = image_fields.to_vec();
            for config in folders.above(&file.path) {
                fields.extend_from_slice(&config.image_fields);
            }
            roles.set_common(folder(&file.path), fields);
        }
        roles
    }

    fn set_common(&mut self, folder: &str, image_fields: Vec<ImageFields>) {
        let role = Role {
            image_fields: image_fields.into(),
            ..Role::default()
        };
        self.common.insert(folder.into(), Arc::new(role));
    }

    /// `None` if no `imageFields` apply to the file.
    fn common_role(&self, path: &str) -> Option<&Arc<Role>> {
        let mut nearest_first = folders_above(path).rev();
        nearest_first.find_map(|folder| self.common.get(folder))
    }

    /// Has the file scanned again if it mentions a kind that `imageFields` names.
    pub fn add_image_fields(&mut self, file: &FileScan) {
        let Some(kinds) = &file.kinds else {
            return;
        };
        let Some(common) = self.common_role(&kinds.path).cloned() else {
            return;
        };
        let fields = &common.image_fields;
        if fields.iter().any(|entry| kinds.contains(&entry.kind)) {
            self.by_path.insert(Arc::clone(&kinds.path), common);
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
        let common = self.common_role(path).cloned().unwrap_or_default();
        Arc::make_mut(self.by_path.entry(Arc::clone(path)).or_insert(common))
    }

    /// The role of any version of a file, even one that the tree no longer has.
    pub fn of_file(&self, path: &str) -> Option<&Arc<Role>> {
        match self.by_path.get(path) {
            None if is_yaml_or_json(path) => self.common_role(path),
            own_role => own_role,
        }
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
