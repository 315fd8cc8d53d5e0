//! One entry of `policies`: which sites it selects, and how they are kept current.
//!
//! Every key but `name` is optional. `None` leaves the setting as an earlier policy made it.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value};

use super::chart::{Chart, Render};
use super::gates::{Follow, Platform, Rebuilds, Verify};
use super::health::HealthRule;
use super::mistake::is_one_line_name;
use super::promote::Promote;
use super::pulls::PullRequest;
use super::repository::Repository;
use super::review::Review;
use super::signature::{BuiltFrom, Signer, SignerRule};
use super::tags::Tags;
use super::{Crontab, Duration, Format, Glob, Globs, ImageGlob, Mistake, NameGlob, Origin};
use crate::image::Name;

/// The keys that choose sites, as opposed to saying what becomes of them.
const SELECTORS: [&str; 6] = [
    "name",
    "images",
    "paths",
    "repositories",
    "formats",
    "markedOnly",
];

/// A policy selects sites (the places in files that name an image), and says how tagpin updates
/// them. A selector that is left out matches everything. If two policies set the same key, the
/// later one's whole value wins.
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    /// The policy's name, as reports and markers use it, such as `production`.
    pub name: String,
    #[serde(skip)]
    pub origin: Origin,
    /// The policy applies to the images whose full names match, such as `["ghcr.io/acme/**"]`.
    /// Default: every image.
    pub images: Option<Globs<ImageGlob>>,
    /// The policy applies to the files under these paths, such as `[clusters/prod]`. A path starts
    /// at the repository's root or, in a folder's `.tagpin.yaml`, at that folder. Default: every
    /// file.
    pub paths: Option<Globs<Glob>>,
    /// The policy applies in the repositories whose names match, such as `[fleet]`. Default: every
    /// repository.
    pub repositories: Option<Globs<NameGlob>>,
    /// The policy applies to these kinds of site, such as `[helm, kustomize]`. Default: every kind,
    /// but a chart's version is updated only if `chart` is listed.
    pub formats: Option<Vec<Format>>,
    /// With `true`, the policy applies only to sites whose marker names it, as
    /// `# tagpin: policy=NAME` does. Default: `false`.
    pub marked_only: Option<bool>,
    /// With `true`, tagpin leaves these sites alone, and `tagpin check` skips them too. Default:
    /// `false`.
    pub ignore: Option<bool>,
    /// With `true`, tagpin holds every update of these sites. `tagpin check` still checks them.
    /// Default: `false`.
    pub pause: Option<bool>,
    /// The image's full name, such as `ghcr.io/acme/cart`, for Helm values that give only a part of
    /// it because the chart adds the rest. Default: the name that tagpin finds.
    #[schemars(with = "Option<String>")]
    pub resolve_as: Option<Name>,
    /// The rule by which tagpin chooses a newer tag, such as `{bump: minor}`. By default an image
    /// keeps its tag.
    pub tags: Option<Tags>,
    /// What tagpin does when a pinned tag points at a new digest. Default: `follow`.
    pub digest: Option<Follow>,
    /// Whether tagpin renders Helm charts to check its edits, and to pin their default images.
    /// Default: `verify`.
    pub render: Option<Render>,
    /// The chart that these Helm values are for. Default: the chart that the repository deploys
    /// them with.
    pub chart: Option<Chart>,
    /// Where tagpin writes the first digest in Helm values: `tag` writes `tag@digest`, and another
    /// name, such as `digest`, adds that key beside the tag. By default tagpin renders the chart to
    /// find the place.
    pub digest_field: Option<String>,
    /// Whether the value of the digest's own key starts with `sha256:`. Default: `true`, unless
    /// that key is `sha`.
    pub digest_prefix: Option<bool>,
    /// How much of a new image tagpin checks before it writes the digest. Default: `manifest`.
    pub verify: Option<Verify>,
    /// tagpin holds an image that lacks one of these platforms, such as
    /// `[linux/amd64, linux/arm64]`. `[]` requires none. Default: the platforms of the pinned
    /// image.
    pub platforms: Option<Vec<Platform>>,
    /// tagpin holds an image or a chart unless one of these keys or keyless identities has signed
    /// it with cosign. `[]` undoes an earlier policy's list. Default: no signature is required.
    pub signed_by: Option<Arc<[Signer]>>,
    /// tagpin holds an image or a chart unless signed SLSA provenance shows that it was built from
    /// this repository. `{}` undoes an earlier policy's value. Default: no provenance is required.
    pub built_from: Option<Arc<BuiltFrom>>,
    /// With `same`, tagpin holds an image or a chart unless the keyless identity that signed the
    /// pinned one has signed it too. Default: `any`.
    pub signer: Option<SignerRule>,
    /// Whether tagpin deploys an image that was rebuilt with no change to its content. Default:
    /// `follow`.
    pub rebuilds: Option<Rebuilds>,
    /// tagpin holds a new image until it has seen the tag point at it for this long, such as `3d`.
    /// Default: no wait.
    pub min_age: Option<Duration>,
    /// tagpin writes updates only in the minutes that this crontab matches, such as
    /// `"* 9-16 * * 1-4"`. Default: at any time.
    pub window: Option<Crontab>,
    /// These sites take the tag and digest that the image has under other paths, and do not follow
    /// the registry. An example is `{from: [clusters/staging], after: 24h}`. Default: no promotion.
    pub promote: Option<Promote>,
    /// tagpin reads from a cluster whether the workloads of these sites are healthy. Only the
    /// operator's config may set this. Default: no cluster is read.
    pub health: Option<HealthRule>,
    /// With `true`, `minAge` and `promote` take the newest image that has waited long enough, even
    /// if a newer one has replaced it since. Default: `false`.
    pub allow_superseded: Option<bool>,
    /// tagpin updates this policy's images together, in one commit or pull request. By default each
    /// image is updated by itself.
    pub together: Option<Together>,
    /// tagpin gives this many of each site's latest pinned digests, and any that is proposed, an extra tag in the registry, so
    /// that a clean-up or a moved tag cannot take them. It needs a login that may push, and only the operator's config
    /// may set it. Default: `0`, which keeps none. Example: `5`.
    pub keep: Option<u16>,
    /// Whether tagpin pushes updates to the branch or opens pull requests. Default: `push`.
    pub publish: Option<Publish>,
    /// An update of this size or more goes into a pull request that only a person merges, while
    /// smaller ones are published as `publish` says. With `minor`, 1.0.1 is pushed and 1.1.0 waits.
    /// By default the size makes no difference.
    pub review: Option<Review>,
    /// The settings of this policy's pull requests, such as their labels, reviewers and auto-merge.
    pub pull_request: Option<PullRequest>,
}

// The value of a policy's `publish`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Publish {
    /// tagpin pushes each update straight to the branch.
    Push,
    /// tagpin proposes updates in pull requests. The repository needs a `forge`.
    PullRequest,
}

// The value of a policy's `together`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Together {
    /// The images move to the best tag that all of them have, and that passes every gate.
    SameTag,
    /// The images move once all of them have the same `org.opencontainers.image.revision`.
    SameRevision,
}

impl Policy {
    /// The keys that the policy sets, as the config would write them.
    pub fn keys(&self) -> Mapping {
        let Ok(Value::Mapping(mut keys)) = serde_yaml::to_value(self) else {
            return Mapping::new();
        };
        remove_unset_keys(&mut keys);
        keys
    }

    /// The keys that say what becomes of a site, with their values.
    pub fn settings(&self) -> BTreeMap<String, Value> {
        let mut settings = BTreeMap::new();
        for (key, mut value) in self.keys() {
            // No config has this key.
            if let Some(keys) = value.as_mapping_mut() {
                keys.remove("isForCharts");
            }
            if let Some(key) = key.as_str()
                && !SELECTORS.contains(&key)
            {
                settings.insert(key.to_owned(), value);
            }
        }
        settings
    }

    /// What reports and pull requests call the policy. That of a folder has the folder after its
    /// name, so that two teams can use one name and still share nothing.
    pub fn label(&self) -> &str {
        match &self.origin {
            Origin::Folder { label, .. } => label,
            _ => &self.name,
        }
    }

    /// Whether `formats` lists `chart`. Only such a policy lets a chart's version move.
    pub fn names_charts(&self) -> bool {
        self.formats
            .as_ref()
            .is_some_and(|formats| formats.contains(&Format::Chart))
    }

    /// The policy as it applies to a chart's version: without the keys that fit only images.
    pub fn for_charts(&self) -> Self {
        let mut policy = self.clone();
        policy.platforms = None;
        policy.resolve_as = None;
        policy.digest_field = None;
        policy.digest_prefix = None;
        // A chart's version is seldom the tag of the images beside it.
        if !self.names_charts() {
            policy.together = None;
        }
        if let Some(tags) = &mut policy.tags {
            tags.is_for_charts = true;
        }
        policy
    }

    /// Whether it sets a key that decides how strictly `check` judges a site.
    pub fn sets_strictness(&self) -> bool {
        self.ignore.is_some()
            || self.render.is_some()
            || self.verify.is_some()
            || self.platforms.is_some()
            || self.signed_by.is_some()
            || self.built_from.is_some()
            || self.signer.is_some()
    }

    /// The same selectors, with only the keys that decide how strictly `check` judges a site.
    pub(super) fn strictness_alone(&self) -> Self {
        let all = self.clone();
        Self {
            name: all.name,
            origin: all.origin,
            images: all.images,
            paths: all.paths,
            repositories: all.repositories,
            formats: all.formats,
            marked_only: all.marked_only,
            ignore: all.ignore,
            render: all.render,
            verify: all.verify,
            platforms: all.platforms,
            signed_by: all.signed_by,
            built_from: all.built_from,
            signer: all.signer,
            ..Self::default()
        }
    }

    /// The policy without those keys. A `render` other than `none` exempts nothing, and stays.
    pub(super) fn without_strictness(&self) -> Self {
        Self {
            ignore: None,
            render: self.render.filter(|render| *render != Render::None),
            verify: None,
            platforms: None,
            signed_by: None,
            built_from: None,
            signer: None,
            ..self.clone()
        }
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if !is_one_line_name(&self.name) {
            mistakes.push(Mistake::at(
                "name",
                "give the policy a name of one line, such as `production`",
            ));
        }
        if let Some(field) = &self.digest_field
            && !is_plain_yaml_key(field)
        {
            mistakes.push(Mistake::at(
                "digestField",
                "write `tag`, or the name of a key beside it, such as `digest`",
            ));
        }
        if self
            .resolve_as
            .as_ref()
            .is_some_and(|name| name.in_http_repository().is_some())
        {
            mistakes.push(Mistake::at(
                "resolveAs",
                "write an image's name, with no `https://`",
            ));
        }
        if let Some(chart) = &self.chart {
            mistakes.extend(Mistake::all_under("chart", chart.mistakes()));
        }
        if let Some(tags) = &self.tags {
            mistakes.extend(Mistake::all_under("tags", tags.mistakes()));
        }
        if let Some(pull_request) = &self.pull_request {
            mistakes.extend(Mistake::all_under("pullRequest", pull_request.mistakes()));
        }
        mistakes.extend(Mistake::in_each(
            "signedBy",
            self.signers(),
            Signer::mistakes,
        ));
        if let Some(built_from) = &self.built_from {
            mistakes.extend(Mistake::all_under("builtFrom", built_from.mistakes()));
        }
        if let Some(promote) = &self.promote
            && let Some(mistake) = promote.mistake(self.paths.as_ref())
        {
            mistakes.push(mistake);
        }
        mistakes
    }

    /// The mistakes of a policy in a repository's `.tagpin.yaml`. Such a policy may name no file and
    /// no other repository, because whoever can commit must not be able to make the daemon read those.
    pub(super) fn mistakes_in_own_config(&self) -> Vec<Mistake> {
        if self.health.is_some() {
            return vec![Mistake::at(
                "health",
                "only the operator's config may read from a cluster; ask the operator to add \
                 this policy there",
            )];
        }
        if self.keep.is_some() {
            return vec![Mistake::at(
                "keep",
                "only the operator's config may have tags pushed to a registry; ask the operator to add this policy there",
            )];
        }
        if self.signers().iter().any(Signer::is_file) {
            return vec![Mistake::at(
                "signedBy",
                "only the operator's config may name a file; paste the public key here",
            )];
        }
        if let Some(promote) = &self.promote
            && promote.repository.is_some()
        {
            return vec![Mistake::at(
                "promote.repository",
                "only the operator's config may read another repository; move this policy there",
            )];
        }
        self.mistakes()
    }

    /// The keys that the forge of `repository` cannot honour, if the policy applies there.
    pub(super) fn mistakes_on_forge_of(&self, repository: &Repository) -> Vec<Mistake> {
        let (Some(options), Some(forge)) = (&self.pull_request, &repository.forge) else {
            return Vec::new();
        };
        let name = &repository.name;
        if let Some(selected) = &self.repositories
            && !selected.matches(name)
        {
            return Vec::new();
        }
        let advice = format!(", or keep the policy from {name:?} with `repositories`");
        let mistakes = forge.kind.abilities().mistakes_in(options, &advice);
        Mistake::all_under("pullRequest", mistakes)
    }

    fn signers(&self) -> &[Signer] {
        self.signed_by.as_deref().unwrap_or_default()
    }
}

/// Removes each key whose value is null, in nested maps too.
fn remove_unset_keys(keys: &mut Mapping) {
    keys.retain(|_, value| !value.is_null());
    for value in keys.values_mut() {
        if let Some(nested) = value.as_mapping_mut() {
            remove_unset_keys(nested);
        }
    }
}

/// Whether `key` is a letter, followed by letters, digits, `_` and `-`.
fn is_plain_yaml_key(key: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(is_allowed)
}
