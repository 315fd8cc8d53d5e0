//! Renders a working copy as its deployer would, with the real `helm` and `kustomize` and with no
//! code of tagpin's.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::charts::ChartServer;
use crate::support::process::succeed;
use crate::support::world::{World, write_files};

/// The objects that would be applied.
#[derive(Debug)]
pub struct Deployed(Vec<Value>);

impl Deployed {
    /// The image of every container, sorted.
    pub fn images(&self) -> Vec<String> {
        let mut objects = self.0.clone();
        let mut images = Vec::new();
        for object in &mut objects {
            take_images(object, &mut images);
        }
        images.sort();
        images
    }

    /// All that a pin must leave as it is, by the name of each object.
    pub fn apart_from_images(&self) -> Value {
        let mut by_name = json!({});
        for mut object in self.0.clone() {
            take_images(&mut object, &mut Vec::new());
            let name = text(&object["metadata"]["name"]).to_owned();
            // Kustomize drops an empty map of annotations.
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|_, value| *value != json!({}));
            by_name[name] = object;
        }
        by_name
    }
}

fn take_images(value: &mut Value, images: &mut Vec<String>) {
    match value {
        Value::Object(entries) => {
            if let Some(image) = entries.remove("image") {
                images.push(text(&image).into());
            }
            for child in entries.values_mut() {
                take_images(child, images);
            }
        }
        Value::Array(items) => {
            for item in items {
                take_images(item, images);
            }
        }
        _ => {}
    }
}

/// Stands in for Flux, Argo CD and helmfile. It knows only the keys that these tests use.
pub struct Deployer<'a> {
    pub world: &'a World,
    pub charts: &'a ChartServer,
    /// The working copy.
    pub root: &'a Path,
}

impl Deployer<'_> {
    /// What the one release in this file deploys.
    pub fn deploy(&self, path: &str) -> Deployed {
        let documents = documents(&self.read(path));
        let last = documents.last().unwrap();
        Deployed(match last["kind"].as_str() {
            Some("HelmRelease") => self.helm_release(&last["spec"], &documents),
            Some("Application") => self.application(&last["spec"]["sources"][0]),
            _ if path.ends_with("helmfile.yaml") => self.helmfile(&last["releases"][0]),
            _ => self.kustomization(last),
        })
    }

    /// What the one HelmRelease that this folder's kustomization builds deploys.
    pub fn deploy_overlay(&self, folder: &str) -> Deployed {
        let mut command = self.world.command("kustomize");
        let objects = documents(&succeed(command.arg("build").arg(self.root.join(folder))));
        let release = objects
            .iter()
            .find(|object| object["kind"] == "HelmRelease");
        Deployed(self.helm_release(&release.unwrap()["spec"], &objects))
    }

    /// What `helm template` makes of a published chart or a folder, and of these values files.
    pub fn template(&self, chart: &str, values_files: &[&str]) -> Deployed {
        let mut folder = self.root.join(chart);
        if !folder.is_dir() {
            folder = self.unpacked(chart, "1.0.0");
        }
        let values: Vec<String> = values_files.iter().map(|path| self.read(path)).collect();
        Deployed(self.helm(&folder, &values, &[]))
    }

    fn helm_release(&self, spec: &Value, neighbours: &[Value]) -> Vec<Value> {
        let mut values = Vec::new();
        for reference in items(&spec["valuesFrom"]) {
            let is_named = |object: &&Value| {
                object["kind"] == reference["kind"]
                    && object["metadata"]["name"] == reference["name"]
            };
            if let Some(object) = neighbours.iter().find(is_named) {
                values.push(text(&object["data"]["values.yaml"]).into());
            }
        }
        values.push(spec["values"].to_string());
        let chart = &spec["chart"]["spec"];
        let folder = self.unpacked(text(&chart["chart"]), text(&chart["version"]));

        let skips_hooks = spec["postRenderStrategy"] == "nohooks";
        let is_hook =
            |object: &Value| object["metadata"]["annotations"]["helm.sh/hook"] != json!(null);
        let (skipped, mut objects): (Vec<Value>, Vec<Value>) = self
            .helm(&folder, &values, &[])
            .into_iter()
            .partition(|object| skips_hooks && is_hook(object));
        for post_renderer in items(&spec["postRenderers"]) {
            let mut kustomization = post_renderer["kustomize"].clone();
            kustomization["resources"] = json!(["objects.yaml"]);
            let as_document = |object| format!("---\n{object}\n");
            let input: String = objects.iter().map(as_document).collect();
            let folder = self.world.folder(&[("objects.yaml", &input)]);
            objects = self.kustomize(&folder, &kustomization);
        }
        objects.extend(skipped);
        objects
    }

    fn application(&self, source: &Value) -> Vec<Value> {
        let helm = &source["helm"];
        let mut values = Vec::new();
        for path in items(&helm["valueFiles"]) {
            values.push(self.read(text(path).strip_prefix("$fleet/").unwrap()));
        }
        if helm["valuesObject"].is_object() {
            values.push(helm["valuesObject"].to_string());
        } else if let Some(inline) = helm["values"].as_str() {
            values.push(inline.into());
        }
        let folder = self.unpacked(text(&source["chart"]), text(&source["targetRevision"]));
        self.helm(&folder, &values, items(&helm["parameters"]))
    }

    fn helmfile(&self, release: &Value) -> Vec<Value> {
        let layer = |item: &Value| match item.as_str() {
            Some(path) => self.read(path),
            None => item.to_string(),
        };
        let values: Vec<String> = items(&release["values"]).iter().map(layer).collect();
        let name = text(&release["chart"]).strip_prefix("acme/").unwrap();
        let folder = self.unpacked(name, text(&release["version"]));
        self.helm(&folder, &values, items(&release["set"]))
    }

    /// Kustomize pulls no chart that it finds in its folder `charts`.
    fn kustomization(&self, kustomization: &Value) -> Vec<Value> {
        let folder = self.world.folder(&[]);
        for item in items(&kustomization["helmCharts"]) {
            let name = text(&item["name"]);
            let version = text(&item["version"]);
            let home = folder.join(format!("charts/{name}-{version}"));
            std::fs::create_dir_all(&home).unwrap();
            std::fs::rename(self.unpacked(name, version), home.join(name)).unwrap();
        }
        self.kustomize(&folder, kustomization)
    }

    fn kustomize(&self, folder: &Path, kustomization: &Value) -> Vec<Value> {
        write_files(
            folder,
            &[("kustomization.yaml", &kustomization.to_string())],
        );
        let mut command = self.world.command("kustomize");
        documents(&succeed(
            command.args(["build", "--enable-helm"]).arg(folder),
        ))
    }

    /// `values` are YAML texts, the weakest first. Each parameter has a `name` and a `value`.
    fn helm(&self, chart: &Path, values: &[String], parameters: &[Value]) -> Vec<Value> {
        let mut command = self.world.command("helm");
        command.args(["template", "release"]).arg(chart);
        for layer in values {
            command.arg("-f").arg(self.world.file("values.yaml", layer));
        }
        for parameter in parameters {
            let name = text(&parameter["name"]);
            command.arg(format!("--set={name}={}", text(&parameter["value"])));
        }
        documents(&succeed(&mut command))
    }

    fn unpacked(&self, name: &str, version: &str) -> PathBuf {
        let folder = self.world.folder(&[]);
        for (path, text) in self.charts.chart(name, version).files_in(name) {
            write_files(&folder, &[(&path, &text)]);
        }
        folder.join(name)
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }
}

fn documents(yaml: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(yaml);
    let values = documents.map(|document| Value::deserialize(document).unwrap());
    values.filter(|value| !value.is_null()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
