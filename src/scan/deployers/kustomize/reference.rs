//! Tells where a path or a URL in a kustomization leads.

use std::sync::Arc;

use crate::scan::value::clipped;

/// Whether kustomize would fetch this, over HTTP or with git.
pub fn is_remote(reference: &str) -> bool {
    let reference = clipped(reference).to_ascii_lowercase();
    let first_part = reference.split('/').next().unwrap_or_default();
    let is_scp_style = first_part.contains('@') && first_part.contains(':');
    let prefixes = ["git@", "git::", "gh:", "github.com/", "github.com:"];
    reference.contains("://")
        || reference.contains("?ref=")
        || is_scp_style
        || prefixes.iter().any(|prefix| reference.starts_with(prefix))
}

/// A URL without the login and the query that it may hold, either of which can be a secret.
pub fn without_secrets(url: &str) -> String {
    let url = clipped(url).split('?').next().unwrap_or_default();
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.into();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", rest.get(host_start..).unwrap_or_default())
}

/// The path in the tree that `reference` leads to from `folder`. `None` if it is remote or
/// absolute, or leaves the tree.
pub fn resolve(folder: &str, reference: &str) -> Option<Arc<str>> {
    if is_remote(reference) || reference.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(clipped(reference).split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            _ => parts.push(part),
        }
    }
    Some(parts.join("/").into())
}
