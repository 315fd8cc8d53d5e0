//! Values files that lie over a `values.yaml`, and where a Helm image map takes its first digest.

use std::collections::HashMap;
use std::iter::successors;
use std::sync::Arc;

use super::partial::Partials;
use super::{Choices, policy};
use crate::image::Name;
use crate::scan::Site;
use crate::scan::clue::Clue;
use crate::scan::formats::helm::{ImageMap, Layer, Naming, TagUse};
use crate::scan::source::{folder, joined, yaml_stem};
use crate::scan::split::{Content, Form, Home, Split};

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

#[derive(Debug, Default)]
pub struct Charts {
    /// By folder.
    folders: HashMap<Box<str>, Folder>,
    /// By the kind and name of an object.
    releases: HashMap<Arc<str>, Partials>,
}

#[derive(Debug, Default)]
struct Folder {
    is_chart: bool,
    /// The folders of its dependencies, by the key of their values.
    subcharts: HashMap<String, String>,
    /// By key, the first of its templates that needs the tag without a digest.
    tag_uses: HashMap<u64, (Arc<str>, TagUse)>,
    base_path: Option<Arc<str>>,
    /// The image maps of its `values.yaml`, by key.
    base: HashMap<u64, Arc<ImageMap>>,
    /// Those of the other values files here and, for a chart, in the folders below and in its parents.
    partials: Partials,
    /// By key, the maps of the other values files here that set a tag.
    retags: HashMap<u64, Vec<(Arc<str>, Arc<ImageMap>)>>,
}

fn is_base(path: &str) -> bool {
    yaml_stem(path).is_some_and(|stem| stem == "values")
}

impl Charts {
    pub fn new<'a>(clues: impl Iterator<Item = (&'a Arc<str>, &'a Clue)>) -> Self {
        let (mut charts, mut in_files, mut tag_uses) = (Self::default(), Vec::new(), Vec::new());
        for (path, clue) in clues {
            match clue {
                Clue::Chart { subcharts } => {
                    let chart = charts.folders.entry(folder(path).into()).or_default();
                    (chart.is_chart, chart.subcharts) = (true, subcharts.iter().cloned().collect());
                }
                Clue::UsesTag { key, kind } => tag_uses.push((path, *key, *kind)),
                Clue::ImageMap(map) => match &map.layer {
                    Layer::Release(release) => {
                        charts.releases.entry(Arc::clone(release)).or_default().add(map.key, path, map)
                    }
                    Layer::File | Layer::Alone => in_files.push((path, map)),
                },
                _ => {}
            }
        }
        in_files.into_iter().for_each(|(path, map)| charts.add_from_file(path, map));
        for (path, key, kind) in tag_uses {
            if let Some(chart) =
                charts.chart_around(path).map(|(name, _)| name).and_then(|it| charts.folders.get_mut(it))
            {
                chart.tag_uses.entry(key).or_insert_with(|| (Arc::clone(path), kind));
            }
        }
        charts
    }

    fn add_from_file(&mut self, path: &Arc<str>, map: &Arc<ImageMap>) {
        if let Some((name, chart)) = self.chart_around(path) {
            let subchart = map.in_subchart.as_ref().map(|(first, key)| {
                (
                    chart.subcharts.get(&**first).cloned().unwrap_or_else(|| joined(name, &format!("charts/{first}"))),
                    *key,
                )
            });
            for (chart, key) in subchart.into_iter().chain([(name.into(), map.key)]) {
                if let Some(chart) = self.folders.get_mut(&*chart).filter(|_| chart != folder(path)) {
                    chart.partials.add(key, path, map);
                }
            }
        }
        let folder = self.folders.entry(folder(path).into()).or_default();
        if is_base(path) {
            folder.base_path = Some(Arc::clone(path));
            folder.base.insert(map.key, Arc::clone(map));
        } else {
            folder.partials.add(map.key, path, map);
            if map.sets_tag {
                folder.retags.entry(map.key).or_default().push((Arc::clone(path), Arc::clone(map)));
            }
        }
    }

    /// The nearest chart that holds this file, and its folder.
    fn chart_around<'p>(&self, path: &'p str) -> Option<(&'p str, &Folder)> {
        let mut upwards = successors(Some(folder(path)), |below| (!below.is_empty()).then(|| folder(below)));
        upwards.find_map(|name| Some((name, self.folders.get(name).filter(|folder| folder.is_chart)?)))
    }

    /// Whether this is a lone `tag` that the values beneath give no image for.
    pub fn is_stray_tag(&self, site: &Site, split: &Split) -> bool {
        split.helm.as_ref().is_some_and(|map| map.is_tentative && self.naming(site, map).repository.is_none())
    }

    pub fn naming(&self, site: &Site, map: &ImageMap) -> Naming {
        self.beneath(&site.path, map).map_or_else(|| map.naming.clone(), |base| map.naming.over(&base.naming))
    }

    /// The path and image of the map beneath this one, if that is about to take its first digest.
    pub fn unpinned_base(&self, site: &Site, map: &ImageMap) -> Option<(Arc<str>, Name)> {
        let base = self.base(&site.path, map).filter(|base| base.has_literal_tag && !base.has_appended_digest)?;
        let path = self.folders.get(folder(&site.path))?.base_path.clone()?;
        Some((path, base.naming.name()?.parse().ok()?))
    }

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
        let beneath = self.beneath(&site.path, map).or_else(|| self.release(map)?.pinned_beneath(map));
        let inherited = beneath.and_then(ImageMap::held_digest).map(|(field, form)| key(field, form));
        let chosen = choices.digest_field.map(|field| match (field, split.field(field).map(|field| &field.content)) {
            ("tag", _) => Home::Tag,
            (_, Some(Content::Digest(_, form))) => key(field, *form),
            _ => key(field, if choices.digest_prefix.unwrap_or(field != "sha") { Form::Whole } else { Form::Hex }),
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
                None if split.opening.is_none() => {
                    Err(format!("`{key}` cannot be inserted here safely; add it yourself, with an empty value"))
                }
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
            Err(format!("{why}; settle it with {}", policy(name, &format!("digestField: {field}"))))
        };
        let folder = self.folders.get(folder(&site.path)).filter(|_| map.is_file());
        let in_chart = folder.is_some_and(|folder| folder.is_chart);
        // A map with only a tag has the fields of the one beneath.
        let lent = base.filter(|_| map.naming.repository.is_none());
        let has = |key| map.has_field(key) || lent.is_some_and(|base| base.has_field(key));
        let usual_field = ["digest", "sha"].into_iter().find(|key| has(key));

        if lent.is_some_and(|base| base.has_appended_digest) && map.digest_fields.is_empty() {
            return Ok(Home::Tag);
        }
        if let Some(field) = map.digest_fields.iter().find(|field| field.digest().is_some()) {
            return ambiguous(&format!("`{}` may be this image's digest or another's", field.key), &field.key);
        }
        if has("sha") {
            return ambiguous("charts disagree on whether `sha` takes `sha256:` (`digestPrefix: true` adds it)", "sha");
        }
        if has("digest") && in_chart && is_base(&site.path) {
            return ambiguous("a digest in a chart's own values would beat every override of the tag", "digest");
        }
        if map.tag_is_version || breaks_on_appended_digest(name) {
            let field = usual_field.unwrap_or(if map.tag_is_version || name.path().ends_with("metrics") {
                "sha"
            } else {
                "digest"
            });
            return ambiguous("this image's usual chart breaks on tag@digest, so see which key it has for one", field);
        }
        let loose = self.retags(site, map).find(|(_, over)| over.has_loose_tag()).map(|(path, _)| path);
        if let Some(path) = loose.or_else(|| self.release(map)?.retagger(map)).filter(|_| has("digest")) {
            return ambiguous(&format!("a digest here would beat the tag that {path} sets"), "tag");
        }
        let partials = folder.filter(|_| is_base(&site.path)).map(|folder| &folder.partials).or(self.release(map));
        if let Some(path) = partials.and_then(|partials| partials.renamer(map)) {
            let why = format!("{path} sets another repository and no tag, so it would get this digest too");
            return ambiguous(&why, usual_field.unwrap_or("tag"));
        }
        let base_is_filled_now = base.is_some_and(|base| {
            !in_chart && base.has_literal_tag && !base.has_appended_digest && base.has_field("digest")
        });
        if has("digest") || base_is_filled_now {
            let form = if choices.digest_prefix == Some(false) { Form::Hex } else { Form::Whole };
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
        ambiguous(&format!("{path} {what}, so have the chart read a `digest` key"), "digest")
    }

    /// The files whose tag would lose to a digest under `field` of this map.
    pub fn beaten(&self, site: &Site, map: &ImageMap, field: &str) -> impl Iterator<Item = &Arc<str>> {
        let retags = self.retags(site, map);
        retags.filter(move |(path, over)| !over.sets(field) && self.base(path, over).is_some()).map(|(path, _)| path)
    }

    /// For a map of a `values.yaml`: those beside it that set a tag at the same key.
    fn retags(&self, site: &Site, map: &ImageMap) -> impl Iterator<Item = &(Arc<str>, Arc<ImageMap>)> {
        let folder = self.folders.get(folder(&site.path)).filter(|_| map.is_file() && is_base(&site.path));
        folder.and_then(|folder| folder.retags.get(&map.key)).into_iter().flatten()
    }

    /// Its [`Self::base`] or, for a map with a name in a folder of a chart, that of the chart's own values.
    fn beneath(&self, path: &str, map: &ImageMap) -> Option<&ImageMap> {
        self.base(path, map).or_else(|| {
            let (name, chart) = self.chart_around(path).filter(|_| map.is_file() && map.naming.repository.is_some())?;
            chart.base.get(&map.key).filter(|_| name != folder(path)).map(Arc::as_ref)
        })
    }

    fn release(&self, map: &ImageMap) -> Option<&Partials> {
        let Layer::Release(release) = &map.layer else { return None };
        self.releases.get(release)
    }

    /// The map at the same key of the `values.yaml` beside this file.
    fn base(&self, path: &str, map: &ImageMap) -> Option<&ImageMap> {
        let folder = self.folders.get(folder(path)).filter(|_| map.is_file() && !is_base(path))?;
        let base = folder.base.get(&map.key)?;
        // `redis-values.yaml` with an image of its own may be for another chart than its neighbour.
        let is_override = folder.is_chart
            || yaml_stem(path).is_some_and(|stem| stem.starts_with("values"))
            || map.naming.repository.as_ref().is_none_or(|own| Some(own) == base.naming.repository.as_ref());
        is_override.then_some(base)
    }
}

/// Mirrors keep the end of the path, so only that is compared.
fn breaks_on_appended_digest(name: &Name) -> bool {
    let mut parts = name.path().rsplit('/');
    let (last, namespace) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    namespace == "ingress-nginx"
        || (last.ends_with("exporter") && (namespace == "prom" || name.path().contains("prometheus")))
        || OTHER_EXPORTERS.iter().any(|exporter| exporter.split_once('/') == Some((namespace, last)))
}
