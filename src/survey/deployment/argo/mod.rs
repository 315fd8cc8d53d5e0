//! Finds the charts that Argo CD's Applications and ApplicationSets deploy.
//!
//! - `source` says which chart and which files one source of an Application names.
//! - `recipe` reads a source's settings into a release.
//! - `set` makes the Applications of an ApplicationSet. It takes their parameters from
//!   `generators` and `git_generator`, and fills them in with `template`.

mod generators;
mod git_generator;
mod recipe;
mod set;
mod source;
mod template;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::definitions::{self, Documents};
use super::{Deployer, Deployment, Gap, Search, ValuesPart, ValuesPlace, in_tree, merge_values};
use crate::scan::default_pins::PinHome;
use crate::scan::deployers::helm::{Definition, Fact, HelmUse};
use crate::survey::Tree;
use crate::text::text_of;
use crate::text::yaml::Address;
use generators::Choice;
use recipe::SourceRecipe;
use set::Generated;
use source::{GENERATED_VALUES, HelmSource, Position};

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
            if object["kind"] == "ApplicationSet" {
                deployments.extend(finder.of_set(object));
            } else {
                deployments.extend(finder.of_application(object));
            }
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
            let name = source_name(self.workload(), source, &sources);
            let owner = source.position.address(self.definition.address.clone());
            let written = &source.position.of(application)["helm"];
            deployments.push(Deployment {
                pin_homes: pin_homes(&owner, written, &source.overriding),
                ..self.deployment(name, source, None)
            });
        }
        deployments
    }

    fn of_set(&self, set: &Value) -> Vec<Deployment> {
        let mut by_position: BTreeMap<Position, Vec<Deployment>> = BTreeMap::new();
        for generated in set::applications(self.tree, set) {
            let sources = HelmSource::all_of(self.tree, &generated.application);
            for source in &sources {
                let deployment = self.of_generated(set, &generated, source, &sources);
                by_position
                    .entry(source.position)
                    .or_default()
                    .push(deployment);
            }
        }
        // A pin in the template reaches every Application, so all must have the same chart.
        for deployments in by_position.values_mut() {
            if !deployments.is_sorted_by(|one, next| one.chart == next.chart) {
                for deployment in deployments {
                    deployment.pin_homes.clear();
                }
            }
        }
        by_position.into_values().flatten().collect()
    }

    fn of_generated(
        &self,
        set: &Value,
        generated: &Generated,
        source: &HelmSource,
        sources: &[HelmSource],
    ) -> Deployment {
        let name = match definitions::plain_text(&generated.application["metadata"]["name"]) {
            Some(name) => format!("Application {name} of {}", self.workload()),
            None => self.workload().into(),
        };
        let name = source_name(&name, source, sources);
        let mut deployment = self.deployment(name, source, Some(generated.choices.clone()));
        if let Some(unknown) = &generated.unknown {
            deployment.chart = Err(unknown.clone());
        }
        let gap = Gap::Elsewhere(GENERATED_VALUES.into());
        if generated.is_partial && !deployment.gaps.contains(&gap) {
            deployment.gaps.push(gap);
        }

        let written = source.position.of(&set["spec"]["template"]);
        let is_replaced = !generated.patch["spec"]["sources"].is_null();
        if written.is_object() && !is_replaced {
            let mut overriding = source.position.of(&generated.patch)["helm"].clone();
            if source.overriding.is_object() {
                merge_values(&mut overriding, &source.overriding);
            }
            let template = self.definition.address.clone().under(&["spec", "template"]);
            let owner = source.position.address(template);
            deployment.pin_homes = pin_homes(&owner, &written["helm"], &overriding);
        }
        deployment
    }

    fn workload(&self) -> &str {
        self.definition.workload.as_deref().unwrap_or_default()
    }

    fn deployment(
        &self,
        name: String,
        source: &HelmSource,
        choices: Option<Vec<Choice>>,
    ) -> Deployment {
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
            version_place: None,
            recipe: Arc::new(SourceRecipe {
                path: Arc::clone(self.path),
                address: self.definition.address.clone(),
                choices,
                position: source.position,
                files: source.files.clone(),
                override_paths: source.override_paths.clone(),
            }),
        }
    }
}

/// Adds the source's number to the name of an Application that deploys several charts.
fn source_name(application: &str, source: &HelmSource, sources: &[HelmSource]) -> String {
    match source.position {
        Position::Listed(index) if sources.len() > 1 => {
            format!("{application}, source {}", index + 1)
        }
        _ => application.into(),
    }
}

/// The places in a source that Argo CD would read a pin from. `written` are the source's own `helm`
/// settings, and `overriding` those that are laid over them.
fn pin_homes(owner: &Address, written: &Value, overriding: &Value) -> Vec<PinHome> {
    let has_object = |settings: &Value| !settings["valuesObject"].is_null();
    let has_string = |settings: &Value| text_of(&settings["values"]).is_some();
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
