//! The lowest step of a forge's request: the library that sends it.

use futures::future::BoxFuture;

use crate::outside::http::{Client, Error, Reach, Request, Response};

/// Sends one request once, for a [`Sender`](super::sender::Sender). tagpin's own HTTP client does
/// this unless the forge has a library of its own, as GitHub has.
pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response, Error>>;
}

impl Transport for Client {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response, Error>> {
        // The operator chose the forge's address, so it may be on this machine.
        Box::pin(Client::send(self, request, Reach::Anywhere))
    }
}
