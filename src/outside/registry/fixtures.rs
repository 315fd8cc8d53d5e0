//! Responses and errors for the unit tests of this module.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use tokio::net::TcpListener;

use super::error::{AttemptError, Error};
use crate::outside::http::{self, Reach, Request, Response};

pub fn response(status: u16, body: &str) -> Response {
    Response {
        url: "https://registry.example".parse().unwrap(),
        status: status.try_into().unwrap(),
        headers: HeaderMap::new(),
        body: body.into(),
    }
}

/// The error for a status that says that the server is busy, such as 429 or 503.
pub fn busy_error(status: u16) -> Error {
    AttemptError::check_not_busy("registry.example", &response(status, ""))
        .unwrap_err()
        .into_error()
}

/// The error of a request to a server that hangs up at once.
pub async fn connection_error() -> http::Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let request = request_to(&listener);
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    error_of(&request, Duration::from_secs(60)).await
}

/// The error of a request to a server that never answers.
pub async fn timeout_error() -> http::Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    error_of(&request_to(&listener), Duration::from_millis(1)).await
}

fn request_to(listener: &TcpListener) -> Request {
    let url = format!("http://{}", listener.local_addr().unwrap());
    Request::new(Method::GET, url.parse().unwrap(), http::NO_BODY)
}

async fn error_of(request: &Request, timeout: Duration) -> http::Error {
    let client = http::Client::new(http::Settings {
        ca_files: Vec::new(),
        timeout,
    });
    client.send(request, Reach::Anywhere).await.err().unwrap()
}
