//! Groups the files in which a marker means the same thing, and makes one policy for each group.
//!
//! One id can mean several things, because each cluster's folder may have its own ImagePolicy of
//! that name. The policies then share the name, and `paths` tells them apart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cli::import::notes::{NoteKind, Notes};
use crate::config::policy::{Policy, Publish};
use crate::config::{Glob, Globs};
use crate::survey::flux::Tracked;

/// The policies to be, by the id that markers name them with.
#[derive(Default)]
pub struct Drafts<'a> {
    by_id: BTreeMap<String, Vec<Draft<'a>>>,
}

/// One meaning of an id, and the files in which it has that meaning.
struct Draft<'a> {
    tracked: &'a Tracked,
    by_pull_request: bool,
    paths: BTreeSet<&'a str>,
}

impl<'a> Drafts<'a> {
    /// Records that `id` stands for `tracked` in the file at `path`.
    pub fn add(&mut self, id: &str, tracked: &'a Tracked, by_pull_request: bool, path: &'a str) {
        let drafts = self.by_id.entry(id.to_owned()).or_default();
        for draft in drafts.iter_mut() {
            if draft.by_pull_request == by_pull_request && draft.tracked.does_the_same_as(tracked) {
                draft.paths.insert(path);
                return;
            }
        }
        drafts.push(Draft {
            tracked,
            by_pull_request,
            paths: BTreeSet::from([path]),
        });
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().map(String::as_str)
    }

    /// True if `id` means different things in different files.
    pub fn has_several(&self, id: &str) -> bool {
        self.by_id.get(id).is_some_and(|drafts| drafts.len() > 1)
    }

    /// Makes the policies, and notes how they will behave differently from Flux.
    pub fn to_policies(&self, notes: &mut Notes) -> Vec<Arc<Policy>> {
        let mut policies = Vec::new();
        for (id, drafts) in &self.by_id {
            for draft in drafts {
                let paths = if self.has_several(id) {
                    draft.path_globs()
                } else {
                    None
                };
                let policy = Policy {
                    name: id.clone(),
                    marked_only: Some(true),
                    resolve_as: Some(draft.tracked.image.name().clone()),
                    paths,
                    publish: draft.by_pull_request.then_some(Publish::PullRequest),
                    ..Policy::clone(&draft.tracked.policy)
                };
                note_differences(&policy, notes);
                policies.push(Arc::new(policy));
            }
        }
        policies
    }
}

impl Draft<'_> {
    /// Globs that match exactly the draft's files, or `None` if they are too many to compile.
    fn path_globs(&self) -> Option<Globs<Glob>> {
        let globs = self
            .paths
            .iter()
            .filter_map(|path| globset::escape(path).parse().ok());
        Globs::new(globs.collect()).ok()
    }
}

fn note_differences(policy: &Policy, notes: &mut Notes) {
    if policy.publish.is_some() {
        notes.add(
            NoteKind::ToDo,
            "Flux pushed these to another branch, so they go by pull request. Set `forge` in the \
             repository's entry.",
            &policy.name,
        );
    }
    if policy.pause.is_some() {
        notes.add(
            NoteKind::Differs,
            "These are suspended in Flux, so they have `pause: true`.",
            &policy.name,
        );
    }
    if policy.digest.is_none() {
        notes.add(
            NoteKind::Differs,
            "These gain a digest. The first pin restarts their Pods; `maxChanges` spreads that \
             out.",
            &policy.name,
        );
    }
    notes.add_general(
        NoteKind::Differs,
        "A tag never goes lower unless `tags` has `allowDowngrade: true`, and tagpin never \
         undoes a rollback in git.",
    );
}
