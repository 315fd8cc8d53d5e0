//! What the survey says about the images that only a rendering shows.

use super::deployment::{Deployer, Deployment};
use super::{Settings, Survey};
use crate::config::Format;
use crate::config::policy::Policy;
use crate::image::Name;
use crate::scan::Site;

impl Survey {
    /// The deployments in scope that an object or a policy really deploys.
    pub fn releases(&self) -> impl Iterator<Item = &Deployment> {
        let positions = self.deployments_in_scope.iter();
        let in_scope = positions.map(|position| &self.deployments()[*position]);
        in_scope.filter(|deployment| deployment.deployer != Deployer::Unknown)
    }

    /// The positions of the deployments that read this site, whether or not their chart is known.
    pub fn readers_of(&self, site: &Site) -> Vec<usize> {
        self.settler.links.stacks.readers_of(site)
    }

    /// The settings that an image would have at a site of this format in any of these files. With
    /// no `name`, they are those that every image would have.
    pub fn settings_in(&self, paths: &[&str], format: Format, name: Option<&Name>) -> Settings {
        let matches = |policy: &Policy| {
            let path_fits = match &policy.paths {
                Some(globs) => paths.iter().any(|path| globs.matches(path)),
                None => true,
            };
            let image_fits = match &policy.images {
                Some(globs) => name.is_some_and(|name| globs.matches(name.as_str())),
                None => true,
            };
            let formats = policy.formats.as_ref();
            let format_fits = formats.is_none_or(|formats| formats.contains(&format));
            path_fits && image_fits && format_fits && policy.marked_only != Some(true)
        };
        let all_policies = self.settler.selector.policies_over(paths).into_iter();
        let policies: Vec<_> = all_policies.filter(|one| matches(one)).cloned().collect();
        let is_selected = !policies.is_empty();
        Settings::new(policies, is_selected)
    }
}
