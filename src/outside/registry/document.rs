//! Telling a manifest from whatever else a server may send.

use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciManifest,
};
use reqwest::header::HeaderValue;
use serde_json::{Map, Value};

const INDEX_TYPES: [&str; 2] = [OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
const IMAGE_TYPES: [&str; 2] = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];

/// With fewer than all four, a registry hides an image, or answers with a child's or a converted manifest's digest.
pub static ACCEPT: HeaderValue = HeaderValue::from_static(
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, \
     application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json",
);

pub fn is_index_type(media_type: &str) -> bool {
    INDEX_TYPES.contains(&media_type)
}

pub fn is_manifest_type(media_type: &str) -> bool {
    is_index_type(media_type) || IMAGE_TYPES.contains(&media_type)
}

/// Goes by the content alone, since that is all that a digest vouches for. The error says what it is instead.
pub fn parse(content: &[u8]) -> Result<OciManifest, &'static str> {
    let mut fields: Map<String, Value> =
        serde_json::from_slice(content).map_err(|_| "it is not a JSON object")?;
    match fields.get("schemaVersion").and_then(Value::as_u64) {
        Some(2) => {}
        Some(1) => return Err("it is in Docker's retired schema 1"),
        _ => return Err("it has no `schemaVersion: 2`"),
    }
    let is_index = fields.contains_key("manifests");
    if is_index && fields.contains_key("layers") {
        return Err("it claims to be both an index and an image");
    }
    let fitting = if is_index { INDEX_TYPES } else { IMAGE_TYPES };
    if fields
        .get("mediaType")
        .and_then(Value::as_str)
        .is_some_and(|stated| !fitting.contains(&stated))
    {
        return Err("its `mediaType` is unknown, or does not fit its content");
    }
    // Go's builders write an empty list as null.
    let list = fields
        .entry(if is_index { "manifests" } else { "layers" })
        .or_insert(Value::Null);
    if list.is_null() {
        *list = Value::Array(Vec::new());
    }
    let parsed = if is_index {
        serde_json::from_value(fields.into()).map(OciManifest::ImageIndex)
    } else {
        serde_json::from_value(fields.into()).map(OciManifest::Image)
    };
    parsed.map_err(|_| "a field that it needs is missing or malformed")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn all_four_types_are_accepted() {
        assert_eq!(
            ACCEPT.to_str().unwrap().split(", ").collect::<Vec<_>>(),
            [INDEX_TYPES, IMAGE_TYPES].concat()
        );
    }

    #[test]
    fn only_an_image_or_an_index_is_a_manifest() {
        let part = json!({"mediaType": "x", "digest": "sha256:0", "size": 1});
        for (document, is_index) in [
            (
                json!({"schemaVersion": 2, "config": part, "layers": [part]}),
                Some(false),
            ),
            (
                json!({"schemaVersion": 2, "mediaType": IMAGE_TYPES[1], "config": part, "layers": null}),
                Some(false),
            ),
            (json!({"schemaVersion": 2, "manifests": [part]}), Some(true)),
            (
                json!({"schemaVersion": 2, "mediaType": IMAGE_TYPES[0], "manifests": [part]}),
                None,
            ),
            (
                json!({"schemaVersion": 2, "manifests": [part], "config": part, "layers": []}),
                None,
            ),
            (json!({"schemaVersion": 2}), None),
            (json!({"schemaVersion": 1, "fsLayers": []}), None),
            (
                json!({"architecture": "amd64", "config": {}, "rootfs": {}}),
                None,
            ),
            (json!("<none>"), None),
        ] {
            let parsed = parse(document.to_string().as_bytes()).ok();
            assert_eq!(
                parsed.map(|parsed| matches!(parsed, OciManifest::ImageIndex(_))),
                is_index,
                "{document}"
            );
        }
    }
}
