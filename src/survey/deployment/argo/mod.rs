//! Finds the charts that Argo CD's Applications and ApplicationSets deploy.
//!
//! - `source` says which chart and which files one source of an Application names.
//! - `recipe` reads a source's settings into a release.

mod recipe;
mod source;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::definitions::{self, Documents};
use super::{Deployer, Deployment, Search, ValuesPart, ValuesPlace, in_tree};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::helm::{Definition, Fact, HelmUse};
use crate::survey::Tree;
use crate::text::yaml::Address;
use recipe::SourceRecipe;
use source::{HelmSource, Position};

pub(super) fn find(search: &Search) -> Vec<Deployment> {
    let chart_folders = definitions::chart_folders(search);
    let mut deployments = Vec::new();
    for (path, fact) in definitions::facts(search) {
        let Fact::Applications(applications) = fact else {
            continue;
        };
        let mut documents = None;
        for application in applications {
            if !may_deploy_chart(&application.helm_use, &chart_folders) {
                continue;
            }
            let documents = documents.get_or_insert_with(|| Documents::read(search.tree, path));
            let Some(object) = documents.at(&application.definition.address) else {
                continue;
            };
            let finder = Finder {
                tree: search.tree,
                path,
                definition: &application.definition,
            };
            deployments.extend(finder.of_application(object));
        }
    }
    deployments
}

fn may_deploy_chart(helm_use: &HelmUse, chart_folders: &BTreeSet<&str>) -> bool {
    match helm_use {
        HelmUse::Stated => true,
        HelmUse::IfChartIn(folders) => folders.iter().any(|one| chart_folders.contains(&**one)),
        HelmUse::IfAnyChart => !chart_folders.is_empty(),
    }
}

/// Finds the deployments of one Application or ApplicationSet.
struct Finder<'a> {
    tree: &'a dyn Tree,
    path: &'a Arc<str>,
    definition: &'a Definition,
}

impl Finder<'_> {
    fn of_application(&self, application: &Value) -> Vec<Deployment> {
        let sources = HelmSource::all_of(self.tree, application);
        let mut deployments = Vec::new();
        for source in &sources {
            let mut name = self.definition.workload.as_deref().unwrap_or("").to_owned();
            if let (Position::Listed(index), 2..) = (source.position, sources.len()) {
                name += &format!(", source {}", index + 1);
            }
            let owner = source.position.address(self.definition.address.clone());
            let written = &source.position.of(application)["helm"];
            deployments.push(Deployment {
                pin_homes: pin_homes(&owner, written, &source.overriding),
                ..self.deployment(name, source)
            });
        }
        deployments
    }

    fn deployment(&self, name: String, source: &HelmSource) -> Deployment {
        let mut stack = in_tree::own_values(self.tree, &source.chart);
        stack.extend(source.files.places());
        stack.push(ValuesPlace {
            path: Arc::clone(self.path),
            part: ValuesPart::Inline(self.definition.workload.clone()),
        });
        stack.extend(source.override_paths.iter().map(|path| ValuesPlace {
            path: Arc::clone(path),
            part: ValuesPart::Inline(None),
        }));
        // Many Applications list the chart's own `values.yaml` as their first file.
        stack.dedup();
        Deployment {
            deployer: Deployer::ArgoCd,
            name: name.into(),
            path: Arc::clone(self.path),
            line: self.definition.line,
            workload: self.definition.workload.clone(),
            chart: source.chart.clone(),
            stack,
            gaps: source.files.gaps.clone(),
            pin_homes: Vec::new(),
            caveat: None,
            recipe: Arc::new(SourceRecipe {
                path: Arc::clone(self.path),
                address: self.definition.address.clone(),
                position: source.position,
                files: source.files.clone(),
                override_paths: source.override_paths.clone(),
            }),
        }
    }
}

/// The places in a source that Argo CD would read a pin from. `written` are the source's own `helm`
/// settings, and `overriding` those that are laid over them.
fn pin_homes(owner: &Address, written: &Value, overriding: &Value) -> Vec<PinHome> {
    let has_object = |settings: &Value| !settings["valuesObject"].is_null();
    let has_string = |settings: &Value| definitions::text(&settings["values"]).is_some();
    // A `valuesObject` hides every `values` string, so one is not added while a string is in use.
    let values_keys: Option<&[&str]> = if has_object(written) || has_object(overriding) {
        Some(&["helm", "valuesObject"])
    } else if has_string(overriding) {
        None
    } else if has_string(written) {
        Some(&["helm", "values"])
    } else {
        Some(&["helm", "valuesObject"])
    };

    let mut homes = Vec::new();
    if let Some(keys) = values_keys {
        let owner = owner.clone();
        homes.push(PinHome::Values { owner, keys });
    }
    if overriding.get("parameters").is_none() {
        homes.push(PinHome::Parameters {
            owner: owner.clone(),
            keys: &["helm", "parameters"],
        });
    }
    homes
}
