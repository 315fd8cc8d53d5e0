//! HTTP on bare sockets, so that a test can also send what no client would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

/// The code is 0 if none came.
#[derive(Debug, Default)]
pub struct Answer {
    pub code: u16,
    pub head: String,
    pub body: String,
}

/// `request` is a method and a path, and each line of `headers` ends in CRLF.
pub fn ask(address: &str, request: &str, headers: &str, body: &[u8]) -> Answer {
    let Ok(mut stream) = TcpStream::connect(address) else {
        return Answer::default();
    };
    let head = format!(
        "{request} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    answer(stream)
}

/// Reads until the server closes the connection.
pub fn answer(mut stream: TcpStream) -> Answer {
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
    Answer {
        code,
        head: head.into(),
        body: body.into(),
    }
}

#[derive(Debug, Clone)]
pub struct Received {
    pub path: String,
    head: String,
    pub body: String,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A server that keeps what it is sent.
pub struct Recorder {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Recorder {
    pub fn start() -> Self {
        Self::answering(|_| "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok".into())
    }

    /// `reply` gives the whole response, head and all.
    pub fn answering(mut reply: impl FnMut(&Received) -> String + Send + 'static) -> Self {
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
    pub fn at(&self, path: &str) -> Vec<Received> {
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
        self.received = Arc::default();
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn read_request(stream: &TcpStream) -> Option<Received> {
    // A browser opens connections that it never uses.
    stream.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|read| *read > 0)?;
    }
    let mut request = Received {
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
