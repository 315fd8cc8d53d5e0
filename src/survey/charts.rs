//! The survey's side of rendering: which deployments there are, and the sites once their charts have
//! been asked.

use std::collections::HashMap;
use std::sync::Arc;

use super::deployment::Deployment;
use super::rendered::ChartFindings;
use super::settle::{SettledSite, Settler};
use super::{Settings, Survey, Tree};
use crate::config::chart::Render;
use crate::scan::Site;

impl Survey {
    /// Every deployment of the tree, ordered by path and then by line.
    pub fn deployments(&self) -> &[Deployment] {
        self.settler.deployments()
    }

    /// The positions of the deployments that read this site, and whose chart is known.
    pub fn charts_of(&self, site: &Site) -> Vec<usize> {
        let mut readers = self.settler.links.stacks.readers_of(site);
        readers.retain(|position| self.deployments()[*position].chart.is_ok());
        readers
    }

    /// Like [`Self::charts_of`], for any pin of a default image that this deployment may get.
    pub fn charts_of_pins_in(&self, deployment: &Deployment) -> Vec<usize> {
        let mut readers = self.settler.links.stacks.readers_of_pins_in(deployment);
        readers.retain(|position| self.deployments()[*position].chart.is_ok());
        readers
    }

    /// Whether the site pins a default image of another version of its chart than is deployed.
    pub fn is_for_other_version(&self, site: &Site) -> bool {
        super::default_pins::other_version(site, &self.settler).is_some()
    }

    /// The settings that all the images of a deployment have, whatever their names.
    pub fn settings_of_deployment(&self, deployment: &Deployment) -> Settings {
        self.settler.selector.for_every_image_in(&deployment.path)
    }

    /// Whether a policy may ask for pins of this deployment's default images.
    pub fn may_pin_defaults(&self, deployment: &Deployment) -> bool {
        let mut may_pin = false;
        let mut ignores_all = false;
        for policy in self.settler.selector.for_helm_values(&deployment.path) {
            let is_for_every_image = policy.images.is_none();
            match policy.render {
                Some(Render::Pin) => may_pin = true,
                Some(_) if is_for_every_image => may_pin = false,
                _ => {}
            }
            match policy.ignore {
                Some(false) => ignores_all = false,
                Some(true) if is_for_every_image => ignores_all = true,
                _ => {}
            }
        }
        may_pin && !ignores_all && deployment.chart.is_ok() && !deployment.pin_homes.is_empty()
    }

    /// A site that no file has yet, with the name and the settings that the policies give it.
    pub fn settle_new(&self, site: Site) -> (Arc<Site>, Arc<Settings>) {
        let site = Arc::new(site);
        let SettledSite { site, settings } = self.settler.settle_one(&site);
        (site, settings)
    }

    /// The same survey, with the sites that these findings are about settled again.
    pub fn with_findings(&self, findings: ChartFindings) -> Self {
        let settler = Settler {
            links: Arc::clone(&self.settler.links),
            selector: self.settler.selector.clone(),
            findings: findings.by_site,
            upgraded_deployments: self.settler.upgraded_deployments.clone(),
        };
        let mut sites = findings.new_sites;
        let mut found = Vec::new();
        for (site, settings) in self.sites.iter().chain(&self.possible_sites) {
            if settler.findings.contains_key(&site.id()) {
                found.push(Arc::clone(site.scanned.as_ref().unwrap_or(site)));
            } else if settler.confirms(site) {
                sites.push((Arc::clone(site), Arc::clone(settings)));
            }
        }
        sites.extend(
            settler
                .settle(&found)
                .map(|settled| (settled.site, settled.settings)),
        );
        sites.sort_by(|(one, _), (other, _)| (&one.path, one.line).cmp(&(&other.path, other.line)));
        let survey = Self {
            sites,
            problems: self.problems.clone(),
            warnings: self.warnings.clone(),
            outside: self.outside.clone(),
            deployments_in_scope: self.deployments_in_scope.clone(),
            is_unusable: self.is_unusable,
            settler,
            ..Self::default()
        };
        survey.with_sites_joined()
    }
}

/// Gives each deployment whose chart is unknown the chart that a policy names for its sites, or else
/// for its file.
pub(super) fn apply_chart_policies(settler: &mut Settler, sites: &[Arc<Site>], tree: &dyn Tree) {
    let stacks = &settler.links.stacks;
    let mut settings_by_position = HashMap::new();
    for SettledSite { site, settings } in settler.settle_each(sites.iter()) {
        if settings.get(|policy| &policy.chart).is_none() {
            continue;
        }
        for position in stacks.readers_of(&site) {
            // The deployment's own file knows best, and after that the first site.
            let is_own_file = stacks.deployments[position].path == site.path;
            if is_own_file || !settings_by_position.contains_key(&position) {
                settings_by_position.insert(position, Arc::clone(&settings));
            }
        }
    }

    let mut deployments = stacks.deployments.clone();
    for (position, deployment) in deployments.iter_mut().enumerate() {
        let of_file = || Arc::new(settler.selector.for_every_image_in(&deployment.path));
        let settings = settings_by_position
            .remove(&position)
            .unwrap_or_else(of_file);
        if deployment.chart.is_err()
            && let Some(chart) = settings.get(|policy| &policy.chart)
        {
            deployment.set_chart_of_policy(chart, tree);
        }
    }
    // The survey is still being made, so nothing else holds the links.
    if let Some(links) = Arc::get_mut(&mut settler.links) {
        links.stacks.set_deployments(deployments);
    }
}
