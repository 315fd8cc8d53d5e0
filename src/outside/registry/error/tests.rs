//! Tests of the kinds, causes and messages of registry errors.

use std::error::Error as _;

use super::*;
use crate::outside::registry::fixtures::{busy_error, connection_error, response, timeout_error};
use crate::outside::registry::login::Login;

fn denial(status: u16) -> Error {
    let login = Login::with_password("user", "password", "a test".into());
    login
        .denial("registry.example", &response(status, ""))
        .into()
}

fn suspended(cause: Error) -> Error {
    Error::Suspended {
        cause: Arc::new(cause),
        remaining: Duration::from_secs(1),
    }
}

#[test]
fn an_error_can_be_shared_between_tasks() {
    fn is_shareable<T: Clone + Send + Sync + 'static>() {}
    is_shareable::<Error>();
}

#[tokio::test]
async fn an_outage_is_passing_and_keeps_its_cause() {
    for cause in [connection_error().await, timeout_error().await] {
        let error = AttemptError::of_request("registry.example", cause).into_error();
        assert_eq!(error.kind(), ErrorKind::Passing, "{error}");
        assert!(error.source().unwrap().is::<http::Error>());
    }
}

#[test]
fn a_rate_limit_and_every_server_error_are_passing() {
    for status in [408, 429, 500, 503, 522] {
        assert_eq!(busy_error(status).kind(), ErrorKind::Passing, "{status}");
    }
    let out_of_storage = Error::unexpected_response("registry.example", &response(507, ""));
    assert_eq!(out_of_storage.kind(), ErrorKind::Passing);
}

#[test]
fn a_page_that_a_proxy_serves_in_place_of_the_registry_is_passing() {
    let web_page = Error::unexpected_response("registry.example", &response(200, "<html>"));
    assert_eq!(web_page.kind(), ErrorKind::Passing);
}

#[test]
fn a_denial_and_a_malformed_answer_are_lasting() {
    let bad_manifest = Error::BadContent {
        host: "registry.example".into(),
        cause: BadContent::MalformedDigest,
    };
    for error in [denial(401), denial(403), bad_manifest] {
        assert_eq!(error.kind(), ErrorKind::Lasting, "{error}");
    }
}

#[test]
fn a_suspension_is_of_the_same_sort_as_its_cause() {
    let after_outage = suspended(busy_error(503));
    assert_eq!(after_outage.kind(), ErrorKind::Passing);
    assert!(after_outage.is_unavailable());

    let after_denial = suspended(denial(401));
    assert_eq!(after_denial.kind(), ErrorKind::Lasting);
    assert!(after_denial.is_about_access());
}

#[test]
fn a_rate_limit_states_docker_hubs_limit() {
    let mut limited = response(429, "");
    let limit = "100;w=21600".parse().unwrap();
    limited.headers.insert("ratelimit-limit", limit);
    let Err(AttemptError::Busy { error, retry_after }) =
        AttemptError::check_not_busy("docker.io", &limited)
    else {
        panic!("a 429 does not count as busy")
    };
    assert_eq!(retry_after, None);
    let message = error.to_string();
    assert!(
        message.starts_with("docker.io: rate limit of 100 pulls in 6h reached"),
        "{message}"
    );
}
