//! Lists what an RBAC object allows, so that two versions of it can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::text::items;

/// The lists of a rule multiply, so no more than this many pairs of one object are compared.
const MAX_GRANTS: usize = 20_000;

/// For a role, the verbs by resource. For a binding, the subjects by role.
pub type Grants = BTreeMap<String, BTreeSet<String>>;

/// How one role or binding changes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PermissionChange {
    pub gained: Grants,
    pub lost: Grants,
}

/// `None` if the object allows the same before and after. A missing object is null.
pub fn compare(before: &Value, after: &Value) -> Option<PermissionChange> {
    let before = grants_of(before);
    let after = grants_of(after);
    (before != after).then(|| PermissionChange {
        gained: grouped(after.difference(&before)),
        lost: grouped(before.difference(&after)),
    })
}

fn grouped<'a>(pairs: impl Iterator<Item = &'a (String, String)>) -> Grants {
    let mut grants = Grants::new();
    for (target, grant) in pairs {
        grants
            .entry(target.clone())
            .or_default()
            .insert(grant.clone());
    }
    grants
}

fn grants_of(object: &Value) -> BTreeSet<(String, String)> {
    let role = &object["roleRef"];
    let bound = items(&object["subjects"])
        .iter()
        .map(|subject| (name_of(role), name_of(subject)));
    let allowed = items(&object["rules"]).iter().flat_map(|rule| {
        targets_of(rule).flat_map(|target| {
            texts(&rule["verbs"]).map(move |verb| (target.clone(), verb.to_owned()))
        })
    });
    bound.chain(allowed).take(MAX_GRANTS).collect()
}

/// What a rule is about, as in `deployments.apps`, `secrets named tls` or `/metrics`.
fn targets_of(rule: &Value) -> impl Iterator<Item = String> {
    let names: Vec<&str> = texts(&rule["resourceNames"]).collect();
    let limit = if names.is_empty() {
        String::new()
    } else {
        format!(" named {}", names.join(", "))
    };
    let resources = texts(&rule["apiGroups"]).flat_map(|group| {
        texts(&rule["resources"]).map(move |resource| match group {
            "" => resource.to_owned(),
            _ => format!("{resource}.{group}"),
        })
    });
    let resources = resources
        .map(move |resource| resource + &limit)
        .take(MAX_GRANTS);
    resources.chain(texts(&rule["nonResourceURLs"]).map(String::from))
}

fn name_of(reference: &Value) -> String {
    let text = |key: &str| reference[key].as_str().unwrap_or_default();
    match text("namespace") {
        "" => format!("{} {}", text("kind"), text("name")),
        namespace => format!("{} {namespace}/{}", text("kind"), text("name")),
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}
