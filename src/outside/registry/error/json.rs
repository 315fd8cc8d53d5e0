//! The cause of an error about a response's JSON.

/// Where a response stops being the JSON that was expected. serde's own error is not kept, because it quotes the
/// response, which may repeat a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("unexpected JSON at line {line}, column {column}")]
pub struct InvalidJson {
    line: usize,
    column: usize,
}

impl From<serde_json::Error> for InvalidJson {
    fn from(error: serde_json::Error) -> Self {
        Self {
            line: error.line(),
            column: error.column(),
        }
    }
}
