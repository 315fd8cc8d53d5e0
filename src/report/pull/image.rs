//! Gathers a pull request's edits by image, and says what is dangerous about each.

use std::collections::BTreeMap;

use super::markdown::{code, code_list, prose};
use super::release_notes::ReleaseNotes;
use crate::decide::PlanEntry;
use crate::decide::comparison::Comparison;
use crate::image::{Digest, Name, Pin, Tag};
use crate::report::text;

/// One image's move from one pin to another, and the sites that make it. The pass adds what the
/// registry says of the two images, and then has them described.
pub struct ImageUpdate<'a> {
    pub name: &'a Name,
    pub old_tag: Tag,
    /// `None` if the sites are pinned for the first time.
    pub old_digest: Option<&'a Digest>,
    pub to: &'a Pin,
    /// What the edits do if they write no new digest, such as `pin removed`. Such an image has
    /// nothing to be compared with.
    pub upkeep: Option<String>,
    pub entries: Vec<&'a PlanEntry>,
    /// The tags between the old one and the new one, newest first.
    pub passed_over: Vec<Tag>,
    pub release_notes: ReleaseNotes,
    /// `None` if the registry was not asked.
    pub comparison: Option<Comparison>,
}

impl<'a> ImageUpdate<'a> {
    /// The distinct updates that these entries make, in the order of the images' names.
    pub fn all(entries: impl IntoIterator<Item = &'a PlanEntry>) -> Vec<Self> {
        let mut updates = BTreeMap::new();
        for entry in entries {
            // A chart's own details show the pins that come with it.
            if entry.companion_of.is_some() {
                continue;
            }
            let Some(image) = entry.image() else { continue };
            let Some(to) = entry.decision.update() else {
                continue;
            };
            let upkeep = text::upkeep(entry);
            let from = (image.tag_or_latest(), image.digest());
            let key = (image.name(), to, from, upkeep.clone());
            let update = updates.entry(key).or_insert_with(|| Self {
                name: image.name(),
                old_tag: image.tag_or_latest(),
                old_digest: image.digest(),
                to,
                upkeep,
                entries: Vec::new(),
                passed_over: Vec::new(),
                release_notes: ReleaseNotes::default(),
                comparison: None,
            });
            update.entries.push(entry);
        }
        updates.into_values().collect()
    }

    /// Whether this is a chart's version, or the tag of another artifact.
    pub fn is_chart(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| entry.site.chart_version().is_some())
    }

    /// The image with its new tag, as in `nginx:1.27`.
    pub(super) fn label(&self) -> String {
        format!("{}:{}", self.name.familiar(), self.to.tag)
    }

    /// What a reviewer must not miss, a sentence each.
    pub(super) fn warnings(&self) -> Vec<String> {
        let image = code(&self.label());
        let mut warnings = Vec::new();
        let mut decisions = self.entries.iter().map(|entry| &entry.decision);
        if let Some(cause) = decisions.find_map(|decision| decision.rollback_cause.as_ref()) {
            let cause = prose(cause);
            warnings.push(format!(
                "{image} **is rolled back**, since its rollout failed. {cause}"
            ));
        }
        let Some(comparison) = &self.comparison else {
            warnings.extend(self.chart_warnings());
            return warnings;
        };
        if comparison.becomes_root() {
            warnings.push(format!("{image} **now runs as root**."));
        }
        if !comparison.platforms_lost.is_empty() {
            let platforms = code_list(&comparison.platforms_lost);
            warnings.push(format!("{image} **is no longer built for** {platforms}."));
        }
        warnings
    }
}
