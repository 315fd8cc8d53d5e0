//! TCP relays that spoil one chosen answer, whichever protocol it is in.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// The prefix for [`Relays::spoil`] that every request has.
pub const ANY_REQUEST: &str = "";

const CHUNK_SIZE: usize = 64 * 1024;
/// The most bytes at the end of a chunk that are cut off or dripped.
const LONGEST_SPOILED_END: usize = 50;

/// What becomes of an answer. The server has done its work by then.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// The answer never comes, and the connection stays open.
    Hang,
    /// The end of the answer comes at one byte every five seconds.
    Drip,
    /// The connection ends in the middle of the answer.
    Cut,
    /// The connection ends before the answer.
    Lose,
    /// An HTTP body with no end comes in place of the answer.
    Flood,
}

/// The relays between tagpin and a test's servers. They count their answers together, so that a
/// test can number the steps of a pass and spoil each in turn.
#[derive(Default)]
pub struct Relays {
    state: Arc<Mutex<RelayState>>,
    addresses: Vec<String>,
}

/// What all the relays of one test share.
#[derive(Default)]
struct RelayState {
    planned: Option<PlannedFault>,
    /// The first line of the request whose answer was spoiled.
    spoiled_request: Option<String>,
    authorizations: BTreeSet<String>,
    is_stopped: bool,
}

/// A fault that waits for its answer.
struct PlannedFault {
    request_prefix: &'static str,
    /// How many more answers to requests with that prefix pass unharmed.
    skip: usize,
    fault: Fault,
}

impl Relays {
    /// Starts a relay to the loopback server in `url`, and gives the same URL by way of the relay.
    pub fn relay_to(&mut self, url: &str) -> String {
        let port = url::Url::parse(url).unwrap().port().unwrap();
        let target = format!("127.0.0.1:{port}");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let relayed_url = url.replace(&target, &address);
        self.addresses.push(address);
        let state = Arc::clone(&self.state);
        std::thread::spawn(move || listen(&listener, &target, &state));
        relayed_url
    }

    /// Spoils one answer to a request that begins with `request_prefix`, after letting `skip` such
    /// answers pass.
    pub fn spoil(&self, request_prefix: &'static str, skip: usize, fault: Fault) {
        let mut state = self.state();
        state.planned = Some(PlannedFault {
            request_prefix,
            skip,
            fault,
        });
        state.spoiled_request = None;
    }

    /// The first line of the request whose answer was spoiled, or `None` until that has happened.
    pub fn spoiled_request(&self) -> Option<String> {
        self.state().spoiled_request.clone()
    }

    /// The value of every `Authorization` header so far.
    pub fn authorizations(&self) -> BTreeSet<String> {
        self.state().authorizations.clone()
    }

    fn state(&self) -> MutexGuard<'_, RelayState> {
        self.state.lock().unwrap()
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.state().is_stopped = true;
        // A connection wakes each listener, so that it sees the flag.
        for address in &self.addresses {
            let _ = TcpStream::connect(address);
        }
    }
}

impl RelayState {
    fn record_authorizations(&mut self, request: &str) {
        for line in request.lines() {
            if let Some((name, value)) = line.split_once(": ")
                && name.eq_ignore_ascii_case("authorization")
            {
                self.authorizations.insert(value.to_owned());
            }
        }
    }

    /// Gives the planned fault if it is due for the answer to this request.
    fn take_fault(&mut self, request: &str) -> Option<Fault> {
        let planned = self.planned.as_mut()?;
        if !request.starts_with(planned.request_prefix) {
            return None;
        }
        if planned.skip > 0 {
            planned.skip -= 1;
            return None;
        }
        let fault = planned.fault;
        self.planned = None;
        self.spoiled_request = Some(request.lines().next().unwrap_or_default().into());
        Some(fault)
    }
}

fn listen(listener: &TcpListener, target: &str, state: &Arc<Mutex<RelayState>>) {
    for client in listener.incoming().flatten() {
        if state.lock().unwrap().is_stopped {
            return;
        }
        let target = target.to_owned();
        let state = Arc::clone(state);
        std::thread::spawn(move || Connection::relay(client, &target, &state));
    }
}

/// One client's connection through a relay. A thread forwards each direction.
struct Connection {
    client: TcpStream,
    server: TcpStream,
    /// What the client has sent since the server last spoke, or `None` if it has sent nothing. It
    /// starts as an empty request, because an SSH server speaks unasked.
    unanswered: Mutex<Option<String>>,
}

impl Connection {
    fn relay(client: TcpStream, target: &str, state: &Mutex<RelayState>) -> io::Result<()> {
        let server = TcpStream::connect(target)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let connection = Self {
            client,
            server,
            unanswered: Mutex::new(Some(String::new())),
        };
        std::thread::scope(|scope| {
            scope.spawn(|| connection.forward_requests());
            connection.forward_answers(state);
        });
        Ok(())
    }

    fn forward_requests(&self) {
        let mut buffer = vec![0; CHUNK_SIZE];
        while let Some(chunk) = read_chunk(&self.client, &mut buffer) {
            self.record_request(chunk);
            if send(&self.server, chunk).is_err() {
                break;
            }
        }
        self.close();
    }

    fn record_request(&self, chunk: &[u8]) {
        let mut unanswered = self.unanswered.lock().unwrap();
        let request = unanswered.get_or_insert_default();
        request.push_str(&String::from_utf8_lossy(chunk));
    }

    /// Once a fault has struck, it applies to all that the server sends on this connection.
    fn forward_answers(&self, state: &Mutex<RelayState>) {
        let mut buffer = vec![0; CHUNK_SIZE];
        let mut fault = None;
        while let Some(chunk) = read_chunk(&self.server, &mut buffer) {
            let request = self.unanswered.lock().unwrap().take();
            if fault.is_none()
                && let Some(request) = request
            {
                let mut state = state.lock().unwrap();
                state.record_authorizations(&request);
                fault = state.take_fault(&request);
            }
            if deliver(&self.client, chunk, fault).is_err() {
                break;
            }
        }
        if !matches!(fault, Some(Fault::Hang)) {
            self.close();
        }
    }

    fn close(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

/// The next bytes that arrive, or `None` once the stream has ended or failed.
fn read_chunk<'a>(mut stream: &TcpStream, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    match stream.read(buffer) {
        Ok(0) | Err(_) => None,
        Ok(length) => Some(&buffer[..length]),
    }
}

fn send(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)
}

/// Sends a chunk of an answer as the fault allows. An error tells the caller to end the connection.
fn deliver(client: &TcpStream, chunk: &[u8], fault: Option<Fault>) -> io::Result<()> {
    // Even of a short chunk, the first quarter arrives.
    let intact_length = chunk
        .len()
        .saturating_sub(LONGEST_SPOILED_END)
        .max(chunk.len() / 4);
    let (start, end) = chunk.split_at(intact_length);
    match fault {
        None => send(client, chunk),
        Some(Fault::Hang) => Ok(()),
        Some(Fault::Lose) => Err(io::ErrorKind::ConnectionAborted.into()),
        Some(Fault::Cut) => {
            send(client, start)?;
            Err(io::ErrorKind::ConnectionAborted.into())
        }
        Some(Fault::Drip) => {
            send(client, start)?;
            for byte in end {
                std::thread::sleep(Duration::from_secs(5));
                send(client, &[*byte])?;
            }
            Ok(())
        }
        Some(Fault::Flood) => {
            let head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n";
            send(client, head)?;
            let spaces = vec![b' '; CHUNK_SIZE];
            loop {
                send(client, &spaces)?;
            }
        }
    }
}
