//! A server that never finishes answering is given up.
//!
//! These tests use the real clock. A paused one would jump ahead while libgit2's thread works.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{fs, thread};

use super::*;
use crate::config::Secret;
use crate::config::remote::KnownHosts;
use crate::outside::git::transport::deadline::TimeLimits;

const LISTING_HEADERS: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n\r\n";
const SHORT_LIMITS: TimeLimits = TimeLimits {
    listing: Duration::from_secs(2),
    transfer: Duration::from_secs(2),
};

fn accept_request(listener: &TcpListener) -> TcpStream {
    let (mut stream, _) = listener.accept().unwrap();
    let _ = stream.read(&mut [0; 4096]);
    stream
}

/// Sends its first client a byte at a time until that hangs up, and tells the next client that the
/// repository is empty.
fn serve_slowly_and_then_empty(listener: &TcpListener) {
    let mut first = accept_request(listener);
    let start_of_long_line = format!("{LISTING_HEADERS}fff0");
    let mut sent = first.write_all(start_of_long_line.as_bytes());
    while sent.is_ok() {
        thread::sleep(Duration::from_millis(20));
        sent = first.write_all(b"0");
    }

    let mut second = accept_request(listener);
    let no_refs = format!("{LISTING_HEADERS}001e# service=git-upload-pack\n00000000");
    second.write_all(no_refs.as_bytes()).unwrap();
}

#[tokio::test]
async fn a_dripping_http_server_is_hung_up_on_and_the_next_call_works() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a", listener.local_addr().unwrap());
    let server = thread::spawn(move || serve_slowly_and_then_empty(&listener));
    let folder = TempDir::new().unwrap();
    let mut remote = remote_at(&url, &folder, Auth::default());

    remote.limits = SHORT_LIMITS;
    assert!(matches!(remote.fetch().await, Err(Error::TimedOut { .. })));
    remote.limits = TimeLimits::default();
    assert!(matches!(remote.fetch().await, Err(Error::Empty { .. })));
    server.join().unwrap();
}

#[tokio::test]
async fn a_silent_ssh_server_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ssh://{}/a", silent.local_addr().unwrap());
    let folder = TempDir::new().unwrap();
    let key = folder.path().join("key");
    let hosts = folder.path().join("hosts");
    fs::write(&key, "-----BEGIN PRIVATE KEY-----\nunused").unwrap();
    fs::write(&hosts, "").unwrap();
    let auth = Auth {
        ssh_key: Some(Secret::File(key)),
        known_hosts: Some(KnownHosts::Path(hosts)),
        ..Auth::default()
    };
    let mut remote = remote_at(&url, &folder, auth);
    remote.limits = SHORT_LIMITS;
    assert!(matches!(remote.fetch().await, Err(Error::TimedOut { .. })));
}
