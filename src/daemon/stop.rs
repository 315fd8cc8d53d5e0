//! The signals that end `run`. The kernel drops them for a container's first process unless it handles them.

use tokio::signal::unix::{SignalKind, signal};

/// Listens from now on, and ends at the first SIGTERM or SIGINT.
pub fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
