//! Tests the door with the real `helm` and `kustomize`, and with servers on loopback. This file has
//! what the tests share.

mod caching;
mod confinement;
mod dependencies;
mod fetching;
mod kustomizations;
mod rendering;
mod server;

use std::path::Path;

use serde::Deserialize;

use self::server::Server;
use super::*;
use crate::config::registry::Registry;
use crate::failure::{Classified, ErrorKind};
use crate::outside::registry::Options;
use crate::survey::deployment::{RemoteChart, Values};

const POD: &str = "apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
spec:
  containers:
    - name: main
      image: web:{{ .Values.tag | default .Chart.Version }}
";

fn files(texts: &[(&str, &str)]) -> Files {
    let mut files = Files::default();
    for (path, text) in texts {
        files.insert(*path, text.as_bytes());
    }
    files
}

/// A chart with one Pod, whose tag is the chart's version. `more` adds or replaces files.
fn chart_files(name: &str, version: &str, more: &[(&str, &str)]) -> Files {
    let about = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    let mut chart = files(&[("Chart.yaml", &about), ("templates/pod.yaml", POD)]);
    chart.0.extend(files(more).0);
    chart
}

fn packed(name: &str, version: &str, more: &[(&str, &str)]) -> Vec<u8> {
    archive::pack(&chart_files(name, version, more)).unwrap()
}

/// A template for a ConfigMap whose `data.out` is this text.
fn printing(text: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: out\ndata:\n  out: '{text}'\n")
}

fn registries(entries: &str) -> Arc<Registries> {
    let entries: Vec<Registry> = serde_yaml::from_str(entries).unwrap();
    Arc::new(Registries::new(&entries, Options::default()))
}

fn door() -> Helm {
    Helm::new(registries("[]"), None)
}

fn door_with_cache(folder: &Path) -> Helm {
    Helm::new(registries("[]"), Some(folder.into()))
}

fn door_with_limits(limits: Limits) -> Helm {
    Helm::with_limits(registries("[]"), None, limits)
}

fn release() -> Release {
    Release {
        name: "shop".into(),
        namespace: "prod".into(),
        ..Release::default()
    }
}

fn remote(url: &str, version: &str) -> ChartSource {
    ChartSource::Remote(RemoteChart::in_repository(url, "web", version))
}

async fn fetch(helm: &Helm, source: &ChartSource) -> Result<Arc<Chart>, Error> {
    helm.chart(source, &Files::default(), Instant::now()).await
}

async fn in_tree(helm: &Helm, tree: &Files, folder: &str) -> Result<Arc<Chart>, Error> {
    let source = ChartSource::InTree {
        folder: folder.into(),
        version: "1.0.0".into(),
        dependency_folders: Vec::new(),
    };
    helm.chart(&source, tree, Instant::now()).await
}

/// Renders the chart of [`chart_files`] from the tree.
async fn render(helm: &Helm, more: &[(&str, &str)], release: &Release) -> Result<Arc<str>, Error> {
    let chart = in_tree(helm, &chart_files("web", "1.0.0", more), "").await?;
    helm.render(&chart, release, 0).await
}

fn objects_in(output: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(output);
    documents
        .map(|one| Value::deserialize(one).unwrap())
        .collect()
}

/// The image of each Pod, in ascending order.
fn images_in(output: &str) -> Vec<String> {
    let image = |pod: &Value| Some(pod["spec"]["containers"][0]["image"].as_str()?.to_owned());
    let mut images: Vec<String> = objects_in(output).iter().filter_map(image).collect();
    images.sort();
    images
}

/// What the template of [`printing`] has printed.
fn printed_in(output: &str) -> String {
    let objects = objects_in(output);
    let text = objects.iter().find_map(|one| one["data"]["out"].as_str());
    text.unwrap().into()
}

async fn images_of(helm: &Helm, chart: &Chart) -> Vec<String> {
    images_in(&helm.render(chart, &release(), 0).await.unwrap())
}

#[track_caller]
fn assert_says<T>(outcome: Result<T, Error>, words: &str) -> Error {
    let error = outcome.err().expect("there is no error");
    assert!(error.to_string().contains(words), "{error}");
    error
}

/// The futures are never polled, so nothing is run.
#[test]
fn every_call_may_move_between_threads() {
    fn is_send(_: impl Send) {}
    let helm = door();
    let chart = Chart {
        id: Digest::of(b""),
        name: String::new(),
        content: Content::Folder(Default::default()),
    };
    is_send(helm.chart(&remote("", ""), &Files::default(), Instant::now()));
    is_send(helm.defaults(&chart));
    is_send(helm.render(&chart, &release(), 0));
    is_send(helm.kustomize(&Files::default(), ""));
}
