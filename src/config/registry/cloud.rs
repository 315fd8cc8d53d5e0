//! The clouds, and which hosts are their registries.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Cloud {
    /// Amazon ECR, by static keys, IRSA, Pod Identity or the instance's role.
    Aws,
    /// Google Artifact Registry, by `GOOGLE_APPLICATION_CREDENTIALS` or the metadata server.
    Gcp,
    /// Azure Container Registry, by workload identity.
    Azure,
}

/// What an ECR registry's host says of it.
#[derive(Debug, PartialEq, Eq)]
pub struct EcrHost<'a> {
    pub region: &'a str,
    pub is_fips: bool,
    pub domain: &'a str,
}

impl Cloud {
    /// Whether the cloud itself runs the registry at this host, so that none of its customers could read a token.
    pub fn owns(self, host: &str) -> bool {
        let host = host.strip_suffix(":443").unwrap_or(host);
        let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| host.ends_with(suffix));
        match self {
            Self::Aws => EcrHost::parse(host).is_some(),
            Self::Gcp => host == "gcr.io" || ends_with(&[".gcr.io", "-docker.pkg.dev"]),
            Self::Azure => ends_with(&[".azurecr.io", ".azurecr.cn", ".azurecr.us"]),
        }
    }

    pub fn example_host(self) -> &'static str {
        match self {
            Self::Aws => "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
            Self::Gcp => "europe-docker.pkg.dev",
            Self::Azure => "acme.azurecr.io",
        }
    }
}

impl<'a> EcrHost<'a> {
    pub fn parse(host: &'a str) -> Option<Self> {
        // The region's shape matters: `1.dkr.ecr.s3.amazonaws.com` is a bucket that anybody may create.
        static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let (region, domains) = (
                "[a-z]+(?:-[a-z]+)+-[0-9]+",
                r"amazonaws\.(?:com|com\.cn|eu)|on\.aws",
            );
            Regex::new(&format!(
                r"^[0-9]+\.dkr[.-]ecr(-fips|)\.({region})\.({domains})(?::443)?$"
            ))
            .ok()
        });
        let (_, [fips, region, domain]) = SHAPE.as_ref()?.captures(host)?.extract();
        Some(Self {
            region,
            is_fips: !fips.is_empty(),
            domain,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_owns_its_registries_and_nothing_that_looks_like_them() {
        for (host, owner) in [
            (Cloud::Aws.example_host(), Some(Cloud::Aws)),
            (
                "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com:443",
                Some(Cloud::Aws),
            ),
            (
                "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn",
                Some(Cloud::Aws),
            ),
            ("123456789012.dkr-ecr.us-east-1.on.aws", Some(Cloud::Aws)),
            (Cloud::Gcp.example_host(), Some(Cloud::Gcp)),
            ("gcr.io", Some(Cloud::Gcp)),
            ("eu.gcr.io", Some(Cloud::Gcp)),
            (Cloud::Azure.example_host(), Some(Cloud::Azure)),
            ("123456789012.dkr.ecr.s3.amazonaws.com", None),
            ("123456789012.dkr.ecr.s3-us-west-2.amazonaws.com", None),
            ("123456789012.dkr.ecr.us-east-1.amazonaws.com.example", None),
            ("public.ecr.aws", None),
            ("notgcr.io", None),
            ("gcr.io:5000", None),
            ("europe-docker.pkg.dev.example", None),
            ("acmeazurecr.io", None),
        ] {
            assert_eq!(
                [Cloud::Aws, Cloud::Gcp, Cloud::Azure]
                    .into_iter()
                    .find(|cloud| cloud.owns(host)),
                owner,
                "{host}"
            );
        }
    }
}
