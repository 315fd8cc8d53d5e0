//! Says which chart and which values files one source of an Application names.

use std::sync::Arc;

use serde_json::Value;

use super::recipe::{overriding_settings, with_variables};
use crate::scan::paths::joined;
use crate::survey::Tree;
use crate::survey::deployment::definitions::{STAND_IN, chart_at_oci_url, texts};
use crate::survey::deployment::definitions::{chart_field, is_template, shown_url};
use crate::survey::deployment::file_list::{FileList, is_glob};
use crate::survey::deployment::{ChartSource, Gap, RemoteChart, UnknownChart};
use crate::survey::deployment::{in_tree, merge_values};
use crate::text::yaml::Address;
use crate::text::{items, text_of};

/// Aliases could otherwise give one Application a huge list of sources.
const MAX_SOURCES: usize = 64;

/// Describes the gap that a stand-in leaves.
pub const GENERATED_VALUES: &str = "the parts of its template that tagpin cannot fill in";

/// Where in an Application a source stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    /// It is `spec.source`.
    Single,
    /// It is this item of `spec.sources`.
    Listed(usize),
}

impl Position {
    pub fn of(self, application: &Value) -> &Value {
        match self {
            Self::Single => &application["spec"]["source"],
            Self::Listed(index) => &application["spec"]["sources"][index],
        }
    }

    pub fn address(self, application: Address) -> Address {
        match self {
            Self::Single => application.under(&["spec", "source"]),
            Self::Listed(index) => application.under(&["spec", "sources"]).item(index),
        }
    }
}

/// A source that Argo CD renders with Helm.
pub struct HelmSource {
    pub position: Position,
    pub chart: Result<ChartSource, UnknownChart>,
    pub files: FileList,
    /// The `.argocd-source` files in its folder, weakest first.
    pub override_paths: Vec<Arc<str>>,
    /// The `helm` settings of those files.
    pub overriding: Value,
}

impl HelmSource {
    pub fn all_of(tree: &dyn Tree, application: &Value) -> Vec<Self> {
        // Argo CD ignores `source` once there are `sources`.
        let positions = match items(&application["spec"]["sources"]).len() {
            0 => vec![Position::Single],
            count => (0..count.min(MAX_SOURCES)).map(Position::Listed).collect(),
        };
        let readers = positions.into_iter().map(|position| Reader {
            tree,
            application,
            position,
            source: position.of(application),
        });
        readers.filter_map(Reader::read).collect()
    }
}

struct Reader<'a> {
    tree: &'a dyn Tree,
    application: &'a Value,
    position: Position,
    source: &'a Value,
}

impl Reader<'_> {
    /// `None` if the source is not Helm's.
    fn read(self) -> Option<HelmSource> {
        let mut chart = self.chart();
        if !self.is_helm(&chart) {
            return None;
        }
        let override_paths = self.override_paths();
        // A file that does not parse is reported when the release is read.
        let overriding = overriding_settings(self.tree, &override_paths).unwrap_or_default();
        let mut settings = self.source["helm"].clone();
        if overriding.is_object() {
            merge_values(&mut settings, &overriding);
        }

        let mut files = FileList::default();
        let may_be_missing = settings["ignoreMissingValueFiles"] == true;
        if items(&settings["valueFiles"]).iter().any(Value::is_object) {
            chart = chart.and(Err(templated_file()));
        }
        for written in texts(&settings["valueFiles"]) {
            let name = with_variables(&written, self.application, self.source);
            if is_template(&name) {
                chart = chart.and(Err(templated_file()));
            } else {
                self.add_file(&mut files, &name, may_be_missing);
            }
        }
        for parameter in items(&settings["fileParameters"]) {
            let name = text_of(&parameter["name"]).unwrap_or_default();
            files.add_gap(format!("the file parameter {name}"));
        }
        let has_stand_in = |key: &&str| settings[*key].to_string().contains(STAND_IN);
        if ["values", "valuesObject", "parameters"]
            .iter()
            .any(has_stand_in)
        {
            files.add_gap(GENERATED_VALUES.into());
        }
        Some(HelmSource {
            position: self.position,
            chart,
            files,
            override_paths,
            overriding,
        })
    }

    fn is_helm(&self, chart: &Result<ChartSource, UnknownChart>) -> bool {
        let has = |key: &str| !self.source[key].is_null();
        if has("chart") || has("helm") {
            return true;
        }
        let names_another_tool = has("kustomize") || has("directory") || has("plugin");
        let is_chart = match chart {
            Ok(ChartSource::InTree { .. }) => true,
            // An OCI artifact that is a chart has it at its top.
            Ok(ChartSource::Remote(_)) => self.source["path"] == "." || !has("path"),
            Err(_) => false,
        };
        is_chart && !names_another_tool
    }

    fn chart(&self) -> Result<ChartSource, UnknownChart> {
        let url = chart_field(self.source, "repoURL")?;
        let name = chart_field(self.source, "chart")?;
        let path = chart_field(self.source, "path")?;
        if url.is_empty() {
            return Err(UnknownChart("its source has no `repoURL`".into()));
        }
        if self.is_remote_chart() {
            let revision = chart_field(self.source, "targetRevision")?;
            return remote_chart(&url, &name, &revision).map(ChartSource::Remote);
        }
        if !in_tree::may_be_this_repository(self.tree, &url) {
            let url = shown_url(&url);
            let clause = format!("its chart is in another repository, {url}");
            return Err(UnknownChart(clause));
        }
        if path.is_empty() {
            let clause = "its source has neither `chart` nor `path`";
            return Err(UnknownChart(clause.into()));
        }
        in_tree::chart(self.tree, &joined("", &path))
    }

    fn is_remote_chart(&self) -> bool {
        let url = self.source["repoURL"].as_str().unwrap_or_default();
        text_of(&self.source["chart"]).is_some() || url.starts_with("oci://")
    }

    /// The source's folder, if that is in this tree.
    fn folder(&self) -> Option<String> {
        if self.is_remote_chart() || !self.is_this_repository(self.source) {
            return None;
        }
        let folder = joined("", &text_of(&self.source["path"])?);
        self.tree.read(&joined(&folder, "Chart.yaml"))?;
        Some(folder)
    }

    fn is_this_repository(&self, source: &Value) -> bool {
        let url = text_of(&source["repoURL"]).unwrap_or_default();
        in_tree::may_be_this_repository(self.tree, &url)
    }

    fn override_paths(&self) -> Vec<Arc<str>> {
        let Some(folder) = self.folder() else {
            return Vec::new();
        };
        let name = text_of(&self.application["metadata"]["name"]).unwrap_or_default();
        let paths = [
            joined(&folder, ".argocd-source.yaml"),
            joined(&folder, &format!(".argocd-source-{name}.yaml")),
        ];
        let present = paths.iter().filter(|path| self.tree.read(path).is_some());
        present.map(|path| path.as_str().into()).collect()
    }

    /// Adds one item of `valueFiles`.
    fn add_file(&self, files: &mut FileList, name: &str, may_be_missing: bool) {
        if let Some((scheme, rest)) = name.split_once("://") {
            if scheme.starts_with("secrets") {
                // A key may be named first, as in `secrets+age-import:///key.txt?secrets.yaml`.
                let file = match rest.split_once('?') {
                    Some((_, file)) if scheme.contains("-import") => file,
                    _ => rest,
                };
                files.gaps.push(Gap::Secret(shown_url(file)));
            } else {
                files.add_gap(format!("the file at {}", shown_url(name)));
            }
        } else if let Some(reference) = name.strip_prefix('$') {
            match self.referenced_path(reference) {
                Some(path) => files.add_matching(self.tree, &path, may_be_missing),
                None => files.add_gap(format!("the file {name} of another repository")),
            }
        } else if let Some(folder) = self.folder() {
            let start = if name.starts_with('/') { "" } else { &folder };
            files.add_matching(self.tree, &joined(start, name), may_be_missing);
        } else if self.is_remote_chart() && !is_glob(name) {
            files.add_in_chart(joined("", name), may_be_missing);
        } else {
            files.add_gap(format!("the file {name} beside its chart"));
        }
    }

    /// The path in this tree that `ref/path` names, if the source with that `ref` is this tree.
    fn referenced_path(&self, reference: &str) -> Option<String> {
        let (name, path) = reference.split_once('/')?;
        let sources = items(&self.application["spec"]["sources"]);
        let source = sources.iter().find(|source| source["ref"] == name)?;
        self.is_this_repository(source).then(|| joined("", path))
    }
}

/// With no `name`, the URL is the chart's whole name in a registry.
fn remote_chart(url: &str, name: &str, revision: &str) -> Result<RemoteChart, UnknownChart> {
    let mut chart = match name {
        "" => chart_at_oci_url(url, revision),
        _ => RemoteChart::in_repository(url, name, revision),
    };
    if revision.starts_with("sha256:") {
        let malformed = |_| UnknownChart("its `targetRevision` is a malformed digest".into());
        chart.digest = Some(revision.parse().map_err(malformed)?);
    }
    Ok(chart)
}

fn templated_file() -> UnknownChart {
    UnknownChart("the name of one of its `valueFiles` is a template".into())
}
