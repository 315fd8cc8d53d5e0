//! The global options, which every command gets as its `Context`: the config file to load, and
//! the form of results and logs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;

use super::logging::LogFormat;
use super::{CommandError, terminal};
use crate::config::Config;
use crate::report::Report;
use crate::report::json::Document;
use crate::report::text::Text;

const DEFAULT_CONFIG: &str = "tagpin.yaml";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The config file [default for `run` and `doctor`: ./tagpin.yaml]
    #[arg(long, global = true, env = "TAGPIN_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The format of results, on standard output
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: OutputFormat,
    /// The format of logs, on standard error; RUST_LOG sets their level
    #[arg(long, global = true, value_enum, default_value_t)]
    pub log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
    /// For code scanning; only `check` has it
    Sarif,
    /// Annotations for GitHub Actions; only `check` has it
    Github,
}

impl Context {
    /// Loads the config, or gives the defaults if the user named none.
    pub fn config(&self) -> Result<Arc<Config>, CommandError> {
        let Some(path) = &self.config else {
            return Ok(Arc::default());
        };
        let config = Config::load(path).map_err(CommandError::LoadConfig)?;
        Ok(Arc::new(config))
    }

    /// For a command that cannot work with the defaults: the same options, with the config in the
    /// current folder if the user named none.
    pub fn with_required_config(&self) -> Result<Self, CommandError> {
        let mut context = self.clone();
        if context.config.is_none() {
            if !Path::new(DEFAULT_CONFIG).exists() {
                return Err(CommandError::NoConfig);
            }
            context.config = Some(DEFAULT_CONFIG.into());
        }
        Ok(context)
    }

    /// Refuses any other `--format`, for a command that prints only text.
    pub fn require_text_format(&self, command: &'static str) -> Result<(), CommandError> {
        if self.format != OutputFormat::Text {
            return Err(CommandError::OnlyTextFormat { command });
        }
        Ok(())
    }

    /// Prints reports in the chosen format.
    pub fn print_reports(&self, reports: &[Report]) -> Result<(), CommandError> {
        match self.format {
            OutputFormat::Json => terminal::print_json(&Document::new(reports)),
            _ => terminal::print(Text(reports)),
        }
    }
}
