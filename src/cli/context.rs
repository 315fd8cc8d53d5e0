//! The global options, and what every command does with them.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;

use super::logging::LogFormat;
use super::{Exit, Failure, terminal};
use crate::config::Config;
use crate::report::Report;
use crate::report::json::Document;
use crate::report::text::Text;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The config file
    #[arg(long, global = true, env = "TAGPIN_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The form of results, on standard output
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: OutputFormat,
    /// The form of logs, on standard error; RUST_LOG sets their level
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
    /// The config, or the defaults if none is named.
    pub fn config(&self) -> Result<Arc<Config>, Failure> {
        let config = self.config.as_deref().map(Config::load).transpose();
        Ok(Arc::new(
            config
                .map_err(|invalid| Failure::Usage(invalid.to_string()))?
                .unwrap_or_default(),
        ))
    }

    pub fn required_config(&self) -> Result<Arc<Config>, Failure> {
        if self.config.is_none() {
            let advice =
                "name a config with --config FILE or TAGPIN_CONFIG; `tagpin init` prints a starter";
            return Err(Failure::Usage(advice.into()));
        }
        self.config()
    }

    /// For a command whose output has one form.
    pub fn text_only(&self, command: &str) -> Result<(), Failure> {
        match self.format {
            OutputFormat::Text => Ok(()),
            _ => Err(Failure::Usage(format!(
                "`{command}` has no other format; leave out --format"
            ))),
        }
    }

    /// Prints reports in the chosen format.
    pub fn show(&self, reports: &[Report]) -> Result<Exit, Failure> {
        match self.format {
            OutputFormat::Json => terminal::print_json(&Document::new(reports))?,
            _ => terminal::print(Text(reports))?,
        }
        Ok(Exit::findings_if(reports.iter().any(Report::has_failures)))
    }
}

/// Runs a command's asynchronous part.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    // The work is waiting on networks, so a large node need not give us a thread for each of its cores.
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(4);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        Failure::Failed(format!("cannot start threads: {error}; raise the limit"))
    })?;
    let result = runtime.block_on(work);
    // A git call that was given up must not keep the process alive.
    runtime.shutdown_background();
    Ok(result)
}
