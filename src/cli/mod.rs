//! The command line: parses the arguments, runs one command, and picks the exit code.
//!
//! Each command has a file or folder of its own name, with its `Args` and a `run` function.
//! `on_call` has those that edit a checkout in an incident. The other files serve them all:
//! `image_name` finds the image that a short name means, `context` holds the global options, `error` says why a command
//! stopped, `terminal` and `logging` write the output, `network` sets up asynchronous work, and
//! `allocator` keeps the heap small.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod check;
mod completions;
mod context;
mod demo;
mod doctor;
mod drift;
mod error;
mod explain;
mod history;
mod image_name;
mod import;
mod init;
mod logging;
mod network;
mod on_call;
mod pin;
mod resolve;
mod run;
mod scan;
mod schema;
mod status;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::context::{Context, OutputFormat};
use self::error::CommandError;
use self::logging::Role;
use crate::report::Report;

/// The exit code when something failed or was found.
const EXIT_FAILED: u8 = 1;

/// The exit code for bad usage or a bad config, when nothing was done.
const EXIT_USAGE: u8 = 2;

/// Keeps name:tag@sha256:… current in git, beside Flux or Argo CD.
#[derive(Parser)]
#[command(
    name = "tagpin",
    version,
    after_help = "New here? `tagpin demo` shows the whole job, with no set-up."
)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Keep the configured repositories current
    Run(run::Args),
    /// Pin the images in files on disk, or from standard input to standard output
    Pin(pin::Args),
    /// Print each tag's current name:tag@digest
    Resolve(resolve::Args),
    /// List the places in files that name an image (sites), with no network
    Scan(scan::Args),
    /// Fail on images that are not pinned, as a gate in CI
    Check(check::Args),
    /// Explain why an image is updated, held or skipped in each place
    Explain(explain::Args),
    /// Show which tag and digest each file had for an image, and when
    History(history::Args),
    /// Restore the image that ran before, in the checkout
    Rollback(on_call::rollback::Args),
    /// Write a tag with its digest now, skipping waits and holds
    Set(on_call::set::Args),
    /// Add a marker that keeps tagpin from updating an image
    Pause(on_call::pause::PauseArgs),
    /// Remove an image's pause marker
    Resume(on_call::pause::ResumeArgs),
    /// Print the report of a running daemon
    Status(status::Args),
    /// Compare what Pods run with the checkout and the registry
    Drift(drift::Args),
    /// Print policies that take over from Flux or Argo CD Image Updater
    Import(import::Args),
    /// Try each repository, forge and registry, writing nothing
    Doctor(doctor::Args),
    /// Take a tour on an embedded registry and a temporary repository
    Demo,
    /// Print a starter config
    Init,
    /// Print the config's JSON Schema
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// How a command that ran to its end came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    /// Something failed or was found, and the output says what. All else was done.
    Findings,
}

impl Exit {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Done }
    }

    /// `Findings` if any of the reports has a failure.
    fn of_reports(reports: &[Report]) -> Self {
        Self::findings_if(reports.iter().any(Report::has_failures))
    }
}

/// The program's entry point. It is not part of the library's interface.
pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::configure();

    // With no provider installed, rustls panics when more than one is linked in.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();

    let Cli { context, command } = Cli::parse();
    let role = match &command {
        Command::Run(args) if !args.once => Role::Daemon,
        _ => Role::Command,
    };
    logging::start(context.log_format, role);

    match run_command(&context, command) {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Findings) => ExitCode::from(EXIT_FAILED),
        Err(error) => {
            logging::print_error(context.log_format, &error);
            ExitCode::from(error.exit_code())
        }
    }
}

fn run_command(context: &Context, command: Command) -> Result<Exit, CommandError> {
    let is_format_of_check = matches!(context.format, OutputFormat::Sarif | OutputFormat::Github);
    if is_format_of_check && !matches!(command, Command::Check(_)) {
        return Err(CommandError::FormatOnlyForCheck);
    }
    match command {
        Command::Run(args) => run::run(context, &args),
        Command::Pin(args) => pin::run(context, &args),
        Command::Resolve(args) => resolve::run(context, &args),
        Command::Scan(args) => scan::run(context, &args),
        Command::Check(args) => check::run(context, &args),
        Command::Explain(args) => explain::run(context, &args),
        Command::History(args) => history::run(context, &args),
        Command::Rollback(args) => on_call::rollback::run(context, &args),
        Command::Set(args) => on_call::set::run(context, &args),
        Command::Pause(args) => on_call::pause::pause(context, &args),
        Command::Resume(args) => on_call::pause::resume(context, &args),
        Command::Status(args) => status::run(context, &args),
        Command::Drift(args) => drift::run(context, &args),
        Command::Import(args) => import::run(context, &args),
        Command::Doctor(args) => doctor::run(context, &args),
        Command::Demo => demo::run(context),
        Command::Init => init::run(context),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(context, &args),
    }
}
