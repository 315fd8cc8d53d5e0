//! Finds the deployments that Flux's HelmReleases make.
//!
//! `chart` follows a HelmRelease to its chart, and `values_from` to its ConfigMaps. `recipe` puts
//! its release together, with `target_path` for a value that is set by its path.
//! `versions` says where the version of each chart is written.

mod chart;
mod recipe;
mod target_path;
#[cfg(test)]
mod tests;
mod values_from;
mod versions;

pub use versions::{VersionPlace, charts_by_place};

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Deployer, Deployment, Gap, Search, UnknownChart, ValuesPart, ValuesPlace, in_tree};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::survey::inclusion::{Edit, Extent, Instance, Object, Reader};
use crate::text::text_of;
use chart::FoundChart;
use recipe::FluxRecipe;

const TOO_MANY_WAYS: &str = "the kustomizations of this repository include each other in too many \
                             ways to follow them all";

/// One deployment for each HelmRelease and each way of including it that renders differently.
pub(super) fn find(search: &Search) -> Vec<Deployment> {
    let mut reader = Reader::new(search.tree, Extent::Head);
    let mut seen = HashSet::new();
    let mut deployments = Vec::new();
    for release in &search.inclusions.catalog.instances {
        if release.kind() != Kind::HelmRelease {
            continue;
        }
        let (deployment, recipe) = deployment_of(release, search, &mut reader);
        if seen.insert(identity(release, &deployment, &recipe, &mut reader)) {
            deployments.push(deployment);
        }
    }
    deployments
}

fn deployment_of(
    release: &Instance,
    search: &Search,
    reader: &mut Reader,
) -> (Deployment, Arc<FluxRecipe>) {
    let catalog = &search.inclusions.catalog;
    let written = &release.object.written;
    let found = match &release.doubt {
        Some(doubt) => Err(UnknownChart(doubt.clone())),
        None if search.inclusions.is_cut_short => Err(UnknownChart(TOO_MANY_WAYS.into())),
        None => chart::find(release, catalog, search.tree),
    };
    let (chart, values_files, caveat) = match found {
        Ok(FoundChart {
            source,
            values_files,
            caveat,
        }) => (Ok(source), values_files, caveat),
        Err(unknown) => (Err(unknown), Default::default(), None),
    };
    let mut values_from = values_from::find(release, catalog, reader);
    if written.is_encrypted {
        values_from.gaps.push(Gap::Secret(written.path.to_string()));
    }

    let mut stack = in_tree::own_values(search.tree, &chart);
    values_files.add_to_stack(&mut stack, &chart);
    stack.extend(values_from.places);
    stack.extend(inline_places(release, reader));

    let recipe = Arc::new(FluxRecipe {
        release: Arc::clone(&release.object),
        values_files,
        values_from: values_from.config_maps,
    });
    let deployment = Deployment {
        deployer: Deployer::Flux,
        name: display_name(release).into(),
        path: Arc::clone(&written.path),
        line: written.line,
        workload: Some(Arc::clone(&written.workload)),
        chart,
        stack,
        gaps: values_from.gaps,
        pin_homes: pin_homes(written),
        version_place: versions::deciding_place(release, catalog, reader),
        caveat,
        recipe: recipe.clone(),
    };
    (deployment, recipe)
}

/// The HelmRelease's own values, and those of its patches.
fn inline_places(release: &Instance, reader: &mut Reader) -> Vec<ValuesPlace> {
    let written = &release.object.written;
    let mut places = vec![ValuesPlace {
        path: Arc::clone(&written.path),
        part: ValuesPart::Inline(Some(Arc::clone(&written.workload))),
    }];
    for (source, patch) in reader.patches_touching(&release.object, &["spec", "values"]) {
        // What a JSON patch sets has no object of its own around it.
        let holder = source.holder.as_ref();
        let holder = holder.map(|holder| Arc::clone(&holder.written.workload));
        let place = ValuesPlace {
            path: Arc::clone(&source.patch.path),
            part: ValuesPart::Inline(workload_of(&patch).or(holder)),
        };
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

/// How a site names this object as its workload.
fn workload_of(object: &Value) -> Option<Arc<str>> {
    let kind = text_of(&object["kind"])?;
    let metadata = |key: &str| text_of(&object["metadata"][key]);
    let workload = match (metadata("namespace"), metadata("name")) {
        (_, None) => kind,
        (None, Some(name)) => format!("{kind} {name}"),
        (Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
    };
    Some(workload.into())
}

fn display_name(release: &Instance) -> String {
    let workload = workload_of(&release.head).unwrap_or_default();
    match release.scope.folder.as_deref() {
        None | Some("") => workload.to_string(),
        Some(folder) => format!("{workload} in {folder}"),
    }
}

fn pin_homes(written: &WrittenObject) -> Vec<PinHome> {
    let Some(address) = written.address.clone() else {
        return Vec::new();
    };
    if written.is_encrypted {
        return Vec::new();
    }
    let spec = address.under(&["spec"]);
    let values = PinHome::Values {
        owner: spec.clone(),
        keys: &["values"],
    };
    vec![PinHome::PostRenderer(spec), values]
}

/// A text that is equal for two deployments that render alike, however their files are edited.
fn identity(
    release: &Instance,
    deployment: &Deployment,
    recipe: &FluxRecipe,
    reader: &mut Reader,
) -> String {
    let mut identity = format!(
        "{:p} {:?} {:?} {:?} {:?} {:?}",
        release.object.written,
        recipe::name_and_namespace(&release.head),
        deployment.chart,
        deployment.stack,
        deployment.gaps,
        recipe.values_files,
    );
    identity += &release.head["spec"]["valuesFrom"].to_string();
    identity += &format!("{:?}", deployment.version_place);
    for key in ["values", "postRenderers", "postRenderStrategy"] {
        for (source, patch) in reader.patches_touching(&release.object, &["spec", key]) {
            identity += &format!("{} {patch}", source.patch.path);
        }
    }
    for object in recipe.objects() {
        for edit in &object.edits {
            if let Edit::Substitute(sources) = edit {
                let files = Object::files(sources.objects());
                identity += &format!("{files:?} {:?}", reader.variables(sources).ok());
            }
        }
    }
    identity
}
