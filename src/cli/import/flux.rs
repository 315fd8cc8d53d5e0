//! From Flux's objects to policies that the same markers name, so that the objects can be deleted.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{File, Import, Kind, objects, subject};
use crate::config::Globs;
use crate::config::policy::{Policy, Publish};
use crate::scan::flux::{Meta, Namesakes, Objects};
use crate::survey::flux::{Catalog, Tracked};
use crate::text::yaml::{Document, Node};

/// Only files with one of these words need to be read.
pub const WORDS: [&str; 3] = ["toolkit.fluxcd.io", "ImagePolicy", "$imagepolicy"];

const USUAL_NAMESPACE: &str = "flux-system";

const LOGIN: &str = "Give the registry's login, or its `cloud`, in `registries`.";

/// A kind, a field of its `spec`, and what to say if that is set.
const FIELDS: [(&str, &str, Kind, &str); 15] = [
    ("ImageRepository", "secretRef", Kind::ToDo, LOGIN),
    ("ImageRepository", "serviceAccountName", Kind::ToDo, LOGIN),
    ("ImageRepository", "provider", Kind::ToDo, LOGIN),
    (
        "ImageRepository",
        "certSecretRef",
        Kind::ToDo,
        "Set `caFile` or `clientCert` in `registries`.",
    ),
    (
        "ImageRepository",
        "insecure",
        Kind::ToDo,
        "Set `insecure: true` in `registries`.",
    ),
    (
        "ImageRepository",
        "proxySecretRef",
        Kind::ToDo,
        "Set HTTPS_PROXY and NO_PROXY in tagpin's environment.",
    ),
    (
        "ImageRepository",
        "accessFrom",
        Kind::NoEquivalent,
        "`accessFrom`: any marker in the repository may name any policy.",
    ),
    (
        "ImageRepository",
        "interval",
        Kind::Differs,
        "Registries are asked on the repository's `schedule`, not at each `interval`.",
    ),
    (
        "ImagePolicy",
        "policy.numerical",
        Kind::Differs,
        "A tag that is no number is passed over, and does not fail the policy.",
    ),
    (
        "ImageUpdateAutomation",
        "git.commit.author",
        Kind::ToDo,
        "Set `commit.author` in the repository's entry.",
    ),
    (
        "ImageUpdateAutomation",
        "git.commit.signingKey",
        Kind::ToDo,
        "Set `commit.signingKey`: an SSH key, since tagpin does not sign with GPG.",
    ),
    (
        "ImageUpdateAutomation",
        "git.commit.messageTemplate",
        Kind::NoEquivalent,
        "`messageTemplate` is a Go template; `commit.message` takes Jinja. The default names each image.",
    ),
    (
        "ImageUpdateAutomation",
        "git.push.refspec",
        Kind::NoEquivalent,
        "`push.refspec`: tagpin pushes to the branch, or opens a pull request.",
    ),
    (
        "ImageUpdateAutomation",
        "git.push.options",
        Kind::NoEquivalent,
        "`push.options`: use `publish: pullRequest` to open a merge request.",
    ),
    (
        "ImageUpdateAutomation",
        "sourceRef",
        Kind::ToDo,
        "Add the source to `repositories` with a login that may write, then suspend \
         or delete the automation. Until then its markers are held.",
    ),
];

/// The files in which one marker means one policy.
struct Use<'a> {
    tracked: &'a Tracked,
    proposes: bool,
    paths: BTreeSet<&'a str>,
}

pub fn import(files: &[File]) -> Import {
    let mut import = Import::default();
    let parsed = import.parse(files, &WORDS[..2]);
    let mut read: Vec<Objects> = parsed
        .iter()
        .map(|(file, documents)| Objects::read(&file.path, documents))
        .collect();
    // The automations are suspended during a migration, and still show what was wanted.
    read.iter_mut()
        .flat_map(|file| &mut file.automations)
        .for_each(|(_, automation)| automation.suspend = None);
    let catalog = Catalog::new(&read);
    note_fields(&parsed, &mut import);

    let branches = source_branches(&parsed);
    let mut uses: BTreeMap<String, Vec<Use>> = BTreeMap::new();
    let marked = files
        .iter()
        .flat_map(|file| markers(&file.text).into_iter().map(move |id| (file, id)));
    for (file, id) in marked.filter(|(file, _)| file.is_named) {
        let Some(tracked) = usable(&catalog, &file.path, &id, &mut import) else {
            continue;
        };
        let automations: Vec<_> = catalog.automations_covering(&file.path, &id).collect();
        if automations.is_empty() && read.iter().any(|file| !file.automations.is_empty()) {
            let message = "No automation covers these markers, but tagpin will update them. Remove those that should stay.";
            import
                .notes
                .add(Kind::Differs, message, format!("{id} in {}", file.path));
        }
        let proposes = automations.iter().any(|(meta, automation)| {
            let sources = automation
                .source
                .as_deref()
                .map(|name| branches.nearest(&meta.path, None, name));
            let source = sources
                .unwrap_or_default()
                .first()
                .map(|(_, branch)| *branch);
            let base = automation.checkout_branch.as_deref().or(source);
            let is_base = |branch: &str| {
                base.map_or(matches!(branch, "main" | "master"), |base| base == branch)
            };
            automation
                .push_branch
                .as_deref()
                .is_some_and(|branch| !is_base(branch))
        });
        record(
            uses.entry(id.clone()).or_default(),
            tracked,
            proposes,
            &file.path,
        );
    }

    // A policy's markers may be in another repository, or outside the named paths.
    let used: HashSet<String> = uses
        .keys()
        .flat_map(|id| [id.as_str(), name_in(id)].map(String::from))
        .collect();
    let policies = parsed
        .iter()
        .zip(&read)
        .filter(|((file, _), _)| file.is_named)
        .flat_map(|(_, read)| &read.policies);
    for (meta, _) in policies {
        let id = format!(
            "{}:{}",
            meta.namespace.as_deref().unwrap_or(USUAL_NAMESPACE),
            meta.name
        );
        if used.contains(if meta.namespace.is_some() {
            &id
        } else {
            &meta.name
        }) {
            continue;
        }
        let Some(tracked) = usable(&catalog, &meta.path, &id, &mut import) else {
            continue;
        };
        let message =
            "No marker here names these policies. Check each name against its markers, or drop it.";
        import.notes.add(Kind::ToDo, message, &id);
        let namesakes = uses.entry(id.clone()).or_default();
        record(namesakes, tracked, false, &meta.path);
        if namesakes.len() > 1 {
            let message = "Policies of one name differ. Set the `paths` of each to the files that hold its markers.";
            import.notes.add(Kind::ToDo, message, id);
        }
    }

    for (id, uses) in &uses {
        uses.iter()
            .for_each(|one| add_policy(id, one, uses.len() > 1, &mut import));
    }
    import
}

fn name_in(id: &str) -> &str {
    id.split_once(':').map_or(id, |(_, name)| name)
}

/// The `namespace:name` of each marker.
fn markers(text: &str) -> BTreeSet<String> {
    static MARKER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"#.*"\$imagepolicy"\s*:\s*"([^":\s]+:[^":\s]+)[:"]"#).ok());
    let found = MARKER.iter().flat_map(|marker| marker.captures_iter(text));
    found
        .filter_map(|groups| Some(groups.get(1)?.as_str().into()))
        .filter(|id: &String| !id.contains(char::is_control))
        .collect()
}

fn usable<'a>(
    catalog: &'a Catalog,
    path: &str,
    id: &str,
    import: &mut Import,
) -> Option<&'a Tracked> {
    let missing = || {
        Err("No ImagePolicy of this name is in the repository. Export it from the cluster, and import again.".into())
    };
    let found = catalog.policy(path, id).unwrap_or_else(missing);
    found
        .map_err(|cause| {
            import
                .notes
                .add(Kind::NotImported, cause, format!("{id} in {path}"))
        })
        .ok()
}

fn record<'a>(uses: &mut Vec<Use<'a>>, tracked: &'a Tracked, proposes: bool, path: &'a str) {
    match uses
        .iter_mut()
        .find(|other| other.proposes == proposes && other.tracked.does_the_same_as(tracked))
    {
        Some(same) => same.paths.extend([path]),
        None => uses.push(Use {
            tracked,
            proposes,
            paths: [path].into(),
        }),
    }
}

fn add_policy(id: &str, one: &Use, has_namesakes: bool, import: &mut Import) {
    let paths = one
        .paths
        .iter()
        .filter_map(|path| globset::escape(path).parse().ok());
    let policy = Policy {
        name: id.into(),
        marked_only: Some(true),
        resolve_as: Some(one.tracked.image.name().clone()),
        paths: Globs::new(paths.collect()).ok().filter(|_| has_namesakes),
        publish: one.proposes.then_some(Publish::PullRequest),
        ..Policy::clone(&one.tracked.policy)
    };
    for (applies, kind, message) in [
        (
            one.proposes,
            Kind::ToDo,
            "Flux pushed these to another branch, so they go by pull request. Set `forge` in the repository's entry.",
        ),
        (
            policy.pause.is_some(),
            Kind::Differs,
            "These are suspended in Flux, so they have `pause: true`.",
        ),
        (
            policy.digest.is_none(),
            Kind::Differs,
            "These gain a digest. The first pin restarts their Pods; `maxChanges` spreads that out.",
        ),
    ] {
        if applies {
            import.notes.add(kind, message, id);
        }
    }
    import.notes.add_general(
        Kind::Differs,
        "A tag never goes lower unless `tags` has `allowDowngrade: true`, and a rollback in git stands.",
    );
    import.policies.push(Arc::new(policy));
}

fn note_fields(parsed: &[(&File, Vec<Document>)], import: &mut Import) {
    let is_set = |node: Node| !node.is_null() && !matches!(node.text(), Some("false" | "generic"));
    for (file, documents) in parsed.iter().filter(|(file, _)| file.is_named) {
        for object in objects(documents) {
            for (_, field, kind, message) in FIELDS
                .iter()
                .filter(|(of, ..)| object.text_at(&["kind"]) == Some(of))
            {
                let keys: Vec<&str> = std::iter::once("spec").chain(field.split('.')).collect();
                match (object.at(&keys).is_some_and(is_set), *field) {
                    (false, _) => {}
                    (true, "interval") => import.notes.add_general(*kind, message),
                    (true, _) => import.notes.add(
                        *kind,
                        *message,
                        format!("`{field}` of {}", subject(file, object)),
                    ),
                }
            }
        }
    }
}

/// The branch of each GitRepository. Every cluster has one called `flux-system`.
fn source_branches<'d>(parsed: &'d [(&File, Vec<Document>)]) -> Namesakes<&'d str> {
    let all = parsed
        .iter()
        .flat_map(|(file, documents)| objects(documents).map(move |object| (file, object)));
    let sources = all.filter(|(_, object)| object.text_at(&["kind"]) == Some("GitRepository"));
    Namesakes::new(sources.filter_map(|(file, source)| {
        Meta::read(&file.path, source).zip(source.text_at(&["spec", "ref", "branch"]))
    }))
}
