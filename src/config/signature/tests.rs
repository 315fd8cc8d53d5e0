//! Tests of how signing keys are read, and of what is said about one that cannot be used.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use base64::Engine;
use serde_json::json;

use super::*;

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
    let error = signer.public_key().err().unwrap();
    assert!(error.to_string().contains("cosign.pub"));

    std::fs::write(&file, new_key()).unwrap();
    let first = signer.public_key().unwrap();
    std::fs::write(&file, new_key()).unwrap();
    let second = signer.public_key().unwrap();
    assert_ne!(first.der(), second.der());

    // PowerShell writes UTF-16 for `cosign public-key > cosign.pub`.
    let text = format!("\u{feff}{}", pem(first.der()));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&file, utf16).unwrap();
    assert_eq!(signer.public_key().unwrap().der(), first.der());
}
