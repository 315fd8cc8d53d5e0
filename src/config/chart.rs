//! The policy keys about Helm charts: `render` and `chart`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mistake;

// The value of a policy's `render`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Render {
    /// tagpin renders the chart to check each edit of its values.
    #[default]
    Verify,
    /// tagpin checks each edit, and also pins the images that a chart deploys by default.
    Pin,
    /// tagpin fetches no chart and runs no program, so a first digest needs `digestField`.
    None,
}

/// The chart that Helm values are for. Give `url` and `version`, or `path`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    /// The repository's URL and then the chart's name, such as `oci://ghcr.io/acme/charts/web` or
    /// `https://charts.acme.example/web`.
    pub url: Option<String>,
    /// A version, or a range such as `1.x`.
    pub version: Option<String>,
    /// The folder of a chart in the same repository, such as `charts/web`. It starts where the policy's `paths` do.
    pub path: Option<String>,
}

impl Chart {
    /// The repository's URL and the chart's name. `None` unless `url` has both.
    pub fn repository_and_name(&self) -> Option<(&str, &str)> {
        let url = self.url.as_deref()?.trim_end_matches('/');
        let (scheme, rest) = url.split_once("://")?;
        let is_known_scheme = ["oci", "http", "https"].contains(&scheme);
        if !is_known_scheme || !rest.contains('/') || rest.contains(['@', '?', '#', ' ']) {
            return None;
        }
        url.rsplit_once('/')
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mistake = match (&self.url, &self.version, &self.path) {
            (None, None, Some(path)) if is_inside_tree(path) => return Vec::new(),
            (None, None, Some(_)) => Mistake::at(
                "path",
                "write the chart's folder from the repository's root, or in a folder's .tagpin.yaml \
                 from that folder, such as `charts/web`",
            ),
            (Some(_), _, None) if self.repository_and_name().is_none() => Mistake::at(
                "url",
                "write the repository's URL and then the chart's name, with no login, such as \
                 `oci://ghcr.io/acme/charts/web`",
            ),
            (Some(_), Some(_), None) => return Vec::new(),
            (Some(_), None, None) => Mistake::at("url", "give the chart's `version` too"),
            _ => Mistake::at("path", "give either `url` and `version`, or `path`"),
        };
        vec![mistake]
    }
}

fn is_inside_tree(path: &str) -> bool {
    !path.starts_with('/') && path.split('/').all(|part| part != "..")
}
