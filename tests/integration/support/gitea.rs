//! A real Gitea on loopback, over HTTP and SSH.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use base64::Engine;
use serde_json::{Value, json};

use super::fake_forges::STRANGER;
use super::git_server::Person;
use super::process::{Process, free_port, succeed, until};
use super::world::{World, write_files};

pub const USER: &str = "tester";
pub const PASSWORD: &str = "pass word:1/@";
/// The server has a host key of each of these types.
pub const HOST_KEY_TYPES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

pub struct Gitea {
    pub url: String,
    /// May do everything that [`USER`] may.
    pub token: String,
    /// A private key of [`USER`]. The server also trusts it to sign commits.
    pub ssh_key: PathBuf,
    ssh_port: u16,
    root: PathBuf,
    projects: AtomicUsize,
    _process: Process,
    _world: World,
}

/// A private repository. It derefs to a [`Person`] with a clone of it, and keeps the server alive.
pub struct Project {
    pub gitea: Arc<Gitea>,
    pub name: String,
    pub url: String,
    pub ssh_url: String,
    pub person: Person,
}

impl Gitea {
    /// Starting takes seconds, so tests that overlap share a server. The last to end stops it.
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Gitea>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let gitea = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&gitea);
        gitea
    }

    fn start() -> Self {
        let world = World::new();
        let (root, port, ssh_port) = (world.folder(&[]), free_port(), free_port());
        let account = succeed(Command::new("id").arg("-un"));
        let ssh_key = root.join("id");
        let public = new_ssh_key(&ssh_key, "ed25519");
        write_files(
            &root,
            &[(
                "app.ini",
                &settings(&root, account.trim(), port, ssh_port, public.trim()),
            )],
        );
        for kind in HOST_KEY_TYPES {
            new_ssh_key(&root.join(format!("host_{kind}")), kind);
        }
        let gitea = || {
            let mut command = world.command("gitea");
            command
                .env("USER", account.trim())
                .arg("--work-path")
                .arg(&root)
                .arg("--config")
                .arg(root.join("app.ini"));
            command
        };
        succeed(gitea().arg("migrate"));
        let create = [
            "admin",
            "user",
            "create",
            "--admin",
            "--must-change-password=false",
        ];
        succeed(gitea().args(create).args([
            "--username",
            USER,
            "--password",
            PASSWORD,
            "--email",
            "t@example.com",
        ]));
        let process = Process::start(gitea().arg("web"), root.join("gitea.log"));

        let url = format!("http://127.0.0.1:{port}");
        until("Gitea starts", || {
            ask("GET", &format!("{url}/api/healthz"), None, &Value::Null).0 == 200
        });
        let token = new_token(&url, &["all"]);
        let gitea = Self {
            url,
            token,
            ssh_key,
            ssh_port,
            root,
            projects: 0.into(),
            _process: process,
            _world: world,
        };
        gitea.api(
            "POST",
            "/user/keys",
            json!({"title": "tests", "key": public}),
        );
        let stranger = json!({"username": STRANGER, "email": "s@example.com", "password": PASSWORD, "must_change_password": false});
        gitea.api("POST", "/admin/users", stranger);
        gitea
    }

    /// The status and JSON of a call below `/api/v1`. A `null` body sends none.
    pub fn ask(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        ask(
            method,
            &format!("{}/api/v1{path}", self.url),
            Some(&self.token),
            &body,
        )
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.ask(method, path, body);
        assert!(
            (200..300).contains(&status),
            "Gitea: {method} {path}: {status} {answer}"
        );
        answer
    }

    pub fn new_token(&self, scopes: &[&str]) -> String {
        new_token(&self.url, scopes)
    }

    /// A known_hosts line that gives this server any public key.
    pub fn known_as(&self, public_key: &str) -> String {
        format!("[127.0.0.1]:{} {}\n", self.ssh_port, public_key.trim())
    }

    /// The known_hosts line for one of [`HOST_KEY_TYPES`].
    pub fn known_host(&self, kind: &str) -> String {
        self.known_as(&std::fs::read_to_string(self.root.join(format!("host_{kind}.pub"))).unwrap())
    }
}

impl Project {
    /// A new repository on the shared server, with one commit on `main`.
    pub fn new(world: &World, files: &[(&str, &str)]) -> Self {
        let gitea = Gitea::shared();
        let name = format!("fleet-{}", gitea.projects.fetch_add(1, Ordering::Relaxed));
        gitea.api(
            "POST",
            "/user/repos",
            json!({"name": name, "private": true, "default_branch": "main"}),
        );
        let url = format!("{}/{USER}/{name}.git", gitea.url);
        let ssh_url = format!("ssh://git@127.0.0.1:{}/{USER}/{name}.git", gitea.ssh_port);
        let person = Person::new(
            world,
            &url.replace("//", &format!("//{USER}:{}@", gitea.token)),
        );
        let project = Self {
            gitea,
            name,
            url,
            ssh_url,
            person,
        };
        project.commit(files);
        until("Gitea sees the first push", || {
            project.api("GET", "", Value::Null)["empty"] == false
        });
        project
    }

    /// A call below this repository's path, which must succeed.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        self.gitea
            .api(method, &format!("/repos/{USER}/{}{path}", self.name), body)
    }

    /// A file as it stands on the server's `main`.
    pub fn read(&self, path: &str) -> String {
        self.checkout("main");
        std::fs::read_to_string(self.work.join(path)).unwrap()
    }
}

impl Deref for Project {
    type Target = Person;

    fn deref(&self) -> &Person {
        &self.person
    }
}

/// Writes a private key with no passphrase, and gives the public one.
pub fn new_ssh_key(path: &Path, kind: &str) -> String {
    succeed(
        Command::new("ssh-keygen")
            .args(["-q", "-t", kind, "-N", "", "-C", "test", "-f"])
            .arg(path),
    );
    std::fs::read_to_string(path.with_extension("pub")).unwrap()
}

fn new_token(url: &str, scopes: &[&str]) -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let wanted =
        json!({"name": MADE.fetch_add(1, Ordering::Relaxed).to_string(), "scopes": scopes});
    ask(
        "POST",
        &format!("{url}/api/v1/users/{USER}/tokens"),
        None,
        &wanted,
    )
    .1["sha1"]
        .as_str()
        .unwrap()
        .into()
}

fn ask(method: &str, url: &str, token: Option<&str>, body: &Value) -> (u16, Value) {
    let login =
        base64::prelude::BASE64_STANDARD.encode(format!("{USER}:{}", token.unwrap_or(PASSWORD)));
    let (status, _, answer) = exchange(method, url, &format!("Basic {login}"), body);
    (status, answer)
}

/// The status, which is 0 if there was no answer; the `Link` header; and the JSON.
pub fn exchange(
    method: &str,
    url: &str,
    authorization: &str,
    body: &Value,
) -> (u16, Option<String>, Value) {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let request = client
        .request(method.parse().unwrap(), url)
        .header("authorization", authorization);
    let request = if body.is_null() {
        request
    } else {
        request.json(body)
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(async {
            let Ok(response) = request.send().await else {
                return (0, None, Value::Null);
            };
            let link = response
                .headers()
                .get("link")
                .map(|link| link.to_str().unwrap().into());
            (
                response.status().as_u16(),
                link,
                response.json().await.unwrap_or_default(),
            )
        })
}

fn settings(root: &Path, account: &str, port: u16, ssh_port: u16, signer: &str) -> String {
    let root = root.display();
    let host_keys = HOST_KEY_TYPES
        .map(|kind| format!("{root}/host_{kind}"))
        .join(",");
    format!(
        "RUN_MODE = prod
RUN_USER = {account}
WORK_PATH = {root}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
SSH_LISTEN_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {host_keys}
[database]
DB_TYPE = sqlite3
PATH = {root}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_CHECK_PWN = false
[repository.signing]
SIGNING_NAME = {USER}
SIGNING_EMAIL = t@example.com
TRUSTED_SSH_KEYS = {signer}
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
"
    )
}
