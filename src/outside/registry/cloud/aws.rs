//! Amazon ECR: AWS credentials sign a request for a registry password.

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, ProvideCredentialDyn, SignRequest};

use super::exchange::{Exchange, LARGEST_REPLY};
use super::{life_until, variable};
use crate::config::registry::EcrHost;
use crate::image::Digest;
use crate::outside::http::Request;
use crate::outside::registry::credentials::Login;
use crate::outside::registry::error::Fault;
use crate::outside::registry::renewal::Fetched;

const BODY: &str = "{}";

pub async fn log_in(exchange: &Exchange, host: &str) -> Result<Fetched, Fault> {
    let registry = EcrHost::parse(host).ok_or_else(|| exchange.refusal("it is not an ECR host"))?;
    let context = exchange.context().with_crypto(Hashes);
    let (credential, source) = credential(exchange, &context, registry.region).await?;
    exchange.keep_secret(&credential.secret_access_key);
    exchange.keep_secret(credential.session_token.as_deref().unwrap_or_default());

    let url = exchange.url(
        &overridden_api().unwrap_or_else(|| api_of(&registry)),
        "AWS_ENDPOINT_URL_ECR",
    )?;
    let unsigned = http::Request::post(url.as_str())
        .header("content-type", "application/x-amz-json-1.1")
        .header(
            "x-amz-target",
            "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
        )
        // Without it reqsign leaves the body unsigned, which only S3 accepts.
        .header("x-amz-content-sha256", Digest::of(BODY.as_bytes()).hex());
    let (mut head, ()) = unsigned
        .body(())
        .map_err(|cause| exchange.refusal(&cause.to_string()))?
        .into_parts();
    let signer = RequestSigner::new("ecr", registry.region);
    signer
        .sign_request(&context, &mut head, Some(&credential), None)
        .await
        .map_err(|error| exchange.explain(&error))?;
    let request = Request {
        method: head.method,
        url,
        headers: head.headers,
        body: Some(BODY.into()),
        limit: LARGEST_REPLY,
    };

    let (token, reply) = exchange.token_in(
        &exchange.send(&request).await?,
        "/authorizationData/0/authorizationToken",
    )?;
    let pair = BASE64_STANDARD
        .decode(token)
        .ok()
        .and_then(|pair| String::from_utf8(pair).ok())
        .unwrap_or_default();
    let (username, password) = pair
        .split_once(':')
        .ok_or_else(|| exchange.refusal("ECR sent a malformed token"))?;
    let life = life_until(reply["authorizationData"][0]["expiresAt"].as_f64());
    Ok(Fetched {
        login: Login::with_password(username, password, source.into()),
        life,
    })
}

/// The first source that is set up decides. If it fails, falling through to the node's role would only hide that.
async fn credential(
    exchange: &Exchange,
    context: &Context,
    region: &str,
) -> Result<(Credential, &'static str), Fault> {
    let web_identity = AssumeRoleWithWebIdentityCredentialProvider::new()
        .with_region(variable("AWS_REGION").unwrap_or_else(|| region.into()))
        .with_regional_sts_endpoint()
        .with_role_session_name(
            variable("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "tagpin".into()),
        );
    let sources: [(&dyn ProvideCredentialDyn<Credential = Credential>, _); 4] = [
        (
            &EnvCredentialProvider::new(),
            "AWS (the keys in AWS_ACCESS_KEY_ID)",
        ),
        (&web_identity, "AWS (IRSA, the role in AWS_ROLE_ARN)"),
        (
            &ECSCredentialProvider::new(),
            "AWS (Pod Identity or the task's role)",
        ),
        (
            &IMDSv2CredentialProvider::new(),
            "AWS (the instance's role)",
        ),
    ];
    for (provider, source) in sources {
        if let Some(found) = provider
            .provide_credential_dyn(context)
            .await
            .map_err(|error| exchange.explain(&error))?
        {
            return Ok((found, source));
        }
    }
    Err(exchange
        .refusal("there are no AWS credentials in the environment")
        .into())
}

fn overridden_api() -> Option<String> {
    let ignored = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
        .is_some_and(|set| set.eq_ignore_ascii_case("true"));
    variable("AWS_ENDPOINT_URL_ECR")
        .or_else(|| variable("AWS_ENDPOINT_URL"))
        .filter(|_| !ignored)
}

fn api_of(
    EcrHost {
        region,
        is_fips,
        domain,
    }: &EcrHost<'_>,
) -> String {
    match (*domain, is_fips) {
        ("on.aws", false) => format!("https://ecr.{region}.api.aws/"),
        ("on.aws", true) => format!("https://ecr-fips.{region}.api.aws/"),
        (_, false) => format!("https://api.ecr.{region}.{domain}/"),
        (_, true) => format!("https://ecr-fips.{region}.{domain}/"),
    }
}

/// Lends reqsign the cryptography that TLS already brings.
#[derive(Debug)]
struct Hashes;

impl CryptoProvider for Hashes {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key),
            input,
        ))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    hash.as_ref()
        .try_into()
        .map_err(|_| reqsign_core::Error::unexpected("a hash has the wrong length"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_in_the_registrys_own_region_and_partition() {
        for (host, api) in [
            (
                "1.dkr.ecr.eu-west-1.amazonaws.com",
                "https://api.ecr.eu-west-1.amazonaws.com/",
            ),
            (
                "1.dkr.ecr.cn-north-1.amazonaws.com.cn",
                "https://api.ecr.cn-north-1.amazonaws.com.cn/",
            ),
            (
                "1.dkr.ecr-fips.us-east-1.amazonaws.com",
                "https://ecr-fips.us-east-1.amazonaws.com/",
            ),
            (
                "1.dkr-ecr.us-east-1.on.aws",
                "https://ecr.us-east-1.api.aws/",
            ),
        ] {
            assert_eq!(api_of(&EcrHost::parse(host).unwrap()), api);
        }
    }
}
