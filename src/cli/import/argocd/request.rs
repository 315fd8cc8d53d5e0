//! What Image Updater was asked to do with one image, in whichever of its two ways that was written.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::application::Application;
use crate::cli::import::{Kind, Notes};
use crate::scan::flux::labels::Selector;
use crate::text::yaml::Node;

const PREFIX: &str = "argocd-image-updater.argoproj.io/";

#[derive(Default)]
pub struct Request<'a> {
    /// The object that asks.
    pub origin: String,
    /// `None` if it is not in the tree.
    pub application: Option<&'a Application<'a>>,
    /// The application's name, or the pattern for it.
    pub owner: &'a str,
    pub alias: Option<&'a str>,
    /// `name[:constraint]`.
    pub image: &'a str,
    /// In lower case, as Image Updater compares it.
    pub strategy: Option<String>,
    pub allow_tags: Option<&'a str>,
    pub ignore_tags: Vec<&'a str>,
    pub platforms: Vec<&'a str>,
    pub has_pull_secret: bool,
    pub is_verified: bool,
    pub write_back: WriteBack<'a>,
}

#[derive(Default)]
pub struct WriteBack<'a> {
    pub method: Option<&'a str>,
    pub target: Option<&'a str>,
    pub branch: Option<&'a str>,
    /// The labels of its pull requests, if it opens any.
    pub pull_request: Option<Vec<&'a str>>,
}

pub fn of_annotations<'a>(application: &'a Application<'a>) -> Vec<Request<'a>> {
    let get = |key: &str| {
        application
            .annotations
            .get(&format!("{PREFIX}{key}"))
            .map(|value| value.trim())
    };
    let filled = |value: &&str| !value.is_empty();
    let split = |list: Option<&'a str>| -> Vec<&'a str> {
        list.into_iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(filled)
            .collect()
    };
    let request = |entry: &'a str| {
        // In `app:>=1.2`, the `=` belongs to the constraint.
        let aliased = entry
            .split_once('=')
            .filter(|(alias, _)| !alias.contains(':'));
        let (alias, image) = aliased.map_or((None, entry), |(alias, image)| {
            (Some(alias.trim()), image.trim())
        });
        let own = |key: &str| get(&format!("{}.{key}", alias?.replace('/', "_")));
        let setting = |key: &str| own(key).filter(filled).or_else(|| get(key).filter(filled));
        Request {
            origin: application.subject.clone(),
            application: Some(application),
            owner: application.name,
            alias,
            image,
            strategy: setting("update-strategy").map(str::to_lowercase),
            allow_tags: setting("allow-tags"),
            // This one alone replaces the application's even when it is empty.
            ignore_tags: split(own("ignore-tags").or_else(|| get("ignore-tags"))),
            platforms: split(own("platforms")),
            has_pull_secret: setting("pull-secret").is_some(),
            is_verified: false,
            write_back: WriteBack {
                method: get("write-back-method"),
                target: get("write-back-target"),
                branch: get("git-branch"),
                pull_request: None,
            },
        }
    };
    split(get("image-list")).into_iter().map(request).collect()
}

/// Adds to `claimed` the indices of the applications that it settles, whose annotations then do not count.
pub fn of_updater<'a>(
    updater: Node<'a>,
    origin: &str,
    applications: &'a [Application<'a>],
    claimed: &mut HashSet<usize>,
    notes: &mut Notes,
) -> Vec<Request<'a>> {
    let Some(spec) = updater.get("spec") else {
        return Vec::new();
    };
    let pattern = |reference: Node<'a>| reference.text_at(&["namePattern"]).unwrap_or("*");
    let mut references: Vec<Node> = spec
        .get("applicationRefs")
        .into_iter()
        .flat_map(Node::items)
        .collect();
    // An application belongs to the most specific reference that matches it.
    references.sort_by_key(|reference| {
        let (pattern, wildcards) = (pattern(*reference), ['*', '?', '[']);
        (
            pattern.contains(wildcards),
            reference.get("labelSelectors").is_none(),
            Reverse(pattern.replace(wildcards, "").len()),
        )
    });
    let (mut requests, mut taken) = (Vec::new(), HashSet::new());
    for reference in references {
        let names = globset::Glob::new(pattern(reference))
            .ok()
            .map(|glob| glob.compile_matcher());
        let selector = reference
            .get("labelSelectors")
            .map(Selector::read)
            .unwrap_or_default();
        let matches = |application: &Application| {
            names
                .as_ref()
                .is_some_and(|names| names.is_match(application.name))
                && selector.selects(&application.labels)
        };
        let matching: Vec<_> = applications
            .iter()
            .enumerate()
            .filter(|(_, application)| matches(application))
            .collect();
        let uses_annotations = reference.text_at(&["useAnnotations"]) == Some("true");
        let mut owners = if matching.is_empty() {
            vec![None]
        } else {
            Vec::new()
        };
        for (index, application) in matching
            .into_iter()
            .filter(|(index, _)| taken.insert(*index))
        {
            claimed.insert(index);
            owners.push(Some(application));
        }
        for application in owners {
            match application {
                Some(application) if uses_annotations => {
                    requests.extend(of_annotations(application))
                }
                None if uses_annotations => {
                    let message = "The annotated Applications are not in this repository. Import where they are.";
                    notes.add(
                        Kind::NotImported,
                        message,
                        format!("{} of {origin}", pattern(reference)),
                    );
                }
                _ => requests.extend(
                    reference
                        .get("images")
                        .into_iter()
                        .flat_map(Node::items)
                        .map(|image| Request {
                            origin: origin.into(),
                            application,
                            owner: application
                                .map_or(pattern(reference), |application| application.name),
                            ..of_image([image, reference, spec])
                        }),
                ),
            }
        }
    }
    requests
}

/// `levels` are the image's entry and those around it, the narrowest first.
fn of_image<'a>(levels: [Node<'a>; 3]) -> Request<'a> {
    let at = |keys: &[&str]| {
        levels
            .iter()
            .find_map(|level| level.at(keys).filter(|node| !node.is_null()))
    };
    let common = |key| at(&["commonUpdateSettings", key]);
    let git = |key| at(&["writeBackConfig", "gitConfig", key]);
    let texts = |list: Option<Node<'a>>| {
        list.into_iter()
            .flat_map(Node::items)
            .filter_map(Node::text)
            .collect()
    };
    let [image, ..] = levels;
    Request {
        alias: image.text_at(&["alias"]),
        image: image.text_at(&["imageName"]).unwrap_or_default(),
        strategy: common("updateStrategy")
            .and_then(Node::text)
            .map(str::to_lowercase),
        allow_tags: common("allowTags").and_then(Node::text),
        ignore_tags: texts(common("ignoreTags")),
        platforms: texts(common("platforms")),
        has_pull_secret: common("pullSecret").is_some(),
        is_verified: at(&["imagesVerification"]).is_some()
            && at(&["imagesVerification", "enabled"]).and_then(Node::text) != Some("false"),
        write_back: WriteBack {
            method: at(&["writeBackConfig", "method"]).and_then(Node::text),
            target: git("writeBackTarget").and_then(Node::text),
            branch: git("branch").and_then(Node::text),
            pull_request: git("pullRequest").map(|pull| texts(pull.get("labels"))),
        },
        ..Request::default()
    }
}
