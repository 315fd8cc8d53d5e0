//! Gathers what the formats find in a file, and makes one site of each place.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::slot::Slot;
use super::source::Source;
use super::text::LineCounter;
use super::yaml::{Node, Sharing};
use super::{Format, Site, Subject};

const SHARED: &str = "its anchor also feeds something that is not this image; give the image a value of its own";

/// One use of an image. Through aliases, or through two formats, several can lead to the same place.
pub struct Finding {
    pub format: Format,
    /// The offset in the text of the value that holds the tag.
    pub offset: usize,
    pub workload: Option<Arc<str>>,
    pub immutable: bool,
    pub subject: Subject,
    pub slots: Vec<Slot>,
    shared: Vec<Sharing>,
}

impl Finding {
    pub fn new(format: Format, offset: usize, subject: Subject) -> Self {
        Self { format, offset, workload: None, immutable: false, subject, slots: Vec::new(), shared: Vec::new() }
    }

    /// Adds a slot that lies in a YAML scalar. It is written only if every alias of that scalar is a site too.
    pub fn write_to(&mut self, scalar: Node, slot: Slot) {
        self.slots.push(slot);
        self.shared.extend(scalar.sharing());
    }

    pub fn skip(&mut self, reason: &str) {
        let placeholder = Subject::Malformed { text: String::new(), reason: String::new() };
        self.subject = mem::replace(&mut self.subject, placeholder).skipped(reason);
    }

    /// Takes in another use of the same place. Whatever keeps one from being written keeps both.
    fn absorb(&mut self, other: &mut Self) {
        self.immutable |= other.immutable;
        self.shared.append(&mut other.shared);
        match (&self.subject, &other.subject) {
            (Subject::Image(_), Subject::Skipped { reason, .. }) => self.skip(reason),
            (Subject::Image(_), theirs) if *theirs != self.subject => self.skip(SHARED),
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        self.0.push(finding);
    }

    pub fn skip_all(&mut self, reason: &str) {
        self.0.iter_mut().for_each(|finding| finding.skip(reason));
    }

    /// The sites, in the order of the file. Of the findings at one place, the first gives the format and workload.
    pub fn into_sites(self, source: &Source) -> Vec<Arc<Site>> {
        let mut findings = self.0;
        findings.sort_by_key(|finding| finding.offset);
        findings.dedup_by(|later, first| {
            let same_place = later.offset == first.offset;
            if same_place {
                first.absorb(later);
            }
            same_place
        });
        skip_those_that_feed_others(&mut findings);

        let path: Arc<str> = source.path.into();
        let mut lines = LineCounter::new(source.text);
        let mut sites = Vec::with_capacity(findings.len());
        for (index, Finding { format, offset, workload, immutable, subject, slots, .. }) in
            findings.into_iter().enumerate()
        {
            let slots = if matches!(subject, Subject::Image(_)) { slots.into() } else { Box::default() };
            let (path, line) = (Arc::clone(&path), lines.line_at(offset));
            sites.push(Arc::new(Site { rival: None, path, line, format, workload, immutable, subject, index, slots }));
        }
        sites
    }
}

fn skip_those_that_feed_others(findings: &mut [Finding]) {
    for finding in findings {
        let mut reached: HashMap<usize, HashSet<usize>> = HashMap::new();
        for sharing in &finding.shared {
            reached.entry(sharing.anchor).or_default().extend(sharing.this_use);
        }
        let feeds_others = |sharing: &Sharing| reached.get(&sharing.anchor).map_or(0, HashSet::len) < sharing.uses;
        if finding.shared.iter().any(feeds_others) {
            finding.skip(SHARED);
        }
    }
}
