//! A Sigstore on loopback, against which the real cosign signs without a key. It answers as Fulcio
//! and as a Rekor log of version 1, and is written from their API documents.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::certificates::{self, Build, Key, sha256};
use super::cosign::Format;
use crate::support::fake_registry::{FakeRegistry, Reply, Request};
use crate::support::process::succeed;
use crate::support::world::{World, write_files};

pub const ISSUER: &str = "https://issuer.example";
const SINCE: &str = "2020-01-01T00:00:00Z";

/// The services, and cosign set up to use them.
pub struct Sigstore {
    world: World,
    folder: PathBuf,
    server: FakeRegistry,
    services: Arc<Services>,
}

struct Services {
    authority: Key,
    authority_certificate: Vec<u8>,
    certificate_log: Key,
    signature_log: Key,
    /// Whom the next certificate is for.
    build: Mutex<Build>,
    /// How far the signature log's clock is behind.
    clock_lag: Mutex<TimeDelta>,
}

/// A run of a repository's own release workflow.
pub fn build(repository: &str, git_ref: &str) -> Build {
    let repository = format!("https://git.example/{repository}");
    Build {
        issuer: ISSUER.into(),
        subject: format!("{repository}/.github/workflows/release.yml@{git_ref}"),
        repository,
        git_ref: git_ref.into(),
    }
}

impl Sigstore {
    pub fn start() -> Self {
        let authority = Key::new();
        let services = Arc::new(Services {
            authority_certificate: certificates::of_authority(&authority),
            authority,
            certificate_log: Key::new(),
            signature_log: Key::new(),
            build: Mutex::new(build("nobody", "")),
            clock_lag: Mutex::default(),
        });
        let server = FakeRegistry::start();
        let answering = Arc::clone(&services);
        server.meddle(move |request, _| answering.answer(request));

        let url = format!("http://{}", server.host);
        let service = json!({"url": url, "majorApiVersion": 1, "validFor": {"start": SINCE}, "operator": "test"});
        let signing = json!({
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": [service],
            "rekorTlogUrls": [service],
            "rekorTlogConfig": {"selector": "ANY"},
            "tsaConfig": {},
        });
        let provenance = json!({
            "buildDefinition": {"buildType": "https://build.example", "externalParameters": {}},
            "runDetails": {"builder": {"id": "https://build.example"}},
        });
        // Cosign reads the token's subject, and nobody checks its signature.
        let token = [r#"{"alg":"RS256"}"#, r#"{"sub":"test"}"#, "unsigned"];
        let token = token.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let mut world = World::new();
        let folder = world.folder(&[]);
        write_files(
            &folder,
            &[
                ("root.json", &services.trusted_root(&url).to_string()),
                ("signing.json", &signing.to_string()),
                ("provenance.json", &provenance.to_string()),
                ("token", &token.join(".")),
            ],
        );
        for name in ["TUF_MIRROR", "HTTPS_PROXY", "HTTP_PROXY"] {
            world.set(name, &url);
        }
        Self {
            world,
            folder,
            server,
            services,
        }
    }

    pub fn trusted_root(&self) -> PathBuf {
        self.folder.join("root.json")
    }

    pub fn set_clock_lag(&self, lag: TimeDelta) {
        *self.services.clock_lag.lock().unwrap() = lag;
    }

    pub fn sign(&self, format: Format, image: &str, build: &Build) {
        self.cosign("sign", format, image, build);
    }

    pub fn attest_provenance(&self, format: Format, image: &str, build: &Build) {
        let verb = "attest --type slsaprovenance1 --predicate provenance.json";
        self.cosign(verb, format, image, build);
    }

    fn cosign(&self, verb: &str, format: Format, image: &str, build: &Build) {
        *self.services.build.lock().unwrap() = build.clone();
        let host = &self.server.host;
        let options = match format {
            Format::Legacy => format!(
                "--new-bundle-format=false --use-signing-config=false \
                 --fulcio-url http://{host} --rekor-url http://{host} --insecure-skip-verify"
            ),
            Format::Bundle => "--signing-config signing.json".into(),
        };
        let arguments =
            format!("{verb} -y --identity-token token --trusted-root root.json {options} {image}");
        let mut command = self.world.command("cosign");
        succeed(command.args(arguments.split(' ')).current_dir(&self.folder));
    }
}

impl Services {
    fn trusted_root(&self, url: &str) -> Value {
        let log = |key: &Key| {
            json!({
                "baseUrl": url,
                "hashAlgorithm": "SHA2_256",
                "logId": {"keyId": base64(key.id())},
                "publicKey": {
                    "rawBytes": base64(key.public()),
                    "keyDetails": "PKIX_ECDSA_P256_SHA_256",
                    "validFor": {"start": SINCE},
                },
            })
        };
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{
                "subject": {"organization": "test", "commonName": "test"},
                "uri": url,
                "certChain": {"certificates": [{"rawBytes": base64(&self.authority_certificate)}]},
                "validFor": {"start": SINCE},
            }],
            "tlogs": [log(&self.signature_log)],
            "ctlogs": [log(&self.certificate_log)],
        })
    }

    fn answer(&self, request: &Request) -> Reply {
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        match request.path.as_str() {
            "/api/v1/signingCert" => {
                let key = String::from_utf8(decode(&body["publicKey"]["content"])).unwrap();
                Reply::new(201).body(self.certify(&key).concat())
            }
            "/api/v2/signingCert" => {
                let key = body["publicKeyRequest"]["publicKey"]["content"].as_str();
                let chain = json!({"certificates": self.certify(key.unwrap())});
                Reply::json(
                    200,
                    &json!({"signedCertificateEmbeddedSct": {"chain": chain}}),
                )
            }
            "/api/v1/log/entries" => self.log(body),
            _ => Reply::new(404),
        }
    }

    /// A certificate for the key, followed by the authority's. All three are in PEM form.
    fn certify(&self, key: &str) -> [String; 2] {
        let key: String = key.lines().filter(|line| !line.starts_with('-')).collect();
        let key = BASE64_STANDARD.decode(key).unwrap();
        let build = self.build.lock().unwrap();
        let issued = certificates::of_build(&build, &key, &self.authority, &self.certificate_log);
        [&issued, &self.authority_certificate].map(|certificate| {
            let encoded = base64(certificate);
            format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n")
        })
    }

    /// Adds the entry to a log of its own, whose root is therefore the hash of that one leaf.
    fn log(&self, mut entry: Value) -> Reply {
        if entry["kind"] == "dsse" {
            entry["spec"] = summary_of_envelope(&entry["spec"]["proposedContent"]);
        }
        let key = &self.signature_log;
        let entry = canonical(entry);
        let root = sha256(&[&[0], entry.as_bytes()].concat());
        let time = Utc::now() - *self.clock_lag.lock().unwrap();
        let mut logged = json!({
            "body": base64(&entry),
            "integratedTime": time.timestamp(),
            "logID": hex::encode(key.id()),
            "logIndex": 0,
        });
        let promise = key.sign(canonical(logged.clone()).as_bytes());

        let note = format!("test - 1\n1\n{}\n", base64(&root));
        let note_signature = [&key.id()[..4], &key.sign(note.as_bytes())].concat();
        let root = hex::encode(root);
        logged["verification"] = json!({
            "signedEntryTimestamp": base64(promise),
            "inclusionProof": {
                "checkpoint": format!("{note}\n— test {}\n", base64(note_signature)),
                "hashes": [],
                "logIndex": 0,
                "rootHash": root,
                "treeSize": 1,
            },
        });
        Reply::json(201, &json!({&root: logged})).header("etag", &root)
    }
}

/// Rekor keeps an envelope's hashes and signature, and not the envelope.
fn summary_of_envelope(proposed: &Value) -> Value {
    let hash =
        |content: &[u8]| json!({"algorithm": "sha256", "value": hex::encode(sha256(content))});
    let text = proposed["envelope"].as_str().unwrap();
    let envelope: Value = serde_json::from_str(text).unwrap();
    let signature = &envelope["signatures"][0]["sig"];
    json!({
        "envelopeHash": hash(text.as_bytes()),
        "payloadHash": hash(&decode(&envelope["payload"])),
        "signatures": [{"signature": signature, "verifier": proposed["verifiers"][0]}],
    })
}

fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

fn base64(content: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(content)
}

fn decode(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}
