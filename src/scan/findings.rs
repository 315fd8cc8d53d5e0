//! Gathers what the formats find in a file, and makes one site of each place.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::clue::Clue;
use super::site::Place;
use super::source::Source;
use super::split::Split;
use super::{Marker, Site, Subject, value};
use crate::config::Format;
use crate::text::LineCounter;
use crate::text::yaml::KeyPath;
use crate::text::yaml::{Node, Sharing};

const SHARED: &str =
    "its anchor also feeds something that is not this image; give the image a value of its own";

/// One use of an image. Through aliases, or through two formats, several can lead to the same place.
pub struct Finding {
    pub format: Format,
    /// The offset in the text of the value that holds the tag.
    pub offset: usize,
    /// Other offsets on whose lines a marker means this site: its key, its name, its aliases.
    pub also: Vec<usize>,
    pub workload: Option<Arc<str>>,
    pub immutable: bool,
    pub subject: Subject,
    pub place: Place,
    pub marker: Option<Marker>,
    /// It only reports what could not be understood, and gives way to a format or marker that does.
    pub is_guess: bool,
    shared: Vec<Sharing>,
}

impl Finding {
    pub fn new(format: Format, offset: usize, subject: Subject) -> Self {
        Self {
            format,
            offset,
            also: Vec::new(),
            workload: None,
            immutable: false,
            subject,
            place: Place::Closed,
            marker: None,
            is_guess: false,
            shared: Vec::new(),
        }
    }

    pub fn guess(format: Format, offset: usize, subject: Subject) -> Self {
        Self {
            is_guess: true,
            ..Self::new(format, offset, subject)
        }
    }

    /// The finding for a tag that stands apart from its name, or for why it cannot be written.
    pub fn split(format: Format, offset: usize, split: Result<Split, Subject>) -> Self {
        let mut finding = Self::new(format, offset, value::subject_of(""));
        finding.set_split(split);
        finding
    }

    pub fn set_split(&mut self, split: Result<Split, Subject>) {
        (self.subject, self.place) = match split {
            Ok(split) => (
                split.subject(split.name.as_deref(), None),
                Place::Split(split.into()),
            ),
            Err(subject) => (subject, Place::Closed),
        };
    }

    pub fn also_at(mut self, node: Node) -> Self {
        if node.own_offset() != self.offset {
            self.also.push(node.own_offset());
        }
        self
    }

    /// Notes that an edit changes this scalar. It is made only if every alias of the scalar is this site too.
    pub fn writes(&mut self, scalar: Node) {
        self.shared.extend(scalar.sharings());
    }

    /// Counts the anchor's own place as this image, as a marker there says it is.
    pub fn vouch_for_anchor(&mut self) {
        let own = self
            .shared
            .iter()
            .find(|sharing| sharing.anchor == self.offset && sharing.anchor_is_use)
            .copied();
        self.shared.extend(own.map(|sharing| Sharing {
            this_use: Some(sharing.anchor),
            ..sharing
        }));
    }

    pub fn skip(&mut self, reason: &str) {
        let was_open = !matches!(mem::replace(&mut self.place, Place::Closed), Place::Closed);
        let subject = self.subject.clone();
        self.subject = if was_open {
            subject.skipped_instead(reason)
        } else {
            subject.skipped(reason)
        };
    }

    /// Takes in another use of the same place. Whatever keeps one from being written keeps both.
    fn absorb(&mut self, other: &mut Self) {
        if other.is_guess {
            return;
        }
        self.workload = self.workload.take().or(other.workload.take());
        self.immutable |= other.immutable;
        self.shared.append(&mut other.shared);
        self.also.append(&mut other.also);
        match (&self.place, &other.place, &other.subject) {
            (Place::Closed, ..) => {}
            (_, Place::Closed, Subject::Skipped { reason, .. }) => self.skip(reason),
            (Place::Whole(ours), Place::Whole(theirs), subject)
                if ours == theirs && *subject == self.subject => {}
            (Place::Split(ours), Place::Split(theirs), _) if ours.is_same_as(theirs) => {}
            _ => self.skip(SHARED),
        }
    }
}

#[derive(Default)]
pub struct Findings {
    pub all: Vec<Finding>,
    pub clues: Vec<Clue>,
    /// The offsets of names whose tag stands elsewhere. Read alone, they would pass for `latest`.
    mere_names: HashSet<usize>,
    visited: HashSet<(usize, usize, &'static str)>,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        if !self.mere_names.contains(&finding.offset) {
            self.all.push(finding);
        }
    }

    /// Keeps later formats from taking this name for a whole reference.
    pub fn claim_name(&mut self, name: Node) {
        self.mere_names.insert(name.offset());
    }

    /// Whether `node` is met for the first time as `role`. Aliases can lead to it any number of times.
    pub fn is_first_visit(&mut self, node: Node, role: &'static str) -> bool {
        self.visited.insert((node.offset(), node.id(), role))
    }

    /// The items of a list, on its first visit as `role`.
    pub fn new_items<'d>(&mut self, list: Option<Node<'d>>, role: &'static str) -> Vec<Node<'d>> {
        list.filter(|list| self.is_first_visit(*list, role))
            .into_iter()
            .flat_map(Node::items)
            .collect()
    }

    /// Gives the findings that `read` adds this workload, unless they have one.
    pub fn of_workload(&mut self, workload: Option<Arc<str>>, read: impl FnOnce(&mut Self)) {
        let before = self.all.len();
        read(self);
        for finding in self
            .all
            .iter_mut()
            .skip(before)
            .filter(|finding| finding.workload.is_none())
        {
            finding.workload.clone_from(&workload);
        }
    }

    /// Reads the YAML that is written inside a scalar.
    pub fn within(&mut self, format: Format, scalar: Node, mut read: impl FnMut(Node, &mut Self)) {
        const REASON: &str =
            "the YAML in this string is a template or does not parse; mark the line of each image";
        let Some(text) = scalar
            .text()
            .filter(|_| self.is_first_visit(scalar, "inner"))
        else {
            return;
        };
        match scalar.inner_documents() {
            Some(documents) => documents
                .iter()
                .for_each(|document| read(document.root(), self)),
            None if text.contains("image") || text.contains("Image") => {
                self.add(Finding::guess(
                    format,
                    scalar.offset(),
                    value::skipped(value::first_line(scalar), REASON),
                ));
            }
            None => {}
        }
    }

    pub fn skip_all(&mut self, reason: &str) {
        self.all.iter_mut().for_each(|finding| finding.skip(reason));
    }

    /// Leaves one finding for each place, in the order of the file. The first gives the format.
    pub fn merge(&mut self) {
        self.all
            .sort_by_key(|finding| (finding.offset, finding.is_guess));
        self.all.dedup_by(|later, first| {
            let same_place = later.offset == first.offset;
            if same_place {
                first.absorb(later);
            }
            same_place
        });
    }

    pub fn into_sites(mut self, source: &Source) -> Vec<Arc<Site>> {
        self.merge();
        skip_those_that_feed_others(&mut self.all);
        skip_those_that_share_a_digest(&mut self.all);

        let path: Arc<str> = source.path.into();
        let mut lines = LineCounter::new(source.text);
        let mut sites = Vec::with_capacity(self.all.len());
        let offsets: Vec<usize> = self.all.iter().map(|finding| finding.offset).collect();
        let key_paths = KeyPath::of_each(source.documents_if_parsed(), &offsets);
        let mut occurrences: HashMap<_, u32> = HashMap::new();
        for (finding, key_path) in self.all.into_iter().zip(key_paths) {
            let count = occurrences
                .entry((finding.workload.clone(), key_path))
                .or_default();
            let occurrence = *count;
            *count += 1;
            sites.push(Arc::new(Site {
                path: Arc::clone(&path),
                line: lines.line_at(finding.offset),
                format: finding.format,
                workload: finding.workload,
                immutable: finding.immutable && finding.marker.is_none(),
                rival: None,
                subject: finding.subject,
                marker: finding.marker.map(Arc::new),
                key_path,
                occurrence,
                place: finding.place,
                home: None,
                scanned: None,
            }));
        }
        sites
    }
}

fn skip_those_that_feed_others(findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| !matches!(finding.place, Place::Closed))
    {
        let mut reached: HashMap<usize, HashSet<usize>> = HashMap::new();
        for sharing in &finding.shared {
            reached
                .entry(sharing.anchor)
                .or_default()
                .extend(sharing.this_use);
        }
        let feeds_others =
            |sharing: &Sharing| reached.get(&sharing.anchor).map_or(0, HashSet::len) < sharing.uses;
        if finding.shared.iter().any(feeds_others) {
            finding.skip(SHARED);
        }
    }
}

/// A map that merges another and sets its own tag still has the other's digest field.
fn skip_those_that_share_a_digest(findings: &mut [Finding]) {
    let spans = |finding: &Finding| match &finding.place {
        Place::Split(split) => split.digest_spans().flatten().collect(),
        Place::Whole(_) | Place::Closed => Vec::new(),
    };
    let mut users: HashMap<usize, usize> = HashMap::new();
    findings
        .iter()
        .flat_map(spans)
        .for_each(|span| *users.entry(span).or_default() += 1);
    for finding in findings {
        if spans(finding).iter().any(|span| users.get(span) > Some(&1)) {
            finding.skip(SHARED);
        }
    }
}
