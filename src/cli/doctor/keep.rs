//! Checks that tagpin may push the tags that `keep` needs.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};

use super::MAX_CONCURRENT;
use super::finding::{Finding, Topic};
use super::repository::ExaminedRepository;
use crate::decide::keep::kept_at;
use crate::image::Name;
use crate::outside::registry::Registries;

/// Registries grant the right to push for each repository, so every kept image is tried.
pub async fn examine(
    registries: &Registries,
    repositories: &[ExaminedRepository<'_>],
) -> Vec<Finding> {
    let names: BTreeSet<&Name> = repositories
        .iter()
        .flat_map(|examined| &examined.contents)
        .flat_map(|contents| &contents.survey.sites)
        .filter_map(|(site, settings)| kept_at(site, settings))
        .map(|(image, _)| image.name())
        .collect();
    stream::iter(names)
        .map(|name| try_push(registries, name))
        .buffered(MAX_CONCURRENT)
        .collect()
        .await
}

async fn try_push(registries: &Registries, name: &Name) -> Finding {
    match registries.probe_push(name).await {
        Ok(host) => {
            let message = format!("`keep` may push its tags to {host}");
            Finding::ok(Topic::Registry, name.as_str(), message)
        }
        Err(error) => {
            let message = format!("`keep` cannot push its tags, so no update is made: {error}");
            Finding::failed(Topic::Registry, name.as_str(), message)
        }
    }
}
