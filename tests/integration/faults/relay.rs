//! TCP relays that spoil one chosen answer, whichever protocol it is in.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// What becomes of an answer. The server has done its work by then.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Hang,
    /// Its end comes at a byte every five seconds.
    Drip,
    /// The connection ends in the middle of it.
    Cut,
    /// The connection ends before it.
    Lose,
    /// An HTTP body with no end comes in its place.
    Flood,
}

/// Relays that count their answers together, so that the steps of a pass can be numbered.
#[derive(Default)]
pub struct Relays {
    state: Arc<Mutex<State>>,
    addresses: Vec<String>,
}

#[derive(Default)]
struct State {
    trap: Option<Trap>,
    /// The first line of the request whose answer was spoilt.
    struck: Option<String>,
    authorizations: BTreeSet<String>,
    is_stopped: bool,
}

struct Trap {
    start: &'static str,
    spared: usize,
    fault: Fault,
}

impl Relays {
    /// The same URL, by way of a new relay.
    pub fn before(&mut self, url: &str) -> String {
        let target = format!(
            "127.0.0.1:{}",
            url::Url::parse(url).unwrap().port().unwrap()
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (relayed, state) = (url.replace(&target, &address), Arc::clone(&self.state));
        self.addresses.push(address);
        std::thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.lock().unwrap().is_stopped)
            {
                let (target, state) = (target.clone(), Arc::clone(&state));
                std::thread::spawn(move || relay(&client, &target, &state));
            }
        });
        relayed
    }

    /// Spoils one answer: of those to requests that begin with `start`, the one after `spared` others.
    pub fn spoil(&self, start: &'static str, spared: usize, fault: Fault) {
        let mut state = self.state();
        (state.trap, state.struck) = (
            Some(Trap {
                start,
                spared,
                fault,
            }),
            None,
        );
    }

    /// The request whose answer was spoilt, once that has happened.
    pub fn struck(&self) -> Option<String> {
        self.state().struck.clone()
    }

    /// The value of every `Authorization` header so far.
    pub fn authorizations(&self) -> BTreeSet<String> {
        self.state().authorizations.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.state().is_stopped = true;
        // Wakes each listener, so that it sees the flag.
        self.addresses
            .iter()
            .for_each(|address| drop(TcpStream::connect(address)));
    }
}

impl State {
    fn judge(&mut self, request: &str) -> Option<Fault> {
        let headers = request.lines().filter_map(|line| line.split_once(": "));
        let logins = headers.filter(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        self.authorizations
            .extend(logins.map(|(_, value)| value.to_owned()));
        let trap = self
            .trap
            .as_mut()
            .filter(|trap| request.starts_with(trap.start))?;
        if trap.spared > 0 {
            trap.spared -= 1;
            return None;
        }
        self.struck = Some(request.lines().next().unwrap_or_default().into());
        self.trap.take().map(|trap| trap.fault)
    }
}

fn relay(client: &TcpStream, target: &str, state: &Mutex<State>) -> io::Result<()> {
    let server = &TcpStream::connect(target)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // What the client has sent since the server last spoke. An SSH server speaks unasked.
    let request = &Mutex::new(Some(String::new()));
    let close = || {
        [client, server]
            .into_iter()
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = each_chunk(client, |chunk| {
                request
                    .lock()
                    .unwrap()
                    .get_or_insert_default()
                    .push_str(&String::from_utf8_lossy(chunk));
                send(server, chunk)
            });
            close();
        });
        let mut fault = None;
        let _ = each_chunk(server, |chunk| {
            let answered = request.lock().unwrap().take();
            fault = fault.or_else(|| state.lock().unwrap().judge(&answered?));
            deliver(client, chunk, fault)
        });
        if !matches!(fault, Some(Fault::Hang)) {
            close();
        }
    });
    Ok(())
}

fn each_chunk(
    mut stream: &TcpStream,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}

fn send(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)
}

/// An error ends the connection.
fn deliver(client: &TcpStream, chunk: &[u8], fault: Option<Fault>) -> io::Result<()> {
    let (start, end) = chunk.split_at(chunk.len().saturating_sub(50).max(chunk.len() / 4));
    let ended = Err(io::ErrorKind::ConnectionAborted.into());
    match fault {
        None => send(client, chunk),
        Some(Fault::Hang) => Ok(()),
        Some(Fault::Lose) => ended,
        Some(Fault::Cut) => send(client, start).and(ended),
        Some(Fault::Drip) => {
            send(client, start)?;
            end.chunks(1).try_for_each(|byte| {
                std::thread::sleep(Duration::from_secs(5));
                send(client, byte)
            })
        }
        Some(Fault::Flood) => {
            send(
                client,
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n",
            )?;
            let spaces = vec![b' '; 1 << 16];
            loop {
                send(client, &spaces)?;
            }
        }
    }
}
