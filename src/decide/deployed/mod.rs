//! What a tree would run, for `scan --render`, `check --render` and `drift`.
//!
//! A [`Source`] is a Helm release, a kustomize build or a plain manifest. `containers` reads what it
//! runs from its rendering, `site` recognises the sites that those images come from, and `verdicts`
//! says what the reports make of both.

mod containers;
mod site;
mod verdicts;

use std::sync::Arc;

pub use containers::{Container, Contents};
pub use site::SourceSite;
pub use verdicts::{ContainerEntry, Verdicts, excuse_sites};

use crate::failure::Failure;
use crate::image::Reference;

/// One thing that puts containers into a cluster. `pass::render` finds and renders these.
#[derive(Debug)]
pub struct Source {
    pub kind: SourceKind,
    /// What messages call it, such as `HelmRelease shop/web`.
    pub name: Arc<str>,
    /// The file of the HelmRelease, the Application, the kustomization or the manifest.
    pub path: Arc<str>,
    pub line: u32,
    /// The sites in the files that it reads.
    pub sites: Vec<SourceSite>,
    /// How many of the files that it reads are excluded, or were not named by the user.
    pub files_out_of_scope: usize,
    /// True if it also takes objects or values that tagpin cannot read, and so may run more.
    pub is_partial: bool,
    /// What was left out of it, a sentence each.
    pub warnings: Vec<String>,
    pub output: Output,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    Release,
    /// A chart with values that nothing in the tree deploys. It is rendered only to judge its sites.
    UndeployedChart,
    Build,
    /// One container of a manifest that no build includes.
    Manifest,
}

/// What came of rendering a source.
#[derive(Debug)]
pub enum Output {
    Rendered(Contents),
    Failed(Failure),
    /// Nothing was run for it. A policy says `render: none`, or else its warnings say why.
    NotLookedAt,
}

impl Source {
    /// `None` if it was not rendered.
    pub fn contents(&self) -> Option<&Contents> {
        match &self.output {
            Output::Rendered(contents) => Some(contents),
            Output::Failed(_) | Output::NotLookedAt => None,
        }
    }

    /// It has none if it was not rendered.
    pub fn containers(&self) -> &[Container] {
        self.contents().map_or(&[], |contents| &contents.containers)
    }

    /// Whether something in the tree really deploys it.
    pub fn is_deployed(&self) -> bool {
        self.kind != SourceKind::UndeployedChart
    }

    /// The sites that this image of one of its containers may come from.
    pub fn sites_of<'a>(&'a self, image: &'a Reference) -> impl Iterator<Item = &'a SourceSite> {
        self.sites.iter().filter(|site| site.may_give(image))
    }
}
