//! Writes the X.509 certificates of a Sigstore's authority. They follow RFC 5280, RFC 6962 for the
//! proof that a certificate was logged, and Fulcio's list of extensions.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use chrono::{TimeDelta, Utc};

const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OCTET_STRING: u8 = 0x04;
const OBJECT_IDENTIFIER: u8 = 0x06;
const UTF8_STRING: u8 = 0x0c;
const UTC_TIME: u8 = 0x17;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const URI: u8 = 0x86;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

/// A new ECDSA key.
pub struct Key(EcdsaKeyPair);

/// A run of a workflow, as its certificate describes it.
#[derive(Clone)]
pub struct Build {
    pub issuer: String,
    pub subject: String,
    pub repository: String,
    pub git_ref: String,
}

impl Key {
    pub fn new() -> Self {
        Self(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap())
    }

    pub fn public(&self) -> Vec<u8> {
        self.0.public_key().as_der().unwrap().as_ref().to_vec()
    }

    /// How logs name a key.
    pub fn id(&self) -> Vec<u8> {
        sha256(&self.public())
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let signature = self.0.sign(&SystemRandom::new(), message).unwrap();
        signature.as_ref().to_vec()
    }
}

pub fn sha256(content: &[u8]) -> Vec<u8> {
    digest(&SHA256, content).as_ref().to_vec()
}

/// The authority's own certificate.
pub fn of_authority(authority: &Key) -> Vec<u8> {
    let is_authority = sequence(&[der(BOOLEAN, &[0xff])]);
    let signs_certificates = der(BIT_STRING, &[1, 0b0000_0110]);
    let extensions = [
        critical_extension("2.5.29.19", &is_authority),
        critical_extension("2.5.29.15", &signs_certificates),
    ];
    let validity = validity(TimeDelta::days(30));
    let body = body(
        authority_name(),
        &validity,
        &authority.public(),
        &extensions,
    );
    signed(body, authority)
}

/// A certificate for the holder of `public_key`, which `log` has promised to publish. It is valid
/// from an hour ago until an hour from now.
pub fn of_build(build: &Build, public_key: &[u8], authority: &Key, log: &Key) -> Vec<u8> {
    let fulcio = |number: u8, text: &str| {
        let id = format!("1.3.6.1.4.1.57264.1.{number}");
        extension(&id, &der(UTF8_STRING, text.as_bytes()))
    };
    let signs = der(BIT_STRING, &[7, 0b1000_0000]);
    let for_code = sequence(&[object_identifier("1.3.6.1.5.5.7.3.3")]);
    let names = sequence(&[der(URI, build.subject.as_bytes())]);
    let mut extensions = vec![
        critical_extension("2.5.29.15", &signs),
        extension("2.5.29.37", &for_code),
        critical_extension("2.5.29.17", &names),
        fulcio(8, &build.issuer),
        fulcio(12, &build.repository),
        fulcio(14, &build.git_ref),
    ];
    let validity = validity(TimeDelta::hours(1));
    let unlogged = body(sequence(&[]), &validity, public_key, &extensions);
    let promises = der(
        OCTET_STRING,
        &sized(&sized(&promise(&unlogged, authority, log))),
    );
    extensions.push(extension("1.3.6.1.4.1.11129.2.4.2", &promises));
    signed(
        body(sequence(&[]), &validity, public_key, &extensions),
        authority,
    )
}

/// The log's "signed certificate timestamp" for a certificate's body.
fn promise(body: &[u8], authority: &Key, log: &Key) -> Vec<u8> {
    const FIRST_VERSION: &[u8] = &[0];
    const FOR_A_CERTIFICATE: &[u8] = &[0];
    const PRECERTIFICATE: &[u8] = &[0, 1];
    const NO_EXTENSIONS: &[u8] = &[0, 0];
    const SHA256_WITH_ECDSA: &[u8] = &[4, 3];
    let time = Utc::now().timestamp_millis().to_be_bytes();
    let length = u32::try_from(body.len()).unwrap().to_be_bytes();
    let entry = [PRECERTIFICATE, &authority.id(), &length[1..], body].concat();
    let message = [
        FIRST_VERSION,
        FOR_A_CERTIFICATE,
        &time,
        &entry,
        NO_EXTENSIONS,
    ]
    .concat();
    let signature = sized(&log.sign(&message));
    [
        FIRST_VERSION,
        &log.id(),
        &time,
        NO_EXTENSIONS,
        SHA256_WITH_ECDSA,
        &signature,
    ]
    .concat()
}

fn body(subject: Vec<u8>, validity: &[u8], public_key: &[u8], extensions: &[Vec<u8>]) -> Vec<u8> {
    sequence(&[
        der(VERSION, &der(INTEGER, &[2])),
        der(INTEGER, &[1]),
        signature_algorithm(),
        authority_name(),
        validity.to_vec(),
        subject,
        public_key.to_vec(),
        der(EXTENSIONS, &sequence(extensions)),
    ])
}

fn signed(body: Vec<u8>, authority: &Key) -> Vec<u8> {
    let bits = [vec![0], authority.sign(&body)].concat();
    sequence(&[body, signature_algorithm(), der(BIT_STRING, &bits)])
}

fn signature_algorithm() -> Vec<u8> {
    sequence(&[object_identifier("1.2.840.10045.4.3.2")])
}

fn authority_name() -> Vec<u8> {
    let common_name = sequence(&[object_identifier("2.5.4.3"), der(UTF8_STRING, b"test")]);
    sequence(&[der(SET, &common_name)])
}

/// From this long ago until as long from now.
fn validity(span: TimeDelta) -> Vec<u8> {
    let ends = [Utc::now() - span, Utc::now() + span];
    sequence(&ends.map(|end| der(UTC_TIME, end.format("%y%m%d%H%M%SZ").to_string().as_bytes())))
}

fn extension(id: &str, value: &[u8]) -> Vec<u8> {
    sequence(&[object_identifier(id), der(OCTET_STRING, value)])
}

fn critical_extension(id: &str, value: &[u8]) -> Vec<u8> {
    sequence(&[
        object_identifier(id),
        der(BOOLEAN, &[0xff]),
        der(OCTET_STRING, value),
    ])
}

/// The first two numbers share a byte. Each later one is in base 128, with the high bit set on all
/// its digits but the last.
fn object_identifier(dotted: &str) -> Vec<u8> {
    let numbers: Vec<u32> = dotted
        .split('.')
        .map(|part| part.parse().unwrap())
        .collect();
    let mut bytes = vec![(numbers[0] * 40 + numbers[1]) as u8];
    for number in &numbers[2..] {
        for shift in [14, 7] {
            if number >> shift > 0 {
                bytes.push((number >> shift) as u8 | 0x80);
            }
        }
        bytes.push((number & 0x7f) as u8);
    }
    der(OBJECT_IDENTIFIER, &bytes)
}

fn sequence(items: &[Vec<u8>]) -> Vec<u8> {
    der(SEQUENCE, &items.concat())
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![tag, low],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, content].concat()
}

/// The content after its length in two bytes, as TLS writes a list.
fn sized(content: &[u8]) -> Vec<u8> {
    let length = u16::try_from(content.len()).unwrap().to_be_bytes();
    [&length[..], content].concat()
}
