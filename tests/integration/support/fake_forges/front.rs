//! The HTTP side of a forge's API: it notes each request, and spoils some on demand.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};

use crate::support::git_server::{Request, response};

#[derive(Debug, Clone)]
pub enum Fault {
    /// Does nothing, and answers with this status.
    Status(u16),
    /// Does the work, and hangs up with no answer.
    LoseAnswer,
    /// Does nothing, and asks for a wait of this many seconds.
    RateLimit(u32),
}

pub struct Reply {
    pub status: u16,
    pub link: Option<String>,
    pub body: Value,
}

pub struct Front {
    pub url: String,
    server: Option<Arc<Server>>,
}

struct Server {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<String>>,
    faults: Mutex<Vec<(String, usize, Fault)>>,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self {
            status,
            link: None,
            body,
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }
}

impl Front {
    pub(super) fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Server {
            answer: Box::new(answer),
            requests: Mutex::default(),
            faults: Mutex::default(),
        });
        let alive = Arc::downgrade(&server);
        std::thread::spawn(move || {
            for (stream, server) in listener
                .incoming()
                .flatten()
                .map_while(|stream| Some((stream, Weak::upgrade(&alive)?)))
            {
                std::thread::spawn(move || server.serve(stream));
            }
        });
        Self {
            url,
            server: Some(server),
        }
    }

    /// Spoils the next `times` requests that fit `pattern`, in place of any earlier fault for it. A pattern is the
    /// start of a method and the end of a path: `POST /pulls`, `GET `, or for all, a lone space.
    pub fn fail(&self, pattern: &str, times: usize, fault: Fault) {
        let mut faults = self.server().faults.lock().unwrap();
        faults.retain(|(other, ..)| other != pattern);
        faults.push((pattern.into(), times, fault));
    }

    /// How many requests so far fit a pattern.
    pub fn count(&self, pattern: &str) -> usize {
        self.server()
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| fits(request, pattern))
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
        // Wakes the listener, so that it sees that the server is gone.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn fits(request: &str, pattern: &str) -> bool {
    let (method, end) = pattern.split_once(' ').unwrap();
    request.starts_with(method) && request.ends_with(end)
}

impl Server {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let request = Request::read(&mut stream)?;
        let line = format!("{} {}", request.method, request.path);
        let mut faults = self.faults.lock().unwrap();
        let due = faults
            .iter_mut()
            .find(|(pattern, times, _)| *times > 0 && fits(&line, pattern));
        let fault = due.map(|(_, times, fault)| {
            *times -= 1;
            fault.clone()
        });
        drop(faults);
        self.requests.lock().unwrap().push(line);
        let mut headers = "Content-Type: application/json".to_owned();
        let reply = match fault {
            None => (self.answer)(&request),
            Some(Fault::Status(status)) => Reply::error(status, "spoiled"),
            Some(Fault::LoseAnswer) => {
                (self.answer)(&request);
                return Ok(());
            }
            Some(Fault::RateLimit(seconds)) => {
                headers += &format!("\r\nRetry-After: {seconds}");
                // GitHub says 403 as well, and that is the harder one to tell from a missing permission.
                Reply::error(
                    if request.path.starts_with("/api/v3") {
                        403
                    } else {
                        429
                    },
                    "slow down",
                )
            }
        };
        headers.extend(reply.link.map(|link| format!("\r\nLink: {link}")));
        let body = if reply.body.is_null() {
            String::new()
        } else {
            reply.body.to_string()
        };
        stream.write_all(&response(
            &format!("{} -", reply.status),
            &headers,
            body.as_bytes(),
        ))
    }
}
