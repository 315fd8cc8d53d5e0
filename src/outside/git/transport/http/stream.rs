//! Presents each HTTP request to libgit2 as a blocking stream.
//!
//! libgit2 runs on a thread of its own, and the request runs as a task of the async runtime. A
//! channel carries the answer from the task to the thread.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use tokio::sync::mpsc;

use super::HttpSession;
use crate::outside::git::Error;

/// How many chunks of an answer may wait for libgit2 to read them.
const MOST_WAITING_CHUNKS: usize = 4;

/// Carries the chunks of an answer's body, and then an error if the request fails.
pub type ChunkSender = mpsc::Sender<Result<Bytes, Error>>;
type ChunkReceiver = mpsc::Receiver<Result<Bytes, Error>>;

thread_local! {
    /// libgit2 has no way to pass [`new_transport`] anything of ours, but calls it on the thread
    /// that connects. So the session is left here for it.
    static SESSION: RefCell<Option<Arc<HttpSession>>> = const { RefCell::new(None) };
}

/// Makes libgit2 send this thread's requests through `session`.
pub fn use_on_this_thread(session: Arc<HttpSession>) {
    SESSION.set(Some(session));
}

/// libgit2 calls this whenever it connects to a URL of our [`SCHEME`](super::SCHEME).
pub fn new_transport(remote: &git2::Remote<'_>) -> Result<Transport, git2::Error> {
    let Some(session) = SESSION.with_borrow(Clone::clone) else {
        return Err(git2::Error::from_str("no HTTP session"));
    };
    let is_stateless = true;
    Transport::smart(remote, is_stateless, Subtransport { session })
}

/// Gives libgit2 a new stream for each request.
struct Subtransport {
    session: Arc<HttpSession>,
}

impl SmartSubtransport for Subtransport {
    fn action(
        &self,
        _url: &str,
        service: Service,
    ) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let request = RequestStream::new(&self.session, service, Vec::new());
        Ok(Box::new(request))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request. libgit2 writes all of its body, and the first read sends it.
pub struct RequestStream {
    session: Arc<HttpSession>,
    service: Service,
    request_body: Vec<u8>,
    /// `None` until the request is sent.
    answer: Option<ChunkReceiver>,
    /// What libgit2 has yet to read of the last chunk.
    unread: Bytes,
}

impl RequestStream {
    pub fn new(session: &Arc<HttpSession>, service: Service, request_body: Vec<u8>) -> Self {
        Self {
            session: Arc::clone(session),
            service,
            request_body,
            answer: None,
            unread: Bytes::new(),
        }
    }

    /// Sends the request if need be, and waits for more of the answer. `None` is its end.
    fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let answer = self.answer.get_or_insert_with(|| {
            let body = std::mem::take(&mut self.request_body);
            spawn_request(&self.session, self.service, body)
        });
        answer.blocking_recv().transpose()
    }
}

fn spawn_request(session: &Arc<HttpSession>, service: Service, body: Vec<u8>) -> ChunkReceiver {
    let (sender, receiver) = mpsc::channel(MOST_WAITING_CHUNKS);
    let request = run_request(Arc::clone(session), service, body, sender);
    session.runtime.spawn(request);
    receiver
}

async fn run_request(
    session: Arc<HttpSession>,
    service: Service,
    body: Vec<u8>,
    chunks: ChunkSender,
) {
    let exchange = session.exchange(service, body, &chunks);
    let error = match session.deadline.limit(exchange).await {
        Some(Ok(())) => return,
        Some(Err(error)) => error,
        None => session.deadline.timeout_error(&session.url),
    };
    // If libgit2 has stopped reading, nobody needs the error.
    let _ = chunks.send(Err(error)).await;
}

impl Read for RequestStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.next_chunk() {
                Ok(Some(chunk)) => self.unread = chunk,
                // The protocol marks its own end, so libgit2 notices one that comes early.
                Ok(None) => return Ok(0),
                Err(error) => {
                    self.session.keep_error(error);
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
        (&mut self.unread).reader().read(buffer)
    }
}

impl Write for RequestStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request_body.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
