//! Decides where a Helm image map takes its first digest: after the tag, or in a key of its own.
//!
//! Charts differ in what they read. Where a guess could break a release, the site is skipped with
//! a [`DigestTargetError`] that tells the user how to settle it.

use std::sync::Arc;

use super::{Charts, is_base};
use crate::image::Name;
use crate::scan::Site;
use crate::scan::formats::helm::{ImageMap, TagUse};
use crate::scan::paths::folder;
use crate::scan::split::{Content, DigestTarget, Form, Split};
use crate::survey::link::{Choices, suggested_policy};

/// Their charts in prometheus-community put the tag in a label or add to it. Their names do not
/// say Prometheus.
const OTHER_EXPORTERS: [&str; 8] = [
    "danielqsj/kafka-exporter",
    "justwatch/elasticsearch_exporter",
    "kbudde/rabbitmq-exporter",
    "kube-state-metrics/kube-state-metrics",
    "oliver006/redis_exporter",
    "opstree/druid-exporter",
    "percona/mongodb_exporter",
    "wrouesnel/postgres_exporter",
];

/// Why no place for a map's first digest can be chosen.
#[derive(Debug, thiserror::Error)]
pub enum DigestTargetError {
    #[error(
        "`{key}` holds something else, or has an anchor; leave it empty, or change `digestField`"
    )]
    KeyNotWritable { key: Box<str> },
    #[error("`{key}` cannot be inserted here safely; add it yourself, with an empty value")]
    KeyNotInsertable { key: Box<str> },
    #[error(
        "{doubt}; settle it with {}",
        suggested_policy(image, &format!("digestField: {likely_field}"))
    )]
    Ambiguous {
        doubt: DigestTargetDoubt,
        image: Name,
        likely_field: String,
    },
}

/// Why the place for a digest cannot be guessed.
#[derive(Debug, thiserror::Error)]
pub enum DigestTargetDoubt {
    #[error("`{key}` may be this image's digest or another's")]
    UnknownDigestKey { key: Box<str> },
    #[error("charts disagree on whether `sha` takes `sha256:` (`digestPrefix: true` adds it)")]
    ShaPrefix,
    #[error("a digest in a chart's own values would beat every override of the tag")]
    ChartDefaults,
    #[error("this image's usual chart breaks on tag@digest, so see which key it has for one")]
    ChartNeedsBareTag,
    #[error("a digest here would beat the tag that {path} sets")]
    TagOverridden { path: Arc<str> },
    #[error("{path} sets another repository and no tag, so it would get this digest too")]
    RepositoryOverridden { path: Arc<str> },
    #[error("{path} puts this tag in a label, so have the chart read a `digest` key")]
    TagInLabel { path: Arc<str> },
    #[error(
        "{path} gives this tag to another repository too, so have the chart read a `digest` key"
    )]
    TagShared { path: Arc<str> },
}

impl Charts {
    /// Where a map that has no digest yet takes one, or why that is for a person to say.
    pub fn digest_target(
        &self,
        site: &Site,
        split: &Split,
        map: &ImageMap,
        name: &Name,
        choices: &Choices,
    ) -> Result<DigestTarget, DigestTargetError> {
        let base = self.base(&site.path, map);
        let key = |key: &str, form| DigestTarget::Key(key.into(), form);
        // A digest in the values beneath would beat this tag, unless the same key overrides it.
        let beneath = self
            .beneath(&site.path, map)
            .or_else(|| self.release(map)?.pinned_beneath(map));
        let inherited = beneath
            .and_then(ImageMap::held_digest)
            .map(|(field, form)| key(field, form));
        let chosen = choices.digest_field.map(|field| {
            match (field, split.field(field).map(|field| &field.content)) {
                ("tag", _) => DigestTarget::Tag,
                (_, Some(Content::Digest(_, form))) => key(field, *form),
                _ => key(
                    field,
                    if choices.digest_prefix.unwrap_or(field != "sha") {
                        Form::Whole
                    } else {
                        Form::Hex
                    },
                ),
            }
        });
        let digest_target = match inherited.or(chosen) {
            Some(digest_target) => digest_target,
            None => self.guess(site, map, base, name, choices)?,
        };
        match &digest_target {
            DigestTarget::Key(key, _) => match split.field(key) {
                Some(field) if field.slot.is_none() => {
                    Err(DigestTargetError::KeyNotWritable { key: key.clone() })
                }
                None if split.opening.is_none() => {
                    Err(DigestTargetError::KeyNotInsertable { key: key.clone() })
                }
                _ => Ok(digest_target),
            },
            DigestTarget::Tag => Ok(digest_target),
        }
    }

    fn guess(
        &self,
        site: &Site,
        map: &ImageMap,
        base: Option<&ImageMap>,
        name: &Name,
        choices: &Choices,
    ) -> Result<DigestTarget, DigestTargetError> {
        let ambiguous = |doubt, likely_field: &str| {
            Err(DigestTargetError::Ambiguous {
                doubt,
                image: name.clone(),
                likely_field: likely_field.into(),
            })
        };
        let folder = if map.is_file() {
            self.folders.get(folder(&site.path))
        } else {
            None
        };
        let in_chart = folder.is_some_and(|folder| folder.is_chart);
        // A map with only a tag has the fields of the one beneath.
        let lent = if map.naming.repository.is_none() {
            base
        } else {
            None
        };
        let has = |key| map.has_field(key) || lent.is_some_and(|base| base.has_field(key));
        let usual_field = ["digest", "sha"].into_iter().find(|key| has(key));

        if lent.is_some_and(|base| base.has_appended_digest) && map.digest_fields.is_empty() {
            return Ok(DigestTarget::Tag);
        }
        if let Some(field) = map
            .digest_fields
            .iter()
            .find(|field| field.digest().is_some())
        {
            let key = field.key.clone();
            return ambiguous(DigestTargetDoubt::UnknownDigestKey { key }, &field.key);
        }
        if has("sha") {
            return ambiguous(DigestTargetDoubt::ShaPrefix, "sha");
        }
        if has("digest") && in_chart && is_base(&site.path) {
            return ambiguous(DigestTargetDoubt::ChartDefaults, "digest");
        }
        if map.tag_is_version || breaks_on_appended_digest(name) {
            let likely_has_sha = map.tag_is_version || name.path().ends_with("metrics");
            let likely_field = if likely_has_sha { "sha" } else { "digest" };
            return ambiguous(
                DigestTargetDoubt::ChartNeedsBareTag,
                usual_field.unwrap_or(likely_field),
            );
        }
        let loose = self
            .retags(site, map)
            .find(|(_, over)| over.has_loose_tag())
            .map(|(path, _)| path);
        if has("digest")
            && let Some(path) = loose.or_else(|| self.release(map)?.retagger(map))
        {
            let path = Arc::clone(path);
            return ambiguous(DigestTargetDoubt::TagOverridden { path }, "tag");
        }
        let partials = match folder {
            Some(folder) if is_base(&site.path) => Some(&folder.partials),
            _ => self.release(map),
        };
        if let Some(path) = partials.and_then(|partials| partials.renamer(map)) {
            let path = Arc::clone(path);
            let doubt = DigestTargetDoubt::RepositoryOverridden { path };
            return ambiguous(doubt, usual_field.unwrap_or("tag"));
        }
        let base_is_filled_now = base.is_some_and(|base| {
            !in_chart
                && base.has_literal_tag
                && !base.has_appended_digest
                && base.has_field("digest")
        });
        if has("digest") || base_is_filled_now {
            let form = if choices.digest_prefix == Some(false) {
                Form::Hex
            } else {
                Form::Whole
            };
            return Ok(DigestTarget::Key("digest".into(), form));
        }
        if !map.is_file() {
            return Ok(DigestTarget::Tag);
        }
        let chart = self.chart_around(&site.path);
        let Some((path, kind)) = chart.and_then(|(_, chart)| chart.tag_uses.get(&map.key)) else {
            return Ok(DigestTarget::Tag);
        };
        let path = Arc::clone(path);
        let doubt = match kind {
            TagUse::Label => DigestTargetDoubt::TagInLabel { path },
            TagUse::OtherImage => DigestTargetDoubt::TagShared { path },
        };
        ambiguous(doubt, "digest")
    }
}

/// Mirrors keep the end of the path, so only that is compared.
fn breaks_on_appended_digest(name: &Name) -> bool {
    let mut parts = name.path().rsplit('/');
    let last = parts.next().unwrap_or_default();
    let namespace = parts.next().unwrap_or_default();
    namespace == "ingress-nginx"
        || (last.ends_with("exporter")
            && (namespace == "prom" || name.path().contains("prometheus")))
        || OTHER_EXPORTERS
            .iter()
            .any(|exporter| exporter.split_once('/') == Some((namespace, last)))
}
