//! Reads and writes a pull request's body, and the marker in it: an HTML comment of the form
//! `<!-- tagpin:1 {JSON} -->`, in which tagpin records what it has proposed and done.
//!
//! This is a stored format: every later release must read it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::site_hashes::{SiteHash, image_hash};
use crate::decide::PlanEntry;
use crate::history::ObjectId;
use crate::image::{Digest, Pin};
use crate::outside::forge::{MARKER_START, split_at_marker};
use crate::report::pull::NOTICE_START;

const VERSION: &str = "1";
/// As many digits of a digest as [`Digest::short`] has.
const SHORT_DIGEST_DIGITS: usize = 12;

/// A pull request's body in its parts, from top to bottom.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PullBody {
    /// A line above the text, in which tagpin says that it withdrew or cannot update this one.
    pub notice: Option<String>,
    pub text: String,
    pub record: MarkerRecord,
    /// True if the marker is damaged, or a later release wrote it. The record then holds only the
    /// digests that can be seen in it.
    pub is_marker_unreadable: bool,
    /// What a person added below the marker.
    pub below_marker: String,
}

/// The JSON in a marker. A later pass reads it to learn what is proposed and what is done.
///
/// It holds only tags and hexadecimal digits, so no outside text can end the comment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MarkerRecord {
    /// The fingerprint of the config entry that wrote it.
    pub owner: String,
    pub pins: SitesByPin,
    /// The pins that replace another image, by their short digests. First pins are not among them.
    /// Earlier releases do not write this, and it is left out where there is no room for it.
    #[serde(skip_serializing_if = "is_default")]
    pub updates: BTreeMap<String, RecordedUpdate>,
    /// The short digests of the pins that only come with a chart's upgrade. Closing the pull request
    /// refuses that version of the chart, and says nothing of them.
    #[serde(skip_serializing_if = "is_default")]
    pub companions: BTreeSet<String>,
    /// A fingerprint of the edits that the text describes.
    #[serde(rename = "shown")]
    pub edits_fingerprint: String,
    /// A fingerprint of the gates' verdicts that the text describes.
    #[serde(rename = "gates")]
    pub verdicts_fingerprint: String,
    /// A fingerprint of the title that tagpin wrote, if `commit.message` shaped it.
    #[serde(rename = "title", skip_serializing_if = "is_default")]
    pub title_fingerprint: Option<String>,
    /// How many images the registry failed to describe.
    #[serde(rename = "unread", skip_serializing_if = "is_default")]
    pub incomplete_images: usize,
    /// A fingerprint of the labels and reviewers that have been asked for.
    #[serde(rename = "requested", skip_serializing_if = "is_default")]
    pub requests_fingerprint: Option<String>,
    /// True if tagpin may have armed auto-merge. This is written before the forge is asked to.
    #[serde(rename = "autoMerge", skip_serializing_if = "is_default")]
    pub may_be_armed: bool,
    /// The head for which the forge armed auto-merge, unless tagpin has disarmed it since.
    #[serde(rename = "armed", skip_serializing_if = "is_default")]
    pub armed_head: Option<ObjectId>,
    /// True if tagpin closed the pull request itself, so that the close rejects nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: bool,
}

/// What one pin would change, which tells what closing its pull request refuses.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedUpdate {
    /// A hash of the image's name.
    #[serde(rename = "image")]
    pub image_hash: String,
    /// True if a site moves to another tag.
    #[serde(rename = "newTag", skip_serializing_if = "is_default")]
    pub has_new_tag: bool,
}

/// Each proposed pin as `tag@digest`, with the hashes of its sites as `file-site`.
type SitesByPin = BTreeMap<String, BTreeSet<String>>;

/// One item of [`MarkerRecord::pins`], parsed.
pub struct RecordedPin<'a> {
    /// Empty if the marker had no room for tags and sites.
    pub tag: &'a str,
    /// The digest as it is recorded, which may be shortened.
    pub digest: &'a str,
    /// As [`Digest::short`] gives it.
    pub short_digest: &'a str,
    /// Empty if the marker had no room for them.
    pub sites: Vec<RecordedSite<'a>>,
}

/// A [`SiteHash`] that is borrowed, usually from a marker.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordedSite<'a> {
    pub file: &'a str,
    pub site: &'a str,
}

/// The first `digits` of the SHA-256 of a value's JSON.
pub fn fingerprint(value: &impl Serialize, digits: usize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    Digest::of(&json).hex().chars().take(digits).collect()
}

impl PullBody {
    /// A body with no marker has an empty record.
    pub fn parse(body: &str) -> Self {
        let (notice, below_notice) = match body.split_once('\n') {
            Some((first_line, rest)) if first_line.starts_with(NOTICE_START) => {
                (Some(first_line.into()), rest.trim_start())
            }
            _ => (None, body),
        };
        let Some((text, marker, below_marker)) = split_at_marker(below_notice) else {
            return Self {
                notice,
                text: below_notice.into(),
                ..Self::default()
            };
        };
        let content = marker
            .trim_start_matches(MARKER_START)
            .trim_end_matches("-->");
        let record = MarkerRecord::parse(content);
        Self {
            notice,
            text: text.trim_end().into(),
            is_marker_unreadable: record.is_none(),
            record: record.unwrap_or_else(|| MarkerRecord::of_digests_in(content)),
            below_marker: below_marker.trim().into(),
        }
    }

    pub fn marker(&self) -> String {
        let json = serde_json::to_string(&self.record).unwrap_or_default();
        // A person can put anything into a record that we then write back, even the comment's end.
        let json = json.replace('>', r"\u003e");
        format!("{MARKER_START}{VERSION} {json} -->")
    }

    /// The whole body, as it is sent to the forge.
    pub fn render(&self) -> String {
        let notice = self.notice.as_deref().unwrap_or_default();
        let marker = self.marker();
        let mut parts = vec![notice, &self.text, &marker, &self.below_marker];
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    /// The body in at most `limit` bytes. A person may have filled the room that was left for a
    /// notice and a longer marker. The text then gives way, then the notice, and their words last.
    pub fn render_within(&self, limit: usize) -> String {
        let mut body = self.clone();
        while body.render().len() > limit && !body.text.is_empty() {
            let last_block = body.text.rfind("\n\n").unwrap_or(0);
            body.text.truncate(last_block);
        }
        if body.render().len() > limit {
            body.notice = None;
        }
        let excess = body.render().len().saturating_sub(limit);
        let kept_bytes = body.below_marker.len().saturating_sub(excess);
        while body.below_marker.len() > kept_bytes {
            body.below_marker.pop();
        }
        body.render()
    }
}

impl MarkerRecord {
    /// Reads a marker's version and JSON. `None` if it is damaged, or of another version.
    fn parse(content: &str) -> Option<Self> {
        let (version, json) = content.split_once(' ')?;
        if version != VERSION {
            return None;
        }
        serde_json::from_str(json).ok()
    }

    /// A record of all that looks like a digest in an unreadable marker, so that closing its pull
    /// request still rejects those digests.
    fn of_digests_in(content: &str) -> Self {
        let pins = content
            .split(|c: char| !c.is_ascii_hexdigit())
            .filter(|digits| digits.len() >= SHORT_DIGEST_DIGITS)
            .map(|digits| (digits.into(), BTreeSet::new()))
            .collect();
        Self {
            pins,
            ..Self::default()
        }
    }

    /// Records these pins and their sites in about `room` bytes. If they do not fit, the digests
    /// are shortened. If they still do not, the tags and the sites are left out.
    pub fn set_pins(&mut self, edits: &[(&Pin, &SiteHash)], room: usize) {
        for spell_pin in [Pin::to_string, with_short_digest] {
            let mut pins = SitesByPin::new();
            for (pin, site) in edits {
                pins.entry(spell_pin(pin))
                    .or_default()
                    .insert(site.to_string());
            }
            if serde_json::to_vec(&pins).is_ok_and(|json| json.len() <= room) {
                self.pins = pins;
                return;
            }
        }
        self.pins = edits
            .iter()
            .map(|(pin, _)| (pin.digest.short().into(), BTreeSet::new()))
            .collect();
    }

    /// Records what these updates change, unless that and the pins take more than `room` bytes even
    /// with short digests.
    pub fn set_updates(&mut self, updates: &[&PlanEntry], room: usize) {
        self.companions.clear();
        for entry in updates.iter().filter(|entry| entry.companion_of.is_some()) {
            if entry.site.default_pin().is_some()
                && let Some(to) = entry.decision.update()
            {
                self.companions.insert(to.digest.short().into());
            }
        }
        self.updates.clear();
        for entry in updates.iter().filter(|entry| !entry.is_first_pin()) {
            if let Some(image) = entry.image()
                && let Some(to) = entry.decision.update()
            {
                let update = self.updates.entry(to.digest.short().into()).or_default();
                update.image_hash = image_hash(image.name());
                update.has_new_tag |= to.tag != image.tag_or_latest();
            }
        }
        if self.size_of_edits() > room {
            self.shorten_digests();
        }
        if self.size_of_edits() > room {
            self.updates.clear();
            self.companions.clear();
        }
    }

    fn size_of_edits(&self) -> usize {
        let json = serde_json::to_vec(&(&self.pins, &self.updates, &self.companions));
        json.unwrap_or_default().len()
    }

    fn shorten_digests(&mut self) {
        for (mut pin, sites) in std::mem::take(&mut self.pins) {
            if let Some(colon) = pin.rfind(':') {
                pin.truncate(colon + 1 + SHORT_DIGEST_DIGITS);
            }
            self.pins.entry(pin).or_default().extend(sites);
        }
    }

    /// The pins, in whichever form they were recorded. One with no digest is left out.
    pub fn recorded_pins(&self) -> impl Iterator<Item = RecordedPin<'_>> {
        self.pins
            .iter()
            .filter_map(|(pin, sites)| RecordedPin::parse(pin, sites))
    }

    /// The hashes of the files that the pull request changes, if the marker had room for them.
    pub fn file_hashes(&self) -> BTreeSet<&str> {
        let sites = self.recorded_pins().flat_map(|pin| pin.sites);
        sites.map(|site| site.file).collect()
    }
}

impl<'a> RecordedPin<'a> {
    fn parse(pin: &'a str, sites: &'a BTreeSet<String>) -> Option<Self> {
        let (tag, digest) = pin.split_once('@').unwrap_or(("", pin));
        let digits = digest.rsplit(':').next()?;
        let short_digest = digits.get(..SHORT_DIGEST_DIGITS)?;
        let sites = sites
            .iter()
            .filter_map(|hashes| hashes.split_once('-'))
            .map(|(file, site)| RecordedSite { file, site })
            .collect();
        Some(Self {
            tag,
            digest,
            short_digest,
            sites,
        })
    }
}

fn with_short_digest(pin: &Pin) -> String {
    format!(
        "{}@{}:{}",
        pin.tag,
        pin.digest.algorithm(),
        pin.digest.short()
    )
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
