//! ECR. The mock checks each request's signature by its own reading of SigV4.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::Scene;
use crate::support::fake_registry::{Auth, Reply, Request, digest_of};

const HOST: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
const KEY: &str = "key-s3cret";
const SESSION: &str = "session-s3cret";
const NEVER: &str = "2999-01-01T00:00:00Z";

fn scene() -> Scene {
    Scene::new("aws", Auth::Basic, "AWS:ecr-s3cret")
}

fn with_static_keys() -> Scene {
    let mut scene = scene();
    scene.world.set("AWS_ACCESS_KEY_ID", "AKID");
    scene.world.set("AWS_SECRET_ACCESS_KEY", KEY);
    scene.world.set("AWS_SESSION_TOKEN", SESSION);
    scene
}

fn is_signed(request: &Request) -> bool {
    let field = |name: &str| {
        request
            .header("authorization")
            .split([' ', ','])
            .find_map(|part| part.strip_prefix(name))
    };
    let (Some(names), Some(date)) = (
        field("SignedHeaders="),
        request.header("x-amz-date").get(..8),
    ) else {
        return false;
    };
    let hash = |text: &str| digest_of(text.as_bytes()).replace("sha256:", "");
    let headers: String = names
        .split(';')
        .map(|name| format!("{name}:{}\n", request.header(name)))
        .collect();
    let canonical = format!("POST\n/\n\n{headers}\n{names}\n{}", hash(&request.body));
    let scope = format!("{date}/eu-west-1/ecr/aws4_request");
    let text = format!(
        "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
        request.header("x-amz-date"),
        hash(&canonical)
    );
    let signature = scope.split('/').chain([text.as_str()]).fold(
        format!("AWS4{KEY}").into_bytes(),
        |key, part| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes())
                .as_ref()
                .into()
        },
    );
    field("Credential=") == Some(&format!("AKID/{scope}"))
        && field("Signature=") == Some(&hex::encode(signature))
        && names.contains("host")
        && request.header("x-amz-security-token") == SESSION
}

fn ecr(request: &Request, password: &str, seconds: f64) -> Option<Reply> {
    let is_call = request.header("x-amz-target")
        == "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
    let end = chrono::Utc::now().timestamp_millis() as f64 / 1000.0 + seconds;
    let data = json!({"authorizationToken": BASE64_STANDARD.encode(format!("AWS:{password}")), "expiresAt": end});
    (is_call && is_signed(request)).then(|| Reply::json(200, &json!({"authorizationData": [data]})))
}

fn honest_ecr(request: &Request) -> Option<Reply> {
    ecr(request, "ecr-s3cret", 43_200.5)
}

fn temporary_keys() -> Reply {
    let keys = json!({"Code": "Success", "AccessKeyId": "AKID", "SecretAccessKey": KEY, "Token": SESSION, "Expiration": NEVER});
    Reply::json(200, &keys)
}

#[test]
fn static_keys_sign_one_request_for_all_images() {
    let mut scene = with_static_keys();
    scene.serve(|request, _| honest_ecr(request));
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked(), ["/"]);
    scene.world.set("AWS_SECRET_ACCESS_KEY", "wrong");
    scene
        .pin(HOST)
        .exits(1)
        .says("not_allowed")
        .says("ecr:GetAuthorizationToken");
}

#[test]
fn irsa_assumes_the_role_and_does_not_fall_back_to_the_nodes() {
    let mut scene = scene();
    scene
        .world
        .set("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/tagpin");
    scene.serve(|request, _| {
        let wanted = [
            "AssumeRoleWithWebIdentity",
            "arn:aws:iam::123456789012:role/tagpin",
            "pod-s3cret",
        ];
        let keys = format!(
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
             <AccessKeyId>AKID</AccessKeyId><SecretAccessKey>{KEY}</SecretAccessKey>\
             <SessionToken>{SESSION}</SessionToken><Expiration>{NEVER}</Expiration>\
             </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
        );
        let is_sts =
            ["Action", "RoleArn", "WebIdentityToken"].map(|name| request.parameter(name)) == wanted;
        is_sts
            .then(|| Reply::new(200).body(keys))
            .or_else(|| honest_ecr(request))
    });
    for (file, code, words) in [
        (scene.file("pod-s3cret\n"), 0, "update"),
        (scene.file("other-s3cret"), 1, "not_allowed"),
        (scene.file("") + ".gone", 1, "cannot read"),
    ] {
        scene.world.set("AWS_WEB_IDENTITY_TOKEN_FILE", file);
        scene.pin(HOST).exits(code).says(words);
    }
    assert!(scene.paths_asked().iter().all(|path| path == "/"));
}

#[test]
fn pod_identity_asks_the_agent() {
    let mut scene = scene();
    scene.world.set(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        format!("http://{}/v1/credentials", scene.identity.host),
    );
    scene.world.set(
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        scene.file("pod-s3cret"),
    );
    scene.serve(|request, _| {
        (request.header("authorization") == "pod-s3cret")
            .then(temporary_keys)
            .or_else(|| honest_ecr(request))
    });
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked(), ["/v1/credentials", "/"]);
    scene.world.set(
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        scene.file("other-s3cret"),
    );
    scene.pin(HOST).exits(1).says("not_allowed");
}

#[test]
fn the_instances_role_is_the_last_resort_unless_it_is_switched_off() {
    let mut scene = scene();
    scene.serve(|request, _| {
        match (
            request.path.as_str(),
            request.header("x-aws-ec2-metadata-token"),
        ) {
            ("/latest/api/token", _) => Some(Reply::new(200).body("imds")),
            ("/latest/meta-data/iam/security-credentials/", "imds") => {
                Some(Reply::new(200).body("node"))
            }
            ("/latest/meta-data/iam/security-credentials/node", "imds") => Some(temporary_keys()),
            _ => honest_ecr(request),
        }
    });
    scene.pin(HOST).exits(0);
    scene.world.set("AWS_EC2_METADATA_DISABLED", "true");
    scene.pin(HOST).exits(1).says("no AWS credentials");
}

#[test]
fn a_password_is_renewed_when_it_is_refused_and_a_passing_fault_is_retried() {
    let scene = with_static_keys();
    scene.serve(|request, count| match count {
        0 => Some(Reply::new(503)),
        1 => ecr(request, "revoked-s3cret", 43_200.0),
        _ => honest_ecr(request),
    });
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked().len(), 3);
}
