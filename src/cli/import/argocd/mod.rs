//! Turns Argo CD Image Updater's settings into policies.
//!
//! Image Updater is configured in two ways: by `annotations` on an Application, or by an
//! ImageUpdater resource, which `updater` reads. Both give a `request` for each image.
//! `application` says which files an Application deploys. `policy` translates one request, with
//! `tags` for the choice of tag and `differences` for the notes. Last, `sites` checks each policy
//! against the sites that it selects.

mod annotations;
mod application;
mod differences;
mod error;
mod policy;
mod request;
mod sites;
mod tags;
mod updater;

use std::collections::HashSet;
use std::sync::Arc;

use self::application::Application;
use self::request::ImageRequest;
use super::notes::{NoteKind, Notes};
use super::output::Import;
use super::repository_keys::RepositoryKeys;
use super::source::{self, SourceFile, SourceObject};
use crate::config::policy::Policy;
use crate::survey::Survey;

/// Only files with one of these words need to be read.
pub const KEYWORDS: [&str; 1] = ["argoproj.io"];

/// `survey` finds the checkout's sites under the given policies, which shows whether each policy
/// reaches its image.
pub fn import(files: &[SourceFile], survey: impl FnOnce(&[Arc<Policy>]) -> Survey) -> Import {
    let mut notes = Notes::default();
    let parsed = source::parse(files, &KEYWORDS, &mut notes);
    let objects = source::objects(&parsed);
    let applications = Application::read_all(&objects);

    let mut imported = Vec::new();
    for request in read_requests(&objects, &applications, &mut notes) {
        match policy::translate(&request) {
            Ok(translated) => {
                differences::note_for_policy(&request, &translated.policy, &mut notes);
                imported.push(translated);
            }
            Err(error) => {
                let subject = format!("{} of {}", request.image, request.origin);
                notes.add(NoteKind::NotImported, error, subject);
            }
        }
    }

    if !imported.is_empty() {
        differences::note_for_whole_import(&mut notes);
        let policies: Vec<_> = imported.iter().map(|one| Arc::clone(&one.policy)).collect();
        sites::fit_policies(&mut imported, &survey(&policies), &mut notes);
    }
    let policies = imported.into_iter().map(|one| one.policy).collect();
    Import {
        policies,
        repository_keys: RepositoryKeys::default(),
        notes,
    }
}

/// The requests of the named files: first those of ImageUpdater resources, and then those in the
/// annotations of Applications that no ImageUpdater selects.
fn read_requests<'a>(
    objects: &[SourceObject<'a>],
    applications: &'a [Application<'a>],
    notes: &mut Notes,
) -> Vec<ImageRequest<'a>> {
    let mut requests = Vec::new();
    let mut selected_by_updater = HashSet::new();
    for object in objects {
        if object.file.is_named && object.kind() == Some("ImageUpdater") {
            let updater = updater::read(*object, applications, notes);
            requests.extend(updater.requests);
            selected_by_updater.extend(updater.selected_applications);
        }
    }
    for (position, application) in applications.iter().enumerate() {
        if application.file.is_named && !selected_by_updater.contains(&position) {
            requests.extend(annotations::requests(application));
        }
    }
    requests
}
