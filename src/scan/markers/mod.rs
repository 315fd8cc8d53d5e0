//! Comments that mark a line: ours, and Flux's. A marker adds to the site on its line, or makes one.

mod comment;
mod flux;
mod line;

use comment::{Comment, FLUXS, OURS, Part};
use flux::{Fields, span_of};
use memchr::memmem;

use super::findings::{Finding, Findings};
use super::site::Place;
use super::source::{self, Source};
use super::value;
use crate::config::Format;

/// Markdown shows markers as examples. The rest are never text, and are not even opened.
const UNREAD: &str = "markdown md mdx \
    7z a apk avi avif bin bmp bz2 class db deb dll dmg doc docx dylib eot exe flac gif gz heic ico icns iso jar jpeg jpg \
    mkv mov mp3 mp4 o ogg otf parquet pdf png ppt pptx psd pyc rar rpm so sqlite tar tgz tif tiff ttf war wasm wav \
    webm webp whl woff woff2 xls xlsx xz zip zst";

/// What the markers beside a site say.
#[derive(Debug, Clone, Default)]
pub struct Marker {
    pub ignore: bool,
    pub pause: bool,
    pub policies: Vec<String>,
    /// The `namespace:name` of a Flux marker.
    pub flux: Option<String>,
    /// The name that a bare tag belongs to.
    pub image: Option<String>,
}

impl Marker {
    /// Whether it asks for the policy of this name.
    pub fn names(&self, policy: &str) -> bool {
        self.policies
            .iter()
            .chain(&self.flux)
            .any(|name| name == policy)
    }
}

pub fn wants(path: &str) -> bool {
    !source::has_any_extension(path, UNREAD)
}

/// A quick test on bytes that are not decoded yet.
pub fn might_be_in(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
        || [OURS, FLUXS]
            .iter()
            .any(|word| memmem::find(bytes, word.as_bytes()).is_some())
}

pub fn read(source: &Source, findings: &mut Findings) {
    if !wants(source.path) || !might_be_in(source.text.as_bytes()) {
        return;
    }
    let places = Places::new(&findings.all);
    let mut comments = Vec::new();
    for (comment, next) in comment::all(source.text) {
        match placed(comment, next, &places, &findings.all) {
            Ok(comment) => comments.push(comment),
            Err(stray) => findings.all.push(*stray),
        }
    }
    if !comments.is_empty() && source::is_yaml(source.path) {
        // Only the parse shows whether SOPS has signed the file.
        source.documents();
    }
    let mut marking = Marking {
        path: source.path,
        fields: Fields::new(source, comments.iter()),
        places,
        all: &mut findings.all,
    };
    let (digests, others): (Vec<_>, Vec<_>) = comments
        .iter()
        .partition(|comment| comment.part == Part::Digest);
    others.into_iter().for_each(|comment| marking.mark(comment));
    let alone: Vec<_> = digests
        .into_iter()
        .filter(|comment| !marking.digest_beside_tag(comment))
        .collect();
    alone
        .into_iter()
        .for_each(|comment| marking.digest_alone(comment));
}

/// The offsets at which a marker means a finding, each with that finding's index.
struct Places(Vec<(usize, usize)>);

impl Places {
    fn new(findings: &[Finding]) -> Self {
        let offsets = findings.iter().zip(0..).flat_map(|(it, index)| {
            it.also
                .iter()
                .chain([&it.offset])
                .map(move |at| (*at, index))
        });
        let mut places: Vec<_> = offsets.collect();
        places.sort_unstable();
        Self(places)
    }

    fn on_line(&self, comment: &Comment) -> Vec<usize> {
        let span = span_of(comment);
        let from = self
            .0
            .iter()
            .skip(self.0.partition_point(|(offset, _)| *offset < span.start));
        let mut indices: Vec<usize> = from
            .take_while(|(at, _)| *at < span.end)
            .map(|(_, index)| *index)
            .collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// A marker on a line of its own means the next line only where it can stand nowhere else, or where it keeps us off.
fn placed<'a>(
    comment: Comment<'a>,
    next: Option<(usize, &'a str)>,
    places: &Places,
    findings: &[Finding],
) -> Result<Comment<'a>, Box<Finding>> {
    const REASON: &str =
        "a marker on a line of its own marks nothing; put it at the end of the image's line";
    if !comment.code.trim().is_empty() {
        return Ok(comment);
    }
    let stray = stray(&comment, comment.mistake.as_deref().unwrap_or(REASON));
    let Some((start, code)) = next else {
        return Err(stray.into());
    };
    let moved = Comment {
        start,
        code,
        ..comment
    };
    let mut below = places
        .on_line(&moved)
        .into_iter()
        .filter_map(|index| findings.get(index));
    let keeps_off = moved.restrains();
    // Flux reads the comment above a value that has no key on its line.
    let is_fluxs = moved.marker.flux.is_some() && !code.contains(": ") && !code.ends_with(':');
    if is_fluxs || below.any(|finding| keeps_off || finding.format == Format::Dockerfile) {
        Ok(moved)
    } else {
        Err(stray.into())
    }
}

/// Reports a marker that has no effect.
fn stray(comment: &Comment, reason: &str) -> Finding {
    let text = Some(comment.code)
        .filter(|code| !code.trim().is_empty())
        .unwrap_or("marker");
    let mut finding = Finding::new(
        Format::Marker,
        comment.start + comment.code.len(),
        value::skipped(text, reason),
    );
    finding.marker = Some(Marker::default());
    finding
}

struct Marking<'a, 'd> {
    path: &'d str,
    places: Places,
    fields: Fields<'d>,
    all: &'a mut Vec<Finding>,
}

impl Marking<'_, '_> {
    fn mark(&mut self, comment: &Comment) {
        let mut indices = self.places.on_line(comment);
        let is_guess = |index: &usize| self.all.get(*index).is_some_and(|finding| finding.is_guess);
        if comment.part == Part::Name {
            return indices
                .into_iter()
                .for_each(|index| self.mark_name(index, comment));
        }
        if indices.iter().all(is_guess) {
            let Some(index) = self.create(comment, indices.first().copied()) else {
                return;
            };
            indices = vec![index];
        }
        for index in indices {
            self.attach(index, comment);
            let Some(finding) = self.all.get_mut(index) else {
                continue;
            };
            let is_whole = matches!(finding.place, Place::Whole(_));
            if is_whole && (comment.marker.image.is_some() || comment.part == Part::Tag) {
                finding.skip(
                    "its marker is for a bare tag, but this is a whole reference; mark it as one",
                );
            } else if is_whole && span_of(comment).contains(&finding.offset) {
                finding.vouch_for_anchor();
            } else if comment.part == Part::Tag {
                self.fields.note_tag(comment, index);
            }
        }
    }

    /// Makes the site of a line that no format has understood, in place of any guess at it.
    fn create(&mut self, comment: &Comment, guess: Option<usize>) -> Option<usize> {
        let mut finding = match (&comment.marker.image, &comment.marker.flux) {
            (Some(name), _) => {
                let (offset, split) = line::tag(self.path, comment.start, comment.code, Some(name));
                Finding::split(Format::Marker, offset, split)
            }
            (None, Some(_)) => self.fields.finding(comment),
            (None, None) => line::reference(comment.start, comment.code),
        };
        let is_empty = matches!(finding.place, Place::Closed) && finding.offset == comment.start;
        if is_empty && guess.is_some() {
            return guess;
        }
        if is_empty {
            // With its own marker it would be reported as ignored, while the image that was meant is not.
            finding.marker = Some(Marker::default());
            self.all.push(
                comment
                    .mistake
                    .as_ref()
                    .map_or(finding, |mistake| stray(comment, mistake)),
            );
            return None;
        }
        match guess.and_then(|index| self.all.get_mut(index)) {
            Some(guess) => {
                finding.workload = guess.workload.take();
                *guess = finding;
            }
            None => self.all.push(finding),
        }
        guess.or(self.all.len().checked_sub(1))
    }

    /// A name is never rewritten, so its Flux marker makes no site. What else the comment says still counts.
    fn mark_name(&mut self, index: usize, comment: &Comment) {
        if let Some(finding) = self
            .all
            .get_mut(index)
            .filter(|finding| matches!(finding.place, Place::Whole(_)))
        {
            finding
                .skip("its Flux marker says that this is a name alone, whose tag stands elsewhere");
        }
        if comment.restrains() {
            self.attach(index, comment);
        }
    }

    fn attach(&mut self, index: usize, comment: &Comment) {
        let Some(finding) = self.all.get_mut(index) else {
            return;
        };
        let (marker, new) = (finding.marker.get_or_insert_default(), &comment.marker);
        let flux = new.flux.as_ref().filter(|_| comment.part != Part::Name);
        marker.ignore |= new.ignore;
        marker.pause |= new.pause;
        marker.policies.extend_from_slice(&new.policies);
        let settle = |ours: &mut Option<String>, theirs: Option<&String>| {
            theirs.is_none_or(|theirs| ours.get_or_insert_with(|| theirs.clone()) == theirs)
        };
        if !(settle(&mut marker.flux, flux) && settle(&mut marker.image, new.image.as_ref())) {
            finding.skip("its markers name different policies or images; make them agree");
        }
        if let Some(mistake) = &comment.mistake {
            finding.skip(mistake);
        }
    }

    /// Returns whether the `:digest` field is in a map with its tag.
    fn digest_beside_tag(&mut self, comment: &Comment) -> bool {
        let is_sure = |index: &usize| {
            self.all
                .get(*index)
                .is_some_and(|it| !it.is_guess && !matches!(it.place, Place::Whole(_)))
        };
        let of_format = self.places.on_line(comment).into_iter().find(is_sure);
        let index = self.fields.tag_beside(comment).or(of_format);
        index.inspect(|index| self.bind(comment, *index)).is_some()
    }

    fn digest_alone(&mut self, comment: &Comment) {
        const REASON: &str =
            "a digest with no tag has nothing to follow; mark a `:tag` field of the same policy";
        match self.fields.tag_near(comment) {
            Some(index) => self.bind(comment, index),
            None => self.all.push(stray(comment, REASON)),
        }
    }

    fn bind(&mut self, comment: &Comment, index: usize) {
        self.attach(index, comment);
        self.all
            .get_mut(index)
            .into_iter()
            .for_each(|finding| self.fields.bind_digest(comment, finding));
    }
}
