//! Checks that the sender of a webhook knows the secret.
//!
//! A request may carry the secret itself, or a signature made with it. One match is enough even if
//! other credentials in the request are wrong, since some senders add credentials of their own.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::{constant_time, hmac};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::body::payload;
use super::header_text;

const GITHUB_HEADER: &str = "x-hub-signature-256";
/// GitHub sends this too, but with a SHA-1 signature, which does not count.
const BITBUCKET_HEADER: &str = "x-hub-signature";
const GITEA_HEADER: &str = "x-gitea-signature";
/// The header of the Standard Webhooks scheme, which GitLab's signing tokens use.
const STANDARD_HEADER: &str = "webhook-signature";

/// True if the secret itself is in a header or in the query.
pub fn carries_secret(secret: &str, head: &Parts) -> bool {
    offered_secrets(head)
        .iter()
        .any(|offered| equal_in_constant_time(offered, secret.as_bytes()))
}

/// Everything in a request that the sender may have meant as the secret.
fn offered_secrets(head: &Parts) -> Vec<Vec<u8>> {
    let mut offered: Vec<Vec<u8>> = Vec::new();
    if let Some(token) = head.headers.get("x-gitlab-token") {
        offered.push(token.as_bytes().into());
    }
    if let Some(authorization) = head.headers.get("authorization") {
        offered.push(authorization.as_bytes().into());
        if let Some(secret) = password_or_token(authorization.as_bytes()) {
            offered.push(secret);
        }
    }
    let mut pairs = head.uri.query().unwrap_or_default().split('&');
    if let Some(token) = pairs.find_map(|pair| pair.strip_prefix("token=")) {
        // A `+` has two meanings: people paste a base64 secret as it is, while libraries write a
        // space as `+`.
        offered.push(percent_decode_str(token).collect());
        offered.push(percent_decode_str(&token.replace('+', " ")).collect());
    }
    offered
}

/// The password of a `Basic` authorization, or the token of a `Bearer` one. `None` for any other.
fn password_or_token(authorization: &[u8]) -> Option<Vec<u8>> {
    let authorization = std::str::from_utf8(authorization).ok()?;
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    if scheme.eq_ignore_ascii_case("basic") {
        let user_and_password = BASE64_STANDARD.decode(value.trim()).ok()?;
        let colon = user_and_password.iter().position(|byte| *byte == b':')?;
        return Some(user_and_password[colon + 1..].into());
    }
    None
}

/// True if the request has a signature, whether right or wrong.
pub fn has_signature(headers: &HeaderMap) -> bool {
    [
        GITHUB_HEADER,
        BITBUCKET_HEADER,
        GITEA_HEADER,
        STANDARD_HEADER,
    ]
    .into_iter()
    .any(|name| headers.contains_key(name))
}

/// True if one of the request's signatures was made of this body, with this secret.
pub fn is_signed_with(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    verify_prefixed(secret, header_text(headers, GITHUB_HEADER), body)
        || verify_prefixed(secret, header_text(headers, BITBUCKET_HEADER), body)
        || verify_gitea(secret, headers, body)
        || verify_standard(secret, headers, body)
}

/// GitHub and Bitbucket write `sha256=` before the signature.
fn verify_prefixed(secret: &str, header: Option<&str>, body: &[u8]) -> bool {
    if let Some(header) = header
        && let Some(encoded) = header.strip_prefix("sha256=")
        && let Ok(signature) = hex::decode(encoded)
    {
        let expected = hmac_sha256(secret.as_bytes(), &[body]);
        return equal_in_constant_time(&signature, &expected);
    }
    false
}

/// When Gitea sends a form, it signs only the payload in it.
fn verify_gitea(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    if let Some(encoded) = header_text(headers, GITEA_HEADER)
        && let Ok(signature) = hex::decode(encoded)
    {
        let expected = hmac_sha256(secret.as_bytes(), &[&payload(body)]);
        return equal_in_constant_time(&signature, &expected);
    }
    false
}

/// Standard Webhooks sign `id.timestamp.body`. The header may list several signatures.
fn verify_standard(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    if let Some(id) = header_text(headers, "webhook-id")
        && let Some(timestamp) = header_text(headers, "webhook-timestamp")
        && let Some(signatures) = header_text(headers, STANDARD_HEADER)
    {
        let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body];
        let expected = hmac_sha256(&standard_key(secret), &signed);
        return signatures
            .split(' ')
            .filter_map(|signature| signature.strip_prefix("v1,"))
            .filter_map(|encoded| BASE64_STANDARD.decode(encoded).ok())
            .any(|signature| equal_in_constant_time(&signature, &expected));
    }
    false
}

/// Standard Webhooks write a key as `whsec_` and its base64. Any other secret is the key itself.
fn standard_key(secret: &str) -> Vec<u8> {
    if let Some(encoded) = secret.strip_prefix("whsec_")
        && let Ok(key) = BASE64_STANDARD.decode(encoded)
    {
        return key;
    }
    secret.into()
}

/// The HMAC of the parts, joined.
fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    let mut context = hmac::Context::with_key(&key);
    for part in parts {
        context.update(part);
    }
    context.sign().as_ref().into()
}

/// Compares the hashes of the two, so that the time taken hides the secret's length as well.
fn equal_in_constant_time(one: &[u8], other: &[u8]) -> bool {
    let one = digest(&SHA256, one);
    let other = digest(&SHA256, other);
    constant_time::verify_slices_are_equal(one.as_ref(), other.as_ref()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second test case of RFC 4231, whose key is `Jefe`.
    const BODY: &[u8] = b"what do ya want for nothing?";
    const SIGNATURE: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

    fn head(query: &str, headers: &[(&str, &str)]) -> Parts {
        let mut request = axum::http::Request::builder().uri(format!("/hooks/git?{query}"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let (head, ()) = request.body(()).unwrap().into_parts();
        head
    }

    fn headers(headers: &[(&str, &str)]) -> HeaderMap {
        head("", headers).headers
    }

    #[test]
    fn the_secret_may_be_in_any_of_the_usual_places() {
        for (query, header, is_right) in [
            ("token=a+b/c=", ("accept", ""), true),
            (
                "x=1&token=a%2Bb%2Fc%3D",
                ("authorization", "Bearer of-its-own"),
                true,
            ),
            ("", ("authorization", "a+b/c="), true),
            ("", ("authorization", "bearer a+b/c="), true),
            ("", ("authorization", "Basic YW55OmErYi9jPQ=="), true),
            ("", ("x-gitlab-token", "a+b/c="), true),
            ("token=", ("authorization", "Bearer "), false),
            ("token=a+b/c", ("authorization", "a+b/c=="), false),
            ("mytoken=a+b/c=", ("authorization", "Digest a+b/c="), false),
        ] {
            let head = head(query, &[header]);
            assert_eq!(
                carries_secret("a+b/c=", &head),
                is_right,
                "{query} {header:?}"
            );
        }
    }

    #[test]
    fn a_signature_holds_for_its_own_body_and_secret_alone() {
        let prefixed = format!("sha256={SIGNATURE}");
        for header in [
            (GITHUB_HEADER, prefixed.as_str()),
            (BITBUCKET_HEADER, prefixed.as_str()),
            (GITEA_HEADER, SIGNATURE),
        ] {
            let headers = headers(&[header]);
            assert!(has_signature(&headers));
            assert!(is_signed_with("Jefe", &headers, BODY));
            assert!(!is_signed_with("Jeff", &headers, BODY));
            assert!(!is_signed_with("Jefe", &headers, b"other"));
        }
    }

    #[test]
    fn gitea_signs_the_payload_of_a_form() {
        let headers = headers(&[(GITEA_HEADER, SIGNATURE)]);
        let form = b"payload=what+do+ya+want+for+nothing%3F";
        assert!(is_signed_with("Jefe", &headers, form));
    }

    #[test]
    fn an_incomplete_signature_is_wrong() {
        for header in [
            (GITHUB_HEADER, "sha256="),
            (GITHUB_HEADER, SIGNATURE),
            (GITEA_HEADER, ""),
            (GITEA_HEADER, &SIGNATURE[..32]),
            (STANDARD_HEADER, "v1,"),
        ] {
            assert!(
                !is_signed_with("Jefe", &headers(&[header]), BODY),
                "{header:?}"
            );
        }
    }

    #[test]
    fn a_standard_signature_covers_the_id_and_the_time() {
        let signature = BASE64_STANDARD.encode(hmac_sha256(b"key", &[b"id.1.{}"]));
        let signatures = format!("v1,AAAA v1,{signature}");
        let sent_at = |timestamp| {
            headers(&[
                ("webhook-id", "id"),
                ("webhook-timestamp", timestamp),
                (STANDARD_HEADER, &signatures),
            ])
        };
        assert!(is_signed_with("whsec_a2V5", &sent_at("1"), b"{}"));
        assert!(is_signed_with("key", &sent_at("1"), b"{}"));
        assert!(!is_signed_with("whsec_a2V5", &sent_at("2"), b"{}"));
    }
}
