//! The real cosign, kept off the network.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::fake_registry::FakeRegistry;
use crate::support::process::succeed;
use crate::support::world::World;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Legacy,
    Bundle,
}

pub const FORMATS: [Format; 2] = [Format::Legacy, Format::Bundle];

/// One key pair, and cosign set up to use it.
pub struct Cosign {
    pub world: World,
    folder: PathBuf,
    /// The hash that `cosign verify` must be told for this key.
    hash: &'static str,
    /// Stands in for every host beyond loopback.
    _outside: FakeRegistry,
}

impl Cosign {
    /// With cosign's own kind of key, ECDSA P-256.
    pub fn new() -> Self {
        let cosign = Self::without_key();
        succeed(&mut cosign.command("generate-key-pair"));
        cosign
    }

    /// With a key that `openssl genpkey` makes from these arguments.
    pub fn with_key((arguments, hash): (&str, &'static str)) -> Self {
        let cosign = Self {
            hash,
            ..Self::without_key()
        };
        succeed(
            Command::new("openssl")
                .args(["genpkey", "-out", "own.pem"])
                .args(arguments.split(' '))
                .current_dir(&cosign.folder),
        );
        succeed(&mut cosign.command("import-key-pair --key own.pem --output-key-prefix cosign"));
        cosign
    }

    fn without_key() -> Self {
        let (mut world, outside) = (World::new(), FakeRegistry::start());
        let signing = json!({"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json", "rekorTlogConfig": {}, "tsaConfig": {}});
        let root =
            json!({"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"});
        let folder = world.folder(&[
            ("signing.json", &signing.to_string()),
            ("root.json", &root.to_string()),
            ("empty.json", "{}"),
        ]);
        for name in ["TUF_MIRROR", "HTTPS_PROXY", "HTTP_PROXY"] {
            world.set(name, format!("http://{}", outside.host));
        }
        world.set("COSIGN_PASSWORD", "");
        Self {
            world,
            folder,
            hash: "sha256",
            _outside: outside,
        }
    }

    pub fn public_key(&self) -> PathBuf {
        self.folder.join("cosign.pub")
    }

    pub fn sign(&self, format: Format, image: &str) {
        self.write("sign", format, image);
    }

    pub fn attest(&self, format: Format, image: &str) {
        self.write(
            "attest --predicate empty.json --type https://predicate.example/scanned",
            format,
            image,
        );
    }

    pub fn verifies(&self, format: Format, image: &str) -> bool {
        let options = if format == Format::Legacy {
            "--new-bundle-format=false"
        } else {
            "--trusted-root root.json"
        };
        let mut command = self.command(&format!(
            "verify --key cosign.pub --insecure-ignore-tlog {options} {image}"
        ));
        command
            .args(["--signature-digest-algorithm", self.hash])
            .output()
            .unwrap()
            .status
            .success()
    }

    fn write(&self, verb: &str, format: Format, image: &str) {
        let options = match format {
            Format::Legacy => {
                "--new-bundle-format=false --use-signing-config=false --tlog-upload=false"
            }
            Format::Bundle => "--signing-config signing.json",
        };
        succeed(&mut self.command(&format!(
            "{verb} -y --key cosign.key --trusted-root root.json {options} {image}"
        )));
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.world.command("cosign");
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command
    }
}
