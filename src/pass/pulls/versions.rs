//! Finds the versions that a pull request's updates pass over, and the release notes of each.
//!
//! This runs only when a body is written for another reason. So an idle pass asks nothing, and notes
//! that come late or go missing never cause a write.

use futures::future::join_all;

use crate::decide::tags;
use crate::image::Tag;
use crate::image::order::ShapedTag;
use crate::outside::forge::{ReleaseError, ReleaseReader};
use crate::pass::{FactCache, answering};
use crate::report::pull::{ImageUpdate, ReleaseNotes, quoted_earlier};

/// How many images of one pull request get release notes.
const MAX_IMAGES: usize = 10;
/// How many of an update's newest versions get them.
const MAX_VERSIONS: usize = 20;
/// How many of a chart's `sources` are asked.
const MAX_SOURCES: usize = 3;

/// Fills in the images that get another tag. `earlier_text` is what the pull request says now.
pub async fn add(
    images: &mut [ImageUpdate<'_>],
    fact_cache: &mut FactCache,
    reader: Option<&ReleaseReader>,
    earlier_text: &str,
) {
    let mut moving: Vec<&mut ImageUpdate> = images.iter_mut().collect();
    moving.retain(|image| image.old_tag != image.to.tag);
    let finding = answering::decide_all(&moving, fact_cache, |image, facts| {
        let Some(entry) = image.entries.first() else {
            return Ok(Vec::new());
        };
        let Some(current) = entry.image() else {
            return Ok(Vec::new());
        };
        // A promoted site takes its source's tag, whatever `tags` says.
        let rule = match entry.settings.get(|policy| &policy.promote) {
            Some(_) => None,
            None => entry.settings.get(|policy| &policy.tags),
        };
        tags::passed_over(rule, current, &image.to.tag, facts)
    });
    let passed_over = finding.await;
    for (image, tags) in moving.iter_mut().zip(passed_over) {
        image.passed_over = tags;
    }

    let Some(reader) = reader else {
        return;
    };
    // A rollback is urgent, and its version has run here before.
    moving.retain(|image| !image.entries.iter().any(|entry| entry.is_rollback()));
    moving.truncate(MAX_IMAGES);
    let mut readings = Vec::new();
    for image in &moving {
        readings.push(release_notes(image, reader, earlier_text));
    }
    let all_notes = join_all(readings).await;
    for (image, notes) in moving.into_iter().zip(all_notes) {
        image.release_notes = notes;
    }
}

/// While a server fails, the pull request keeps the notes that it has.
async fn release_notes(
    image: &ImageUpdate<'_>,
    reader: &ReleaseReader,
    earlier_text: &str,
) -> ReleaseNotes {
    let mut versions = vec![&image.to.tag];
    versions.extend(image.passed_over.iter().take(MAX_VERSIONS - 1));
    let mut wanted = Vec::new();
    for tag in &versions {
        wanted.push(release_names(image, tag));
    }

    let mut page = None;
    let mut has_failed = image.comparison.as_ref().is_some_and(|one| one.may_improve);
    for source in sources(image) {
        let Some(project) = reader.project(source) else {
            continue;
        };
        match reader.notes(&project, &wanted).await {
            Ok(texts) if texts.iter().all(Option::is_none) => {}
            Ok(texts) => return paired(Some(project.releases_page()), &versions, texts),
            Err(error) => {
                if !matches!(error, ReleaseError::Paused) {
                    tracing::warn!("the release notes of {} were not read: {error}", image.name);
                }
                has_failed = true;
                page.get_or_insert(project.releases_page());
            }
        }
    }
    if !has_failed {
        return ReleaseNotes::default();
    }
    let earlier = versions
        .iter()
        .map(|tag| quoted_earlier(earlier_text, image, tag));
    paired(page, &versions, earlier.collect())
}

fn paired(page: Option<String>, versions: &[&Tag], texts: Vec<Option<String>>) -> ReleaseNotes {
    let mut by_version = Vec::new();
    for (tag, text) in versions.iter().zip(texts) {
        if let Some(text) = text {
            by_version.push(((*tag).clone(), text));
        }
    }
    ReleaseNotes { page, by_version }
}

/// The addresses that the publisher gives for the source: an image's label, or a chart's `sources`.
fn sources<'a>(image: &'a ImageUpdate) -> Vec<&'a str> {
    if let Some(comparison) = &image.comparison {
        let build = comparison.new.as_ref();
        return Vec::from_iter(build.and_then(|build| build.source.as_deref()));
    }
    let Some(release) = image.releases().into_iter().next() else {
        return Vec::new();
    };
    let listed = release.sources.iter().take(MAX_SOURCES);
    listed.map(String::as_str).collect()
}

/// The git tags under which the project may have released this version, the most likely first.
fn release_names(image: &ImageUpdate, tag: &Tag) -> Vec<String> {
    let name = image.name.last_part();
    let version = image.version_of(tag);
    if !image.is_chart() {
        let rule = image
            .entries
            .first()
            .and_then(|entry| entry.settings.get(|policy| &policy.tags));
        let version = tags::version_text(rule, tag);
        let prefixes = [format!("{name}-"), format!("{name}/"), String::new()];
        let mut names = spellings(&prefixes, &version);
        names.extend(spellings(&prefixes, without_variant(&version)));
        return names;
    }
    let mut prefixes = vec![
        format!("{name}-chart-"),
        format!("{name}-helm-chart-"),
        format!("{name}-"),
        "helm-chart-".into(),
        "chart-".into(),
    ];
    // A chart's source is often its app's, where the same number may be another release.
    let new_version = image.version_of(&image.to.tag);
    let is_numbered_like_app = image.releases().iter().all(|release| {
        release.new_app_version.trim_start_matches('v') == new_version.trim_start_matches('v')
    });
    if is_numbered_like_app {
        prefixes.push(String::new());
    }
    spellings(&prefixes, &version)
}

/// The version after each of the prefixes, with and without a `v`.
fn spellings(prefixes: &[String], version: &str) -> Vec<String> {
    let bare = version.strip_prefix('v').unwrap_or(version);
    let mut names = Vec::new();
    for prefix in prefixes {
        names.push(format!("{prefix}{bare}"));
        names.push(format!("{prefix}v{bare}"));
    }
    names
}

/// `1.2.3` for `1.2.3-alpine`. A prerelease is a release of its own, and stays as it is.
fn without_variant(version: &str) -> &str {
    let is_prerelease = ShapedTag::parse(version).is_none_or(|shaped| shaped.is_prerelease());
    match version.split_once('-') {
        Some((number, _)) if !is_prerelease && number.contains('.') => number,
        _ => version,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_has_the_notes_of_its_version_and_a_prerelease_does_not() {
        for (tag, version) in [
            ("1.2.3-alpine3.20", "1.2.3"),
            ("v1.2.3-r4", "v1.2.3"),
            ("1.2.3-rc.1", "1.2.3-rc.1"),
            ("2025-01-02", "2025-01-02"),
            ("main-3fa9c1e", "main-3fa9c1e"),
        ] {
            assert_eq!(without_variant(tag), version);
        }
    }
}
