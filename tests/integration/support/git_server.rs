//! A bare repository that git itself serves over smart HTTP, with faults on demand.
//!
//! A test holds a [`Remote`]. [`server`] answers its requests, [`person`] works in a clone of it,
//! [`history`] gives it many commits, and [`dialect`] makes it answer as other servers do.

mod dialect;
mod history;
mod person;
mod server;

use std::fs::Permissions;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub use self::dialect::Dialect;
pub use self::person::{Person, git, git_command};
use self::server::{PlannedFault, Server};
use super::world::{World, write_files};

/// What the server does wrong.
#[derive(Debug, Clone)]
pub enum Fault {
    /// Never answers.
    Hang,
    /// Sends its answer a byte at a time.
    Drip,
    /// Does the work, and hangs up in the middle of its answer.
    Reset,
    /// Does the work, and hangs up with no answer.
    LoseAnswer,
    /// Answers with this status and plain text.
    Status(u16, String),
    /// Sends the client to this repository.
    Redirect(String),
}

/// The kinds of request in git's protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ask {
    /// Lists the refs.
    List,
    /// Fetches objects.
    Download,
    Push,
}

/// A repository and its server, for tagpin to fetch from and push to. It derefs to its [`Person`],
/// who reaches the repository by path and so meets no fault.
pub struct Remote {
    pub url: String,
    /// The folder of the bare repository.
    pub bare: PathBuf,
    pub person: Person,
    server: Arc<Server>,
}

impl Remote {
    /// A repository with one commit on `main`.
    pub fn new(world: &World, files: &[(&str, &str)]) -> Self {
        let remote = Self::empty(world);
        remote.commit(files);
        remote
    }

    /// A repository with no commit.
    pub fn empty(world: &World) -> Self {
        let root = world.folder(&[]);
        let bare = root.join("fleet.git");
        git(&root, &["init", "-q", "--bare", "-b", "main", "fleet.git"]);
        git(&bare, &["config", "http.receivepack", "true"]);
        git(&bare, &["config", "receive.fsckObjects", "true"]);
        let server = Server::start(root);
        let person = Person::new(world, bare.to_str().unwrap());
        Self {
            url: format!("http://127.0.0.1:{}/fleet.git", server.port),
            bare,
            person,
            server,
        }
    }

    /// Demands this password, with any user name.
    pub fn with_token(self, token: &str) -> Self {
        self.set_token(token);
        self
    }

    pub fn set_token(&self, token: &str) {
        self.server.state().token = Some(token.into());
    }

    /// Takes the token only as a bearer token, as Bitbucket Data Center does a project's.
    pub fn with_bearer_token(self, token: &str) -> Self {
        self.server.state().wants_bearer = true;
        self.with_token(token)
    }

    /// Takes the token only as the password of this user, as Bitbucket Cloud does.
    pub fn set_user(&self, user: &str) {
        self.server.state().user = Some(user.into());
    }

    /// How many requests have come without the right token.
    pub fn rejected_logins(&self) -> usize {
        self.server.state().rejected_logins
    }

    pub fn set_dialect(&self, dialect: Dialect) {
        self.server.state().dialect = dialect;
    }

    /// Speaks HTTPS with this certificate and key, both PEM files.
    pub fn with_tls(mut self, certificate: &Path, key: &Path) -> Self {
        let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
        let key = PrivateKeyDer::from_pem_file(key).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        self.server.state().tls = Some(Arc::new(config));
        self.url = self.url.replace("http:", "https:");
        self
    }

    /// Runs git in the bare repository.
    pub fn git(&self, args: &[&str]) -> String {
        git(&self.bare, args)
    }

    /// A file as it stands on `main`.
    pub fn read(&self, path: &str) -> String {
        self.git(&["show", &format!("main:{path}")])
    }

    /// The id of the newest commit of `main`.
    pub fn tip(&self) -> String {
        self.git(&["rev-parse", "main"]).trim().into()
    }

    /// How many commits `main` has.
    pub fn commits(&self) -> usize {
        let count = self.git(&["rev-list", "--count", "main"]);
        count.trim().parse().unwrap()
    }

    pub fn pushes(&self) -> usize {
        self.count(Ask::Push)
    }

    /// How many requests of a kind have come with the right password.
    pub fn count(&self, ask: Ask) -> usize {
        self.server.state().counts.get(&ask).copied().unwrap_or(0)
    }

    /// The bytes of all downloads so far.
    pub fn downloaded(&self) -> usize {
        self.server.state().downloaded_bytes
    }

    /// Has the person act once, just before the server takes the next push.
    pub fn before_push(&self, act: impl FnOnce(&Person) + Send + 'static) {
        let person = self.person.clone();
        self.server.state().before_push = Some(Box::new(move || act(&person)));
    }

    /// Spoils the next `times` requests of a kind.
    pub fn fail(&self, ask: Ask, times: usize, fault: Fault) {
        let planned = PlannedFault {
            fault,
            remaining: times,
        };
        self.server.state().faults.insert(ask, planned);
    }

    /// Installs a `pre-receive` hook that says these words and refuses every push.
    pub fn refuse_pushes(&self, words: &str) {
        let script = "#!/bin/sh\ncat refusal >&2\nexit 1\n";
        write_files(
            &self.bare,
            &[
                ("refusal", &format!("{words}\n")),
                ("hooks/pre-receive", script),
            ],
        );
        let hook = self.bare.join("hooks/pre-receive");
        std::fs::set_permissions(hook, Permissions::from_mode(0o755)).unwrap();
    }
}

impl Deref for Remote {
    type Target = Person;

    fn deref(&self) -> &Person {
        &self.person
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.server.stop();
    }
}
