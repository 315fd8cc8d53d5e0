//! A bare repository served over smart HTTP by git itself, with faults on demand and a person's clone.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::process::succeed;
use super::world::{World, write_files};

/// The git program, acting as a person with no config of their own.
pub fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            (
                "GIT_CONFIG_PARAMETERS",
                "'maintenance.auto=false' 'gc.auto=0'",
            ),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_AUTHOR_NAME", "Person"),
            ("GIT_AUTHOR_EMAIL", "person@example.com"),
            ("GIT_COMMITTER_NAME", "Person"),
            ("GIT_COMMITTER_EMAIL", "person@example.com"),
        ]);
    command
}

/// Runs git, which must work, and gives its output.
pub fn git(folder: &Path, args: &[&str]) -> String {
    succeed(git_command(folder).args(args))
}

/// A person's working copy.
#[derive(Clone)]
pub struct Person {
    pub work: PathBuf,
}

impl Person {
    pub fn new(world: &World, origin: &str) -> Self {
        let work = world.folder(&[]);
        git(&work, &["init", "-q", "-b", "main"]);
        git(&work, &["remote", "add", "origin", origin]);
        Self { work }
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.work, args)
    }

    /// Moves to where `branch` stands on the remote, or stays if there is no such branch.
    pub fn checkout(&self, branch: &str) {
        self.git(&["fetch", "-q", "--prune", "origin"]);
        let upstream = format!("origin/{branch}");
        if !self.git(&["branch", "-r", "--list", &upstream]).is_empty() {
            self.git(&["checkout", "-q", "-f", "-B", branch, &upstream]);
        }
    }

    /// Writes these files on top of `main`, pushes, and gives the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.commit_on("main", files)
    }

    pub fn commit_on(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.checkout(branch);
        write_files(&self.work, files);
        self.git(&["add", "-A"]);
        self.push_staged(branch)
    }

    pub fn push_staged(&self, branch: &str) -> String {
        self.git(&["commit", "-q", "--allow-empty", "-m", "Edit by hand"]);
        self.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{branch}")]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }

    pub fn revert_tip(&self) {
        self.checkout("main");
        self.git(&["revert", "--no-edit", "HEAD"]);
        self.git(&["push", "-q", "origin", "HEAD:main"]);
    }
}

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
    List,
    Download,
    Push,
}

/// The server. It derefs to its [`Person`], who reaches the repository by path and so meets no fault.
pub struct Remote {
    pub url: String,
    pub bare: PathBuf,
    pub person: Person,
    port: u16,
    server: Arc<Server>,
}

struct Server {
    root: PathBuf,
    stopped: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<String>,
    tls: Option<Arc<rustls::ServerConfig>>,
    before_push: Option<Box<dyn FnOnce() + Send>>,
    faults: HashMap<Ask, (Fault, usize)>,
    counts: HashMap<Ask, usize>,
    downloaded: usize,
}

impl Remote {
    /// A repository with one commit on `main`.
    pub fn new(world: &World, files: &[(&str, &str)]) -> Self {
        let remote = Self::empty(world);
        remote.commit(files);
        remote
    }

    pub fn empty(world: &World) -> Self {
        let root = world.folder(&[]);
        let bare = root.join("fleet.git");
        git(&root, &["init", "-q", "--bare", "-b", "main", "fleet.git"]);
        git(&bare, &["config", "http.receivepack", "true"]);
        git(&bare, &["config", "receive.fsckObjects", "true"]);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Arc::new(Server {
            root,
            stopped: AtomicBool::new(false),
            state: Mutex::default(),
        });
        std::thread::spawn({
            let server = server.clone();
            move || server.listen(&listener)
        });
        let person = Person::new(world, bare.to_str().unwrap());
        Self {
            url: format!("http://127.0.0.1:{port}/fleet.git"),
            bare,
            person,
            port,
            server,
        }
    }

    /// Demands this password, with any user name.
    pub fn with_token(self, token: &str) -> Self {
        self.set_token(token);
        self
    }

    pub fn set_token(&self, token: &str) {
        self.state().token = Some(token.into());
    }

    /// Speaks HTTPS with this certificate and key, both PEM files.
    pub fn with_tls(mut self, certificate: &Path, key: &Path) -> Self {
        let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = config
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap())
            .unwrap();
        self.state().tls = Some(Arc::new(config));
        self.url = self.url.replace("http:", "https:");
        self
    }

    /// Runs git in the bare repository.
    pub fn git(&self, args: &[&str]) -> String {
        git(&self.bare, args)
    }

    pub fn read(&self, path: &str) -> String {
        self.git(&["show", &format!("main:{path}")])
    }

    pub fn tip(&self) -> String {
        self.git(&["rev-parse", "main"]).trim().into()
    }

    pub fn commits(&self) -> usize {
        self.git(&["rev-list", "--count", "main"])
            .trim()
            .parse()
            .unwrap()
    }

    pub fn pushes(&self) -> usize {
        self.count(Ask::Push)
    }

    /// How many requests of a kind have come with the right password.
    pub fn count(&self, ask: Ask) -> usize {
        self.state().counts.get(&ask).copied().unwrap_or(0)
    }

    /// The bytes of all downloads so far.
    pub fn downloaded(&self) -> usize {
        self.state().downloaded
    }

    /// Has the person act once, just before the server takes the next push.
    pub fn before_push(&self, act: impl FnOnce(&Person) + Send + 'static) {
        let person = self.person.clone();
        self.state().before_push = Some(Box::new(move || act(&person)));
    }

    /// Spoils the next `times` requests of a kind.
    pub fn fail(&self, ask: Ask, times: usize, fault: Fault) {
        self.state().faults.insert(ask, (fault, times));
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
        std::fs::set_permissions(
            self.bare.join("hooks/pre-receive"),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.server.state.lock().unwrap()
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
        self.server.stopped.store(true, Ordering::Relaxed);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let pair = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.filter_map(pair).collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
        ];
        reader.read_exact(&mut body)?;
        let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        // A whole URL is taken too, so the server can stand in for a proxy.
        let url = url::Url::parse("http://localhost")
            .unwrap()
            .join(target)
            .map_err(io::Error::other)?;
        Ok(Self {
            method: method.into(),
            path: url.path().into(),
            query: url.query().unwrap_or("").into(),
            headers,
            body,
        })
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn has_password(&self, password: &str) -> bool {
        let login = base64::prelude::BASE64_STANDARD
            .decode(self.header("authorization").trim_start_matches("Basic "));
        login.is_ok_and(|login| login.ends_with(format!(":{password}").as_bytes()))
    }
}

impl Server {
    fn listen(self: Arc<Self>, listener: &TcpListener) {
        for mut stream in listener
            .incoming()
            .flatten()
            .take_while(|_| self.is_running())
        {
            let (server, tls) = (self.clone(), self.state.lock().unwrap().tls.clone());
            std::thread::spawn(move || {
                match tls.map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                    Some(tls) => server.serve(&mut rustls::StreamOwned::new(tls, stream)),
                    None => server.serve(&mut stream),
                }
            });
        }
    }

    fn is_running(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed)
    }

    fn serve(&self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        let request = Request::read(stream)?;
        let ask = match request.path.rsplit('/').next() {
            Some("git-receive-pack") => Ask::Push,
            Some("git-upload-pack") => Ask::Download,
            _ => Ask::List,
        };
        let mut state = self.state.lock().unwrap();
        if state
            .token
            .as_ref()
            .is_some_and(|token| !request.has_password(token))
        {
            return stream.write_all(&response(
                "401 Unauthorized",
                "WWW-Authenticate: Basic realm=\"git\"",
                b"",
            ));
        }
        *state.counts.entry(ask).or_default() += 1;
        let fault = state
            .faults
            .get_mut(&ask)
            .filter(|(_, times)| *times > 0)
            .map(|(fault, times)| {
                *times -= 1;
                fault.clone()
            });
        let act = state.before_push.take_if(|_| ask == Ask::Push);
        drop(state);
        act.into_iter().for_each(|act| act());

        let answer = match &fault {
            Some(Fault::Hang) => return io::copy(stream, &mut io::sink()).map(drop),
            Some(Fault::Status(code, text)) => response(
                &format!("{code} No"),
                "Content-Type: text/plain",
                text.as_ref(),
            ),
            Some(Fault::Redirect(url)) => {
                response("301 Moved", &format!("Location: {url}/info/refs"), b"")
            }
            _ => self.backend(&request)?,
        };
        if ask == Ask::Download {
            self.state.lock().unwrap().downloaded += answer.len();
        }
        match fault {
            Some(Fault::LoseAnswer) => Ok(()),
            Some(Fault::Reset) => stream.write_all(&answer[..answer.len() - 20]),
            Some(Fault::Drip) => answer
                .chunks(1)
                .take_while(|_| self.is_running())
                .try_for_each(|byte| {
                    std::thread::sleep(Duration::from_secs(1));
                    stream.write_all(byte)
                }),
            _ => stream.write_all(&answer).and_then(|()| stream.flush()),
        }
    }

    fn backend(&self, request: &Request) -> io::Result<Vec<u8>> {
        let mut command = git_command(&self.root);
        command
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.root)
            .envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REQUEST_METHOD", &request.method),
                ("PATH_INFO", &request.path),
                ("QUERY_STRING", &request.query),
                ("CONTENT_TYPE", request.header("content-type")),
                ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
            ]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut input = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(&request.body));
            child.wait_with_output()
        })?;
        let end =
            memchr::memmem::find(&output.stdout, b"\r\n\r\n").ok_or(io::ErrorKind::InvalidData)?;
        let headers = String::from_utf8_lossy(&output.stdout[..end]);
        let status = headers
            .lines()
            .find_map(|line| line.strip_prefix("Status: "))
            .unwrap_or("200 OK");
        Ok(response(status, &headers, &output.stdout[end + 4..]))
    }
}

pub fn response(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}
