//! Tests of how keys and identities are read, and of what is said about one that cannot be used.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use base64::Engine;
use serde_json::json;

use super::*;
use crate::testing::identity;

const RSA_1024: &str = "-----BEGIN PUBLIC KEY-----
MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQDKraCbQSjyeYPJ5mwfWOQmpvYS
ITX+JWNBPqPEhD/IOxUzrbAm1xI95GUSrL1zw+7Q4er1RKytkLhZ9FFw+tJyDenb
zShmoEwYkoaWH+3IXJG7FzAgSx4JWhe8KTBQV6pt2tj/xCYxVx+qRacPYrc6/VEA
7Rx54TPU42yy7HcriwIDAQAB
-----END PUBLIC KEY-----";

fn pem(der: &[u8]) -> String {
    let encoded = base64::prelude::BASE64_STANDARD.encode(der);
    format!("-----BEGIN PUBLIC KEY-----\n{encoded}\n-----END PUBLIC KEY-----\n")
}

fn new_key() -> String {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
    pem(pair.public_key().as_der().unwrap().as_ref())
}

fn signer(key: serde_json::Value) -> Signer {
    serde_json::from_value(json!({"key": key})).unwrap()
}

#[test]
fn a_key_is_read_however_it_was_pasted() {
    let key = new_key();
    for pasted in [
        key.replace('\n', "\r\n"),
        key.replace('\n', " "),
        format!("\u{feff}# ours\n  {key}"),
        key,
    ] {
        assert_eq!(signer(json!(pasted)).mistakes(), [], "{pasted}");
    }
}

#[test]
fn what_is_no_usable_key_is_named_and_not_quoted() {
    let pair = Ed25519KeyPair::generate().unwrap();
    let edwards = pem(pair.public_key().as_der().unwrap().as_ref());
    for (text, words) in [
        (edwards.as_str(), "not supported"),
        (RSA_1024, "2048"),
        (&pem(b"s3cret"), "damaged"),
        (
            "-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\ns3cret",
            "private key",
        ),
        ("s3cret.pub", "{file: PATH}"),
        (&(new_key() + &new_key()), "several keys"),
    ] {
        let said = signer(json!(text)).mistakes()[0].to_string();
        assert!(said.contains(words), "{said}");
        assert!(!said.contains("s3cret"), "{said}");
    }
}

#[test]
fn a_key_file_is_read_on_each_use() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cosign.pub");
    let signer = signer(json!({"file": file}));
    assert!(signer.is_file());
    let error = signer.public_key().unwrap().err().unwrap();
    assert!(error.to_string().contains("cosign.pub"));

    std::fs::write(&file, new_key()).unwrap();
    let first = signer.public_key().unwrap().unwrap();
    std::fs::write(&file, new_key()).unwrap();
    let second = signer.public_key().unwrap().unwrap();
    assert_ne!(first.der(), second.der());

    // PowerShell writes UTF-16 for `cosign public-key > cosign.pub`.
    let text = format!("\u{feff}{}", pem(first.der()));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&file, utf16).unwrap();
    assert_eq!(signer.public_key().unwrap().unwrap().der(), first.der());
}

fn entry(yaml: &str) -> Signer {
    serde_yaml::from_str(yaml).unwrap()
}

#[test]
fn an_identity_needs_an_issuer_and_exactly_one_kind_of_subject() {
    for (yaml, words) in [
        ("{}", "give a `key`"),
        ("{subject: a}", "add `issuer`"),
        ("{issuer: a}", "add `subject`"),
        ("{issuer: a, subject: null}", "add `subject`"),
        ("{issuer: a, subject: b, subjectPattern: c}", "not both"),
        ("{key: {file: a}, issuer: a, subject: b}", "its own entry"),
    ] {
        let said = entry(yaml).mistakes()[0].to_string();
        assert!(said.contains(words), "{yaml}: {said}");
    }
    assert_eq!(entry("{issuer: a, subjectPattern: b}").mistakes(), []);
}

#[test]
fn a_pattern_must_match_the_whole_subject_under_the_same_issuer() {
    let signer = entry("{issuer: 'https://issuer.example', subjectPattern: 'a|b'}");
    assert!(signer.accepts(&identity("a")) && signer.accepts(&identity("b")));
    for subject in ["ax", "xb", "a\n", "x\nb"] {
        assert!(!signer.accepts(&identity(subject)), "{subject:?}");
    }
    assert!(!entry("{issuer: 'https://other.example', subject: a}").accepts(&identity("a")));
    assert!("a)|(b".parse::<WholePattern>().is_err());
}

#[test]
fn a_slip_in_built_from_is_refused_and_never_widens_it() {
    let parse = serde_yaml::from_str::<BuiltFrom>;
    for (yaml, words) in [
        ("{repository: 'https://a.example/app'}", "add `issuer`"),
        ("{issuer: a}", "add `repository`"),
        ("{issuer: a, repository: acme/app}", "whole URL"),
        (
            "{issuer: a, repository: 'https://a', ref: b, refPattern: c}",
            "not both",
        ),
    ] {
        let said = parse(yaml).unwrap().mistakes()[0].to_string();
        assert!(said.contains(words), "{yaml}: {said}");
    }
    let blank_ref = json!({"issuer": "a", "repository": "https://a", "ref": null});
    assert!(serde_json::from_value::<BuiltFrom>(blank_ref).is_err());
    assert!(!BuiltFrom::default().accepts(&identity("a")));
}
