//! HTTP/1.1 on a bare stream, for servers that must be able to hang up or stall at any byte.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use url::Url;

/// A request to the git server or to a forge's API.
pub struct RawRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    /// The headers, by lower-case name.
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl RawRequest {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let request_line = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut headers = HashMap::new();
        for line in head {
            if let Some((name, value)) = line.split_once(": ") {
                headers.insert(name.to_lowercase(), value.to_owned());
            }
        }

        let length = headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap());
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;

        let words: Vec<_> = request_line.split(' ').collect();
        let [method, target, _version] = words[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        // The target may be a whole URL, so that the server can stand in for a proxy.
        let base = Url::parse("http://localhost").unwrap();
        let url = base.join(target).map_err(io::Error::other)?;
        Ok(Self {
            method: method.into(),
            path: url.path().into(),
            query: url.query().unwrap_or("").into(),
            headers,
            body,
        })
    }

    /// A parameter of the query, or `None` if it was not sent.
    pub fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    /// A header's value, which is empty if the header was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Whether the request has a Basic login with this user name and password.
    pub fn has_login(&self, user: &str, password: &str) -> bool {
        let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.header("authorization") == format!("Basic {login}")
    }

    /// Whether the request has a Basic login with this password, under any user name.
    pub fn has_password(&self, password: &str) -> bool {
        let encoded = self.header("authorization").trim_start_matches("Basic ");
        let Ok(login) = BASE64_STANDARD.decode(encoded) else {
            return false;
        };
        login.ends_with(format!(":{password}").as_bytes())
    }
}

/// The bytes of a response that closes its connection. `status` is written like `200 OK`.
pub fn response(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}
