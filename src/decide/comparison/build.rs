//! What an image's labels and config say about how it was built.

use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};
use serde::Serialize;
use url::Url;

use crate::image::{Details, Variants};

/// How many hexadecimal digits a commit id has, from a short one to a whole SHA-256.
const COMMIT_ID_LENGTHS: RangeInclusive<usize> = 7..=64;
/// A longer source label is not linked to.
const MAX_SOURCE_LENGTH: usize = 300;

/// The description of one platform's image. A comparison has one for the old image and one for the
/// new. A field is `None` if the publisher did not state it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Build {
    pub version: Option<String>,
    pub revision: Option<String>,
    /// The address of the source repository.
    pub source: Option<String>,
    pub built: Option<DateTime<Utc>>,
    /// In bytes, compressed.
    pub size: u64,
    pub layers: usize,
}

impl Build {
    /// `variants` is the index that lists the image, whose annotations stand in for missing labels.
    pub fn new(details: &Details, variants: &Variants) -> Self {
        let label = |oci_key, older_key| find_label(details, variants, oci_key, older_key);
        let labelled_time = label("created", "build-date").and_then(|text| text.parse().ok());
        // A label may be inherited from the base image, so the config's time comes first.
        // Reproducible builds put 1970 there, which is passed over.
        let mut times = [details.created, labelled_time].into_iter().flatten();
        let built = times.find(|time| time.timestamp() > 0);
        let layer_sizes = details.layers.iter().map(|layer| layer.size);
        Self {
            version: label("version", "version"),
            revision: label("revision", "vcs-ref"),
            source: label("source", "vcs-url"),
            built,
            size: layer_sizes.fold(0, u64::saturating_add),
            layers: details.layers.len(),
        }
    }

    /// The revision, if it can be a git commit.
    pub fn commit(&self) -> Option<&str> {
        let revision = self.revision.as_deref()?;
        let is_commit = COMMIT_ID_LENGTHS.contains(&revision.len())
            && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit.then_some(revision)
    }

    /// The address of the page that compares the two builds' commits. `None` unless they are two
    /// different commits of one project.
    pub(super) fn link_to_changes_since(&self, old: &Self) -> Option<String> {
        let project = project_url(self.source.as_deref()?)?;
        let from = old.commit()?;
        let to = self.commit()?;
        let is_other_project = |source: &str| project_url(source).as_ref() != Some(&project);
        if from == to || old.source.as_deref().is_some_and(is_other_project) {
            return None;
        }
        let route = if project.starts_with("https://gitlab.") {
            "-/compare"
        } else {
            "compare"
        };
        Some(format!("{project}/{route}/{from}...{to}"))
    }
}

/// The first value that is not blank: of the OCI label, the index's OCI annotation, or the label of
/// the older Label Schema convention.
fn find_label(
    details: &Details,
    variants: &Variants,
    oci_key: &str,
    older_key: &str,
) -> Option<String> {
    let oci_key = format!("org.opencontainers.image.{oci_key}");
    let older_key = format!("org.label-schema.{older_key}");
    let values = [
        details.labels.get(&oci_key),
        variants.annotations.get(&oci_key),
        details.labels.get(&older_key),
    ];
    let mut trimmed = values.into_iter().flatten().map(|value| value.trim());
    trimmed.find(|value| !value.is_empty()).map(String::from)
}

/// A source label as a project's web address. `None` unless that is a plain HTTPS address, made
/// only of characters that mean nothing to Markdown or HTML.
fn project_url(source: &str) -> Option<String> {
    if source.len() > MAX_SOURCE_LENGTH || source.contains(|c: char| !c.is_ascii_graphic()) {
        return None;
    }
    // Docker's official images put the commit and folder in the fragment, which is left out here.
    let url = Url::parse(source).ok()?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if url.scheme() != "https" || has_login || url.query().is_some() {
        return None;
    }
    let host = url.domain()?;
    // GitLab ends a project's path with a `-` segment. On GitHub, the path is an owner and a name.
    let mut segments: Vec<&str> = url
        .path_segments()?
        .filter(|segment| !segment.is_empty())
        .take_while(|segment| *segment != "-")
        .collect();
    if host == "github.com" {
        segments.truncate(2);
    }
    let path = segments.join("/");
    let path = path.strip_suffix(".git").unwrap_or(&path);
    if !is_plain(host) || !is_plain(path) {
        return None;
    }
    let port = url.port().map_or(String::new(), |port| format!(":{port}"));
    Some(format!("https://{host}{port}/{path}"))
}

fn is_plain(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._/".contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}
