//! What the forges' REST APIs have in common: JSON replies, pages and fields.

use serde_json::{Value, json};

use crate::support::raw_http::RawRequest;

const LARGEST_PAGE: usize = 100;

/// A forge's answer to one request.
pub struct ApiReply {
    pub status: u16,
    /// The `Link` header, which leads to other pages.
    pub link: Option<String>,
    /// Any other header, written as `Name: value`.
    pub header: Option<String>,
    /// It is not sent if the status is 204.
    pub body: Value,
}

impl ApiReply {
    pub fn new(status: u16, body: Value) -> Self {
        Self {
            status,
            link: None,
            header: None,
            body,
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    /// The page of `items` that the request asks for. Its link names a host that does not exist,
    /// so a client cannot simply follow it.
    pub fn page(
        request: &RawRequest,
        default_size: usize,
        items: impl IntoIterator<Item = Value>,
    ) -> Self {
        let size = number_parameter(request, "per_page")
            .unwrap_or(default_size)
            .min(LARGEST_PAGE);
        let page = number_parameter(request, "page").unwrap_or(1);
        let mut items = items.into_iter().skip(size * (page - 1));
        let body = items.by_ref().take(size).collect();
        let link = if items.next().is_some() {
            Some(link_to(page + 1, "next"))
        } else if page > 1 {
            Some(link_to(page - 1, "prev"))
        } else {
            None
        };
        Self {
            status: 200,
            link,
            header: None,
            body,
        }
    }
}

pub fn number_parameter(request: &RawRequest, name: &str) -> Option<usize> {
    request.parameter(name).map(|text| text.parse().unwrap())
}

fn link_to(page: usize, relation: &str) -> String {
    format!("<https://elsewhere.invalid/?page={page}>; rel=\"{relation}\"")
}

/// A string in a request's JSON, or `None` if it was not sent.
pub fn text_field(fields: &Value, name: &str) -> Option<String> {
    fields[name].as_str().map(Into::into)
}
