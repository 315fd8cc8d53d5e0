//! Runs libgit2's blocking calls away from the async runtime.

use std::thread::{Builder, JoinHandle};

use tokio::sync::oneshot;

use crate::outside::git::Error;
use crate::outside::git::error::{Cause, InternalError};

/// Runs `work` on a new thread. The runtime's own blocking threads will not do: it waits for them
/// at exit, and nothing can interrupt libssh2.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    let (sender, receiver) = oneshot::channel();
    let span = tracing::Span::current();
    let thread = spawn(Box::new(move || {
        let result = span.in_scope(work);
        // If the caller has stopped waiting, nobody needs the result.
        let _ = sender.send(result);
    }))?;
    let result = receiver.await;
    // The thread has nothing left to do. Once it has gone, glibc hands its heap to the next thread,
    // so that the steps of a pass use the same memory in turn, and their peaks do not add up.
    let _ = thread.join();
    result.map_err(|_| InternalError::Panicked.into())
}

/// This is not generic, so that the standard library's thread code is compiled once.
fn spawn(work: Box<dyn FnOnce() + Send>) -> Result<JoinHandle<()>, InternalError> {
    Builder::new()
        .name("git".into())
        .spawn(work)
        .map_err(|error| InternalError::NoThread(Cause::from_error(error)))
}
