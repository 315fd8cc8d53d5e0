//! Waits for the signals that end `tagpin run`.
//!
//! They need a handler, because the kernel drops them for a container's first process otherwise.

use tokio::signal::unix::{SignalKind, signal};

/// Installs the handlers at once, and returns a future that ends at the first SIGTERM or SIGINT.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
