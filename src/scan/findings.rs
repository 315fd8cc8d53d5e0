//! Gathers what the formats find in a file, and makes one site of each place.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::Marker;
use super::cross_file::CrossFileFact;
use super::finding::{Finding, SHARED_ANCHOR};
use super::site::WriteTarget;
use super::source::Source;
use super::{MAX_SITES_IN_FILE, Site, value};
use crate::config::{Format, ImageFields};
use crate::text::LineCounter;
use crate::text::yaml::{KeyPath, Node};

/// How many findings are kept before they are merged. Two formats or an alias can find a site again.
const MAX_FINDINGS: usize = 2 * MAX_SITES_IN_FILE;

/// Everything that has been found in one file so far. Each format's reader adds to it in turn.
///
/// It also remembers which YAML nodes have been read. Aliases can lead to a node any number of
/// times, so a reader that forgot this could take exponential time on a small file.
#[derive(Default)]
pub struct Findings {
    pub all: Vec<Finding>,
    pub facts: Vec<CrossFileFact>,
    /// The settings' `imageFields`. They apply wherever a reader meets a Kubernetes object.
    pub image_fields: Arc<[ImageFields]>,
    /// The offsets of names whose tag stands elsewhere. Read alone, they would pass for `latest`.
    claimed_names: HashSet<usize>,
    visits: HashSet<Visit>,
    /// True if a finding was dropped because there were too many.
    is_incomplete: bool,
}

/// A node that has been read in some role.
#[derive(PartialEq, Eq, Hash)]
struct Visit {
    /// An id is unique only in its document, so the offset tells the documents apart.
    offset: usize,
    id: usize,
    /// The hash of what the node was read as.
    role: u64,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        if self.claimed_names.contains(&finding.offset) {
            return;
        }
        if self.all.len() < MAX_FINDINGS {
            self.all.push(finding);
        } else {
            self.is_incomplete = true;
        }
    }

    /// Whether the file has too many sites to be used. Merge the findings before asking.
    pub fn are_too_many(&self) -> bool {
        self.is_incomplete || self.all.len() > MAX_SITES_IN_FILE
    }

    /// Keeps later formats from taking this name for a whole reference.
    pub fn claim_name(&mut self, name: Node) {
        self.claimed_names.insert(name.offset());
    }

    /// Records a visit to `node`, and returns true if it is the first in this `role`. The role is
    /// any label that says what the caller reads the node as.
    pub fn is_first_visit(&mut self, node: Node, role: impl Hash) -> bool {
        let visit = self.visit_to(node, role);
        self.visits.insert(visit)
    }

    /// Whether a visit to `node` in this `role` has been recorded. This records none.
    pub fn was_visited(&self, node: Node, role: impl Hash) -> bool {
        self.visits.contains(&self.visit_to(node, role))
    }

    fn visit_to(&self, node: Node, role: impl Hash) -> Visit {
        Visit {
            offset: node.offset(),
            id: node.id(),
            role: self.visits.hasher().hash_one(role),
        }
    }

    /// The items of a list. There are none if it is missing, or was visited in this `role` before.
    pub fn unvisited_items<'d>(
        &mut self,
        list: Option<Node<'d>>,
        role: &'static str,
    ) -> Vec<Node<'d>> {
        match list {
            Some(list) if self.is_first_visit(list, role) => list.items().collect(),
            _ => Vec::new(),
        }
    }

    /// Calls `read`, and gives this workload to the findings that it adds without one.
    pub fn with_workload(&mut self, workload: Option<Arc<str>>, read: impl FnOnce(&mut Self)) {
        let earlier_count = self.all.len();
        read(self);
        for finding in self.all.iter_mut().skip(earlier_count) {
            if finding.workload.is_none() {
                finding.workload.clone_from(&workload);
            }
        }
    }

    /// Calls `read` with the root of each YAML document that is written inside a string. A string
    /// that does not parse is reported if it may hide an image.
    pub fn read_embedded_yaml(
        &mut self,
        format: Format,
        scalar: Node,
        mut read: impl FnMut(Node, &mut Self),
    ) {
        const REASON: &str =
            "the YAML in this string is a template or does not parse; mark the line of each image";
        let Some(text) = scalar.text() else {
            return;
        };
        if !self.is_first_visit(scalar, "embedded YAML") {
            return;
        }
        if let Some(documents) = scalar.embedded_documents() {
            for document in &documents {
                read(document.root(), self);
            }
        } else if text.contains("image") || text.contains("Image") {
            let subject = value::skipped(value::first_line(scalar), REASON);
            self.add(Finding::guess(format, scalar.offset(), subject));
        }
    }

    pub fn skip_all(&mut self, reason: &str) {
        for finding in &mut self.all {
            finding.skip(reason);
        }
    }

    /// Leaves one finding for each place, in the order of the file. The earliest that is no guess
    /// gives the format.
    pub fn merge(&mut self) {
        self.all
            .sort_by_key(|finding| (finding.offset, finding.is_guess));
        self.all.dedup_by(|later, first| {
            let is_same_place = later.offset == first.offset;
            if is_same_place {
                first.absorb(later);
            }
            is_same_place
        });
    }

    /// One site for each place, in the order of the file. Merge the findings first.
    pub fn into_sites(mut self, source: &Source, path: &Arc<str>) -> Vec<Arc<Site>> {
        self.skip_those_that_feed_other_values();
        self.skip_those_that_share_a_digest_field();

        let offsets: Vec<usize> = self.all.iter().map(|finding| finding.offset).collect();
        let key_paths = KeyPath::of_each(source.documents_if_parsed(), &offsets);
        let mut lines = LineCounter::new(source.text);
        let mut occurrences: HashMap<_, u32> = HashMap::new();
        let mut sites = Vec::with_capacity(self.all.len());
        for (finding, key_path) in self.all.into_iter().zip(key_paths) {
            let key_path = finding.key_path.unwrap_or(key_path);
            let identity = (finding.workload.clone(), key_path);
            let count = occurrences.entry(identity).or_default();
            let occurrence = *count;
            *count += 1;
            sites.push(Arc::new(Site {
                path: Arc::clone(path),
                line: lines.line_at(finding.offset),
                format: finding.format,
                workload: finding.workload,
                // A person who marks an image wants it updated all the same.
                immutable: finding.immutable
                    && !finding.marker.as_ref().is_some_and(Marker::claims_the_site),
                rival: None,
                selected_by: None,
                is_mention: finding.is_mention,
                stated_version: finding.stated_version,
                subject: finding.subject,
                needs: finding.needs,
                marker: finding.marker.map(Arc::new),
                key_path,
                occurrence,
                place: finding.place,
                digest_target: None,
                obstacle: None,
                replaces_default_pin: false,
                role: source.role.cloned(),
                scanned: None,
            }));
        }
        sites
    }

    fn skip_those_that_feed_other_values(&mut self) {
        for finding in &mut self.all {
            if !finding.place.is_closed() && finding.feeds_other_values() {
                finding.skip(SHARED_ANCHOR);
            }
        }
    }

    /// A map that merges another (`<<`) and sets its own tag still has the other's digest field.
    /// That one field cannot hold the digests of both tags.
    fn skip_those_that_share_a_digest_field(&mut self) {
        let mut users_by_field: HashMap<usize, usize> = HashMap::new();
        for offset in self.all.iter().flat_map(digest_field_offsets) {
            *users_by_field.entry(offset).or_default() += 1;
        }
        let is_shared = |offset: &usize| users_by_field.get(offset).is_some_and(|users| *users > 1);
        for finding in &mut self.all {
            let offsets = digest_field_offsets(finding);
            if offsets.iter().any(is_shared) {
                finding.skip(SHARED_ANCHOR);
            }
        }
    }
}

fn digest_field_offsets(finding: &Finding) -> Vec<usize> {
    match &finding.place {
        WriteTarget::Split(split) => split.digest_field_offsets().flatten().collect(),
        _ => Vec::new(),
    }
}
