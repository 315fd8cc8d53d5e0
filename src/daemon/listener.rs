//! Serves HTTP on a port, with limits so that no client can occupy much of the port, or for long.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// With both ports full, half of the usual limit of 1,024 open files is left for the passes.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEADER_BYTES: usize = 32 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a request and its response may take together.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of a request is read and discarded after the response has been sent.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(250);

/// Accepts connections for as long as the process lives, and serves each in a task of its own.
pub async fn serve(listener: TcpListener, routes: Router) {
    let mut connections: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _peer)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        // An honest request takes milliseconds, so the oldest connection is closed to make room.
        // Waiting for room would let idle clients block the port.
        if connections.len() >= MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
        }
        connections.push_back(tokio::spawn(serve_connection(stream, routes.clone())));
    }
}

/// Answers one request, and closes the connection.
async fn serve_connection(mut stream: TcpStream, routes: Router) {
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true);
    let service = TowerToHyperService::new(routes);
    let connection = http.serve_connection(TokioIo::new(&mut stream), service);
    let has_answered = matches!(timeout(CONNECTION_TIMEOUT, connection).await, Ok(Ok(())));
    if has_answered {
        // Closing a socket with unread bytes resets the connection, and a sender that was refused
        // would never see why.
        let mut sink = tokio::io::sink();
        let _ = timeout(DRAIN_TIMEOUT, tokio::io::copy(&mut stream, &mut sink)).await;
    }
}
