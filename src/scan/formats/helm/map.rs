//! One map of Helm values that spells an image out in parts.

use std::sync::Arc;

use super::image::{DIGEST_KEYS, ImageMap, Layer, Naming};
use super::{Route, Scope};
use crate::config::Format;
use crate::image::{Name, Reference};
use crate::scan::Subject;
use crate::scan::clue::Clue;
use crate::scan::findings::{Finding, Findings};
use crate::scan::split::{Content, Field, Split};
use crate::scan::value::{self, clipped};
use crate::text::Slot;
use crate::text::yaml::Node;

const NAME_KEYS: [&str; 5] = ["registry", "repository", "repo", "image", "name"];
/// Charts put these into the name, each in its own way.
const NAME_PARTS: [&str; 7] = [
    "defaultRegistry",
    "hub",
    "imageRegistry",
    "namespace",
    "org",
    "prefix",
    "project",
];
/// Charts add these to the tag or the name, so what is written is not what runs.
const SUFFIXES: [&str; 6] = [
    "chroot",
    "distroless",
    "flavor",
    "suffix",
    "tagSuffix",
    "variant",
];
/// Beside these, `repository` and `tag` are git's or a chart's.
const NOT_IMAGES: [&str; 6] = [
    "branch",
    "chart",
    "commit",
    "ref",
    "revision",
    "targetRevision",
];
/// A map with more keys is not read whole, so nothing is inserted in it.
const MOST_KEYS: usize = 64;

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

impl<'d> Keys<'d> {
    pub fn of_map(map: Node<'d>) -> Self {
        let own = map.pairs().take(MOST_KEYS);
        let known = [
            &["tag", "imageTag", "useDigest"][..],
            &DIGEST_KEYS,
            &NAME_KEYS,
            &NAME_PARTS,
            &SUFFIXES,
        ]
        .concat();
        let mut entries: Vec<Entry> = Vec::new();
        for (key, value) in own.chain(known.into_iter().filter_map(|name| map.entry(name))) {
            let name = key
                .text()
                .map(clipped)
                .filter(|name| entries.iter().all(|entry| entry.name != *name));
            entries.extend(name.map(|name| Entry { name, key, value }));
        }
        Self {
            map: Some(map).filter(|map| map.pairs().nth(MOST_KEYS).is_none()),
            entries,
        }
    }

    fn get(&self, name: &str) -> Option<Entry<'d>> {
        self.entries
            .iter()
            .copied()
            .find(|entry| entry.name == name)
    }

    /// A scalar, even an empty one, or what another program will make one.
    fn scalar(&self, name: &str) -> Option<Entry<'d>> {
        self.get(name)
            .filter(|entry| entry.value.text().is_some() || entry.value.is_computed())
    }

    fn filled(&self, name: &str) -> Option<Entry<'d>> {
        self.scalar(name)
            .filter(|entry| !matches!(&*entry.text(), "" | "false"))
    }

    /// Whether it has a key that only an image would have.
    fn tell_of_image(&self) -> bool {
        self.filled("image")
            .or(self.filled("registry"))
            .or(self.get("pullPolicy"))
            .is_some()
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
    if let Some(whole) = name.filter(|name| name.name == "image" && keys.filled("tag").is_none())
        && let Subject::Image(image) = value::subject_of(&written)
        && image.tag().is_some()
    {
        naming.repository = Some(image.typed_name().into());
        let has_registry = keys.filled("registry").is_some() && naming.doubt().is_none();
        return has_registry
            && report_after_registry(whole, image.typed_name().len() + 1, &naming, findings);
    }
    if tag.is_none() && report_image_tag(keys, findings) {
        return true;
    }
    let is_image = match route.names_image() {
        true => tag.is_some() || name.is_some() || keys.filled("digest").is_some(),
        false => {
            tag.is_some()
                && (written.parse::<Name>().is_ok() || value::is_templated(&written))
                && !is_source(keys, route)
                && (!has_unclear_url(keys, route) || is_sound(keys, route))
        }
    };
    let is_tag = |tag: Entry| {
        tag.value.sharing().is_none() && Split::of_scalar(None, Some(tag.key), tag.value).is_ok()
    };
    let may_be_image = || scope.layer == Layer::File || possible_name(keys, route).is_some();
    if is_image || (name.is_none() && tag.is_some_and(is_tag) && may_be_image()) {
        report(keys, name, naming, route, scope, findings);
    }
    is_image
}

/// `registry` beside `image: name:tag`. Returns whether the tag, which starts at `start`, can be written.
fn report_after_registry(
    whole: Entry,
    start: usize,
    naming: &Naming,
    findings: &mut Findings,
) -> bool {
    let text = whole.value.text().unwrap_or_default().trim_end();
    let Some((tag, span)) = text.get(start..).zip(whole.value.locate(start..text.len())) else {
        return false;
    };
    let split = Split::new(naming.name().as_deref(), tag, Some(Slot::bare(span)));
    let mut finding =
        Finding::split(Format::Helm, whole.value.offset(), split).also_at(whole.value);
    finding.writes(whole.value);
    findings.add(finding);
    findings.claim_name(whole.value);
    true
}

/// `imageTag` beside a name, which is left to a marker. Returns whether the map has both.
fn report_image_tag(keys: &Keys, findings: &mut Findings) -> bool {
    let name = ["image", "imageName", "imageRepository"]
        .into_iter()
        .find_map(|key| keys.filled(key));
    let Some((name, tag)) = name.zip(keys.filled("imageTag")) else {
        return false;
    };
    let reason = format!(
        "charts use `imageTag` in many ways; if this one takes tag@digest there, add `# tagpin: image={}`",
        name.text()
    );
    let subject = value::subject_of(&format!("{}:{}", name.text(), tag.text())).skipped(&reason);
    findings.add(Finding::guess(Format::Helm, tag.value.offset(), subject));
    findings.claim_name(name.value);
    true
}

fn is_source(keys: &Keys, route: Route) -> bool {
    let key = route.key.to_ascii_lowercase();
    !keys.tell_of_image()
        && (matches!(
            &*key,
            "chart" | "git" | "github" | "gitlab" | "repo" | "source"
        ) || NOT_IMAGES.iter().any(|key| keys.get(key).is_some()))
}

/// It may be the registry's, git's or the application's own.
fn has_unclear_url(keys: &Keys, route: Route) -> bool {
    keys.get("url").is_some() && !route.names_image() && !keys.tell_of_image()
}

/// Much has a `name` and a `tag`, so something more must suggest an image: a path, a version or a `pullPolicy`.
fn possible_name(keys: &Keys, route: Route) -> Option<String> {
    let (name, tag) = (keys.filled("name")?.text(), keys.filled("tag")?.text());
    let is_version = tag == "latest"
        || tag
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit());
    let suggests = name.contains('/') || is_version || keys.tell_of_image();
    (suggests && name.parse::<Name>().is_ok() && !is_source(keys, route) && is_sound(keys, route))
        .then_some(name)
}

/// A map that may be no image is worth a line in the report, but must never fail a run.
fn is_sound(keys: &Keys, route: Route) -> bool {
    keys.filled("tag")
        .is_some_and(|tag| split(keys, tag, None, route).is_ok())
}

fn naming(keys: &Keys, names: &[Entry], route: Route, scope: &Scope) -> Naming {
    let repository = names.first().map(Entry::text);
    // Some charts join `repository` and `name`; in others, one stands in for the other.
    let is_repeated = |entry: &&Entry| {
        repository
            .as_ref()
            .is_some_and(|whole| whole.ends_with(&format!("/{}", entry.text())))
    };
    let second = names
        .iter()
        .skip(1)
        .find(|entry| !is_repeated(entry) && (entry.name != "name" || route.names_image()));
    let last_part = second.map(|entry| entry.text().into());
    let second = second.and_then(|entry| NAME_KEYS.into_iter().find(|key| *key == entry.name));
    let part = NAME_PARTS
        .into_iter()
        .find(|key| keys.filled(key).is_some() && (route.names_image() || *key == "hub"));
    let part = part.or((repository.is_some() && has_unclear_url(keys, route)).then_some("url"));
    let own = keys.scalar("registry").map(|entry| entry.text());
    let (registry, rival) = match (own, &scope.default_registry) {
        (Some(own), Some(default)) if !own.is_empty() && own != *default => {
            (Some(own), Some("global.image.registry"))
        }
        (own, default) => (
            own.clone()
                .filter(|own| !own.is_empty())
                .or(default.clone())
                .or(own),
            None,
        ),
    };
    let is_bare = repository.as_ref().is_some_and(|name| !name.contains('/'));
    // A digest that is there has settled it.
    let is_bare = is_bare
        && keys
            .entries
            .iter()
            .all(|entry| !entry.text().contains("sha256:"));
    let loose = scope
        .loose_registry
        .filter(|_| is_bare && registry.is_none() && scope.global_registry.is_none());
    let unclear = second.or(part).or(rival).or(loose);
    Naming {
        global_registry: scope.global_registry.clone(),
        registry,
        repository,
        unclear,
        last_part,
    }
}

fn describe(
    keys: &Keys,
    naming: Naming,
    tag: Option<&str>,
    route: Route,
    scope: &Scope,
) -> ImageMap {
    // An override may be given this key, and it is written there without quotes.
    let is_plain = |key: &str| {
        !key.is_empty()
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    // A tag or a name can be 64 hexadecimal digits too.
    let others = keys.entries.iter().filter(|entry| {
        is_plain(entry.name) && entry.name != "tag" && !NAME_KEYS.contains(&entry.name)
    });
    let fields = others.map(|entry| Field::new(entry.name, Some(entry.key), entry.value));
    let (digest_fields, rest): (Vec<_>, Vec<_>) =
        fields.partition(|it| it.digest().is_some() || DIGEST_KEYS.contains(&&*it.key));
    let is_tentative = naming.repository.is_none() && !route.names_image();
    ImageMap {
        key: route.hash,
        in_subchart: route
            .in_subchart
            .filter(|_| scope.layer == Layer::File)
            .map(|(first, key)| (first.into(), key)),
        layer: scope.layer.clone(),
        is_tentative,
        possible_name: is_tentative.then(|| possible_name(keys, route)).flatten(),
        naming,
        sets_tag: keys.get("tag").is_some(),
        has_literal_tag: tag.is_some_and(|tag| Split::new(None, tag, None).is_ok()),
        has_appended_digest: tag.is_some_and(|tag| tag.contains('@')),
        digest_fields,
        empty_keys: rest
            .into_iter()
            .filter(|it| it.content == Content::Empty)
            .map(|it| it.key)
            .collect(),
        tag_is_version: matches!(
            route.parent,
            "alertmanagerSpec" | "prometheusSpec" | "thanosRulerSpec"
        ),
    }
}

fn report(
    keys: &Keys,
    name: Option<Entry>,
    naming: Naming,
    route: Route,
    scope: &Scope,
    findings: &mut Findings,
) {
    let (tag, full_name) = (keys.filled("tag"), naming.name());
    let map = Arc::new(describe(
        keys,
        naming,
        tag.map(|tag| tag.text()).as_deref(),
        route,
        scope,
    ));
    findings
        .clues
        .extend(map.is_clue().then(|| Clue::ImageMap(Arc::clone(&map))));
    let digests = || DIGEST_KEYS.into_iter().filter_map(|key| keys.scalar(key));
    let holder = tag
        .or(keys.scalar("tag").filter(|_| name.is_some()))
        .or(name)
        .or(keys.filled("digest"));
    let Some(holder) = holder else { return };
    // With no values beneath to bear it out, a marker knows better what it is.
    let is_guess =
        (map.is_tentative && !map.is_file()) || (name.is_some() && has_unclear_url(keys, route));
    let possible_name = keys.filled("name").filter(|_| map.possible_name.is_some());
    let split = match tag {
        Some(tag) => split(keys, tag, full_name.as_deref(), route).map(|split| split.in_helm(map)),
        None => Err(tagless(
            keys,
            full_name.as_deref().unwrap_or_default(),
            &map,
        )),
    };
    // An empty value has no place of its own.
    let place = if holder.value.source().is_empty() {
        holder.key
    } else {
        holder.value
    };
    let mut finding = Finding::split(Format::Helm, place.offset(), split)
        .also_at(holder.value)
        .also_at(holder.key);
    for entry in name
        .or(possible_name)
        .into_iter()
        .chain(keys.scalar("registry"))
        .chain(digests())
    {
        finding = finding.also_at(entry.key);
    }
    finding.also.extend(route.offset);
    finding.is_guess = is_guess;
    tag.into_iter()
        .chain(digests().filter(|it| !it.text().is_empty()))
        .for_each(|it| finding.writes(it.value));
    findings.add(finding);
    name.into_iter()
        .filter(|name| name.name == "image")
        .for_each(|name| findings.claim_name(name.value));
}

fn tagless(keys: &Keys, name: &str, map: &ImageMap) -> Subject {
    let held = map
        .digest_fields
        .iter()
        .filter(|field| DIGEST_KEYS.contains(&&*field.key))
        .find_map(Field::digest);
    let digest = held
        .map(ToString::to_string)
        .or(keys.filled("digest").map(|entry| entry.text()));
    let has_own_tag = name
        .parse::<Reference>()
        .is_ok_and(|image| image.tag().is_some());
    let reason = match digest {
        Some(digest) if map.naming.doubt().is_none() && !has_own_tag => {
            return value::digest_alone(name, &digest);
        }
        _ if name.contains("<none>") => return value::subject_of(name),
        _ if has_own_tag => {
            "its tag is in the name, to which the chart may add another; move it to `tag`"
        }
        Some(_) => value::TAGLESS_DIGEST,
        None => "this map has no tag, so the chart chooses one; set `tag` to pin it",
    };
    Subject::Skipped {
        text: name.into(),
        image: name.parse().ok(),
        reason: reason.into(),
    }
}

fn split(keys: &Keys, tag: Entry, name: Option<&str>, route: Route) -> Result<Split, Subject> {
    let mut split = Split::of_scalar(name, Some(tag.key), tag.value)?;
    if let Some(key) = SUFFIXES
        .into_iter()
        .find(|key| route.names_image() && keys.filled(key).is_some())
    {
        let reason = format!(
            "the chart may add `{key}` to the tag or name; write the whole of them out instead"
        );
        return Err(split.subject(name, None).skipped(&reason));
    }
    if value::PULL_POLICIES.iter().any(|key| {
        keys.scalar(key)
            .is_some_and(|entry| entry.text() == "Never")
    }) {
        return Err(split
            .subject(name, None)
            .skipped_instead(value::NEVER_PULLED));
    }
    if keys
        .scalar("useDigest")
        .is_some_and(|entry| entry.text() == "false")
        && !tag.text().contains('@')
    {
        return Err(split
            .subject(name, None)
            .skipped("the chart ignores its digest field; set `useDigest: true`"));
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
        split.fields.push(if is_digest {
            field.bound(entry.value)?
        } else {
            field
        });
    }
    split.opening = keys
        .map
        .and_then(|map| map.opening_after(tag.key, tag.value));
    Ok(split)
}
