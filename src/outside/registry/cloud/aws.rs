//! Logs in to Amazon ECR: AWS credentials sign a request for a registry password.

use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, ProvideCredentialDyn, SignRequest};

use super::error::CloudStepError;
use super::exchange::{MAX_REPLY_BYTES, TokenExchange};
use super::{env_var, lifetime_until};
use crate::config::registry::EcrHost;
use crate::image::Digest;
use crate::outside::http::Request;
use crate::outside::registry::error::AttemptError;
use crate::outside::registry::login::{Login, TemporaryLogin};

const TOKEN_OPERATION: &str = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
/// The operation takes no arguments.
const REQUEST_BODY: &str = "{}";

/// AWS credentials, and words for where they came from.
struct FoundCredential {
    credential: Credential,
    origin: &'static str,
}

pub async fn log_in(exchange: &TokenExchange, host: &str) -> Result<TemporaryLogin, AttemptError> {
    let Some(registry) = EcrHost::parse(host) else {
        return Err(exchange.error(CloudStepError::NotEcrHost).into());
    };
    let context = exchange.reqsign_context().with_crypto(AwsLcHashes);
    let FoundCredential { credential, origin } =
        find_credential(exchange, &context, registry.region).await?;
    exchange.hide_in_errors(&credential.secret_access_key);
    if let Some(session_token) = &credential.session_token {
        exchange.hide_in_errors(session_token);
    }

    let request = signed_token_request(exchange, &context, &registry, &credential).await?;
    let response = exchange.send(&request).await?;
    let reply = exchange.read_token(&response, "/authorizationData/0/authorizationToken")?;
    let Some(login) = decode_login(&reply.token, origin) else {
        return Err(exchange.error(CloudStepError::MalformedEcrToken).into());
    };
    let expiry = reply.json["authorizationData"][0]["expiresAt"].as_f64();
    Ok(TemporaryLogin {
        login,
        lifetime: lifetime_until(expiry),
    })
}

/// The first source of credentials that is set up decides. If it fails, that is the error: going
/// on to the node's role would only hide the failure.
async fn find_credential(
    exchange: &TokenExchange,
    context: &Context,
    registry_region: &str,
) -> Result<FoundCredential, AttemptError> {
    let region = env_var("AWS_REGION").unwrap_or_else(|| registry_region.into());
    let session_name = env_var("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "tagpin".into());
    let keys = EnvCredentialProvider::new();
    let web_identity = AssumeRoleWithWebIdentityCredentialProvider::new()
        .with_region(region)
        .with_regional_sts_endpoint()
        .with_role_session_name(session_name);
    let container = ECSCredentialProvider::new();
    let instance = IMDSv2CredentialProvider::new();

    let sources: [(&dyn ProvideCredentialDyn<Credential = Credential>, &str); 4] = [
        (&keys, "AWS (the keys in AWS_ACCESS_KEY_ID)"),
        (&web_identity, "AWS (IRSA, the role in AWS_ROLE_ARN)"),
        (&container, "AWS (Pod Identity or the task's role)"),
        (&instance, "AWS (the instance's role)"),
    ];
    for (provider, origin) in sources {
        match provider.provide_credential_dyn(context).await {
            Ok(Some(credential)) => return Ok(FoundCredential { credential, origin }),
            Ok(None) => {}
            Err(error) => return Err(exchange.failure_behind(&error)),
        }
    }
    Err(exchange.error(CloudStepError::NoAwsCredentials).into())
}

async fn signed_token_request(
    exchange: &TokenExchange,
    context: &Context,
    registry: &EcrHost<'_>,
    credential: &Credential,
) -> Result<Request, AttemptError> {
    let api = api_from_environment().unwrap_or_else(|| default_api(registry));
    let url = exchange.parse_url(&api, "AWS_ENDPOINT_URL_ECR")?;
    let body_hash = Digest::of(REQUEST_BODY.as_bytes());
    let unsigned = http::Request::post(url.as_str())
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", TOKEN_OPERATION)
        // Without this header reqsign leaves the body unsigned, which only S3 accepts.
        .header("x-amz-content-sha256", body_hash.hex())
        .body(())
        .map_err(|cause| exchange.error(CloudStepError::BuildRequest(Arc::new(cause))))?;

    let (mut head, ()) = unsigned.into_parts();
    RequestSigner::new("ecr", registry.region)
        .sign_request(context, &mut head, Some(credential), None)
        .await
        .map_err(|error| exchange.failure_behind(&error))?;

    let mut request = Request::new(head.method, url, MAX_REPLY_BYTES);
    request.headers = head.headers;
    request.body = Some(REQUEST_BODY.into());
    Ok(request)
}

/// ECR's token is the base64 of `user:password`.
fn decode_login(token: &str, origin: &str) -> Option<Login> {
    let bytes = BASE64_STANDARD.decode(token).ok()?;
    let text = String::from_utf8(bytes).ok()?;
    let (username, password) = text.split_once(':')?;
    Some(Login::with_password(username, password, origin.into()))
}

/// The URL of ECR's API, if the standard AWS variables override it.
fn api_from_environment() -> Option<String> {
    let is_ignored = env_var("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_ignored {
        return None;
    }
    env_var("AWS_ENDPOINT_URL_ECR").or_else(|| env_var("AWS_ENDPOINT_URL"))
}

/// The URL of ECR's API in the registry's own region and partition.
fn default_api(registry: &EcrHost<'_>) -> String {
    let region = registry.region;
    match registry.domain {
        "on.aws" if registry.is_fips => format!("https://ecr-fips.{region}.api.aws/"),
        "on.aws" => format!("https://ecr.{region}.api.aws/"),
        domain if registry.is_fips => format!("https://ecr-fips.{region}.{domain}/"),
        domain => format!("https://api.ecr.{region}.{domain}/"),
    }
}

/// Gives `reqsign` its hash functions from `aws-lc-rs`, which TLS already brings into the program.
#[derive(Debug)]
struct AwsLcHashes;

impl CryptoProvider for AwsLcHashes {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        to_array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        to_array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        to_array(hmac::sign(&key, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        to_array(hmac::sign(&key, input))
    }
}

fn to_array<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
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
            assert_eq!(default_api(&EcrHost::parse(host).unwrap()), api);
        }
    }
}
