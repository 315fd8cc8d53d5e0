//! Where libgit2's blocking calls run.

use tokio::sync::oneshot;

use super::Error;

/// Runs `work` on a thread of its own. The runtime would wait for one of its own at exit, and nothing can interrupt
/// libssh2.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    let (finish, finished) = oneshot::channel();
    let span = tracing::Span::current();
    let thread = start(Box::new(move || drop(finish.send(span.in_scope(work)))))?;
    let result = finished
        .await
        .map_err(|_| Error::Stopped("it panicked".into()));
    // It has nothing left to do. Once it has gone, glibc hands its heap to the next thread, so that the steps of a
    // pass use the same memory in turn, and their peaks do not add up.
    let _ = thread.join();
    result
}

/// Not generic, so that the standard library's thread code is compiled once.
fn start(work: Box<dyn FnOnce() + Send>) -> Result<std::thread::JoinHandle<()>, Error> {
    std::thread::Builder::new()
        .name("git".into())
        .spawn(work)
        .map_err(|error| Error::Stopped(error.to_string()))
}
