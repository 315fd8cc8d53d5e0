//! Small Helm charts, and a server that publishes them over OCI and as an HTTP repository.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::fake_registry::{FakeRegistry, Reply, Request, digest_of};

/// The URLs under which a [`ChartServer`] has every chart.
pub const OCI_URL: &str = "oci://charts.acme.example/stable";
pub const HTTP_URL: &str = "https://charts.acme.example/stable";

/// Template text for the chart's own tag, and for its image with that tag.
pub const TAG: &str = "{{ .Values.image.tag | default .Chart.AppVersion }}";
pub const IMAGE: &str =
    "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}";

/// Template text that adds the digest under the key `digest`, if there is one.
pub const DIGEST: &str = "{{ with .Values.image.digest }}@{{ . }}{{ end }}";

/// A chart with one Deployment. A test starts from [`Chart::new`], and changes what it is about.
#[derive(Clone)]
pub struct Chart {
    pub name: String,
    pub version: String,
    app_version: String,
    pub sources: Vec<String>,
    values: String,
    /// Template text for the container's image, a label and an environment variable.
    image: String,
    label: String,
    variable: String,
    /// Further files, by their path in the chart.
    files: BTreeMap<String, String>,
}

impl Chart {
    /// Version 1.0.0, which deploys `ghcr.io/acme/NAME:3.1.0` and has no key for a digest.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            version: "1.0.0".into(),
            sources: Vec::new(),
            app_version: "3.1.0".into(),
            values: format!("image:\n  repository: ghcr.io/acme/{name}\n  tag: ''\n"),
            image: IMAGE.into(),
            label: "fixed".into(),
            variable: "fixed".into(),
            files: BTreeMap::new(),
        }
    }

    /// As [`Self::new`], but the tag is also in a label, and the key `digest` takes the digest.
    pub fn with_digest_key(name: &str) -> Self {
        Self::new(name)
            .image(&format!("{IMAGE}{DIGEST}"))
            .label(TAG)
            .more_values("  digest: ''\n")
    }

    pub fn version(mut self, version: &str, app_version: &str) -> Self {
        self.version = version.into();
        self.app_version = app_version.into();
        self
    }

    pub fn image(mut self, template: &str) -> Self {
        self.image = template.into();
        self
    }

    /// Sets the label `app.kubernetes.io/version`.
    pub fn label(mut self, template: &str) -> Self {
        self.label = template.into();
        self
    }

    /// Sets the container's environment variable `BUILD`.
    pub fn variable(mut self, template: &str) -> Self {
        self.variable = template.into();
        self
    }

    pub fn values(mut self, text: &str) -> Self {
        self.values = text.into();
        self
    }

    /// Appends lines to `values.yaml`. Indented ones belong to its last map, at first `image`.
    pub fn more_values(mut self, lines: &str) -> Self {
        self.values += lines;
        self
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    /// Adds a Pod of this name, which runs the image that `template` gives.
    pub fn pod(self, name: &str, template: &str) -> Self {
        self.annotated_pod(name, "{}", template)
    }

    /// As [`Self::pod`], for a hook.
    pub fn hook(self, name: &str, template: &str) -> Self {
        self.annotated_pod(name, "{helm.sh/hook: pre-install}", template)
    }

    fn annotated_pod(self, name: &str, annotations: &str, image: &str) -> Self {
        let text = format!(
            "apiVersion: v1
kind: Pod
metadata:
  name: {name}
  annotations: {annotations}
spec:
  containers:
    - name: {name}
      image: \"{image}\"
"
        );
        self.file(&format!("templates/{name}.yaml"), &text)
    }

    /// Each file's path below `folder`, and its text.
    pub fn files_in(&self, folder: &str) -> Vec<(String, String)> {
        let mut files = self.files.clone();
        files.insert("Chart.yaml".into(), self.metadata().to_string());
        files.insert("values.yaml".into(), self.values.clone());
        files.insert("templates/main.yaml".into(), self.deployment());
        let in_folder = |(path, text)| (format!("{folder}/{path}"), text);
        files.into_iter().map(in_folder).collect()
    }

    /// The chart as `helm package` would pack it.
    pub fn archive(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, text) in self.files_in(&self.name) {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            archive
                .append_data(&mut header, path, text.as_bytes())
                .unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    fn metadata(&self) -> Value {
        json!({
            "apiVersion": "v2",
            "name": self.name,
            "version": self.version,
            "appVersion": self.app_version,
            "sources": self.sources,
        })
    }

    fn deployment(&self) -> String {
        let Self {
            image,
            label,
            variable,
            ..
        } = self;
        format!(
            "apiVersion: apps/v1
kind: Deployment
metadata:
  name: main
  labels:
    app.kubernetes.io/version: \"{label}\"
spec:
  template:
    spec:
      containers:
        - name: main
          image: \"{image}\"
          env:
            - name: BUILD
              value: \"{variable}\"
"
        )
    }

    fn archive_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }
}

/// The host of [`OCI_URL`] and [`HTTP_URL`]. It is apart from the registry of images, so that it
/// can be down alone.
pub struct ChartServer {
    pub registry: FakeRegistry,
    charts: Arc<Mutex<Vec<Chart>>>,
}

impl ChartServer {
    pub fn start() -> Self {
        let server = Self {
            registry: FakeRegistry::start(),
            charts: Arc::default(),
        };
        server.recover();
        server
    }

    /// A `registries` entry that sends the charts' host here.
    pub fn entry(&self) -> Value {
        self.registry
            .entry_with(json!({"host": "charts.acme.example"}))
    }

    pub fn publish(&self, chart: &Chart) {
        let config = self.registry.put_blob(
            "application/vnd.cncf.helm.config.v1+json",
            chart.metadata().to_string().as_bytes(),
        );
        let layer = self.registry.put_blob(
            "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
            &chart.archive(),
        );
        let manifest = json!({"schemaVersion": 2, "config": config, "layers": [layer]});
        let repository = format!("stable/{}", chart.name);
        self.registry
            .push_manifest(&repository, &chart.version.replace('+', "_"), &manifest);
        self.charts.lock().unwrap().push(chart.clone());
    }

    #[track_caller]
    pub fn chart(&self, name: &str, version: &str) -> Chart {
        let charts = self.charts.lock().unwrap();
        let is_wanted = |chart: &&Chart| chart.name == name && chart.version == version;
        let chart = charts.iter().find(is_wanted);
        chart.expect("no such chart").clone()
    }

    /// From now on, answers every request with this status.
    pub fn fail_with(&self, status: u16) {
        self.registry.meddle(move |_, _| Reply::new(status));
    }

    pub fn recover(&self) {
        let charts = Arc::clone(&self.charts);
        self.registry.meddle(move |request, honest| {
            file_of_repository(&charts.lock().unwrap(), request).unwrap_or(honest)
        });
    }

    /// How many archives have been asked for, by either protocol.
    pub fn downloads(&self) -> usize {
        let is_download =
            |request: &&Request| request.kind == "blobs" || request.path.ends_with(".tgz");
        self.registry.log().iter().filter(is_download).count()
    }
}

/// The index or an archive of the HTTP repository. `None` if the request is for neither.
fn file_of_repository(charts: &[Chart], request: &Request) -> Option<Reply> {
    let name = request.path.strip_prefix("/stable/")?;
    if name != "index.yaml" {
        let chart = charts.iter().find(|chart| chart.archive_name() == name)?;
        return Some(Reply::new(200).body(chart.archive()));
    }
    let mut entries: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for chart in charts {
        let mut entry = chart.metadata();
        entry["urls"] = json!([chart.archive_name()]);
        entry["digest"] = json!(digest_of(&chart.archive()).strip_prefix("sha256:"));
        entries.entry(&chart.name).or_default().push(entry);
    }
    let index = json!({"apiVersion": "v1", "entries": entries});
    Some(Reply::new(200).body(serde_yaml::to_string(&index).unwrap()))
}
