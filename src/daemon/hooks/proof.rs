//! Whether a sender knows the secret. Any one proof will do, since some senders add credentials of their own.

use aws_lc_rs::{constant_time, digest, hmac};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::body::payload;

const GITHUB: &str = "x-hub-signature-256";
const GITEA: &str = "x-gitea-signature";
/// The Standard Webhooks scheme, which GitLab's signing tokens use.
const STANDARD: &str = "webhook-signature";

/// Whether the secret itself is in a header or the query.
pub fn shows(secret: &str, head: &Parts) -> bool {
    let mut shown: Vec<Vec<u8>> = Vec::new();
    shown.extend(
        head.headers
            .get("x-gitlab-token")
            .map(|token| token.as_bytes().into()),
    );
    if let Some(value) = head.headers.get("authorization") {
        shown.push(value.as_bytes().into());
        shown.extend(
            std::str::from_utf8(value.as_bytes())
                .ok()
                .and_then(credential),
        );
    }
    let query = head.uri.query().unwrap_or_default();
    if let Some(token) = query
        .split('&')
        .find_map(|pair| pair.strip_prefix("token="))
    {
        // People paste a base64 secret as it is, while libraries write a space as `+`.
        shown.extend(
            [token, &token.replace('+', " ")].map(|token| percent_decode_str(token).collect()),
        );
    }
    shown.iter().any(|shown| same(shown, secret.as_bytes()))
}

fn credential(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let login = BASE64_STANDARD.decode(value.trim()).ok()?;
        return login.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from);
    }
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| value.trim().into())
}

/// Comparing hashes hides the secret's length as well.
fn same(one: &[u8], other: &[u8]) -> bool {
    let [one, other] = [one, other].map(|text| digest::digest(&digest::SHA256, text));
    constant_time::verify_slices_are_equal(one.as_ref(), other.as_ref()).is_ok()
}

pub fn is_signed(headers: &HeaderMap) -> bool {
    [GITHUB, GITEA, STANDARD]
        .into_iter()
        .any(|name| headers.contains_key(name))
}

pub fn signed_with(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let github = || {
        Some(same(
            &hex::decode(header(GITHUB)?.strip_prefix("sha256=")?).ok()?,
            &mac(secret, &[body]),
        ))
    };
    // Of a form, Gitea signs the payload alone.
    let gitea = || {
        Some(same(
            &hex::decode(header(GITEA)?).ok()?,
            &mac(secret, &[&payload(body)]),
        ))
    };
    let standard = || {
        let key = secret
            .strip_prefix("whsec_")
            .and_then(|key| BASE64_STANDARD.decode(key).ok());
        let (id, time) = (
            header("webhook-id")?.as_bytes(),
            header("webhook-timestamp")?.as_bytes(),
        );
        let expected = mac(
            key.as_deref().unwrap_or(secret.as_bytes()),
            &[id, b".", time, b".", body],
        );
        let mut given = header(STANDARD)?
            .split(' ')
            .filter_map(|one| one.strip_prefix("v1,"));
        Some(given.any(|one| {
            BASE64_STANDARD
                .decode(one)
                .is_ok_and(|one| same(&one, &expected))
        }))
    };
    github() == Some(true) || gitea() == Some(true) || standard() == Some(true)
}

fn mac(key: impl AsRef<[u8]>, parts: &[&[u8]]) -> Vec<u8> {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key.as_ref()));
    parts.iter().for_each(|part| context.update(part));
    context.sign().as_ref().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(query: &str, headers: &[(&str, &str)]) -> Parts {
        let request = axum::http::Request::builder().uri(format!("/hooks/git?{query}"));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        request.body(()).unwrap().into_parts().0
    }

    #[test]
    fn the_secret_may_be_shown_in_any_of_the_usual_places() {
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
            assert_eq!(
                shows("a+b/c=", &head(query, &[header])),
                is_right,
                "{query} {header:?}"
            );
        }
    }

    #[test]
    fn a_signature_holds_for_its_own_body_and_secret_alone() {
        // The second test case of RFC 4231.
        let (body, hex) = (
            b"what do ya want for nothing?",
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        );
        for header in [(GITHUB, format!("sha256={hex}").as_str()), (GITEA, hex)] {
            let headers = head("", &[header]).headers;
            assert!(is_signed(&headers) && signed_with("Jefe", &headers, body));
            assert!(
                !signed_with("Jeff", &headers, body) && !signed_with("Jefe", &headers, b"other")
            );
        }
        assert!(signed_with(
            "Jefe",
            &head("", &[(GITEA, hex)]).headers,
            b"payload=what+do+ya+want+for+nothing%3F"
        ));
        for header in [
            (GITHUB, "sha256="),
            (GITHUB, hex),
            (GITEA, ""),
            (GITEA, &hex[..32]),
            (STANDARD, "v1,"),
        ] {
            assert!(
                !signed_with("Jefe", &head("", &[header]).headers, body),
                "{header:?}"
            );
        }
    }

    #[test]
    fn a_standard_signature_covers_the_id_and_the_time() {
        let signature = format!(
            "v1,AAAA v1,{}",
            BASE64_STANDARD.encode(mac("key", &[b"id.1.{}"]))
        );
        let at = |time| {
            head(
                "",
                &[
                    ("webhook-id", "id"),
                    ("webhook-timestamp", time),
                    (STANDARD, &signature),
                ],
            )
            .headers
        };
        assert!(signed_with("whsec_a2V5", &at("1"), b"{}") && signed_with("key", &at("1"), b"{}"));
        assert!(!signed_with("whsec_a2V5", &at("2"), b"{}"));
    }
}
