//! Serves a port so that no client can hold much of it, or for long.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// Two ports of these leave half of the usual 1,024 files for the passes.
const MOST_CONNECTIONS: usize = 256;
const LONGEST_HEAD: usize = 32 << 10;
const HEAD_DEADLINE: Duration = Duration::from_secs(10);
const EXCHANGE_DEADLINE: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(5);

pub async fn serve(listener: TcpListener, routes: Router) {
    let mut connections: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        // An honest exchange takes milliseconds, so the oldest makes way. Waiting would let idlers shut the port.
        if connections.len() >= MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
        }
        connections.push_back(tokio::spawn(exchange(stream, routes.clone())));
    }
}

/// One request and its answer.
async fn exchange(mut stream: TcpStream, routes: Router) {
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEAD_DEADLINE)
        .max_buf_size(LONGEST_HEAD);
    http.keep_alive(false).half_close(true);
    let served = http.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(routes));
    if let Ok(Ok(())) = timeout(EXCHANGE_DEADLINE, served).await {
        // Closing on unread bytes resets the connection, and a refused sender would never see why.
        let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
