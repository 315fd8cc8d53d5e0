//! From Argo CD Image Updater's resources and annotations to policies.

mod application;
mod request;
mod rule;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use application::Application;

use super::{File, Import, Kind, objects, subject};
use crate::config::policy::Policy;
use crate::image::Tag;
use crate::scan::{Site, Subject};
use crate::survey::Survey;

/// Only files with this word need to be read.
pub const WORD: &str = "argoproj.io";

const ALWAYS: [(Kind, &str); 3] = [
    (
        Kind::ToDo,
        "Add each repository to `repositories` with a login that may write, and stop Image Updater.",
    ),
    (
        Kind::Differs,
        "Every tag gains a digest. The first pin restarts the Pods; `maxChanges` spreads that out.",
    ),
    (
        Kind::Differs,
        "The current tag is the one in git, and never goes lower unless `tags` has `allowDowngrade`.",
    ),
];

/// `survey` gives the tree's sites under some policies, which shows whether each reaches its image.
pub fn import(files: &[File], survey: impl FnOnce(&[Arc<Policy>]) -> Survey) -> Import {
    let mut import = Import::default();
    let parsed = import.parse(files, &[WORD]);
    let all: Vec<_> = parsed
        .iter()
        .flat_map(|(file, documents)| objects(documents).map(move |object| (*file, object)))
        .collect();
    let mut applications: Vec<_> = all
        .iter()
        .filter_map(|(file, object)| Application::read(file, *object))
        .collect();
    Application::compare(&mut applications);

    let (mut requests, mut claimed) = (Vec::new(), HashSet::new());
    let updaters = all.iter().filter(|(file, object)| {
        file.is_named && object.text_at(&["kind"]) == Some("ImageUpdater")
    });
    for (file, updater) in updaters {
        requests.extend(request::of_updater(
            *updater,
            &subject(file, *updater),
            &applications,
            &mut claimed,
            &mut import.notes,
        ));
    }
    let annotated = applications
        .iter()
        .enumerate()
        .filter(|(index, application)| application.file.is_named && !claimed.contains(index));
    requests.extend(annotated.flat_map(|(_, application)| request::of_annotations(application)));

    let mut followed = Vec::new();
    for request in &requests {
        match rule::translate(request, &mut import.notes) {
            Ok((policy, tag)) => {
                import.policies.push(Arc::new(policy));
                followed.push(tag);
            }
            Err(cause) => import.notes.add(
                Kind::NotImported,
                cause,
                format!("{} of {}", request.image, request.origin),
            ),
        }
    }
    if !import.policies.is_empty() {
        ALWAYS
            .iter()
            .for_each(|(kind, message)| import.notes.add_general(*kind, message));
        let survey = survey(&import.policies);
        fit_to_sites(&survey, &followed, &mut import);
    }
    import
}

/// Notes each policy that does not reach its sites as meant. `followed` has each one's literal tag, if it has one.
fn fit_to_sites(survey: &Survey, followed: &[Option<Tag>], import: &mut Import) {
    let indices: HashMap<_, _> = import
        .policies
        .iter()
        .enumerate()
        .map(|(index, policy)| (Arc::as_ptr(policy), index))
        .collect();
    let mut sites: Vec<Vec<&Site>> = vec![Vec::new(); import.policies.len()];
    for (site, settings) in &survey.sites {
        let ours = settings
            .policies()
            .iter()
            .filter_map(|policy| Some((*indices.get(&Arc::as_ptr(policy))?, policy)));
        let ours: Vec<_> = ours.collect();
        if ours
            .iter()
            .zip(ours.iter().skip(1))
            .any(|((_, one), (_, next))| one.tags != next.tags)
        {
            let message = "Several policies with different `tags` select these sites, and the last wins. Narrow their `paths`.";
            import
                .notes
                .add(Kind::ToDo, message, format!("{}:{}", site.path, site.line));
        }
        ours.iter().for_each(|(index, _)| sites[*index].push(site));
    }
    for ((policy, sites), followed) in import.policies.iter_mut().zip(sites).zip(followed) {
        let image = |site: &&Site| match &site.subject {
            Subject::Image(image) => Some(image.tag_or_latest()),
            _ => None,
        };
        let tags: Vec<Tag> = sites.iter().filter_map(image).collect();
        if tags.is_empty() {
            let message = "tagpin edits references that are in git, and finds none for these. Write the \
                running image into the values or the kustomization, mark its line with \
                `# tagpin: image=NAME`, or correct `paths`.";
            import.notes.add(Kind::ToDo, message, &policy.name);
        }
        if let Some(followed) = followed
            .as_ref()
            .filter(|followed| tags.iter().any(|tag| tag != *followed))
        {
            Arc::make_mut(policy).tags = rule::only(followed);
        }
        let has_two_parts = |tag: &Tag| {
            tag.as_str()
                .split('-')
                .next()
                .is_some_and(|core| core.split('.').count() < 3)
        };
        let is_semver = policy
            .tags
            .as_ref()
            .is_some_and(|tags| tags.semver.is_some());
        if is_semver
            && tags.iter().any(|tag| {
                has_two_parts(tag) && tag.as_str().contains(|c: char| c.is_ascii_digit())
            })
        {
            let message = "`semver` passes over tags of fewer than three parts, such as the one in git. Use `bump`.";
            import.notes.add(Kind::ToDo, message, &policy.name);
        }
    }
}
