//! Carries over how each ImageUpdateAutomation commits: its author, signing key and push options.

use serde_json::{Map, Value, json};

use super::automations::SourceBranches;
use crate::cli::import::notes::{NoteKind, Notes};
use crate::cli::import::repository_keys::RepositoryKeys;
use crate::cli::import::source::SourceObject;
use crate::config::remote::{Author, PushOption};
use crate::scan::flux::Objects;
use crate::text::yaml::Node;

/// The keys that the automations in named files call for. `notes` gets what cannot be carried over.
pub fn import(
    objects: &[SourceObject],
    branches: &SourceBranches,
    notes: &mut Notes,
) -> RepositoryKeys {
    let mut all_keys = RepositoryKeys::default();
    for &object in objects {
        if !object.file.is_named || object.kind() != Some("ImageUpdateAutomation") {
            continue;
        }
        let mut keys = Map::new();
        let commit = commit_keys(object, notes);
        if !commit.is_empty() {
            keys.insert("commit".into(), commit.into());
        }
        let options = push_options(object, goes_by_review(object, branches), notes);
        if !options.is_empty() {
            keys.insert("pushOptions".into(), options.into());
        }
        all_keys.add(keys, object.description());
    }
    all_keys
}

fn goes_by_review(object: SourceObject, branches: &SourceBranches) -> bool {
    let mut read = Objects::default();
    read.add(&object.file.path, object.node);
    let mut automations = read.automations.iter();
    automations.any(|(meta, automation)| branches.pushes_to_other_branch(meta, automation))
}

fn commit_keys(object: SourceObject, notes: &mut Notes) -> Map<String, Value> {
    let mut keys = Map::new();
    let Some(commit) = object.node.at(&["spec", "git", "commit"]) else {
        return keys;
    };
    if let Some(author) = commit.get("author") {
        match read_author(author) {
            Some(author) => {
                keys.insert("author".into(), author.to_string().into());
            }
            None => notes.add(
                NoteKind::ToDo,
                "This author does not fit `Name <email>`. Set `commit.author` in the repository's \
                 entry.",
                object.description(),
            ),
        }
    }
    if let Some(signing_key) = commit.get("signingKey")
        && !signing_key.is_null()
    {
        keys.extend(signing_keys(object, signing_key, notes));
    }
    keys
}

/// Flux needs no name, and git does. The address then stands in for it.
fn read_author(author: Node) -> Option<Author> {
    let email = author.text_at(&["email"])?;
    let name = author.text_at(&["name"]).filter(|name| !name.is_empty());
    format!("{} <{email}>", name.unwrap_or(email)).parse().ok()
}

/// Names the files of Flux's own Secret, where tagpin's chart mounts them.
fn signing_keys(object: SourceObject, signing_key: Node, notes: &mut Notes) -> Map<String, Value> {
    let mut keys = Map::new();
    let secret = signing_key.text_at(&["secretRef", "name"]);
    let key_type = signing_key.text_at(&["type"]).unwrap_or("gpg");
    let file = |secret: &str, key: &str| json!({"file": format!("/secrets/{secret}/{key}")});
    match (secret, key_type) {
        (Some(secret), "gpg") => {
            keys.insert("signingKey".into(), file(secret, "git.asc"));
            // This is read only if the key has a passphrase, so the Secret need not hold one.
            keys.insert("signingPassphrase".into(), file(secret, "passphrase"));
        }
        (Some(secret), "ssh") => {
            keys.insert("signingKey".into(), file(secret, "identity"));
            notes.add(
                NoteKind::NoEquivalent,
                "The `password` of an SSH signing key. If the key has one, remove it with \
                 `ssh-keygen -p`.",
                object.description(),
            );
        }
        _ => notes.add(
            NoteKind::NotImported,
            "This signing key names no Secret, or is of an unknown type. Set `commit.signingKey` \
             in the repository's entry.",
            object.description(),
        ),
    }
    keys
}

/// Flux has a map of names and values, and git takes each as `name=value`.
fn push_options(object: SourceObject, goes_by_review: bool, notes: &mut Notes) -> Vec<String> {
    let mut options = Vec::new();
    let map = object.node.at(&["spec", "git", "push", "options"]);
    for (name, value) in map.into_iter().flat_map(Node::entries) {
        let text = match value.text() {
            Some(text) if !text.is_empty() && !value.is_null() => format!("{name}={text}"),
            _ => name.to_owned(),
        };
        let subject = format!("`{name}` of {}", object.description());
        match text.parse::<PushOption>() {
            Ok(option) if goes_by_review && option.is_about_merge_request() => notes.add(
                NoteKind::Differs,
                "tagpin opens its merge requests itself, so these push options are left out. Put \
                 labels, reviewers and `autoMerge` in a policy's `pullRequest`.",
                subject,
            ),
            Ok(_) => options.push(text),
            Err(error) => notes.add(NoteKind::NotImported, error, subject),
        }
    }
    options
}
