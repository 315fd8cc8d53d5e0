//! The images that a fake registry holds.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub fn digest_of(content: &[u8]) -> String {
    format!(
        "sha256:{}",
        hex::encode(aws_lc_rs::digest::digest(
            &aws_lc_rs::digest::SHA256,
            content
        ))
    )
}

#[derive(Default)]
pub struct Image<'a> {
    /// With the repository and tag, it decides the layer.
    pub content: &'a str,
    /// With none, the image is a single linux/amd64 manifest, not an index.
    pub platforms: &'a [&'a str],
    /// Keys that replace those of the image config, such as `created` or `config`.
    pub config: Value,
}

#[derive(Default)]
pub struct Store {
    pub any_name: bool,
    /// By repository, then tag.
    pub tags: BTreeMap<String, BTreeMap<String, String>>,
    /// By repository and digest.
    pub manifests: BTreeMap<(String, String), Value>,
    pub blobs: BTreeMap<String, Vec<u8>>,
}

impl Store {
    pub fn push(&mut self, repository: &str, tag: &str, image: &Image) -> String {
        let mut build =
            |platform| self.put_image(repository, &format!("{repository}:{tag}"), platform, image);
        let top = if image.platforms.is_empty() {
            build("linux/amd64")
        } else {
            let children: Vec<_> = image
                .platforms
                .iter()
                .map(|platform| build(platform))
                .collect();
            self.put_manifest(
                repository,
                &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": children}),
            )
        };
        let digest = top["digest"].as_str().unwrap();
        self.tag(repository, tag, digest);
        digest.into()
    }

    fn put_image(&mut self, repository: &str, seed: &str, platform: &str, image: &Image) -> Value {
        let layer = format!("{seed}:{}:{platform}", image.content);
        let layer = self.put_blob("application/vnd.oci.image.layer.v1.tar", layer.as_bytes());
        let platform: Value = ["os", "architecture", "variant"]
            .into_iter()
            .zip(platform.split('/'))
            .collect();
        let mut config = json!({
            "created": "2024-01-01T00:00:00Z",
            "config": {},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let more = [&platform, &image.config]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        config
            .as_object_mut()
            .unwrap()
            .extend(more.map(|(key, value)| (key.clone(), value.clone())));
        let config = self.put_blob(
            "application/vnd.oci.image.config.v1+json",
            config.to_string().as_bytes(),
        );
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let mut descriptor = self.put_manifest(repository, &manifest);
        descriptor["platform"] = platform;
        descriptor
    }

    pub fn put_manifest(&mut self, repository: &str, document: &Value) -> Value {
        let digest = digest_of(document.to_string().as_bytes());
        self.manifests
            .insert((repository.into(), digest), document.clone());
        descriptor_of(document)
    }

    pub fn put_blob(&mut self, media_type: &str, content: &[u8]) -> Value {
        self.blobs.insert(digest_of(content), content.into());
        json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
    }

    pub fn tag(&mut self, repository: &str, tag: &str, digest: &str) {
        self.tags
            .entry(repository.into())
            .or_default()
            .insert(tag.into(), digest.into());
    }

    pub fn delete(&mut self, repository: &str, reference: &str) {
        self.tags
            .entry(repository.into())
            .or_default()
            .retain(|tag, digest| tag != reference && digest != reference);
        self.manifests
            .remove(&(repository.into(), reference.into()));
        self.blobs.remove(reference);
    }

    pub fn digest(&mut self, repository: &str, tag: &str) -> Option<String> {
        let known = self
            .tags
            .get(repository)
            .and_then(|tags| tags.get(tag))
            .cloned();
        let invents = self.any_name
            && !format!("{repository}:{tag}").contains("missing")
            && !tag.starts_with("sha256-");
        known.or_else(|| invents.then(|| self.push(repository, tag, &Image::default())))
    }

    pub fn referrers(&self, repository: &str, digest: &str) -> Value {
        let held = self
            .manifests
            .iter()
            .filter(|((holder, _), _)| holder == repository)
            .map(|(_, document)| document);
        let found: Vec<_> = held
            .filter(|document| document["subject"]["digest"] == digest)
            .map(descriptor_of)
            .collect();
        json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": found})
    }
}

fn descriptor_of(document: &Value) -> Value {
    let content = document.to_string();
    let media_type = document["mediaType"].as_str().unwrap_or(MANIFEST);
    let mut descriptor = json!({"mediaType": media_type, "digest": digest_of(content.as_bytes()), "size": content.len()});
    if let Some(kind) = document.get("artifactType") {
        descriptor["artifactType"] = kind.clone();
    }
    descriptor
}
