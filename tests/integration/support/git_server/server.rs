//! The HTTP server of a [`Remote`](super::Remote). It hands each request to `git http-backend`,
//! unless the test has asked for a fault.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::{Ask, Dialect, Fault, git_command};
use crate::support::raw_http::{RawRequest, response};

/// How many bytes [`Fault::Reset`] leaves off the end of an answer.
const BYTES_CUT_OFF: usize = 20;

/// Serves the repositories in one folder on loopback, with a thread for each connection.
pub struct Server {
    pub port: u16,
    root: PathBuf,
    is_stopped: AtomicBool,
    state: Mutex<ServerState>,
}

/// What the test has told the server to do, and what the server has counted.
#[derive(Default)]
pub struct ServerState {
    /// The password that every request needs. With `None`, the server is open to all.
    pub token: Option<String>,
    /// True if the token must come as a bearer token, and not as a password.
    pub wants_bearer: bool,
    /// The user whose password the token must be. With `None`, any user will do.
    pub user: Option<String>,
    pub rejected_logins: usize,
    pub dialect: Dialect,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// Runs once, before the next push is served.
    pub before_push: Option<Box<dyn FnOnce() + Send>>,
    pub faults: HashMap<Ask, PlannedFault>,
    pub counts: HashMap<Ask, usize>,
    pub downloaded_bytes: usize,
}

/// A fault, and how many more requests will meet it.
pub struct PlannedFault {
    pub fault: Fault,
    pub remaining: usize,
}

impl ServerState {
    fn admits(&self, request: &RawRequest) -> bool {
        match &self.token {
            None => true,
            Some(token) if self.wants_bearer => {
                request.header("authorization") == format!("Bearer {token}")
            }
            Some(token) => match &self.user {
                Some(user) => request.has_login(user, token),
                None => request.has_password(token),
            },
        }
    }

    /// Uses up one of the faults that are planned for this kind of request, if any is left.
    fn take_fault(&mut self, ask: Ask) -> Option<Fault> {
        let planned = self.faults.get_mut(&ask)?;
        if planned.remaining == 0 {
            return None;
        }
        planned.remaining -= 1;
        Some(planned.fault.clone())
    }
}

impl Server {
    pub fn start(root: PathBuf) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(Self {
            port: listener.local_addr().unwrap().port(),
            root,
            is_stopped: AtomicBool::new(false),
            state: Mutex::default(),
        });
        let listening = Arc::clone(&server);
        std::thread::spawn(move || listening.listen(&listener));
        server
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        // A connection wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }

    pub fn state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    fn listen(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming().flatten() {
            if self.is_stopped() {
                return;
            }
            let server = Arc::clone(&self);
            std::thread::spawn(move || server.serve_connection(stream));
        }
    }

    fn serve_connection(&self, mut stream: TcpStream) -> io::Result<()> {
        let Some(tls) = self.state().tls.clone() else {
            return self.serve_request(&mut stream);
        };
        let connection = rustls::ServerConnection::new(tls).unwrap();
        self.serve_request(&mut rustls::StreamOwned::new(connection, stream))
    }

    fn serve_request(&self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        let request = RawRequest::read(stream)?;
        let ask = match request.path.rsplit('/').next() {
            Some("git-receive-pack") => Ask::Push,
            Some("git-upload-pack") => Ask::Download,
            _ => Ask::List,
        };

        let mut state = self.state();
        if !state.admits(&request) {
            state.rejected_logins += 1;
            let challenge = "WWW-Authenticate: Basic realm=\"git\"";
            return stream.write_all(&response("401 Unauthorized", challenge, b""));
        }
        if ask == Ask::Download && !state.dialect.understands(&request.body) {
            let content_type = "Content-Type: text/plain";
            return stream.write_all(&response("400 Bad Request", content_type, b"no shallow"));
        }
        *state.counts.entry(ask).or_default() += 1;
        let fault = state.take_fault(ask);
        let before_push = match ask {
            Ask::Push => state.before_push.take(),
            Ask::List | Ask::Download => None,
        };
        drop(state);
        if let Some(act) = before_push {
            act();
        }

        let answer = match &fault {
            Some(Fault::Hang) => {
                // This reads until the client hangs up.
                io::copy(stream, &mut io::sink())?;
                return Ok(());
            }
            Some(Fault::Status(code, text)) => response(
                &format!("{code} No"),
                "Content-Type: text/plain",
                text.as_ref(),
            ),
            Some(Fault::Redirect(url)) => {
                response("301 Moved", &format!("Location: {url}/info/refs"), b"")
            }
            _ => self.run_backend(&request)?,
        };
        if ask == Ask::Download {
            self.state().downloaded_bytes += answer.len();
        }
        match fault {
            Some(Fault::LoseAnswer) => Ok(()),
            Some(Fault::Reset) => stream.write_all(&answer[..answer.len() - BYTES_CUT_OFF]),
            Some(Fault::Drip) => self.drip(stream, &answer),
            _ => {
                stream.write_all(&answer)?;
                stream.flush()
            }
        }
    }

    /// Sends one byte a second, until the answer ends or the server is stopped.
    fn drip(&self, stream: &mut impl Write, answer: &[u8]) -> io::Result<()> {
        for byte in answer {
            if self.is_stopped() {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
            stream.write_all(&[*byte])?;
        }
        Ok(())
    }

    /// Runs `git http-backend` as a CGI program, and gives its answer as an HTTP response.
    fn run_backend(&self, request: &RawRequest) -> io::Result<Vec<u8>> {
        let mut child = git_command(&self.root)
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.root)
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("REQUEST_METHOD", &request.method)
            .env("PATH_INFO", &request.path)
            .env("QUERY_STRING", &request.query)
            .env("CONTENT_TYPE", request.header("content-type"))
            .env("HTTP_CONTENT_ENCODING", request.header("content-encoding"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut input = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(&request.body));
            child.wait_with_output()
        })?;
        let dialect = self.state().dialect;
        response_from_cgi(&output.stdout, dialect)
    }
}

fn response_from_cgi(output: &[u8], dialect: Dialect) -> io::Result<Vec<u8>> {
    const BLANK_LINE: &[u8] = b"\r\n\r\n";
    let end = memchr::memmem::find(output, BLANK_LINE).ok_or(io::ErrorKind::InvalidData)?;
    let headers = String::from_utf8_lossy(&output[..end]);
    let body = dialect.rewrite(&output[end + BLANK_LINE.len()..]);
    let status = headers
        .lines()
        .find_map(|line| line.strip_prefix("Status: "));
    Ok(response(status.unwrap_or("200 OK"), &headers, &body))
}
