//! Follows a HelmRelease through its source to its chart.

use std::sync::Arc;

use serde_json::Value;

use crate::scan::deployers::flux::Kind;
use crate::scan::deployers::kustomize::reference;
use crate::scan::paths::joined;
use crate::survey::Tree;
use crate::survey::deployment::{
    ChartRepository, ChartSource, RemoteChart, UnknownChart, ValuesPart, ValuesPlace, in_tree,
};
use crate::survey::inclusion::{Catalog, Instance, ObjectReference};
use crate::text::text_of;

const NEEDS_NEW_VERSION: &str = "Flux deploys a change to this chart's files only with the chart's \
                                 next `version`, unless `reconcileStrategy` is `Revision`";

#[derive(PartialEq)]
pub struct FoundChart {
    pub source: ChartSource,
    pub values_files: ValuesFiles,
    pub caveat: Option<&'static str>,
}

/// The files that take the place of a chart's `values.yaml`.
#[derive(Debug, Default, PartialEq)]
pub struct ValuesFiles {
    pub paths: Vec<Arc<str>>,
    /// True if the paths start at the root of this tree, and false if inside a remote chart.
    pub are_in_tree: bool,
    pub may_be_missing: bool,
}

type Found = Result<FoundChart, UnknownChart>;

pub fn find(release: &Instance, catalog: &Catalog, tree: &dyn Tree) -> Found {
    let finder = Finder { catalog, tree };
    let spec = &release.head["spec"];
    if spec["chartRef"].is_object() {
        let reference = ObjectReference::read(&spec["chartRef"], release);
        return finder.through(&reference, release, |source| match source.kind() {
            Kind::OciRepository => of_oci_repository(source),
            Kind::HelmChart => finder.of_chart_spec(&source.head["spec"], source),
            _ => Err(cannot_fetch(&reference)),
        });
    }
    if !spec["chart"]["spec"].is_object() {
        return Err(UnknownChart(
            "it has neither `chart` nor `chartRef`, and no kustomization lists it as a patch"
                .into(),
        ));
    }
    finder.of_chart_spec(&spec["chart"]["spec"], release)
}

/// The chart of a HelmRelease, a HelmChart or an OCIRepository.
pub fn of_object(object: &Instance, catalog: &Catalog, tree: &dyn Tree) -> Found {
    match object.kind() {
        Kind::OciRepository => of_oci_repository(object),
        Kind::HelmChart => Finder { catalog, tree }.of_chart_spec(&object.head["spec"], object),
        _ => find(object, catalog, tree),
    }
}

struct Finder<'a> {
    catalog: &'a Catalog,
    tree: &'a dyn Tree,
}

impl Finder<'_> {
    /// The chart that `read` finds in the object that `reference` means. If several objects fit,
    /// they must agree.
    fn through(
        &self,
        reference: &ObjectReference,
        referrer: &Instance,
        read: impl Fn(&Instance) -> Found,
    ) -> Found {
        if Kind::named(&reference.kind).is_none() {
            return Err(cannot_fetch(reference));
        }
        let sources = self.catalog.find(reference, referrer);
        let read = |source: &Instance| match &source.doubt {
            Some(doubt) => Err(UnknownChart(format!("for its {reference}, {doubt}"))),
            None => read(source),
        };
        let Some((first, others)) = sources.split_first() else {
            let clause = format!("its {reference} is not in this repository");
            return Err(UnknownChart(clause));
        };
        let found = read(first);
        match others.iter().find(|other| read(other) != found) {
            None => found,
            Some(other) => Err(UnknownChart(format!(
                "its {reference} may be that of {} or that of {}, which differ",
                place_of(first),
                place_of(other),
            ))),
        }
    }

    /// `spec` is that of a HelmChart, or of the template for one in a HelmRelease.
    fn of_chart_spec(&self, spec: &Value, owner: &Instance) -> Found {
        let name = setting(&spec["chart"], "its chart's name")?;
        let name = name.ok_or_else(|| UnknownChart("it does not name its chart".into()))?;
        let reference = ObjectReference::read(&spec["sourceRef"], owner);
        self.through(&reference, owner, |source| match source.kind() {
            Kind::HelmRepository => {
                let version = setting(&spec["version"], "its chart's version")?;
                let version = version.unwrap_or_default();
                let chart = RemoteChart::in_repository(&url_of(source)?, &name, &version);
                Ok(FoundChart {
                    source: ChartSource::Remote(chart),
                    values_files: ValuesFiles::read(spec, false),
                    caveat: None,
                })
            }
            Kind::GitRepository => self.in_git(source, &name, spec),
            _ => Err(cannot_fetch(&reference)),
        })
    }

    fn in_git(&self, source: &Instance, path: &str, spec: &Value) -> Found {
        let name = source.name();
        if !in_tree::may_be_this_repository(self.tree, &url_of(source)?) {
            return Err(UnknownChart(format!(
                "its chart is in another git repository, that of the GitRepository {name}"
            )));
        }
        let revision = &source.head["spec"]["ref"];
        let mut fixing_keys = ["commit", "semver", "tag"].into_iter();
        if let Some(key) = fixing_keys.find(|key| text_of(&revision[key]).is_some()) {
            return Err(UnknownChart(format!(
                "its GitRepository {name} takes the chart from a `{key}`, not from this branch"
            )));
        }
        let folder = reference::resolve("", path.trim_start_matches('/'))
            .ok_or_else(|| UnknownChart("its chart's path leaves this repository".into()))?;
        Ok(FoundChart {
            source: in_tree::chart(self.tree, &folder)?,
            values_files: ValuesFiles::read(spec, true),
            caveat: (spec["reconcileStrategy"] != "Revision").then_some(NEEDS_NEW_VERSION),
        })
    }
}

fn of_oci_repository(source: &Instance) -> Found {
    let revision = &source.head["spec"]["ref"];
    let described = |key| format!("the {key} of its OCIRepository {}", source.name());
    let field = |key| setting(&revision[key], &described(key));
    let digest = match field("digest")?.map(|text| text.parse()) {
        None => None,
        Some(Ok(digest)) => Some(digest),
        Some(Err(_)) => return Err(UnknownChart(described("digest") + " is malformed")),
    };
    let version = match field("semver")? {
        Some(_) if digest.is_none() && field("semverFilter")?.is_some() => {
            return Err(UnknownChart(
                described("semverFilter") + " decides which version is deployed",
            ));
        }
        Some(range) => range,
        None => field("tag")?.unwrap_or_else(|| "latest".into()),
    };
    let url = url_of(source)?;
    let name = url.trim_start_matches("oci://").trim_end_matches('/');
    let chart = RemoteChart {
        repository: ChartRepository::Oci(name.into()),
        version,
        digest,
    };
    Ok(FoundChart {
        source: ChartSource::Remote(chart),
        values_files: ValuesFiles::default(),
        caveat: None,
    })
}

fn url_of(source: &Instance) -> Result<String, UnknownChart> {
    let described = format!("the URL of its {} {}", source.kind().name(), source.name());
    let url = setting(&source.head["spec"]["url"], &described)?;
    url.ok_or_else(|| UnknownChart(described + " is missing"))
}

/// The text of a setting that must be known to find the chart. The text itself is never quoted,
/// because a URL may hold a login.
fn setting(value: &Value, described: &str) -> Result<Option<String>, UnknownChart> {
    let Some(text) = text_of(value) else {
        if value.is_object() {
            return Err(UnknownChart(format!("{described} is a template")));
        }
        return Ok(None);
    };
    if let Some((_, after)) = text.split_once("${") {
        let mut names = after.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let name = names.next().unwrap_or_default();
        return Err(UnknownChart(format!(
            "{described} holds the variable {name}, whose value is not in this repository"
        )));
    }
    if text.contains("{{") || text.contains("<<") || text.starts_with("ENC[") {
        let clause = format!("{described} is a template, or is encrypted");
        return Err(UnknownChart(clause));
    }
    Ok(Some(text))
}

fn cannot_fetch(reference: &ObjectReference) -> UnknownChart {
    UnknownChart(format!(
        "its chart comes from the {reference}, a kind of source that tagpin does not read"
    ))
}

/// The file of an object, and the folder that it is built in if that is another.
fn place_of(instance: &Instance) -> String {
    let path = &instance.object.written.path;
    match instance.scope.folder.as_deref() {
        Some(folder) if !path.starts_with(folder) => format!("{path} as {folder} builds it"),
        _ => path.to_string(),
    }
}

impl ValuesFiles {
    fn read(spec: &Value, are_in_tree: bool) -> Self {
        let listed = spec["valuesFiles"].as_array().into_iter().flatten();
        let names = [&spec["valuesFile"]].into_iter().chain(listed);
        let names = names.filter_map(Value::as_str);
        Self {
            paths: names.map(|name| joined("", name).into()).collect(),
            are_in_tree,
            may_be_missing: spec["ignoreMissingValuesFiles"] == true,
        }
    }

    /// Puts the files in the place of the chart's own `values.yaml`, if they are in this tree.
    pub fn add_to_stack(
        &self,
        stack: &mut Vec<ValuesPlace>,
        chart: &Result<ChartSource, UnknownChart>,
    ) {
        let Ok(ChartSource::InTree { folder, .. }) = chart else {
            return;
        };
        if !self.paths.is_empty() {
            let replaced = joined(folder, "values.yaml");
            stack.retain(|place| *place.path != replaced);
        }
        stack.extend(self.paths.iter().map(|path| ValuesPlace {
            path: Arc::clone(path),
            part: ValuesPart::File,
        }));
    }
}
