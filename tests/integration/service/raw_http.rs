//! An HTTP client and a recording server for the service tests. They work on bare sockets, so that
//! a test can also send what no client would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

/// An HTTP response.
#[derive(Debug, Default)]
pub struct Response {
    /// The status code, or 0 if no response came.
    pub code: u16,
    /// The status line and the headers.
    pub head: String,
    pub body: String,
}

/// Sends one request and reads the response. Each line of `headers` ends in CRLF.
pub fn request(address: &str, method_and_path: &str, headers: &str, body: &[u8]) -> Response {
    let Ok(mut stream) = TcpStream::connect(address) else {
        return Response::default();
    };
    let head = format!(
        "{method_and_path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    // The server may answer and hang up before it has read the whole request.
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    read_response(stream)
}

/// Reads a response, until the server closes the connection.
pub fn read_response(mut stream: TcpStream) -> Response {
    let mut text = String::new();
    stream
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    if let Err(error) = stream.read_to_string(&mut text) {
        assert_ne!(
            error.kind(),
            std::io::ErrorKind::WouldBlock,
            "the server neither answered nor hung up"
        );
    }
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_default();
    let code = head
        .split(' ')
        .nth(1)
        .map_or(0, |code| code.parse().unwrap());
    Response {
        code,
        head: head.into(),
        body: body.into(),
    }
}

/// A request that a [`Recorder`] was sent.
#[derive(Debug, Clone)]
pub struct RecordedRequest {
    pub path: String,
    head: String,
    pub body: String,
}

impl RecordedRequest {
    /// `name` must be in the case in which the client sent it.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A server that keeps every request that it is sent. Tests use it as a receiver of notifications,
/// and to serve pages to a browser.
pub struct Recorder {
    pub url: String,
    received: Arc<Mutex<Vec<RecordedRequest>>>,
}

impl Recorder {
    /// Answers 200 to every request.
    pub fn start() -> Self {
        Self::answering(|_| "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok".into())
    }

    /// Answers each request with `reply`, which gives the whole response, head and all.
    pub fn answering(mut reply: impl FnMut(&RecordedRequest) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let received = Arc::downgrade(&recorder.received);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(received) = received.upgrade() else {
                    return;
                };
                let Some(request) = read_request(&stream) else {
                    continue;
                };
                let response = reply(&request);
                received.lock().unwrap().push(request);
                let _ = stream.write_all(response.as_bytes());
            }
        });
        recorder
    }

    /// What was sent to this path so far.
    pub fn at(&self, path: &str) -> Vec<RecordedRequest> {
        self.received
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.path == path)
            .cloned()
            .collect()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // The server's thread ends when a connection wakes it and it finds the list gone.
        self.received = Arc::default();
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

/// `None` if the client hangs up or falls silent before the request is whole.
fn read_request(stream: &TcpStream) -> Option<RecordedRequest> {
    // A browser opens connections that it never uses.
    stream.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let bytes_read = reader.read_line(&mut head).ok()?;
        if bytes_read == 0 {
            return None;
        }
    }
    let mut request = RecordedRequest {
        path: head.split(' ').nth(1)?.into(),
        head,
        body: String::new(),
    };
    let length = request
        .header("content-length")
        .map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut request.body).ok()?;
    Some(request)
}
