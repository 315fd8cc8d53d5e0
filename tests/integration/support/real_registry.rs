//! A real registry on loopback, docker-registry or Gitea's, filled and read by crane.

use std::any::Any;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::gitea::{self, Gitea};
use super::process::{Process, free_port, succeed, until};

pub const USERNAME: &str = "lab";
pub const PASSWORD: &str = "secret";
const HTPASSWD: &str = "lab:$2y$05$BwkS2JSU9BS.y3tHGUrBUu9q55zDoRpwQQ3gz4pVdA9O0bT7WMDw.\n";

/// The four kinds of top-level manifest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    OciImage,
    OciIndex,
    DockerImage,
    DockerList,
}

pub const KINDS: [Kind; 4] = [
    Kind::OciImage,
    Kind::OciIndex,
    Kind::DockerImage,
    Kind::DockerList,
];

pub struct RealRegistry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    entry: Value,
    _server: Box<dyn Any + Send + Sync>,
    folder: TempDir,
}

impl RealRegistry {
    /// Plain HTTP, open to all.
    pub fn start() -> Self {
        Self::launch(false, false)
    }

    /// TLS under a CA of its own, and a password.
    pub fn start_secure() -> Self {
        Self::launch(true, false)
    }

    /// As `start_secure`, and it demands a certificate from its CA, such as `tls.crt`. crane cannot reach it.
    pub fn start_mutual() -> Self {
        Self::launch(true, true)
    }

    /// Gitea's registry, with its user's login.
    pub fn of_gitea(gitea: &Arc<Gitea>) -> Self {
        let (folder, host) = (
            TempDir::new().unwrap(),
            gitea.url.trim_start_matches("http://").to_owned(),
        );
        let entry = store_login(&folder, &host, gitea::USER, &gitea.token);
        Self {
            host,
            entry,
            _server: Box::new(Arc::clone(gitea)),
            folder,
        }
    }

    fn launch(secure: bool, mutual: bool) -> Self {
        let (folder, host) = (
            TempDir::new().unwrap(),
            format!("127.0.0.1:{}", free_port()),
        );
        let file = |name: &str| folder.path().join(name);
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": file("storage")}, "delete": {"enabled": true}},
            "http": {"addr": host},
        });
        let mut entry = json!({"host": host});
        if secure {
            make_certificates(&folder);
            std::fs::write(file("htpasswd"), HTPASSWD).unwrap();
            entry = store_login(&folder, &host, USERNAME, PASSWORD);
            entry["caFile"] = json!(file("ca.crt"));
            config["http"]["tls"] = json!({"certificate": file("tls.crt"), "key": file("tls.key")});
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": file("htpasswd")}});
        }
        if mutual {
            config["http"]["tls"]["clientcas"] = json!([file("ca.crt")]);
        }
        std::fs::write(file("registry.yaml"), config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        let process = Process::start(
            command.arg("serve").arg(file("registry.yaml")),
            file("registry.log"),
        );
        until("docker-registry listens", || {
            TcpStream::connect(&host).is_ok()
        });
        Self {
            host,
            entry,
            _server: Box::new(process),
            folder,
        }
    }

    /// A `registries` entry for this host, with its CA and login if it has them.
    pub fn entry(&self) -> Value {
        self.entry.clone()
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// A value for `DOCKER_CONFIG` that holds the login.
    pub fn docker_config(&self) -> PathBuf {
        self.folder.path().into()
    }

    /// Pushes an OCI image and gives its digest, as crane reads it back.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> String {
        self.push_kind(repository, tag, content, Kind::OciImage)
    }

    /// An index or list holds linux/amd64 and linux/arm64.
    pub fn push_kind(&self, repository: &str, tag: &str, content: &str, kind: Kind) -> String {
        let image = format!("{}/{repository}:{tag}", self.host);
        let is_oci = matches!(kind, Kind::OciImage | Kind::OciIndex);
        if matches!(kind, Kind::OciImage | Kind::DockerImage) {
            self.append(&image, content, is_oci);
        } else {
            let base = format!("{}/{repository}/parts:{tag}", self.host);
            self.append(&base, content, is_oci);
            let [amd, arm] = ["amd64", "arm64"].map(|architecture| {
                let child = format!("{base}-{architecture}");
                self.crane(&[
                    "mutate",
                    "--set-platform",
                    &format!("linux/{architecture}"),
                    &base,
                    "-t",
                    &child,
                ]);
                child
            });
            let flavour = format!("--docker-empty-base={}", !is_oci);
            self.crane(&[
                "index", "append", &flavour, "-m", &amd, "-m", &arm, "-t", &image,
            ]);
        }
        self.crane(&["digest", &image])
    }

    fn append(&self, image: &str, content: &str, is_oci: bool) {
        let layer = tempfile::tempdir_in(&self.folder).unwrap();
        std::fs::write(layer.path().join("content"), content).unwrap();
        succeed(
            Command::new("tar")
                .args(["-cf", "layer.tar", "content"])
                .current_dir(&layer),
        );
        let archive = layer.path().join("layer.tar");
        self.crane(&[
            "append",
            &format!("--oci-empty-base={is_oci}"),
            "-f",
            archive.to_str().unwrap(),
            "-t",
            image,
        ]);
    }

    /// The manifest under a tag or digest.
    pub fn document(&self, repository: &str, reference: &str) -> Value {
        let separator = if reference.contains(':') { '@' } else { ':' };
        let image = format!("{}/{repository}{separator}{reference}", self.host);
        serde_json::from_str(&self.crane(&["manifest", &image])).unwrap()
    }

    pub fn delete(&self, repository: &str, digest: &str) {
        self.crane(&["delete", &format!("{}/{repository}@{digest}", self.host)]);
    }

    /// Runs crane with this registry's CA and login, and gives its trimmed output.
    pub fn crane(&self, args: &[&str]) -> String {
        let mut command = Command::new("crane");
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.folder.path());
        command
            .env("DOCKER_CONFIG", self.docker_config())
            .env("SSL_CERT_FILE", self.ca_file());
        succeed(command.args(args)).trim().into()
    }
}

/// Writes a login as Docker keeps it, and gives the entry that uses it.
fn store_login(folder: &TempDir, host: &str, username: &str, password: &str) -> Value {
    let logins = json!({"auths": {host: {"username": username, "password": password}}});
    std::fs::write(folder.path().join("config.json"), logins.to_string()).unwrap();
    std::fs::write(folder.path().join("password"), password).unwrap();
    json!({"host": host, "username": username, "password": {"file": folder.path().join("password")}})
}

fn make_certificates(folder: &TempDir) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30";
    let ca = "-subj /CN=test-ca -keyout ca.key -out ca.crt";
    let server = "-subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout tls.key -out tls.crt \
                  -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=critical,CA:FALSE";
    for arguments in [ca, server] {
        succeed(
            Command::new("openssl")
                .args(new.split(' '))
                .args(arguments.split(' '))
                .current_dir(folder),
        );
    }
}
