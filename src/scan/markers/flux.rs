//! The values that Flux's markers stand beside. A `:tag` and a `:digest` field become one site.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::comment::{Comment, Part};
use super::line;
use crate::config::Format;
use crate::scan::findings::Finding;
use crate::scan::site::Place;
use crate::scan::source::{self, Source};
use crate::scan::split::{Field, Split};
use crate::scan::value;
use crate::text::yaml::Node;

/// A value of a map, or an item of a list.
#[derive(Clone, Copy)]
struct Scalar<'d> {
    /// The same for all that stand in one map.
    parent: (usize, usize),
    key: Option<Node<'d>>,
    value: Node<'d>,
}

pub struct Fields<'d> {
    path: &'d str,
    /// By offset. It is empty unless the file is YAML that parses.
    scalars: BTreeMap<usize, Scalar<'d>>,
    /// By policy, what its `:name` fields hold, if they agree.
    names: HashMap<String, Option<String>>,
    /// By policy and offset, the finding of each `:tag` field that has no `:digest` field yet.
    tags: BTreeMap<(String, usize), usize>,
    tags_by_map: HashMap<(String, (usize, usize)), usize>,
}

impl<'d> Fields<'d> {
    pub fn new<'c>(source: &'d Source, comments: impl Iterator<Item = &'c Comment<'c>>) -> Self {
        let marked: Vec<&Comment> = comments
            .filter(|comment| comment.marker.flux.is_some())
            .collect();
        let documents = if marked.is_empty() || !source::is_yaml(source.path) {
            &[]
        } else {
            source.documents()
        };
        let scalars = documents
            .iter()
            .flat_map(|document| document.scalars())
            .map(|(parent, key, value)| {
                let place = key.filter(|_| value.source().is_empty()).unwrap_or(value);
                (
                    place.offset(),
                    Scalar {
                        parent: (parent.offset(), parent.id()),
                        key,
                        value,
                    },
                )
            });
        let (names, tags, tags_by_map) = Default::default();
        let mut fields = Self {
            path: source.path,
            scalars: scalars.collect(),
            names,
            tags,
            tags_by_map,
        };
        for comment in marked
            .into_iter()
            .filter(|comment| comment.part == Part::Name)
        {
            let name = fields
                .scalar(comment)
                .and_then(|scalar| scalar.value.text_at(&[]))
                .map(value::shown);
            let known = fields
                .names
                .entry(policy(comment))
                .or_insert_with(|| name.clone());
            known.take_if(|known| Some(&*known) != name.as_ref());
        }
        fields
    }

    /// The finding for a marked value that no format has found.
    pub fn finding(&self, comment: &Comment) -> Finding {
        let scalar = self.scalar(comment);
        if comment.part == Part::Whole {
            let whole =
                scalar.and_then(|scalar| value::whole_reference(Format::Marker, scalar.value));
            return whole.unwrap_or_else(|| line::reference(comment.start, comment.code));
        }
        let name = self.names.get(&policy(comment)).and_then(Option::as_deref);
        let (offset, split) = match scalar {
            Some(Scalar { key, value, .. }) => (value.offset(), Split::of_scalar(name, key, value)),
            None => line::tag(self.path, comment.start, comment.code, name),
        };
        let before = comment
            .code
            .get(..offset.saturating_sub(comment.start))
            .unwrap_or_default();
        let is_bare_yaml =
            scalar.is_none() && before.ends_with(' ') && before.trim_end().ends_with([':', '-']);
        let offset = offset.clamp(comment.start, comment.start + comment.code.len());
        Finding::split(
            Format::Marker,
            offset,
            split.map(|split| split.standing_alone(is_bare_yaml)),
        )
    }

    /// Notes that the `:tag` field of this line is `finding`.
    pub fn note_tag(&mut self, comment: &Comment, finding: usize) {
        self.tags.insert((policy(comment), comment.start), finding);
        if let Some(scalar) = self.scalar(comment) {
            self.tags_by_map
                .insert((policy(comment), scalar.parent), comment.start);
        }
    }

    /// The finding of the `:tag` field in the same map as this `:digest` field.
    pub fn tag_beside(&mut self, digest: &Comment) -> Option<usize> {
        let start = self
            .tags_by_map
            .get(&(policy(digest), self.scalar(digest)?.parent))?;
        self.tags.remove(&(policy(digest), *start))
    }

    /// The finding of the nearest `:tag` field, as in a list of variables. The two must change together all the same.
    pub fn tag_near(&mut self, digest: &Comment) -> Option<usize> {
        let here = (policy(digest), digest.start);
        let neighbours = [
            self.tags.range(..&here).next_back(),
            self.tags.range(&here..).next(),
        ];
        let of_policy = neighbours
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .filter(|(policy, _)| *policy == here.0);
        let nearest = of_policy
            .min_by_key(|(_, start)| start.abs_diff(digest.start))?
            .clone();
        self.tags.remove(&nearest)
    }

    /// Makes the `:digest` field of this line a field of `finding`.
    pub fn bind_digest(&self, comment: &Comment, finding: &mut Finding) {
        let Place::Split(split) = &finding.place else {
            return;
        };
        let mut split = Split::clone(split);
        let on_line = |field: &Field| {
            field
                .slot
                .as_ref()
                .is_some_and(|slot| span_of(comment).contains(&slot.span.start))
        };
        let known = split
            .fields
            .iter()
            .position(on_line)
            .map(|index| split.fields.remove(index));
        let field = match (known, self.scalar(comment)) {
            (Some(field), _) => Ok(Field {
                is_bound: true,
                ..field
            }),
            (None, Some(Scalar { key, value, .. })) => {
                Field::new(":digest", key, value).bound(value)
            }
            (None, None) => Err(split
                .subject(split.name.as_deref(), None)
                .skipped_instead("its `:digest` field is no YAML value, and would go stale")),
        };
        finding.set_split(field.map(|field| {
            split.fields.push(field);
            split
        }));
    }

    /// The last scalar that is written wholly before the comment.
    fn scalar(&self, comment: &Comment) -> Option<Scalar<'d>> {
        let span = span_of(comment);
        let (offset, scalar) = self.scalars.range(span.clone()).next_back()?;
        (offset + scalar.value.source().len() < span.end).then_some(*scalar)
    }
}

fn policy(comment: &Comment) -> String {
    comment.marker.flux.clone().unwrap_or_default()
}

pub fn span_of(comment: &Comment) -> Range<usize> {
    comment.start..comment.start + comment.code.len() + 1
}
