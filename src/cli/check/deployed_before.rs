//! Renders the tree at the revision that `check --render --since` names, so that a change is not
//! blamed for what was deployed already.

use std::collections::HashSet;

use crate::decide::check::Baseline;
use crate::decide::deployed::{Container, Output, Source};
use crate::outside::git::{self, checkout};
use crate::pass::FactCache;
use crate::pass::render::deployed::{Job, find_jobs};
use crate::pass::tree::{Checkout, CommitTree};
use crate::text::one_line;

use super::baseline::OldTree;

/// Adds to the old tree's baseline the images that it deployed, as far as the present `sources` need
/// them.
pub async fn add_to_baseline(
    old_tree: &mut OldTree<'_>,
    checkout: &Checkout,
    sources: &[Source],
    fact_cache: &FactCache,
) -> Result<(), git::Error> {
    let concerned: Vec<&Source> = sources
        .iter()
        .filter(|source| may_be_blamed(source, &old_tree.baseline))
        .collect();
    if concerned.is_empty() {
        return Ok(());
    }
    let jobs = checkout::with_store(&checkout.root, |store| {
        let tree = CommitTree::new(store, old_tree.commit, checkout::origin(&checkout.root));
        let jobs = find_jobs(&old_tree.survey, &tree, &|_| true);
        tree.finish()?;
        Ok(jobs)
    })?;
    let paths: HashSet<&str> = concerned.iter().map(|source| &*source.path).collect();
    let names: HashSet<&str> = concerned.iter().map(|source| &*source.name).collect();
    let (predecessors, others): (Vec<Job>, Vec<Job>) = jobs
        .into_iter()
        .partition(|job| paths.contains(&*job.source.path) || names.contains(&*job.source.name));

    let renderer = fact_cache.renderer();
    let baseline = &mut old_tree.baseline;
    let old_sources = renderer.sources(&old_tree.survey, predecessors).await;
    warn_of_failures(&old_sources, baseline);
    add_images(&old_sources, baseline);

    // An image is not new if any source deployed it, so that moving and renaming are free.
    if concerned.iter().any(|one| runs_new_image(one, baseline)) {
        let old_sources = renderer.sources(&old_tree.survey, others).await;
        add_images(&old_sources, baseline);
    }
    Ok(())
}

/// A site may look new only because its chart has now given it a name.
fn may_be_blamed(source: &Source, baseline: &Baseline) -> bool {
    let mut sites_in_scope = source.sites.iter().filter(|one| one.position.is_some());
    runs_new_image(source, baseline) || sites_in_scope.any(|one| !baseline.had(&one.site.subject))
}

fn runs_new_image(source: &Source, baseline: &Baseline) -> bool {
    let is_new = |container: &Container| {
        let must_be_pinned = container.image.digest().is_none() && container.ignored_by.is_none();
        must_be_pinned && !baseline.had_deployed(&container.image)
    };
    source.containers().iter().any(is_new)
}

fn add_images(old_sources: &[Source], baseline: &mut Baseline) {
    for source in old_sources {
        for container in source.containers() {
            if source.is_deployed() {
                baseline.add_deployed(&container.image);
            } else {
                baseline.add_reference(&container.image);
            }
        }
    }
}

fn warn_of_failures(old_sources: &[Source], baseline: &Baseline) {
    for source in old_sources.iter().filter(|source| source.is_deployed()) {
        if let Output::Failed(failure) = &source.output {
            tracing::warn!(
                "at {}, {}; so what it deploys now may count as new",
                baseline.revision,
                one_line(&failure.to_string())
            );
        }
    }
}
