//! Settles each site: combines its marker, the policies and the other files, until it is known
//! which image to ask a registry about.
//!
//! Policies and names depend on each other. A policy is matched by the image's name, but it can
//! also give the image another name with `resolveAs`, which may match more policies.

use std::collections::HashMap;
use std::sync::Arc;

use super::deployment::Deployment;
use super::flux::{PolicyLookup, UnusablePolicy};
use super::link::{Choices, Links};
use super::rendered::{ChartAnswer, SiteFinding};
use super::{Selector, Settings, default_pins};
use crate::config::Format;
use crate::config::policy::Policy;
use crate::image::{Name, Reference};
use crate::scan::Subject;
use crate::scan::default_pins::DefaultPin;
use crate::scan::{Marker, Site, SiteId};

/// Everything that is needed to settle a site of one tree. The survey keeps it, so that older
/// versions of a file can be settled the same way.
#[derive(Debug, Clone, Default)]
pub struct Settler {
    pub links: Arc<Links>,
    pub selector: Selector,
    /// What the charts have said so far, by site.
    pub findings: HashMap<SiteId, SiteFinding>,
    /// The deployments as they would be after an upgrade, if this survey is a trial of one.
    pub upgraded_deployments: Option<Arc<[Deployment]>>,
}

pub struct SettledSite {
    pub site: Arc<Site>,
    pub settings: Arc<Settings>,
}

/// Why a policy that a marker asks for does not apply.
///
/// The site is then skipped, because going on without the policy could bypass the very gate that
/// the marker was meant to add.
#[derive(Debug, thiserror::Error)]
enum MarkerError<'a> {
    #[error(
        "its marker names policy {name}, but there is no such policy; add it, or correct the marker"
    )]
    UnknownPolicy { name: &'a str },
    #[error(
        "its marker names policy {name}, whose selectors leave this site out; correct one of them"
    )]
    PolicyDoesNotMatch { name: &'a str },
    #[error(
        "its marker names {id}, but there is no such ImagePolicy in this repository and no such \
         policy in the config; add one, or correct the marker"
    )]
    UnknownImagePolicy { id: &'a str },
    #[error(transparent)]
    UnusableImagePolicy(UnusablePolicy),
}

impl Settler {
    pub fn deployments(&self) -> &[Deployment] {
        self.upgraded_deployments
            .as_deref()
            .unwrap_or(&self.links.stacks.deployments)
    }

    /// Settles the scanned sites. It leaves out those that are not known to be images.
    pub fn settle(&self, sites: &[Arc<Site>]) -> impl Iterator<Item = SettledSite> {
        self.settle_each(sites.iter().filter(|site| self.confirms(site)))
    }

    /// Settles each of the scanned sites, whether or not it is known to be an image.
    pub fn settle_each<'a>(
        &self,
        sites: impl Iterator<Item = &'a Arc<Site>>,
    ) -> impl Iterator<Item = SettledSite> {
        // The selector caches settings as it goes, so each call works on its own copy.
        let mut selector = self.selector.clone();
        sites.map(move |site| self.settle_site(site, &mut selector))
    }

    pub fn settle_one(&self, site: &Arc<Site>) -> SettledSite {
        self.settle_site(site, &mut self.selector.clone())
    }

    /// Whether the files or the site's chart show that it is an image's.
    pub fn confirms(&self, site: &Site) -> bool {
        self.links.confirms(site)
            || self
                .finding(site)
                .is_some_and(|finding| finding.image_name.is_some())
    }

    fn finding(&self, site: &Site) -> Option<&SiteFinding> {
        if self.findings.is_empty() {
            return None;
        }
        self.findings.get(&site.id())
    }

    fn has_known_chart(&self, site: &Site) -> bool {
        let stacks = &self.links.stacks;
        let readers = stacks.readers_of(site);
        readers
            .iter()
            .any(|position| stacks.deployments[*position].chart.is_ok())
    }

    fn settle_chart_version(&self, scanned: &Arc<Site>, selector: &mut Selector) -> SettledSite {
        let mut site = Site::clone(scanned);
        site.scanned = Some(Arc::clone(scanned));
        if let Some(version) = scanned.chart_version() {
            site.subject = self.links.chart_names.subject(scanned, version);
        }
        let names = Vec::from_iter(site.subject.image().map(|image| image.name().clone()));
        let settings = selector.settings(&site, &names, None);
        if !settings.selected {
            // A mistake in a chart's version must not stop the images of a config that tracks no chart.
            if let Subject::Malformed { reason, .. } = &scanned.subject {
                site.subject = site.subject.skipped(reason);
            }
        } else if let Some(marker) = &scanned.marker
            && let Err(error) = check_marker(
                &scanned.path,
                marker,
                PolicyLookup::Absent,
                &settings,
                selector,
            )
        {
            site = site.skipped(&error.to_string());
        }
        SettledSite {
            site: Arc::new(site),
            settings,
        }
    }

    fn settle_site(&self, site: &Arc<Site>, selector: &mut Selector) -> SettledSite {
        if site.format == Format::Chart {
            return self.settle_chart_version(site, selector);
        }
        let flux_lookup = match flux_id(site) {
            Some(id) => self.links.flux.look_up(&site.path, id),
            None => PolicyLookup::Absent,
        };
        let mut choices = Choices::default();
        let mut flux_policy = None;
        if let PolicyLookup::Found(tracked) = flux_lookup {
            choices.flux_image = Some(tracked.image.clone());
            flux_policy = Some(&tracked.policy);
        }

        let finding = self.finding(site);
        let settings = self.select_policies(site, finding, flux_policy, selector, &mut choices);
        choices.digest_field = settings
            .get(|policy| &policy.digest_field)
            .map(String::as_str);
        choices.digest_prefix = settings.get(|policy| &policy.digest_prefix).copied();
        choices.chart = match finding {
            Some(finding) => ChartAnswer::Rendered(finding),
            // Only a rendering gives rise to a new pin.
            None if matches!(site.default_pin(), Some(DefaultPin::New(_))) => ChartAnswer::NoChart,
            None if settings.renders() && self.has_known_chart(site) => ChartAnswer::NotRendered,
            None => ChartAnswer::NoChart,
        };

        let mut settled = self.links.settle(site, &choices);
        if site.default_pin().is_some() {
            settled = default_pins::settle(&settled, finding, self);
        }
        // In a stopped folder, the marker's policy may be in the very file that cannot be used.
        if let Some(marker) = &site.marker
            && settings.stopped_by().is_none()
            && let Err(error) = check_marker(&site.path, marker, flux_lookup, &settings, selector)
        {
            settled = Arc::new(Site {
                obstacle: None,
                scanned: Some(Arc::clone(site)),
                ..settled.skipped(&error.to_string())
            });
        }
        if let Some(id) = flux_id(site)
            && let Some(automation) = self.links.flux.automation_covering(&site.path, id)
        {
            Arc::make_mut(&mut settled).rival = Some(automation);
        }
        SettledSite {
            site: settled,
            settings,
        }
    }

    /// Matches the policies to the site. If they give its image another name, this records that
    /// name in `choices`, and matches them again by both names.
    fn select_policies(
        &self,
        site: &Site,
        finding: Option<&SiteFinding>,
        flux_policy: Option<&Arc<Policy>>,
        selector: &mut Selector,
        choices: &mut Choices,
    ) -> Arc<Settings> {
        let mut names = Vec::from_iter(self.links.name(site, choices));
        let name_in_chart =
            finding.and_then(|finding| finding.image_name.as_ref()?.parse::<Name>().ok());
        names.extend(name_in_chart);
        let settings = selector.settings(site, &names, flux_policy);
        let other_name = match settings.get(|policy| &policy.resolve_as) {
            Some(name) => Some(name.clone()),
            None if names.is_empty() => sole_image_of_named_policies(site, &settings),
            None => None,
        };
        let Some(other_name) = other_name else {
            return settings;
        };

        let sets_name = |policy: &Policy| policy.resolve_as.is_some();
        let is_renamed_by_folder = !names.is_empty() && settings.set_by_folder(sets_name).is_some();
        names.push(other_name.clone());
        let of_written_name = settings;
        let mut settings = selector.settings(site, &names, flux_policy);
        if is_renamed_by_folder {
            let other_name_alone = std::slice::from_ref(&other_name);
            let of_other_name = selector.settings(site, other_name_alone, flux_policy);
            let limited = settings.with_last_word_for(&of_written_name);
            settings = Arc::new(limited.paused_if_ignored(&of_other_name));
        }
        let naming_policy = settings.policies().iter().rfind(|policy| sets_name(policy));
        let stands_in_for_flux =
            naming_policy.is_some_and(|policy| Some(policy.name.as_str()) == flux_id(site));
        if stands_in_for_flux {
            // Like the ImagePolicy that it replaces, this policy cannot overrule a written name.
            choices.flux_image = other_name.as_str().parse().ok();
        } else {
            choices.resolve_as = Some(other_name);
        }
        settings
    }
}

/// The `namespace:name` of the ImagePolicy that the site's marker names.
fn flux_id(site: &Site) -> Option<&str> {
    site.marker.as_ref()?.flux.as_deref()
}

/// The image of a bare tag, if the policies that its marker names are for exactly one image.
fn sole_image_of_named_policies(site: &Site, settings: &Settings) -> Option<Name> {
    let marker = site.marker.as_ref()?;
    let mut patterns: Vec<&str> = Vec::new();
    for policy in settings.policies() {
        if marker.names(&policy.name)
            && let Some(images) = &policy.images
        {
            patterns.extend(images.patterns());
        }
    }
    let [pattern] = patterns.as_slice() else {
        return None;
    };
    let reference: Reference = pattern.parse().ok()?;
    Some(reference.name().clone())
}

/// Checks that every policy that the marker names is among the site's settings.
fn check_marker<'a>(
    path: &str,
    marker: &'a Marker,
    flux_lookup: PolicyLookup,
    settings: &Settings,
    selector: &Selector,
) -> Result<(), MarkerError<'a>> {
    let applies = |name: &str| settings.policies().iter().any(|policy| policy.name == name);

    if let Some(name) = marker.policies.iter().find(|name| !applies(name)) {
        if selector.knows(path, name) {
            return Err(MarkerError::PolicyDoesNotMatch { name });
        }
        return Err(MarkerError::UnknownPolicy { name });
    }

    let Some(id) = &marker.flux else {
        return Ok(());
    };
    // A policy in the config that is named like the ImagePolicy stands in for it.
    if applies(id) {
        return Ok(());
    }
    match flux_lookup {
        PolicyLookup::Found(_) => Ok(()),
        PolicyLookup::Unusable(error) => Err(MarkerError::UnusableImagePolicy(error)),
        PolicyLookup::Absent if selector.knows(path, id) => {
            Err(MarkerError::PolicyDoesNotMatch { name: id })
        }
        PolicyLookup::Absent => Err(MarkerError::UnknownImagePolicy { id }),
    }
}
