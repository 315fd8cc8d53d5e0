//! Reads the values that Flux's markers stand beside.
//!
//! Flux lets the `:name`, `:tag` and `:digest` of one image be separate fields, each with a marker
//! that names the same policy. They become one finding, at the tag.

use std::collections::{BTreeMap, HashMap};

use super::comment::{Comment, Part};
use super::line::{self, MarkedTag};
use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::site::WriteTarget;
use crate::scan::source::Source;
use crate::scan::split::{Field, Split};
use crate::scan::{Subject, paths, reference, value};
use crate::text::yaml::Node;

/// A value of a map, or an item of a list.
#[derive(Clone, Copy)]
struct Scalar<'d> {
    parent: ParentId,
    /// `None` for an item of a list.
    key: Option<Node<'d>>,
    value: Node<'d>,
}

/// Tells one map or list of a file from all the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ParentId {
    offset: usize,
    id: usize,
}

/// A line with a Flux marker. These sort by policy first, and then in the order of the file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct MarkedLine {
    policy: String,
    start: usize,
}

/// The fields of one file that have a Flux marker. It pairs each `:digest` field with a `:tag`
/// field while the markers are applied.
pub struct FluxFields<'d> {
    path: &'d str,
    /// The scalars on the lines that have a marker, by offset. There are none unless the file is
    /// YAML that parses.
    scalars: BTreeMap<usize, Scalar<'d>>,
    /// By policy, what its `:name` fields hold. `None` if they disagree, or one cannot be read.
    image_names: HashMap<String, Option<String>>,
    /// The position of the finding of each `:tag` field that has no `:digest` field yet.
    unpaired_tags: BTreeMap<MarkedLine, usize>,
    /// By policy and map, the start of the line of its `:tag` field.
    tag_lines: HashMap<(String, ParentId), usize>,
}

impl<'d> FluxFields<'d> {
    pub fn new(source: &'d Source, comments: &[Comment]) -> Self {
        let has_flux_marker = comments.iter().any(|comment| comment.marker.flux.is_some());
        let scalars = if has_flux_marker && paths::is_yaml(source.path) {
            scalars_on_lines_of(comments, source)
        } else {
            BTreeMap::new()
        };
        let mut fields = Self {
            path: source.path,
            scalars,
            image_names: HashMap::new(),
            unpaired_tags: BTreeMap::new(),
            tag_lines: HashMap::new(),
        };
        for comment in comments {
            if comment.part == Part::Name {
                fields.note_name(comment);
            }
        }
        fields
    }

    fn note_name(&mut self, comment: &Comment) {
        let name = self
            .marked_scalar(comment)
            .and_then(|scalar| scalar.value.text_at(&[]))
            .map(value::excerpt);
        let entry = self.image_names.entry(policy_of(comment));
        let known = entry.or_insert_with(|| name.clone());
        if *known != name {
            *known = None;
        }
    }

    /// The finding for a marked reference or tag that no format has found.
    pub fn read_marked_value(&self, comment: &Comment) -> Finding {
        if comment.part == Part::Whole {
            return self
                .marked_scalar(comment)
                .and_then(|scalar| reference::in_node(Format::Marker, scalar.value))
                .unwrap_or_else(|| line::whole_reference(comment));
        }
        let mut tag = self.read_tag(comment);
        if let Ok(split) = &mut tag.split {
            // Nothing says how this tag is used. It may be a label, which cannot hold a digest.
            split.can_append = false;
        }
        let offset = tag.offset.clamp(comment.line_start, comment.code_end());
        Finding::split(Format::Marker, offset, tag.split)
    }

    fn read_tag(&self, comment: &Comment) -> MarkedTag {
        let name = self.image_names.get(&policy_of(comment));
        let name = name.and_then(Option::as_deref);
        if let Some(scalar) = self.marked_scalar(comment) {
            return MarkedTag {
                offset: scalar.value.offset(),
                split: Split::of_scalar(name, scalar.key, scalar.value),
            };
        }
        let mut tag = line::bare_tag(self.path, comment, name);
        if let Ok(split) = &mut tag.split
            && is_unquoted_yaml_value(comment, tag.offset)
        {
            split.quote_if_needed();
        }
        tag
    }

    /// Notes that the `:tag` field of this line is the finding at `position`.
    pub fn note_tag(&mut self, tag: &Comment, position: usize) {
        self.unpaired_tags.insert(MarkedLine::of(tag), position);
        if let Some(scalar) = self.marked_scalar(tag) {
            let map = (policy_of(tag), scalar.parent);
            self.tag_lines.insert(map, tag.line_start);
        }
    }

    /// Pairs a `:digest` field with the `:tag` field in its map, and returns that tag's position.
    pub fn take_tag_in_same_map(&mut self, digest: &Comment) -> Option<usize> {
        let parent = self.marked_scalar(digest)?.parent;
        let start = *self.tag_lines.get(&(policy_of(digest), parent))?;
        self.unpaired_tags.remove(&MarkedLine {
            policy: policy_of(digest),
            start,
        })
    }

    /// Pairs a `:digest` field with the nearest `:tag` field of its policy, and returns that tag's
    /// position. In a list of variables the two are in different maps, and must change together all
    /// the same.
    pub fn take_nearest_tag(&mut self, digest: &Comment) -> Option<usize> {
        let here = MarkedLine::of(digest);
        let above = self.unpaired_tags.range(..&here).next_back();
        let below = self.unpaired_tags.range(&here..).next();
        let nearest = [above, below]
            .into_iter()
            .flatten()
            .map(|(line, _)| line)
            .filter(|line| line.policy == here.policy)
            .min_by_key(|line| line.start.abs_diff(here.start))?
            .clone();
        self.unpaired_tags.remove(&nearest)
    }

    /// Makes the `:digest` field of this line the digest field of `finding`.
    pub fn bind_digest(&self, digest: &Comment, finding: &mut Finding) {
        if let WriteTarget::Split(split) = &finding.place {
            let split = self.with_digest_field(Split::clone(split), digest);
            finding.set_split(split);
        }
    }

    fn with_digest_field(&self, mut split: Split, digest: &Comment) -> Result<Split, Subject> {
        const REASON: &str = "its `:digest` field is no YAML value, and would go stale";
        let span = digest.code_span();
        let is_on_line = |field: &Field| field.offset().is_some_and(|start| span.contains(&start));
        let field = if let Some(position) = split.fields.iter().position(is_on_line) {
            // A format has read the field already, but may not have known what it is for.
            Field {
                is_bound: true,
                ..split.fields.remove(position)
            }
        } else if let Some(scalar) = self.marked_scalar(digest) {
            Field::new(":digest", scalar.key, scalar.value).bind(scalar.value)?
        } else {
            return Err(split.subject_as_written().skipped_instead(REASON));
        };
        split.fields.push(field);
        Ok(split)
    }

    /// The last scalar that starts on the marked line, if it ends before the comment.
    fn marked_scalar(&self, comment: &Comment) -> Option<Scalar<'d>> {
        let (offset, scalar) = self.scalars.range(comment.code_span()).next_back()?;
        let end = offset + scalar.value.source().len();
        (end <= comment.code_end()).then_some(*scalar)
    }
}

impl MarkedLine {
    fn of(comment: &Comment) -> Self {
        Self {
            policy: policy_of(comment),
            start: comment.line_start,
        }
    }
}

fn policy_of(comment: &Comment) -> String {
    comment.marker.flux.clone().unwrap_or_default()
}

fn scalars_on_lines_of<'d>(
    comments: &[Comment],
    source: &'d Source,
) -> BTreeMap<usize, Scalar<'d>> {
    let comments_by_start: BTreeMap<usize, &Comment> = comments
        .iter()
        .map(|comment| (comment.line_start, comment))
        .collect();
    let is_on_marked_line = |offset: usize| {
        let nearest = comments_by_start.range(..=offset).next_back();
        nearest.is_some_and(|(_, comment)| comment.code_span().contains(&offset))
    };
    let mut scalars = Vec::new();
    for document in source.documents() {
        for (parent, key, value) in document.scalars() {
            // An empty value has no place of its own, so its key stands in for it.
            let offset = match key {
                Some(key) if value.source().is_empty() => key.offset(),
                _ => value.offset(),
            };
            if !is_on_marked_line(offset) {
                continue;
            }
            let parent = ParentId {
                offset: parent.offset(),
                id: parent.id(),
            };
            scalars.push((offset, Scalar { parent, key, value }));
        }
    }
    BTreeMap::from_iter(scalars)
}

/// Whether the text at `offset` directly follows `key: ` or `- `, as in a template of a YAML file.
fn is_unquoted_yaml_value(comment: &Comment, offset: usize) -> bool {
    let column = offset.saturating_sub(comment.line_start);
    let before = comment.code.get(..column).unwrap_or_default();
    before.ends_with(' ') && before.trim_end().ends_with([':', '-'])
}
