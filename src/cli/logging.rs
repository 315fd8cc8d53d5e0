//! Logs, on standard error.

use std::io::stderr;

use clap::ValueEnum;
use tracing::Level;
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

/// The daemon logs what it does; other commands have a report, and log only warnings.
pub fn start(format: LogFormat, is_daemon: bool) {
    let default = if is_daemon {
        LevelFilter::INFO
    } else {
        LevelFilter::WARN
    };
    let level = EnvFilter::builder()
        .with_default_directive(default.into())
        .from_env_lossy();
    // Below this level, HTTP libraries log headers and URLs, which hold secrets.
    let discreet =
        filter_fn(|event| event.target().starts_with("tagpin") || *event.level() <= Level::WARN);
    let colour = anstream::AutoStream::choice(&stderr()) != anstream::ColorChoice::Never;
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_target(false);
    let layer = match format {
        LogFormat::Json => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
        LogFormat::Text if is_daemon => layer.with_ansi(colour).boxed(),
        LogFormat::Text => layer.with_ansi(colour).without_time().boxed(),
    };
    let _ = tracing_subscriber::registry()
        .with(level)
        .with(discreet)
        .with(layer)
        .try_init();
}

/// Says why the program is ending.
pub fn fatal(format: LogFormat, message: &str) {
    let red = style(Outcome::Failed);
    for line in message.lines() {
        match format {
            LogFormat::Json => tracing::error!("{line}"),
            LogFormat::Text => terminal::remark(format_args!("{red}error:{red:#} {line}\n")),
        }
    }
}
