//! One map of Helm values that spells an image out in parts.

use std::sync::Arc;

use super::{Route, Scope};
use crate::image::Name;
use crate::scan::clue::Clue;
use crate::scan::findings::{Finding, Findings};
use crate::scan::slot::Slot;
use crate::scan::split::{Content, Field, Form, Split};
use crate::scan::value::{self, clipped};
use crate::scan::yaml::Node;
use crate::scan::{Format, Subject};

/// The keys that hold the image's own digest, whichever chart has them.
const DIGEST_KEYS: [&str; 5] = ["digest", "sha", "sha256", "imageDigest", "imageSha"];
const NAME_KEYS: [&str; 5] = ["registry", "repository", "repo", "image", "name"];
/// Charts put these into the name, each in its own way.
const NAME_PARTS: [&str; 7] = ["defaultRegistry", "hub", "imageRegistry", "namespace", "org", "prefix", "project"];
/// Charts add these to the tag or the name, so what is written is not what runs.
const SUFFIXES: [&str; 6] = ["chroot", "distroless", "flavor", "suffix", "tagSuffix", "variant"];
/// Beside these, `repository` and `tag` are git's or a chart's.
const NOT_IMAGES: [&str; 7] = ["branch", "chart", "commit", "ref", "revision", "targetRevision", "url"];
/// A map with more keys is not read whole, so nothing is inserted in it.
const MOST_KEYS: usize = 64;

/// What a map says of its image, apart from the tag. Another values file may build on it.
#[derive(Debug)]
pub struct ImageMap {
    /// Stands for the keys that lead to it.
    pub key: u64,
    /// It is in a values file, not inside an object.
    pub is_file: bool,
    /// Nothing but a `tag` key suggests an image, so it is one only if the values beneath say so.
    pub is_tentative: bool,
    pub naming: Naming,
    /// It has a `tag` key, even an empty one, which overrides the tag beneath.
    pub sets_tag: bool,
    pub has_appended_digest: bool,
    /// Those that hold a digest, and those that are named for one.
    pub digest_fields: Vec<Field>,
    /// The Prometheus operator reads a version from this tag.
    pub tag_is_version: bool,
}

/// The parts of an image's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Naming {
    global_registry: Option<String>,
    /// An empty one overrides that of the values beneath.
    registry: Option<String>,
    pub repository: Option<String>,
    /// A key that may be a part of the name as well.
    unclear: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'d> {
    pub name: &'d str,
    pub key: Node<'d>,
    pub value: Node<'d>,
}

/// The entries of a map, or Argo CD parameters that amount to one.
pub(super) struct Keys<'d> {
    pub map: Option<Node<'d>>,
    pub entries: Vec<Entry<'d>>,
}

impl ImageMap {
    pub fn has_field(&self, key: &str) -> bool {
        self.digest_fields.iter().any(|field| &*field.key == key)
    }

    /// The key that holds its digest, and in which form.
    pub fn held_digest(&self) -> Option<(&str, Form)> {
        let held = self.digest_fields.iter().filter_map(|field| match field.content {
            Content::Digest(_, form) => Some((&*field.key, form)),
            Content::Empty | Content::Other => None,
        });
        held.min_by_key(|(key, _)| !DIGEST_KEYS.contains(key))
    }
}

impl Naming {
    /// These parts, with those of `base` where they have none, as Helm merges values.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            global_registry: self.global_registry.as_ref().or(base.global_registry.as_ref()).cloned(),
            registry: self.registry.as_ref().or(base.registry.as_ref()).cloned(),
            repository: self.repository.as_ref().or(base.repository.as_ref()).cloned(),
            unclear: self.unclear.or(base.unclear),
        }
    }

    /// The name, or the best guess at it if there is a [`Self::doubt`].
    pub fn name(&self) -> Option<String> {
        let repository = self.repository.as_deref()?;
        Some(match self.registry() {
            Some(registry) if !has_host(repository) => format!("{}/{repository}", registry.trim_end_matches('/')),
            _ => repository.into(),
        })
    }

    pub fn doubt(&self) -> Option<String> {
        match self.unclear {
            Some(key) => Some(format!("`{key}` may be a part of the image's name")),
            None => (self.registry().is_some() && self.repository.as_deref().is_some_and(has_host))
                .then(|| "a registry is set, but the repository names one too".into()),
        }
    }

    fn registry(&self) -> Option<&str> {
        self.global_registry.as_deref().or(self.registry.as_deref()).filter(|registry| !registry.is_empty())
    }
}

fn has_host(name: &str) -> bool {
    name.split_once('/').is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']))
}

impl<'d> Keys<'d> {
    pub fn of_map(map: Node<'d>) -> Self {
        let own = map.pairs().take(MOST_KEYS);
        let known = [&["tag", "imageTag"][..], &DIGEST_KEYS, &NAME_KEYS, &NAME_PARTS, &SUFFIXES].concat();
        let mut entries: Vec<Entry> = Vec::new();
        for (key, value) in own.chain(known.into_iter().filter_map(|name| map.entry(name))) {
            let name = key.text().map(clipped).filter(|name| entries.iter().all(|entry| entry.name != *name));
            entries.extend(name.map(|name| Entry { name, key, value }));
        }
        Self { map: Some(map).filter(|map| map.pairs().nth(MOST_KEYS).is_none()), entries }
    }

    fn get(&self, name: &str) -> Option<Entry<'d>> {
        self.entries.iter().copied().find(|entry| entry.name == name)
    }

    /// A scalar, even an empty one, or what another program will make one.
    fn scalar(&self, name: &str) -> Option<Entry<'d>> {
        self.get(name).filter(|entry| entry.value.text().is_some() || entry.value.is_computed())
    }

    fn filled(&self, name: &str) -> Option<Entry<'d>> {
        self.scalar(name).filter(|entry| !matches!(&*entry.text(), "" | "false"))
    }
}

impl Entry<'_> {
    fn text(&self) -> String {
        match self.value.is_computed() {
            true => format!("<{}>", self.name),
            false => value::shown(self.value.text_at(&[]).unwrap_or_default()),
        }
    }
}

/// Reports the map's site, if it is an image map, and returns whether it is one.
pub(super) fn read(keys: &Keys, route: Route, scope: &Scope, findings: &mut Findings) -> bool {
    let takes_name = route.names_image() || keys.filled("registry").is_some();
    let names = ["repository", "image", "repo", "name"]
        .into_iter()
        .filter(|key| takes_name || matches!(*key, "repository" | "image"));
    let names: Vec<Entry> = names.filter_map(|key| keys.filled(key)).collect();
    let (name, tag) = (names.first().copied(), keys.scalar("tag"));
    let mut naming = naming(keys, &names, route, scope);
    let written = naming.repository.clone().unwrap_or_default();
    if written.contains("://")
        || written.starts_with("git@")
        || written.ends_with(".git")
        || value::is_picture(&written)
    {
        return false;
    }
    // `image: name:tag` is a whole reference, unless a registry beside it is to go before it.
    if let Some(name) = name.filter(|name| name.name == "image" && keys.filled("tag").is_none())
        && let Subject::Image(image) = value::subject_of(&written)
        && image.tag().is_some()
    {
        let span = name.value.locate(image.typed_name().len() + 1..written.len());
        naming.repository = Some(image.typed_name().into());
        let Some(span) = span.filter(|_| keys.filled("registry").is_some() && naming.doubt().is_none()) else {
            return false;
        };
        let tag = written.get(image.typed_name().len() + 1..).unwrap_or_default();
        let split = Split::new(naming.name().as_deref(), tag, Some(Slot::bare(span)));
        let mut finding = Finding::split(Format::Helm, name.value.offset(), split).also_at(name.value);
        finding.writes(name.value);
        findings.add(finding);
        findings.claim_name(name.value);
        return true;
    }
    if let Some((name, tag)) =
        name.zip(keys.filled("imageTag")).filter(|(name, _)| name.name == "image" && tag.is_none())
    {
        let reason = format!(
            "charts use `imageTag` in many ways; if this one takes tag@digest there, add `# tagpin: image={written}`"
        );
        let subject = value::subject_of(&format!("{written}:{}", tag.text())).skipped(&reason);
        findings.add(Finding::guess(Format::Helm, tag.value.offset(), subject));
        findings.claim_name(name.value);
        return true;
    }
    let is_image = match route.names_image() {
        true => tag.is_some() || name.is_some() || keys.filled("digest").is_some(),
        false => {
            tag.is_some()
                && (written.parse::<Name>().is_ok() || value::is_templated(&written))
                && !is_source(keys, route)
        }
    };
    let is_tag = |tag: Entry| tag.value.sharing().is_none() && Split::of_scalar(None, Some(tag.key), tag.value).is_ok();
    if is_image || (scope.is_file && name.is_none() && tag.is_some_and(is_tag)) {
        report(keys, name, naming, route, scope, findings);
    }
    is_image
}

fn is_source(keys: &Keys, route: Route) -> bool {
    let key = route.key.to_ascii_lowercase();
    keys.filled("image").or(keys.filled("registry")).or(keys.get("pullPolicy")).is_none()
        && (matches!(&*key, "chart" | "git" | "github" | "gitlab" | "repo" | "source")
            || NOT_IMAGES.iter().any(|key| keys.get(key).is_some()))
}

fn naming(keys: &Keys, names: &[Entry], route: Route, scope: &Scope) -> Naming {
    let repository = names.first().map(Entry::text);
    // Some charts join `repository` and `name`; in others, one stands in for the other.
    let is_repeated =
        |entry: &&Entry| repository.as_ref().is_some_and(|whole| whole.ends_with(&format!("/{}", entry.text())));
    let second =
        names.iter().skip(1).find(|entry| !is_repeated(entry) && (entry.name != "name" || route.names_image()));
    let second = second.and_then(|entry| NAME_KEYS.into_iter().find(|key| *key == entry.name));
    let part = NAME_PARTS.into_iter().find(|key| keys.filled(key).is_some() && (route.names_image() || *key == "hub"));
    let own = keys.scalar("registry").map(|entry| entry.text());
    let (registry, rival) = match (own, &scope.default_registry) {
        (Some(own), Some(default)) if !own.is_empty() && own != *default => (Some(own), Some("global.image.registry")),
        (own, default) => (own.clone().filter(|own| !own.is_empty()).or(default.clone()).or(own), None),
    };
    Naming { global_registry: scope.global_registry.clone(), registry, repository, unclear: second.or(part).or(rival) }
}

fn describe(keys: &Keys, naming: Naming, tag: Option<&str>, route: Route, scope: &Scope) -> ImageMap {
    let fields = keys.entries.iter().map(|entry| Field::new(entry.name, Some(entry.key), entry.value));
    ImageMap {
        key: route.hash,
        is_file: scope.is_file,
        is_tentative: naming.repository.is_none() && !route.names_image(),
        naming,
        sets_tag: keys.get("tag").is_some(),
        has_appended_digest: tag.is_some_and(|tag| tag.contains('@')),
        digest_fields: fields.filter(|it| it.digest().is_some() || DIGEST_KEYS.contains(&&*it.key)).collect(),
        tag_is_version: matches!(route.parent, "alertmanagerSpec" | "prometheusSpec" | "thanosRulerSpec"),
    }
}

fn report(keys: &Keys, name: Option<Entry>, naming: Naming, route: Route, scope: &Scope, findings: &mut Findings) {
    let (tag, full_name) = (keys.filled("tag"), naming.name());
    let map = Arc::new(describe(keys, naming, tag.map(|tag| tag.text()).as_deref(), route, scope));
    findings.clues.extend(scope.is_file.then(|| Clue::ImageMap(Arc::clone(&map))));
    let digests = || DIGEST_KEYS.into_iter().filter_map(|key| keys.scalar(key));
    let holder = tag.or(keys.scalar("tag").filter(|_| name.is_some())).or(name).or(keys.filled("digest"));
    let Some(holder) = holder else { return };
    let split = match tag {
        Some(tag) => split(keys, tag, full_name.as_deref(), route).map(|split| split.in_helm(map)),
        None => Err(tagless(full_name.as_deref().unwrap_or_default(), &map)),
    };
    // An empty value has no place of its own.
    let place = if holder.value.source().is_empty() { holder.key } else { holder.value };
    let mut finding = Finding::split(Format::Helm, place.offset(), split).also_at(holder.value).also_at(holder.key);
    for entry in name.into_iter().chain(keys.scalar("registry")).chain(digests()) {
        finding = finding.also_at(entry.key);
    }
    finding.also.extend(route.offset);
    tag.into_iter().chain(digests().filter(|it| !it.text().is_empty())).for_each(|it| finding.writes(it.value));
    findings.add(finding);
    name.into_iter().filter(|name| name.name == "image").for_each(|name| findings.claim_name(name.value));
}

fn tagless(name: &str, map: &ImageMap) -> Subject {
    let reason = match map.digest_fields.iter().any(|field| field.digest().is_some()) {
        true => "it has a digest but no tag to follow; set `tag`",
        false => "this map has no tag, so the chart chooses one; set `tag` to pin it",
    };
    Subject::Skipped { text: name.into(), image: name.parse().ok(), reason: reason.into() }
}

fn split(keys: &Keys, tag: Entry, name: Option<&str>, route: Route) -> Result<Split, Subject> {
    let mut split = Split::of_scalar(name, Some(tag.key), tag.value)?;
    if let Some(key) = SUFFIXES.into_iter().find(|key| route.names_image() && keys.filled(key).is_some()) {
        let reason = format!("the chart may add `{key}` to the tag or name; write the whole of them out instead");
        return Err(split.subject(name, None).skipped(&reason));
    }
    for entry in keys.entries.iter().filter(|entry| entry.name != "tag") {
        let field = Field::new(entry.name, Some(entry.key), entry.value);
        let text = entry.text();
        // `sha` can be a commit's too.
        let is_meant = entry.name == "digest" || text.contains(['$', '{', '<', ':']);
        let is_digest = DIGEST_KEYS.contains(&entry.name)
            && match field.content {
                Content::Empty => false,
                Content::Digest(..) => true,
                Content::Other => is_meant && keys.filled(entry.name).is_some(),
            };
        split.fields.push(if is_digest { field.bound(entry.value)? } else { field });
    }
    split.opening = keys.map.and_then(|map| map.opening_after(tag.key, tag.value));
    Ok(split)
}
