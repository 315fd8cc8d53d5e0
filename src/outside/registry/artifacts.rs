//! Lists and downloads the layers of an artifact, such as a Helm chart.

use reqwest::Method;

use super::Registries;
use super::error::Error;
use crate::image::{Digest, Name};

/// One layer, as its manifest describes it.
pub struct ArtifactLayer {
    pub media_type: String,
    pub digest: Digest,
    pub size: i64,
}

impl Registries {
    /// The layers of the manifest with this digest, or `None` if there is no such manifest.
    pub async fn artifact_layers(
        &self,
        name: &Name,
        digest: &Digest,
    ) -> Result<Option<Vec<ArtifactLayer>>, Error> {
        let repository = self.repository(name)?;
        let Some(manifest) = self.image_manifest(&repository, digest).await? else {
            return Ok(None);
        };
        let mut layers = Vec::new();
        for layer in manifest.layers {
            layers.push(ArtifactLayer {
                digest: repository.parse_digest(&layer.digest)?,
                media_type: layer.media_type,
                size: layer.size,
            });
        }
        Ok(Some(layers))
    }

    /// The content of a layer, or `None` if the registry does not have it. Its hash is checked, and
    /// caching it is left to the caller.
    pub async fn artifact_content(
        &self,
        name: &Name,
        layer: &Digest,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, Error> {
        let repository = self.repository(name)?;
        let get = repository.request_blob(Method::GET, layer, max_bytes);
        let Some(response) = repository.if_found(get.await?.response)? else {
            return Ok(None);
        };
        if !layer.matches(&response.body) {
            return Err(repository.wrong_hash(layer));
        }
        Ok(Some(response.body))
    }
}
