//! Sets up the log on standard error, and prints errors in the log's format.

use std::error::Error;
use std::io::stderr;

use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;

use super::terminal;
use crate::decide::Outcome;
use crate::report::text::style;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// What the process runs as, which decides how much it logs.
#[derive(Clone, Copy)]
pub enum Role {
    /// The daemon logs what it does, and when.
    Daemon,
    /// A command that ends has a report, so it logs only warnings.
    Command,
}

/// Starts the log. `RUST_LOG` overrides the role's level.
pub fn start(format: LogFormat, role: Role) {
    let default_level = match role {
        Role::Daemon => LevelFilter::INFO,
        Role::Command => LevelFilter::WARN,
    };
    let level_filter = EnvFilter::builder()
        .with_default_directive(default_level.into())
        .from_env_lossy();

    let has_colour = AutoStream::choice(&stderr()) != ColorChoice::Never;
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_target(false);
    let layer = match (format, role) {
        (LogFormat::Json, _) => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
        (LogFormat::Text, Role::Daemon) => layer.with_ansi(has_colour).boxed(),
        (LogFormat::Text, Role::Command) => layer.with_ansi(has_colour).without_time().boxed(),
    };

    // This fails only if a log has been started already.
    let _ = tracing_subscriber::registry()
        .with(level_filter)
        .with(filter_fn(is_safe_to_log))
        .with(layer)
        .try_init();
}

/// Libraries may log only warnings and errors. At the more verbose levels, the HTTP libraries log
/// headers and URLs, which hold secrets.
fn is_safe_to_log(event: &Metadata<'_>) -> bool {
    event.target().starts_with("tagpin") || *event.level() <= Level::WARN
}

/// Prints an error that makes the command fail, with one log entry for each of its lines.
pub fn print_error(format: LogFormat, error: &impl Error) {
    let red = style(Outcome::Failed);
    for line in error.to_string().lines() {
        match format {
            LogFormat::Json => tracing::error!("{line}"),
            LogFormat::Text => {
                terminal::print_to_stderr(format_args!("{red}error:{red:#} {line}\n"));
            }
        }
    }
}
