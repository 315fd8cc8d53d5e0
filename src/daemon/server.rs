//! The status port.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use super::board::Board;

pub fn routes(board: Arc<Board>) -> Router {
    Router::new()
        .route("/healthz", get(async |State(board): State<Arc<Board>>| probe("stuck", &board.stuck())))
        .route("/readyz", get(async |State(board): State<Arc<Board>>| probe("in its first pass", &board.starting())))
        .with_state(board)
}

fn probe(state: &str, repositories: &[String]) -> (StatusCode, String) {
    match repositories {
        [] => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, format!("{state}: {}\n", repositories.join(", "))),
    }
}
