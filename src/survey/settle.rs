//! Brings a site's marker, the policies and the other files together, until it is known what to ask a registry.

use std::sync::Arc;

use super::link::{Choices, Links};
use super::{Selector, Settings};
use crate::image::{Name, Reference};
use crate::scan::{Marker, Site};

#[derive(Debug, Default)]
pub struct Settler {
    pub links: Links,
    pub selector: Selector,
}

impl Settler {
    /// Each scanned site that the other files bear out, settled and with its settings.
    pub fn settle(&self, sites: &[Arc<Site>]) -> impl Iterator<Item = (Arc<Site>, Arc<Settings>)> {
        let mut selector = self.selector.clone();
        sites
            .iter()
            .filter(|site| self.links.bears_out(site))
            .map(move |site| self.one(site, &mut selector))
    }

    fn one(&self, site: &Arc<Site>, selector: &mut Selector) -> (Arc<Site>, Arc<Settings>) {
        let flux_id = site
            .marker
            .as_ref()
            .and_then(|marker| marker.flux.as_deref());
        let found = flux_id.and_then(|id| self.links.flux.policy(&site.path, id));
        let tracked = found.as_ref().and_then(|found| found.as_ref().ok());
        let flux_policy = tracked.map(|tracked| &tracked.policy);
        let mut choices = Choices {
            tracked: tracked.map(|tracked| tracked.image.clone()),
            ..Choices::default()
        };

        let mut names = Vec::from_iter(self.links.name(site, &choices));
        let mut settings = selector.settings(site, &names, flux_policy);
        if let Some(alias) = settings
            .get(|policy| &policy.resolve_as)
            .cloned()
            .or_else(|| sole_image(site, &names, &settings))
        {
            names.push(alias.clone());
            settings = selector.settings(site, &names, flux_policy);
            // A policy that stands in for an ImagePolicy has no more say over a written name than that had.
            let namer = settings
                .policies()
                .iter()
                .rfind(|policy| policy.resolve_as.is_some());
            match namer.filter(|policy| Some(policy.name.as_str()) == flux_id) {
                Some(_) => choices.tracked = alias.as_str().parse().ok(),
                None => choices.resolve_as = Some(alias),
            }
        }
        // A digest field that a policy gives the values beneath would beat this tag, unless it is overridden too.
        let beneath = self
            .links
            .beneath(site)
            .map(|(base, name)| selector.settings(&base, &[name], None));
        let has_field = |settings: &&Arc<Settings>| {
            settings
                .get(|it| &it.digest_field)
                .is_some_and(|it| it != "tag")
        };
        let deciding = beneath.as_ref().filter(has_field).unwrap_or(&settings);
        choices.digest_field = deciding
            .get(|policy| &policy.digest_field)
            .map(String::as_str);
        choices.digest_prefix = deciding.get(|policy| &policy.digest_prefix).copied();

        let mut settled = self.links.settle(site, &choices);
        if let Some(marker) = &site.marker {
            if let Some(reason) = unanswered(
                marker,
                found.map(|found| found.map(drop)),
                &settings,
                selector,
            ) {
                settled = settled.skipped(&reason).into();
            }
            if let Some(rival) =
                flux_id.and_then(|id| self.links.flux.automation_covering(&site.path, id))
            {
                Arc::make_mut(&mut settled).rival = Some(rival);
            }
        }
        (settled, settings)
    }
}

/// For a bare tag: the image of the policy that its marker names, if that policy is for just one.
fn sole_image(site: &Site, names: &[Name], settings: &Settings) -> Option<Name> {
    let marker = site.marker.as_ref().filter(|_| names.is_empty())?;
    let named = settings
        .policies()
        .iter()
        .filter(|policy| marker.names(&policy.name));
    let patterns: Vec<&str> = named
        .filter_map(|policy| policy.images.as_ref())
        .flat_map(|it| it.patterns())
        .collect();
    let [pattern] = patterns.as_slice() else {
        return None;
    };
    Some(pattern.parse::<Reference>().ok()?.name().clone())
}

/// Why the policy that a marker asks for does not apply. Going on without it could skip the very gate that was meant.
fn unanswered(
    marker: &Marker,
    flux: Option<Result<(), String>>,
    settings: &Settings,
    selector: &Selector,
) -> Option<String> {
    let is_missing = |name: &&String| {
        !settings
            .policies()
            .iter()
            .any(|policy| policy.name == **name)
    };
    let name = match (marker.policies.iter().find(is_missing), flux) {
        (Some(name), _) => name,
        (None, Some(Ok(()))) => return None,
        (None, found) => {
            let id = marker.flux.as_ref().filter(is_missing)?;
            match found {
                Some(Err(cause)) => return Some(cause),
                _ if selector.knows(id) => id,
                _ => {
                    return Some(format!(
                        "its marker names {id}, but there is no such ImagePolicy in this repository and no such policy \
                         in the config; add one, or correct the marker"
                    ));
                }
            }
        }
    };
    Some(match selector.knows(name) {
        true => format!(
            "its marker names policy {name}, whose selectors leave this site out; correct one of them"
        ),
        false => format!(
            "its marker names policy {name}, but there is no such policy; add it, or correct the marker"
        ),
    })
}
