//! Where a Helm image map takes its first digest.

use super::{Charts, is_base};
use crate::image::Name;
use crate::scan::Site;
use crate::scan::formats::helm::{ImageMap, TagUse};
use crate::scan::source::folder;
use crate::scan::split::{Content, Form, Home, Split};
use crate::survey::link::{Choices, policy};

/// Their charts in prometheus-community put the tag in a label or add to it. Their names do not say Prometheus.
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

impl Charts {
    /// Where a map that has no digest yet takes one, or why that is for a person to say.
    pub fn home(
        &self,
        site: &Site,
        split: &Split,
        map: &ImageMap,
        name: &Name,
        choices: &Choices,
    ) -> Result<Home, String> {
        let base = self.base(&site.path, map);
        let key = |key: &str, form| Home::Key(key.into(), form);
        // A digest in the values beneath would beat this tag, unless the same key overrides it.
        let beneath = self
            .beneath(&site.path, map)
            .or_else(|| self.release(map)?.pinned_beneath(map));
        let inherited = beneath
            .and_then(ImageMap::held_digest)
            .map(|(field, form)| key(field, form));
        let chosen = choices.digest_field.map(|field| {
            match (field, split.field(field).map(|field| &field.content)) {
                ("tag", _) => Home::Tag,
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
        let home = match inherited.or(chosen) {
            Some(home) => home,
            None => self.guess(site, map, base, name, choices)?,
        };
        match &home {
            Home::Key(key, _) => match split.field(key) {
                Some(field) if field.slot.is_none() => Err(format!(
                    "`{key}` holds something else, or has an anchor; leave it empty, or change `digestField`"
                )),
                None if split.opening.is_none() => Err(format!(
                    "`{key}` cannot be inserted here safely; add it yourself, with an empty value"
                )),
                _ => Ok(home),
            },
            Home::Tag => Ok(home),
        }
    }

    fn guess(
        &self,
        site: &Site,
        map: &ImageMap,
        base: Option<&ImageMap>,
        name: &Name,
        choices: &Choices,
    ) -> Result<Home, String> {
        let ambiguous = |why: &str, field: &str| {
            Err(format!(
                "{why}; settle it with {}",
                policy(name, &format!("digestField: {field}"))
            ))
        };
        let folder = self
            .folders
            .get(folder(&site.path))
            .filter(|_| map.is_file());
        let in_chart = folder.is_some_and(|folder| folder.is_chart);
        // A map with only a tag has the fields of the one beneath.
        let lent = base.filter(|_| map.naming.repository.is_none());
        let has = |key| map.has_field(key) || lent.is_some_and(|base| base.has_field(key));
        let usual_field = ["digest", "sha"].into_iter().find(|key| has(key));

        if lent.is_some_and(|base| base.has_appended_digest) && map.digest_fields.is_empty() {
            return Ok(Home::Tag);
        }
        if let Some(field) = map
            .digest_fields
            .iter()
            .find(|field| field.digest().is_some())
        {
            return ambiguous(
                &format!("`{}` may be this image's digest or another's", field.key),
                &field.key,
            );
        }
        if has("sha") {
            return ambiguous(
                "charts disagree on whether `sha` takes `sha256:` (`digestPrefix: true` adds it)",
                "sha",
            );
        }
        if has("digest") && in_chart && is_base(&site.path) {
            return ambiguous(
                "a digest in a chart's own values would beat every override of the tag",
                "digest",
            );
        }
        if map.tag_is_version || breaks_on_appended_digest(name) {
            let field =
                usual_field.unwrap_or(if map.tag_is_version || name.path().ends_with("metrics") {
                    "sha"
                } else {
                    "digest"
                });
            return ambiguous(
                "this image's usual chart breaks on tag@digest, so see which key it has for one",
                field,
            );
        }
        let loose = self
            .retags(site, map)
            .find(|(_, over)| over.has_loose_tag())
            .map(|(path, _)| path);
        if let Some(path) = loose
            .or_else(|| self.release(map)?.retagger(map))
            .filter(|_| has("digest"))
        {
            return ambiguous(
                &format!("a digest here would beat the tag that {path} sets"),
                "tag",
            );
        }
        let partials = folder
            .filter(|_| is_base(&site.path))
            .map(|folder| &folder.partials)
            .or(self.release(map));
        if let Some(path) = partials.and_then(|partials| partials.renamer(map)) {
            let why = format!(
                "{path} sets another repository and no tag, so it would get this digest too"
            );
            return ambiguous(&why, usual_field.unwrap_or("tag"));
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
            return Ok(Home::Key("digest".into(), form));
        }
        let chart = self.chart_around(&site.path).filter(|_| map.is_file());
        let Some((path, kind)) = chart.and_then(|(_, chart)| chart.tag_uses.get(&map.key)) else {
            return Ok(Home::Tag);
        };
        let what = match kind {
            TagUse::Label => "puts this tag in a label",
            TagUse::OtherImage => "gives this tag to another repository too",
        };
        ambiguous(
            &format!("{path} {what}, so have the chart read a `digest` key"),
            "digest",
        )
    }
}

/// Mirrors keep the end of the path, so only that is compared.
fn breaks_on_appended_digest(name: &Name) -> bool {
    let mut parts = name.path().rsplit('/');
    let (last, namespace) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    namespace == "ingress-nginx"
        || (last.ends_with("exporter")
            && (namespace == "prom" || name.path().contains("prometheus")))
        || OTHER_EXPORTERS
            .iter()
            .any(|exporter| exporter.split_once('/') == Some((namespace, last)))
}
