//! Describes a root: something that is built, and that no kustomization includes.

use std::sync::Arc;

use super::applied::AppliedFolder;
use super::graph::UnitId;
use super::instance::Instance;
use super::object::{Object, VariableSources};
use crate::scan::deployers::kustomize::Kustomization;
use crate::scan::paths::folder;

/// A kustomization that nothing includes, or a folder as a Flux Kustomization or an Argo CD
/// Application applies it.
#[derive(Debug, Clone)]
pub struct Root {
    /// The file of the kustomization, or of the object that applies the folder.
    pub path: Arc<str>,
    pub line: u32,
    /// That object, spelt as a site's `workload` is.
    pub workload: Option<Arc<str>>,
    pub folder: Arc<str>,
    /// False for an Application's plain folder or chart, which kustomize does not build.
    pub is_kustomized: bool,
    pub(super) unit: UnitId,
    pub(super) applier: Option<Applier>,
}

/// The object that applies a root's folder.
#[derive(Debug, Clone)]
pub(super) struct Applier {
    pub object: Arc<Object>,
    /// The JSON pointer from the object to the settings that it adds.
    pub pointer: String,
    pub variables: Option<Arc<VariableSources>>,
}

impl Root {
    pub(super) fn of_kustomization(settings: &Kustomization, unit: UnitId) -> Self {
        Self {
            path: Arc::clone(&settings.path),
            line: 1,
            workload: None,
            folder: folder(&settings.path).into(),
            is_kustomized: true,
            unit,
            applier: None,
        }
    }

    pub(super) fn of_applier(
        applier: &Instance,
        applied: &AppliedFolder,
        unit: UnitId,
        has_kustomization: bool,
    ) -> Self {
        let written = &applier.object.written;
        Self {
            path: Arc::clone(&written.path),
            line: written.line,
            workload: Some(Arc::clone(&written.workload)),
            folder: Arc::clone(&applied.folder),
            is_kustomized: applied.is_by_flux || has_kustomization,
            unit,
            applier: Some(Applier {
                object: Arc::clone(&applier.object),
                pointer: applied.pointer.clone(),
                variables: None,
            }),
        }
    }
}
