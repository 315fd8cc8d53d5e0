//! Finds a chart's archive in an OCI registry.

use super::{Fetcher, Origin};
use crate::image::order::Range;
use crate::image::order::version::Version;
use crate::image::{Digest, Name, Tag};
use crate::outside::helm::error::{BadChart, Error, FetchError};
use crate::outside::helm::store::Key;
use crate::outside::helm::versions;

const CHART_LAYER_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

impl Fetcher {
    /// The `digest` of a manifest beats the `version`. `label` names the chart in errors.
    pub(super) async fn origin_in_registry(
        &self,
        label: &str,
        name: &str,
        version: &str,
        digest: Option<&Digest>,
    ) -> Result<Origin, Error> {
        // The name of a chart with a login in its URL is not shown.
        if name.contains('@') {
            return Err(Error::fetch("in a registry", FetchError::LoginInUrl));
        }
        let name: Name = name.parse().map_err(|cause| Error::fetch(label, cause))?;
        let no_version = || {
            let repository = name.to_string();
            Error::fetch(label, FetchError::NoVersion { repository })
        };
        let manifest = match digest {
            Some(digest) => digest.clone(),
            None => {
                let found = self.manifest_of_version(&name, version).await;
                let found = found.map_err(|cause| Error::fetch(label, cause))?;
                found.ok_or_else(no_version)?
            }
        };
        let key = Key::of("manifest", &(name.as_str(), &manifest));
        if let Some(origin) = self.store.value(&key) {
            return Ok(origin);
        }

        let layers = self.registries.artifact_layers(&name, &manifest).await;
        let layers = layers.map_err(|cause| Error::fetch(label, cause))?;
        let layers = layers.ok_or_else(no_version)?;
        // Helm takes the layer of its own type, and Flux the first.
        let typed = layers
            .iter()
            .find(|layer| layer.media_type == CHART_LAYER_TYPE);
        let Some(layer) = typed.or(layers.first()) else {
            return Err(Error::bad_chart(label, BadChart::NoChartFile));
        };
        let limit = self.limits.packed_bytes;
        if usize::try_from(layer.size).is_ok_and(|size| size > limit) {
            return Err(Error::bad_chart(label, BadChart::PackedTooLarge(limit)));
        }
        let origin = Origin::Registry {
            name: name.to_string(),
            layer: layer.digest.clone(),
        };
        self.store.put_value(&key, &origin);
        Ok(origin)
    }

    /// The digest of the tag that is spelt as `version`, or else of the highest in that range.
    async fn manifest_of_version(
        &self,
        name: &Name,
        version: &str,
    ) -> Result<Option<Digest>, FetchError> {
        // A tag cannot hold a `+`, so Helm writes `_`.
        let has_wildcard = version
            .split('.')
            .skip(1)
            .any(|part| matches!(part, "x" | "X"));
        if !has_wildcard && let Ok(tag) = version.replace('+', "_").parse::<Tag>() {
            let digest = self.registries.digest(name, &tag).await?;
            if digest.is_some() || version.parse::<Range>().is_err() {
                return Ok(digest);
            }
        }

        let tags = self.registries.tags(name).await?.unwrap_or_default();
        let spelt = |tag: Tag| (tag.as_str().replace('_', "+"), tag);
        let mut candidates: Vec<(String, Tag)> = tags.into_iter().map(spelt).collect();
        candidates.retain(|(version, _)| Version::parse(version).is_some());
        match versions::choose(version, &candidates, |(version, _)| version)? {
            Some((_, tag)) => Ok(self.registries.digest(name, tag).await?),
            None => Ok(None),
        }
    }

    pub(super) async fn request_layer(
        &self,
        name: &str,
        layer: &Digest,
    ) -> Result<Vec<u8>, FetchError> {
        let name = name.parse()?;
        let limit = self.limits.packed_bytes;
        let content = self.registries.artifact_content(&name, layer, limit);
        content.await?.ok_or(FetchError::NoLayer)
    }
}
