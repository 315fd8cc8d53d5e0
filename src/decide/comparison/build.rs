//! What an image says of its own making.

use chrono::{DateTime, Utc};
use serde::Serialize;
use url::Url;

use crate::image::{Details, Variants};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Build {
    pub version: Option<String>,
    pub revision: Option<String>,
    pub source: Option<String>,
    pub built: Option<DateTime<Utc>>,
    /// In bytes, compressed.
    pub size: u64,
    pub layers: usize,
}

impl Build {
    pub(super) fn new(details: &Details, variants: &Variants) -> Self {
        let label = |oci: &str, older: &str| {
            let oci = format!("org.opencontainers.image.{oci}");
            let older = details.labels.get(&format!("org.label-schema.{older}"));
            let values = [
                details.labels.get(&oci),
                variants.annotations.get(&oci),
                older,
            ];
            values
                .into_iter()
                .flatten()
                .map(|value| value.trim())
                .find(|value| !value.is_empty())
                .map(String::from)
        };
        let labelled = label("created", "build-date").and_then(|text| text.parse().ok());
        // A label may be inherited from the base image, so the config comes first. Reproducible builds put 1970 there.
        let built = [details.created, labelled]
            .into_iter()
            .flatten()
            .find(|time| time.timestamp() > 0);
        Self {
            version: label("version", "version"),
            revision: label("revision", "vcs-ref"),
            source: label("source", "vcs-url"),
            built,
            size: details
                .layers
                .iter()
                .fold(0, |sum, layer| sum.saturating_add(layer.size)),
            layers: details.layers.len(),
        }
    }

    /// The revision, if it can be a git commit.
    pub fn commit(&self) -> Option<&str> {
        let is_commit = |text: &&str| {
            (7..=64).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_hexdigit())
        };
        self.revision.as_deref().filter(is_commit)
    }

    /// The address of the page that compares the two commits.
    pub(super) fn changes_since(&self, old: &Self) -> Option<String> {
        let (project, from, to) = (
            project(self.source.as_deref()?)?,
            old.commit()?,
            self.commit()?,
        );
        let moved = old
            .source
            .as_deref()
            .is_some_and(|source| self::project(source).as_ref() != Some(&project));
        let route = if project.starts_with("https://gitlab.") {
            "-/compare"
        } else {
            "compare"
        };
        (!moved && from != to).then(|| format!("{project}/{route}/{from}...{to}"))
    }
}

/// A source label as a project's web address, made only of characters that mean nothing to Markdown or HTML.
fn project(source: &str) -> Option<String> {
    const LONGEST: usize = 300;
    if source.len() > LONGEST || source.contains(|c: char| !c.is_ascii_graphic()) {
        return None;
    }
    // Docker's official images put the commit and folder in the fragment, which is left out here.
    let url = Url::parse(source).ok()?;
    let is_bare = url.scheme() == "https"
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none();
    let host = url.domain().filter(|_| is_bare)?;
    let segments = url
        .path_segments()?
        .filter(|segment| !segment.is_empty())
        .take_while(|segment| *segment != "-");
    let path = segments
        .take(if host == "github.com" { 2 } else { usize::MAX })
        .collect::<Vec<_>>()
        .join("/");
    let path = path.strip_suffix(".git").unwrap_or(&path);
    let is_plain = |text: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._/".contains(c))
    };
    let port = url.port().map_or(String::new(), |port| format!(":{port}"));
    (is_plain(host) && is_plain(path)).then(|| format!("https://{host}{port}/{path}"))
}
