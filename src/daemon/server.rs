//! The status port.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Query, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use tokio::sync::Semaphore;

use super::board::Board;
use super::metrics;
use super::page::{self, Filter};
use super::status::Snapshot;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Shared = State<Arc<Board>>;

pub fn routes(board: Arc<Board>) -> Router {
    Router::new()
        .route("/", get(status_page))
        .route("/api/v1/status", get(status))
        .route("/metrics", get(scrape))
        .route(
            "/healthz",
            get(async |State(board): Shared| probe(board.health(Instant::now()))),
        )
        .route(
            "/readyz",
            get(async |State(board): Shared| probe(board.readiness())),
        )
        .layer(middleware::map_response(async |mut response: Response| {
            response
                .headers_mut()
                .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response.headers_mut().insert(
                header::X_CONTENT_TYPE_OPTIONS,
                HeaderValue::from_static("nosniff"),
            );
            response
        }))
        .with_state(board)
}

async fn status_page(State(board): Shared, Query(filter): Query<Filter>) -> Response {
    aside(
        move || match page::render(&Snapshot::of(&board).status(), &filter) {
            Ok(html) => (
                [(header::CONTENT_SECURITY_POLICY, page::security_policy())],
                Html(html),
            )
                .into_response(),
            Err(error) => broken(error),
        },
    )
    .await
}

async fn status(State(board): Shared) -> Response {
    aside(move || Json(Snapshot::of(&board).status()).into_response()).await
}

async fn scrape(State(board): Shared) -> Response {
    aside(move || match metrics::render(board) {
        Ok(text) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => broken(error),
    })
    .await
}

/// Renders on another thread, one answer at a time, so that readers take no time from probes and little from passes.
async fn aside(render: impl FnOnce() -> Response + Send + 'static) -> Response {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let rendered = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        render()
    });
    rendered.await.unwrap_or_else(broken)
}

fn broken(error: impl std::fmt::Display) -> Response {
    (
        StatusCode::INTERNAL_SERVER_ERROR,
        format!("cannot render this: {error}; please report it\n"),
    )
        .into_response()
}

fn probe(verdict: Result<(), String>) -> (StatusCode, String) {
    match verdict {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
    }
}
