//! Settles each site: combines its marker, the policies and the other files, until it is known
//! which image to ask a registry about.
//!
//! Policies and names depend on each other. A policy is matched by the image's name, but it can
//! also give the image another name with `resolveAs`, which may match more policies.

use std::sync::Arc;

use super::flux::{PolicyLookup, UnusablePolicy};
use super::link::{Choices, Links};
use super::{Selector, Settings};
use crate::config::policy::Policy;
use crate::image::{Name, Reference};
use crate::scan::{Marker, Site};

/// Everything that is needed to settle a site of one tree. The survey keeps it, so that older
/// versions of a file can be settled the same way.
#[derive(Debug, Default)]
pub struct Settler {
    pub links: Links,
    pub selector: Selector,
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
    /// Settles the scanned sites. It leaves out those that the other files show to be no images.
    pub fn settle(&self, sites: &[Arc<Site>]) -> impl Iterator<Item = SettledSite> {
        // The selector caches settings as it goes, so each call works on its own copy.
        let mut selector = self.selector.clone();
        sites
            .iter()
            .filter(|site| self.links.confirms(site))
            .map(move |site| self.settle_site(site, &mut selector))
    }

    fn settle_site(&self, site: &Arc<Site>, selector: &mut Selector) -> SettledSite {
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

        let settings = self.select_policies(site, flux_policy, selector, &mut choices);
        let base_settings = self.base_settings_with_digest_field(site, selector);
        let digest_settings = base_settings.as_ref().unwrap_or(&settings);
        choices.digest_field = digest_field(digest_settings);
        choices.digest_prefix = digest_settings.get(|policy| &policy.digest_prefix).copied();

        let mut settled = self.links.settle(site, &choices);
        if let Some(marker) = &site.marker
            && let Err(error) = check_marker(marker, flux_lookup, &settings, selector)
        {
            settled = settled.skipped(&error.to_string()).into();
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
        flux_policy: Option<&Arc<Policy>>,
        selector: &mut Selector,
        choices: &mut Choices,
    ) -> Arc<Settings> {
        let mut names = Vec::from_iter(self.links.name(site, choices));
        let settings = selector.settings(site, &names, flux_policy);
        let other_name = match settings.get(|policy| &policy.resolve_as) {
            Some(name) => Some(name.clone()),
            None if names.is_empty() => sole_image_of_named_policies(site, &settings),
            None => None,
        };
        let Some(other_name) = other_name else {
            return settings;
        };

        names.push(other_name.clone());
        let settings = selector.settings(site, &names, flux_policy);
        let naming_policy = settings.sourced(|policy| &policy.resolve_as);
        let stands_in_for_flux = naming_policy.is_some_and(|(_, name)| Some(name) == flux_id(site));
        if stands_in_for_flux {
            // Like the ImagePolicy that it replaces, this policy cannot overrule a written name.
            choices.flux_image = other_name.as_str().parse().ok();
        } else {
            choices.resolve_as = Some(other_name);
        }
        settings
    }

    /// For a Helm override: the settings of the values beneath it, if they name a digest field.
    ///
    /// A digest in that field would beat the override's tag, so the override must set the same
    /// field.
    fn base_settings_with_digest_field(
        &self,
        site: &Site,
        selector: &mut Selector,
    ) -> Option<Arc<Settings>> {
        let base = self.links.base_site(site)?;
        let settings = selector.settings(&base.site, &[base.image], None);
        match digest_field(&settings) {
            None | Some("tag") => None,
            Some(_) => Some(settings),
        }
    }
}

/// The `namespace:name` of the ImagePolicy that the site's marker names.
fn flux_id(site: &Site) -> Option<&str> {
    site.marker.as_ref()?.flux.as_deref()
}

fn digest_field(settings: &Settings) -> Option<&str> {
    let field = settings.get(|policy| &policy.digest_field)?;
    Some(field)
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
    marker: &'a Marker,
    flux_lookup: PolicyLookup,
    settings: &Settings,
    selector: &Selector,
) -> Result<(), MarkerError<'a>> {
    let applies = |name: &str| settings.policies().iter().any(|policy| policy.name == name);

    if let Some(name) = marker.policies.iter().find(|name| !applies(name)) {
        if selector.knows(name) {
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
        PolicyLookup::Absent if selector.knows(id) => {
            Err(MarkerError::PolicyDoesNotMatch { name: id })
        }
        PolicyLookup::Absent => Err(MarkerError::UnknownImagePolicy { id }),
    }
}
