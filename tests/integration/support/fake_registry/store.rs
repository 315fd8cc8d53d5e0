//! The images that a fake registry holds.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use serde_json::{Value, json};

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// The digest of some bytes, as `sha256:…`.
pub fn digest_of(content: &[u8]) -> String {
    let hash = digest::digest(&digest::SHA256, content);
    format!("sha256:{}", hex::encode(hash))
}

/// An image that a test wants pushed.
#[derive(Default)]
pub struct Image<'a> {
    /// Any text. With the repository and tag, it decides the bytes of the layer.
    pub content: &'a str,
    /// The platforms of an index. With none, the image is a single linux/amd64 manifest.
    pub platforms: &'a [&'a str],
    /// Keys that replace those of the image config, such as `created` or `config`.
    pub config: Value,
}

/// The tags, manifests and blobs of one fake registry. All its repositories share the blobs.
#[derive(Default)]
pub struct Store {
    /// If true, asking for an unknown tag pushes an image under it.
    pub invents_images: bool,
    /// Each tag's digest, by repository and then by tag.
    pub tags: BTreeMap<String, BTreeMap<String, String>>,
    /// Each manifest, by repository and then by digest.
    manifests: BTreeMap<String, BTreeMap<String, Value>>,
    /// Each blob, by digest.
    pub blobs: BTreeMap<String, Vec<u8>>,
}

impl Store {
    /// Builds an image or an index, tags it, and gives its digest.
    pub fn push(&mut self, repository: &str, tag: &str, image: &Image) -> String {
        let descriptor = if image.platforms.is_empty() {
            self.put_image(repository, tag, "linux/amd64", image)
        } else {
            self.put_index(repository, tag, image)
        };
        let digest = descriptor["digest"].as_str().unwrap();
        self.tag(repository, tag, digest);
        digest.into()
    }

    /// Stores an image for each platform and their index, and gives the descriptor of the index.
    fn put_index(&mut self, repository: &str, tag: &str, image: &Image) -> Value {
        let mut children = Vec::new();
        for platform in image.platforms {
            children.push(self.put_image(repository, tag, platform, image));
        }
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": children});
        self.put_manifest(repository, &index)
    }

    /// Stores one platform's layer, config and manifest, and gives the manifest's descriptor.
    fn put_image(&mut self, repository: &str, tag: &str, platform: &str, image: &Image) -> Value {
        let layer = format!("{repository}:{tag}:{}:{platform}", image.content);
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
        for overrides in [&platform, &image.config] {
            for (key, value) in overrides.as_object().into_iter().flatten() {
                config[key] = value.clone();
            }
        }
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

    /// Stores a manifest, and gives its descriptor.
    pub fn put_manifest(&mut self, repository: &str, document: &Value) -> Value {
        let digest = digest_of(document.to_string().as_bytes());
        let manifests = self.manifests.entry(repository.into()).or_default();
        manifests.insert(digest, document.clone());
        descriptor_of(document)
    }

    /// Stores a blob, and gives its descriptor.
    pub fn put_blob(&mut self, media_type: &str, content: &[u8]) -> Value {
        let digest = digest_of(content);
        self.blobs.insert(digest.clone(), content.into());
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    }

    pub fn tag(&mut self, repository: &str, tag: &str, digest: &str) {
        let tags = self.tags.entry(repository.into()).or_default();
        tags.insert(tag.into(), digest.into());
    }

    /// Deletes a tag; or the manifest or blob with this digest, and the tags that point at it.
    pub fn delete(&mut self, repository: &str, reference: &str) {
        let tags = self.tags.entry(repository.into()).or_default();
        tags.retain(|tag, digest| tag != reference && digest != reference);
        if let Some(manifests) = self.manifests.get_mut(repository) {
            manifests.remove(reference);
        }
        self.blobs.remove(reference);
    }

    pub fn manifest(&self, repository: &str, digest: &str) -> Option<&Value> {
        self.manifests.get(repository)?.get(digest)
    }

    /// The digest that a tag points at, or `None` if the tag is unknown and is not invented.
    pub fn digest(&mut self, repository: &str, tag: &str) -> Option<String> {
        if let Some(tags) = self.tags.get(repository)
            && let Some(digest) = tags.get(tag)
        {
            return Some(digest.clone());
        }
        let is_meant_to_be_missing = repository.contains("missing") || tag.contains("missing");
        let is_signature_tag = tag.starts_with("sha256-");
        if !self.invents_images || is_meant_to_be_missing || is_signature_tag {
            return None;
        }
        Some(self.push(repository, tag, &Image::default()))
    }

    /// An index of the manifests whose `subject` is this digest.
    pub fn referrers(&self, repository: &str, digest: &str) -> Value {
        let mut referrers = Vec::new();
        for (_, document) in self.manifests.get(repository).into_iter().flatten() {
            if document["subject"]["digest"] == digest {
                referrers.push(descriptor_of(document));
            }
        }
        json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": referrers})
    }
}

fn descriptor_of(document: &Value) -> Value {
    let content = document.to_string();
    let mut descriptor = json!({
        "mediaType": document["mediaType"].as_str().unwrap_or(MANIFEST),
        "digest": digest_of(content.as_bytes()),
        "size": content.len(),
    });
    if let Some(artifact_type) = document.get("artifactType") {
        descriptor["artifactType"] = artifact_type.clone();
    }
    descriptor
}
