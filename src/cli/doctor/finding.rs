//! What `doctor` has to say, as text and as JSON.

use std::fmt;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::text::one_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// `repository`, `forge`, `signing`, `registry`, `policy` or `secret`.
    pub kind: &'static str,
    pub name: String,
    pub status: Status,
    /// What works; or the cause and the fix.
    pub message: String,
    /// Where the credential came from.
    pub credential: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Findings(pub(super) Vec<Finding>);

impl Finding {
    pub fn of(kind: &'static str, name: &str, result: Result<String, impl ToString>) -> Self {
        let (status, message) = match result {
            Ok(message) => (Status::Ok, message),
            Err(error) => (Status::Failed, error.to_string()),
        };
        Self {
            kind,
            name: name.into(),
            status,
            message,
            credential: None,
        }
    }

    pub fn warning(kind: &'static str, name: &str, message: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            status: Status::Warning,
            message: message.into(),
            credential: None,
        }
    }

    pub fn using(self, credential: impl ToString) -> Self {
        Self {
            credential: Some(credential.to_string()),
            ..self
        }
    }
}

impl Findings {
    pub fn has_failures(&self) -> bool {
        self.count(Status::Failed) > 0
    }

    fn count(&self, status: Status) -> usize {
        self.0
            .iter()
            .filter(|finding| finding.status == status)
            .count()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding {
            kind,
            name,
            status,
            message,
            credential,
        } in &self.0
        {
            let (word, colour) = match status {
                Status::Ok => ("ok", AnsiColor::Green),
                Status::Warning => ("warning", AnsiColor::Yellow),
                Status::Failed => ("failed", AnsiColor::Red),
            };
            let style = Style::new().fg_color(Some(colour.into()));
            let credential = credential
                .as_ref()
                .map(|source| format!(" [credential: {source}]"))
                .unwrap_or_default();
            let line = format!("{name}: {message}{credential}");
            writeln!(
                f,
                "{style}{word:7}{style:#}  {kind:10}  {}",
                one_line(&line)
            )?;
        }
        let [ok, warned, failed] =
            [Status::Ok, Status::Warning, Status::Failed].map(|status| self.count(status));
        writeln!(
            f,
            "The config is valid. {ok} ok, {warned} with a warning, {failed} failed."
        )
    }
}
