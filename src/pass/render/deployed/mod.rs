//! Works out what a tree would run, by rendering its Helm releases and building its kustomizations.
//!
//! `jobs` finds those and reads their files, with no program run. This file then renders them.

mod jobs;

use std::sync::Arc;

use futures::{StreamExt, stream};

pub use jobs::{Job, find_jobs};

use super::error::RenderError;
use super::{MAX_AT_ONCE, Renderer};
use crate::config::Format;
use crate::config::chart::Render;
use crate::decide::deployed::{Container, Contents, Output, Source, SourceKind};
use crate::decide::proof::Rendering;
use crate::failure::Failure;
use crate::survey::deployment::Deployment;
use crate::survey::inclusion::{BuildInputs, UNKNOWN_VARIABLE};
use crate::survey::{Files, Settings, Survey};
use jobs::Work;

/// A release gets this namespace if the tree names none, so the cluster may have it in any.
const ASSUMED_NAMESPACE: &str = "default";

impl Renderer {
    /// Does the jobs of this survey. The sources come in their order.
    pub async fn sources(&self, survey: &Survey, jobs: Vec<Job<'_>>) -> Vec<Source> {
        let runs: Vec<_> = jobs.into_iter().map(|job| self.run(survey, job)).collect();
        stream::iter(runs).buffered(MAX_AT_ONCE).collect().await
    }

    async fn run(&self, survey: &Survey, job: Job<'_>) -> Source {
        let mut source = job.source;
        let rendered = match job.work {
            Work::Nothing => return source,
            Work::Release(deployment, files) => self.release(deployment, &files).await,
            Work::Build(inputs) => {
                let built = self.build(&inputs).await;
                built.map_err(|error| error.of_build(&source.name))
            }
            Work::Unreadable(failure) => Err(failure),
        };
        let policies = SourcePolicies::new(survey, &source, &job.policy_paths);
        source.output = match rendered {
            Ok(mut contents) => {
                leave_out_unknown_images(&mut contents, &mut source);
                for container in &mut contents.containers {
                    policies.apply(container, &source);
                }
                Output::Rendered(contents)
            }
            // None of its images could fail a check, so its rendering is not missed.
            Err(failure) if policies.for_every_image().ignores() => {
                source.warnings.push(failure.to_string());
                Output::NotLookedAt
            }
            Err(failure) => Output::Failed(failure),
        };
        source
    }

    async fn release(&self, deployment: &Deployment, files: &Files) -> Result<Contents, Failure> {
        let failure = |error: RenderError| error.of_deployment(deployment);
        let release = deployment.recipe.release(files);
        let release = release.map_err(RenderError::Release).map_err(failure)?;
        let rendering = self.render(deployment, files, 0).await.map_err(failure)?;
        let namespace = match release.namespace.as_str() {
            "" | ASSUMED_NAMESPACE => None,
            namespace => Some(namespace),
        };
        Ok(Contents::of(&rendering, namespace))
    }

    async fn build(&self, inputs: &BuildInputs) -> Result<Contents, RenderError> {
        self.progress.set_message("Building kustomizations");
        self.progress.inc_length(1);
        let output = self.helm.kustomize(&inputs.files, &inputs.folder).await;
        self.progress.inc(1);
        let deployed = inputs.deployed(&output.map_err(RenderError::Helm)?);
        let rendering = Rendering::parse(&deployed).map_err(RenderError::Output)?;
        Ok(Contents::of(&rendering, None))
    }
}

/// The policies that reach the images of one source.
struct SourcePolicies<'a> {
    survey: &'a Survey,
    paths: Vec<&'a str>,
    format: Format,
}

impl<'a> SourcePolicies<'a> {
    fn new(survey: &'a Survey, source: &Source, paths: &'a [Arc<str>]) -> Self {
        let format = match source.kind {
            SourceKind::Release | SourceKind::UndeployedChart => Format::Helm,
            SourceKind::Build => Format::Kustomize,
            SourceKind::Manifest => Format::Kubernetes,
        };
        Self {
            survey,
            paths: paths.iter().map(|path| &**path).collect(),
            format,
        }
    }

    fn for_every_image(&self) -> Settings {
        self.survey.settings_in(&self.paths, self.format, None)
    }

    fn apply(&self, container: &mut Container, source: &Source) {
        let name = Some(container.image.name());
        let settings = self.survey.settings_in(&self.paths, self.format, name);
        container.is_under_render_pin = settings.render() == Render::Pin;

        let mut sites = source.sites.iter();
        let ignored_site = sites.find(|site| site.ignores(&container.image));
        container.ignored_by = match ignored_site {
            Some(site) => site.ignored_by.clone(),
            None => settings
                .switched_on_by(|policy| &policy.ignore)
                .map(String::from),
        };
    }
}

/// An image that holds a Flux variable which the tree does not set is not what the cluster runs.
fn leave_out_unknown_images(contents: &mut Contents, source: &mut Source) {
    let is_unknown =
        |container: &mut Container| container.image.to_string().contains(UNKNOWN_VARIABLE);
    for container in contents.containers.extract_if(.., is_unknown) {
        source.is_partial = true;
        source.warnings.push(format!(
            "an image of {} in {} is left out, as it takes a variable that this repository does \
             not set; give the variable a default",
            container.workload.as_deref().unwrap_or("a workload"),
            source.name
        ));
    }
}
