//! A real Gitea on loopback, over HTTP and SSH.
//!
//! Tests share one [`Gitea`], and each makes its own [`Project`] there. [`settings`] configures the
//! server, and [`client`] calls its API.

pub(super) mod client;
mod settings;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use self::client::Answer;
use super::fake_forges::STRANGER;
use super::git_server::Person;
use super::process::{Process, free_port, succeed, until};
use super::world::{World, write_files};

/// The administrator, as whom tagpin and the tests log in.
pub const USER: &str = "tester";
pub const PASSWORD: &str = "pass word:1/@";
/// The server has a host key of each of these types.
pub const HOST_KEY_TYPES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

/// The running server, with the accounts [`USER`] and [`STRANGER`]. Tests call its API to set
/// things up, and to see what tagpin did.
pub struct Gitea {
    pub url: String,
    /// An access token that may do everything that [`USER`] may.
    pub token: String,
    /// A private key of [`USER`]. The server also trusts it to sign commits.
    pub ssh_key: PathBuf,
    ssh_port: u16,
    root: PathBuf,
    /// How many projects have been made, which names the next.
    project_count: AtomicUsize,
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
        let root = world.folder(&[]);
        let port = free_port();
        let ssh_port = free_port();
        let account = succeed(Command::new("id").arg("-un"));
        let account = account.trim();
        let ssh_key = root.join("id");
        let public_key = new_ssh_key(&ssh_key, "ed25519");
        let app_ini = settings::app_ini(&root, account, port, ssh_port, public_key.trim());
        write_files(&root, &[("app.ini", &app_ini)]);
        for kind in HOST_KEY_TYPES {
            new_ssh_key(&root.join(format!("host_{kind}")), kind);
        }
        let process = install_and_start(&world, &root, account);

        let url = format!("http://127.0.0.1:{port}");
        until("Gitea starts", || is_healthy(&url));
        let token = new_token(&url, &["all"]);
        let gitea = Self {
            url,
            token,
            ssh_key,
            ssh_port,
            root,
            project_count: 0.into(),
            _process: process,
            _world: world,
        };
        let key = json!({"title": "tests", "key": public_key});
        gitea.api("POST", "/user/keys", key);
        let stranger = json!({
            "username": STRANGER,
            "email": "s@example.com",
            "password": PASSWORD,
            "must_change_password": false,
        });
        gitea.api("POST", "/admin/users", stranger);
        gitea
    }

    /// Calls a path below `/api/v1`, which may fail. A `null` body sends none.
    pub(super) fn try_api(&self, method: &str, path: &str, body: &Value) -> Answer {
        let url = format!("{}/api/v1{path}", self.url);
        client::send(method, &url, &basic_login(&self.token), body)
    }

    /// Calls a path below `/api/v1`, which must succeed, and gives the answer's JSON.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.try_api(method, path, &body);
        assert!(
            answer.is_success(),
            "Gitea: {method} {path}: {} {}",
            answer.status,
            answer.body
        );
        answer.body
    }

    /// A new access token of [`USER`], with only these scopes.
    pub fn new_token(&self, scopes: &[&str]) -> String {
        new_token(&self.url, scopes)
    }

    /// A known_hosts line that gives this server any public key.
    pub fn known_as(&self, public_key: &str) -> String {
        format!("[127.0.0.1]:{} {}\n", self.ssh_port, public_key.trim())
    }

    /// The known_hosts line for one of [`HOST_KEY_TYPES`].
    pub fn known_host(&self, kind: &str) -> String {
        let path = self.root.join(format!("host_{kind}.pub"));
        self.known_as(&std::fs::read_to_string(path).unwrap())
    }
}

impl Project {
    /// A new repository on the shared server, with one commit on `main`.
    pub fn new(world: &World, files: &[(&str, &str)]) -> Self {
        let gitea = Gitea::shared();
        let number = gitea.project_count.fetch_add(1, Ordering::Relaxed);
        let name = format!("fleet-{number}");
        let repository = json!({"name": name, "private": true, "default_branch": "main"});
        gitea.api("POST", "/user/repos", repository);
        let url = format!("{}/{USER}/{name}.git", gitea.url);
        let ssh_url = format!("ssh://git@127.0.0.1:{}/{USER}/{name}.git", gitea.ssh_port);
        let url_with_login = url.replace("//", &format!("//{USER}:{}@", gitea.token));
        let person = Person::new(world, &url_with_login);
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
        let path = format!("/repos/{USER}/{}{path}", self.name);
        self.gitea.api(method, &path, body)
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

/// Makes Gitea's database and its administrator in `root`, and starts the server.
fn install_and_start(world: &World, root: &Path, account: &str) -> Process {
    let gitea = || {
        let mut command = world.command("gitea");
        command.env("USER", account);
        command.arg("--work-path").arg(root);
        command.arg("--config").arg(root.join("app.ini"));
        command
    };
    succeed(gitea().arg("migrate"));
    let mut create_admin = gitea();
    create_admin
        .args(["admin", "user", "create"])
        .args(["--admin", "--must-change-password=false"])
        .args(["--username", USER, "--password", PASSWORD])
        .args(["--email", "t@example.com"]);
    succeed(&mut create_admin);
    Process::start(gitea().arg("web"), root.join("gitea.log"))
}

fn is_healthy(url: &str) -> bool {
    let url = format!("{url}/api/healthz");
    let answer = client::send("GET", &url, &basic_login(PASSWORD), &Value::Null);
    answer.status == 200
}

fn new_token(url: &str, scopes: &[&str]) -> String {
    static TOKEN_COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = TOKEN_COUNT.fetch_add(1, Ordering::Relaxed).to_string();
    let wanted = json!({"name": name, "scopes": scopes});
    let url = format!("{url}/api/v1/users/{USER}/tokens");
    let answer = client::send("POST", &url, &basic_login(PASSWORD), &wanted);
    answer.body["sha1"].as_str().unwrap().into()
}

/// The `Authorization` header of [`USER`], with a password or an access token.
fn basic_login(secret: &str) -> String {
    let login = BASE64_STANDARD.encode(format!("{USER}:{secret}"));
    format!("Basic {login}")
}
