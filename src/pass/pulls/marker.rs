//! What a pull request's body remembers. This is a stored format: every later release must read it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::history::ObjectId;
use crate::image::{Digest, Pin};
use crate::outside::forge::{MARKER_START, split_at_marker};
use crate::report::pull::NOTICE;

const VERSION: &str = "1";
/// As many digits of a digest as [`Digest::short`] has.
const SHORT: usize = 12;

/// It holds only tags and hexadecimal digits, so no outside text can end the comment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The config entry that wrote it.
    pub owner: String,
    /// Each `tag@digest` that is proposed, with its places as `file-site`.
    pub pins: BTreeMap<String, BTreeSet<String>>,
    /// A fingerprint of the edits that the text describes.
    pub shown: String,
    /// And of the verdicts.
    pub gates: String,
    /// How many images the registry failed to describe.
    #[serde(skip_serializing_if = "is_default")]
    pub unread: usize,
    /// A fingerprint of the labels and reviewers that have been asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub requested: Option<String>,
    /// Auto-merge may be armed. This is written before it is asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_merge: bool,
    /// The head for which it was granted, unless we have disarmed it since.
    #[serde(skip_serializing_if = "is_default")]
    pub armed: Option<ObjectId>,
    /// We closed it, so it refuses nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: bool,
}

/// One item of [`Record::pins`].
pub struct Recorded<'a> {
    pub tag: &'a str,
    /// As [`Digest::short`] gives it.
    pub digest: &'a str,
    /// Empty if there was no room for them.
    pub places: Vec<(&'a str, &'a str)>,
}

/// A body in its parts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Body {
    /// A line of ours above the text.
    pub notice: Option<String>,
    pub text: String,
    pub record: Record,
    /// The marker is damaged, or a later release wrote it. The record then holds only the digests seen in it.
    pub unreadable: bool,
    /// What someone added below the marker.
    pub tail: String,
}

/// The first `digits` of the SHA-256 of a value's JSON.
pub fn fingerprint(value: &impl Serialize, digits: usize) -> String {
    Digest::of(&serde_json::to_vec(value).unwrap_or_default())
        .hex()
        .chars()
        .take(digits)
        .collect()
}

impl Record {
    /// Records these pins in about `room` bytes. If need be the digests are shortened, and then the rest is left out.
    pub fn set_pins(&mut self, edits: &[(&Pin, String)], room: usize) {
        let short = |pin: &Pin| format!("{}:{}", pin.digest.algorithm(), pin.digest.short());
        let with_places = |key: &dyn Fn(&Pin) -> String| {
            let mut pins: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
            for (pin, place) in edits {
                pins.entry(key(pin)).or_default().insert(place.clone());
            }
            Some(pins).filter(|pins| serde_json::to_vec(pins).is_ok_and(|json| json.len() <= room))
        };
        self.pins = with_places(&Pin::to_string)
            .or_else(|| with_places(&|pin| format!("{}@{}", pin.tag, short(pin))))
            .unwrap_or_else(|| {
                edits
                    .iter()
                    .map(|(pin, _)| (pin.digest.short().into(), BTreeSet::new()))
                    .collect()
            });
    }

    pub fn recorded(&self) -> impl Iterator<Item = Recorded<'_>> {
        self.pins.iter().filter_map(|(key, places)| {
            let (tag, digest) = key.split_once('@').unwrap_or(("", key));
            let places = places
                .iter()
                .filter_map(|place| place.split_once('-'))
                .collect();
            Some(Recorded {
                tag,
                digest: digest.rsplit(':').next()?.get(..SHORT)?,
                places,
            })
        })
    }

    /// The fingerprints of the files that it changes, if it had room for them.
    pub fn files(&self) -> BTreeSet<&str> {
        self.recorded()
            .flat_map(|pin| pin.places)
            .map(|(file, _)| file)
            .collect()
    }
}

impl Body {
    pub fn parse(body: &str) -> Self {
        let (notice, body) = match body.split_once('\n') {
            Some((first, rest)) if first.starts_with(NOTICE) => {
                (Some(first.into()), rest.trim_start())
            }
            _ => (None, body),
        };
        let Some((text, marker, tail)) = split_at_marker(body) else {
            return Self {
                notice,
                text: body.into(),
                ..Self::default()
            };
        };
        let marker = marker
            .trim_start_matches(MARKER_START)
            .trim_end_matches("-->");
        let json = marker
            .split_once(' ')
            .filter(|(version, _)| *version == VERSION);
        let record: Option<Record> = json.and_then(|(_, json)| serde_json::from_str(json).ok());
        Self {
            notice,
            text: text.trim_end().into(),
            unreadable: record.is_none(),
            record: record.unwrap_or_else(|| salvaged(marker)),
            tail: tail.trim().into(),
        }
    }

    pub fn marker(&self) -> String {
        // A person can put anything into a record that we then write back.
        let json = serde_json::to_string(&self.record)
            .unwrap_or_default()
            .replace('>', r"\u003e");
        format!("{MARKER_START}{VERSION} {json} -->")
    }

    pub fn joined(&self) -> String {
        let parts = [
            self.notice.as_deref().unwrap_or_default(),
            &self.text,
            &self.marker(),
            &self.tail,
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

fn salvaged(marker: &str) -> Record {
    let digests = marker
        .split(|c: char| !c.is_ascii_hexdigit())
        .filter(|digits| digits.len() >= SHORT);
    Record {
        pins: digests
            .map(|digits| (digits.into(), BTreeSet::new()))
            .collect(),
        ..Record::default()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
