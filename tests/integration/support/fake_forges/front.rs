//! The HTTP side of a forge's API. It logs each request, and fails some on demand.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::rest::ApiReply;
use crate::support::raw_http::{RawRequest, response};

/// What the API does wrong.
#[derive(Debug, Clone)]
pub enum Fault {
    /// Does nothing, and answers with this status.
    Status(u16),
    /// Does the work, and hangs up with no answer.
    LoseAnswer,
    /// Does nothing, and asks for a wait of this many seconds.
    RateLimit(u32),
}

/// The server that tagpin is given as a forge's API, in front of a fake or of real Gitea. Tests use
/// it to count requests and to make them fail.
///
/// They pick requests by a pattern, which is the start of a method, a space, and the end of a path:
/// `POST /pulls`, `GET `, or a lone space for every request.
pub struct Front {
    pub url: String,
    /// `None` only while the front is being dropped.
    server: Option<Arc<Server>>,
}

struct Server {
    /// Gives the forge's honest answer.
    answer: Box<dyn Fn(&RawRequest) -> ApiReply + Send + Sync>,
    /// The method and path of each request so far.
    requests: Mutex<Vec<String>>,
    faults: Mutex<Vec<PlannedFault>>,
    /// How many more moments pass before the server freezes. See [`Front::freeze_after`].
    moments_left: Mutex<Option<usize>>,
    has_frozen: AtomicBool,
}

/// A fault, and how many more requests that match `pattern` will meet it.
struct PlannedFault {
    pattern: String,
    remaining: usize,
    fault: Fault,
}

impl Front {
    pub(super) fn start(answer: impl Fn(&RawRequest) -> ApiReply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Server {
            answer: Box::new(answer),
            requests: Mutex::default(),
            faults: Mutex::default(),
            moments_left: Mutex::default(),
            has_frozen: AtomicBool::new(false),
        });
        let weak_server = Arc::downgrade(&server);
        std::thread::spawn(move || listen(&listener, &weak_server));
        Self {
            url,
            server: Some(server),
        }
    }

    /// Fails the next `times` requests that match `pattern`, in place of any earlier fault for it.
    pub fn fail(&self, pattern: &str, times: usize, fault: Fault) {
        let mut faults = self.server().faults.lock().unwrap();
        faults.retain(|planned| planned.pattern != pattern);
        faults.push(PlannedFault {
            pattern: pattern.into(),
            remaining: times,
            fault,
        });
    }

    /// Leaves one write without an answer, so that a test can kill tagpin at that very moment.
    /// Each write has two moments: before the forge carries it out, and after. This many pass first.
    pub fn freeze_after(&self, moments: Option<usize>) {
        *self.server().moments_left.lock().unwrap() = moments;
        self.server().has_frozen.store(false, Ordering::SeqCst);
    }

    pub fn has_frozen(&self) -> bool {
        self.server().has_frozen.load(Ordering::SeqCst)
    }

    /// How many requests so far match a pattern.
    pub fn count(&self, pattern: &str) -> usize {
        let requests = self.server().requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| matches_pattern(request, pattern))
            .count()
    }

    /// How many requests so far were not reads.
    pub fn writes(&self) -> usize {
        self.count(" ") - self.count("GET ")
    }

    fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.server = None;
        // A connection wakes the listener, so that it sees that the server is gone.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

/// Serves each connection on a thread of its own, until the server is gone.
fn listen(listener: &TcpListener, server: &Weak<Server>) {
    for stream in listener.incoming().flatten() {
        let Some(server) = server.upgrade() else {
            return;
        };
        std::thread::spawn(move || server.serve(stream));
    }
}

fn wait_for_hang_up(stream: &mut TcpStream) -> io::Result<()> {
    io::copy(stream, &mut io::sink()).map(drop)
}

fn matches_pattern(request: &str, pattern: &str) -> bool {
    let (method, path_end) = pattern.split_once(' ').unwrap();
    request.starts_with(method) && request.ends_with(path_end)
}

impl Server {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let request = RawRequest::read(&mut stream)?;
        let line = format!("{} {}", request.method, request.path);
        let fault = self.take_fault(&line);
        self.requests.lock().unwrap().push(line);

        if self.freezes_now(&request) {
            return wait_for_hang_up(&mut stream);
        }
        let mut headers = "Content-Type: application/json".to_owned();
        let reply = match fault {
            None => (self.answer)(&request),
            Some(Fault::Status(status)) => ApiReply::error(status, "spoiled"),
            Some(Fault::LoseAnswer) => {
                (self.answer)(&request);
                return Ok(());
            }
            Some(Fault::RateLimit(seconds)) => {
                headers += &format!("\r\nRetry-After: {seconds}");
                // GitHub may say 403 or 429, and 403 is harder to tell from a missing permission.
                let is_github = request.path.starts_with("/api/v3");
                let status = if is_github { 403 } else { 429 };
                ApiReply::error(status, "slow down")
            }
        };
        if self.freezes_now(&request) {
            return wait_for_hang_up(&mut stream);
        }
        if let Some(header) = &reply.header {
            headers += &format!("\r\n{header}");
        }
        if let Some(link) = &reply.link {
            headers += &format!("\r\nLink: {link}");
        }
        let body = if reply.status == 204 {
            String::new()
        } else {
            reply.body.to_string()
        };
        let status = format!("{} -", reply.status);
        stream.write_all(&response(&status, &headers, body.as_bytes()))
    }

    /// Counts one moment if the request is a write, and returns true if it is the one to freeze at.
    fn freezes_now(&self, request: &RawRequest) -> bool {
        let mut moments_left = self.moments_left.lock().unwrap();
        let Some(left) = *moments_left else {
            return false;
        };
        if request.method == "GET" {
            return false;
        }
        *moments_left = left.checked_sub(1);
        self.has_frozen.store(left == 0, Ordering::SeqCst);
        left == 0
    }

    /// Uses up one of the faults that are planned for this request, if any is left.
    fn take_fault(&self, request: &str) -> Option<Fault> {
        let mut faults = self.faults.lock().unwrap();
        for planned in faults.iter_mut() {
            if planned.remaining > 0 && matches_pattern(request, &planned.pattern) {
                planned.remaining -= 1;
                return Some(planned.fault.clone());
            }
        }
        None
    }
}
