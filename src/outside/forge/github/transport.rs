//! GitHub's requests, carried by octocrab over our own connections, which know the CAs, proxies and deadline.
//!
//! Its typed calls are not used: they drop the headers that tell of a rate limit.

use octocrab::Octocrab;
use reqwest::header::{ACCEPT, HeaderValue, USER_AGENT};

use crate::outside::forge::wire::TIMEOUT;
use crate::outside::http::{Client, Error, Reach, Request, Response, quotable, redacted};

pub async fn send(client: &Client, request: &Request) -> Result<Response, Error> {
    let pool = client.pool_for(&request.url, Reach::Anywhere).await?;
    let builder = Octocrab::builder().base_uri(request.url.origin().ascii_serialization());
    let octocrab = builder
        .and_then(|builder| builder.build_with_reqwest(pool))
        .map_err(|error| failure(&error))?;

    let mut outgoing = http::Request::new(request.body.clone().unwrap_or_default());
    *outgoing.method_mut() = request.method.clone();
    *outgoing.uri_mut() = request
        .url
        .as_str()
        .parse()
        .map_err(|error: http::uri::InvalidUri| failure(&error))?;
    let headers = outgoing.headers_mut();
    headers.clone_from(&request.headers);
    headers.insert(
        ACCEPT,
        HeaderValue::from_static("application/vnd.github+json"),
    );
    headers.insert(
        USER_AGENT,
        HeaderValue::from_static(concat!("tagpin/", env!("CARGO_PKG_VERSION"))),
    );
    headers.insert(
        "x-github-api-version",
        HeaderValue::from_static("2022-11-28"),
    );

    let incoming = octocrab
        .execute(outgoing)
        .await
        .map_err(|error| failure(&error))?;
    let mut incoming = reqwest::Response::from(incoming.map(reqwest::Body::wrap));
    let (url, status, mut body) = (request.url.clone(), incoming.status(), Vec::new());
    tracing::debug!(method = %request.method, url = redacted(&url), status = status.as_u16(), "request");
    while let Some(chunk) = incoming.chunk().await.map_err(|error| failure(&error))? {
        if body.len() + chunk.len() > request.limit {
            return Err(Error::TooLarge(request.limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Response {
        url,
        status,
        headers: std::mem::take(incoming.headers_mut()),
        body,
    })
}

fn failure(error: &(dyn std::error::Error + 'static)) -> Error {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    if causes()
        .filter_map(|cause| cause.downcast_ref::<reqwest::Error>())
        .any(reqwest::Error::is_timeout)
    {
        return Error::Timeout(TIMEOUT);
    }
    let words = quotable(
        &causes().last().map(ToString::to_string).unwrap_or_default(),
        &[],
    );
    if words.contains("certificate") {
        Error::Certificate(words)
    } else {
        Error::Connection(words)
    }
}
