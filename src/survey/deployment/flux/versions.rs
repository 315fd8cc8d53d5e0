//! Says which chart each version in Flux's objects belongs to, and which of them a release gets.
//!
//! A HelmRelease names its repository through another object, and an overlay's patch may set a
//! version and nothing else.

use std::sync::Arc;

use super::{chart, workload_of};
use crate::scan::deployers::flux::Kind;
use crate::survey::deployment::{ChartRepository, ChartSource, Search, UnknownChart};
use crate::survey::inclusion::{Catalog, Extent, Instance, ObjectReference, Reader};

/// An object or a patch that sets a chart's version.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VersionPlace {
    pub path: Arc<str>,
    /// Spelt as a site's `workload` is. `None` for a JSON patch.
    pub workload: Option<Arc<str>>,
}

/// Each place with its chart, once for each way in which it is deployed. An error says why the
/// version there must not be moved.
pub fn charts_by_place(
    search: &Search,
) -> Vec<(VersionPlace, Result<ChartRepository, UnknownChart>)> {
    let catalog = &search.inclusions.catalog;
    let mut reader = Reader::new(search.tree, Extent::Head);
    let mut charts = Vec::new();
    for instance in &catalog.instances {
        let places = places_of(instance, &mut reader);
        if places.is_empty() {
            continue;
        }
        let chart = repository_of(instance, search);
        let tags_alone = patches_with_tag_alone(instance, &mut reader);
        for (position, place) in places.iter().enumerate() {
            let mut overlays = places[position + 1..].iter();
            let chart = match overlays.find(|overlay| tags_alone.contains(overlay)) {
                Some(overlay) => Err(UnknownChart(format!(
                    "a digest here would override the tag that {} sets; give that a `digest` \
                     first",
                    overlay.path
                ))),
                None => chart.clone(),
            };
            charts.push((place.clone(), chart));
        }
    }
    charts
}

/// The place whose version a HelmRelease deploys.
pub fn deciding_place(
    release: &Instance,
    catalog: &Catalog,
    reader: &mut Reader,
) -> Option<VersionPlace> {
    let reference = &release.head["spec"]["chartRef"];
    if !reference.is_object() {
        return places_of(release, reader).pop();
    }
    let sources = catalog.find(&ObjectReference::read(reference, release), release);
    places_of(sources.first()?, reader).pop()
}

/// The object itself, and then each patch of its version. Most kinds of object have none.
fn places_of(instance: &Instance, reader: &mut Reader) -> Vec<VersionPlace> {
    let keys: &[&str] = match instance.kind() {
        Kind::HelmRelease => &["spec", "chart", "spec", "version"],
        Kind::HelmChart => &["spec", "version"],
        Kind::OciRepository => &["spec", "ref"],
        _ => return Vec::new(),
    };
    let written = &instance.object.written;
    let mut places = vec![VersionPlace {
        path: Arc::clone(&written.path),
        workload: Some(Arc::clone(&written.workload)),
    }];
    places.extend(patches_of(instance, keys, reader));
    places
}

fn patches_of(instance: &Instance, keys: &[&str], reader: &mut Reader) -> Vec<VersionPlace> {
    let mut places = Vec::new();
    for (source, patch) in reader.patches_touching(&instance.object, keys) {
        // What a JSON patch sets has no object of its own around it.
        let holder = source.holder.as_ref();
        let holder = holder.map(|holder| Arc::clone(&holder.written.workload));
        places.push(VersionPlace {
            path: Arc::clone(&source.patch.path),
            workload: workload_of(&patch).or(holder),
        });
    }
    places
}

/// The patches of an OCIRepository that would inherit a digest from the tag that they replace.
fn patches_with_tag_alone(instance: &Instance, reader: &mut Reader) -> Vec<VersionPlace> {
    if instance.kind() != Kind::OciRepository {
        return Vec::new();
    }
    let with_digest = patches_of(instance, &["spec", "ref", "digest"], reader);
    let mut places = patches_of(instance, &["spec", "ref", "tag"], reader);
    places.retain(|place| !with_digest.contains(place));
    places
}

fn repository_of(instance: &Instance, search: &Search) -> Result<ChartRepository, UnknownChart> {
    if let Some(doubt) = &instance.doubt {
        return Err(UnknownChart(doubt.clone()));
    }
    if !instance.head["spec"]["ref"]["semver"].is_null() {
        let clause = "another file gives it a `semver` range, which a digest would overrule";
        return Err(UnknownChart(clause.into()));
    }
    match chart::of_object(instance, &search.inclusions.catalog, search.tree)?.source {
        ChartSource::Remote(chart) => Ok(chart.repository),
        ChartSource::InTree { .. } => {
            let clause = "its chart comes from git, where Flux does not look at this version";
            Err(UnknownChart(clause.into()))
        }
    }
}
