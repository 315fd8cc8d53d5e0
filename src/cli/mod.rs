//! The command line: a file for each subcommand.

mod check;
mod completions;
mod context;
mod demo;
mod doctor;
mod drift;
mod explain;
mod history;
mod import;
mod init;
mod logging;
mod pin;
mod resolve;
mod run;
mod scan;
mod schema;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use context::{Context, OutputFormat};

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
    /// Print each tag's present name:tag@digest
    Resolve(resolve::Args),
    /// List the sites, with no network
    Scan(scan::Args),
    /// Fail on images that are not pinned, as a gate in CI
    Check(check::Args),
    /// Say why each site of an image has its outcome
    Explain(explain::Args),
    /// Show which digest of an image stood where, and when
    History(history::Args),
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

/// Why a command stopped early.
#[derive(Debug)]
enum Failure {
    /// Bad usage or config: nothing was done.
    Usage(String),
    Failed(String),
}

impl Exit {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Done }
    }
}

/// The program's entry point. It is not part of the library's interface.
pub fn main() -> ExitCode {
    // With no provider installed, rustls panics when more than one is linked in.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let Cli { context, command } = Cli::parse();
    logging::start(
        context.log_format,
        matches!(&command, Command::Run(args) if !args.once),
    );
    let result = match command {
        Command::Check(args) => check::run(&context, &args),
        _ if matches!(context.format, OutputFormat::Sarif | OutputFormat::Github) => {
            Err(Failure::Usage(
                "only `check` has that format; use `--format text` or `--format json`".into(),
            ))
        }
        Command::Run(args) => run::run(&context, &args),
        Command::Pin(args) => pin::run(&context, &args),
        Command::Resolve(args) => resolve::run(&context, &args),
        Command::Scan(args) => scan::run(&context, &args),
        Command::Explain(args) => explain::run(&context, &args),
        Command::History(args) => history::run(&context, &args),
        Command::Drift(args) => drift::run(&context, &args),
        Command::Import(args) => import::run(&context, &args),
        Command::Doctor(args) => doctor::run(&context, &args),
        Command::Demo => demo::run(&context),
        Command::Init => init::run(&context),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&context, &args),
    };
    if let Err(Failure::Usage(message) | Failure::Failed(message)) = &result {
        logging::fatal(context.log_format, message);
    }
    match result {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Findings) | Err(Failure::Failed(_)) => ExitCode::from(1),
        Err(Failure::Usage(_)) => ExitCode::from(2),
    }
}
