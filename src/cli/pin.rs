//! `tagpin pin` adds digests to the images in files on disk, or filters standard input.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Config;
use crate::outside::git;
use crate::pass::tree::Checkout;
use crate::pass::{Resolver, local};
use crate::report::Report;
use crate::report::json::Document;
use crate::report::text::Text;
use crate::scan::MAX_FILE_BYTES;

#[derive(clap::Args)]
pub struct Args {
    /// The files and folders to edit [default: .], or `-` to filter standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print a diff and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.config()?;
    let resolver = Resolver::with(Arc::clone(&config), terminal::progress_bar());

    let is_filter = args.paths.iter().any(|path| path == Path::new("-"));
    if is_filter {
        if args.paths.len() > 1 || args.dry_run {
            return Err(CommandError::FilterWithOtherArguments);
        }
        return filter_stdin(context, resolver);
    }

    git::configure(config.ca_file.as_deref());
    let checkouts = Checkout::holding(&args.paths)?;
    let reports = network::block_on(pin_checkouts(&checkouts, &config, resolver, args.dry_run))?;
    context.print_reports(&reports)?;
    Ok(Exit::of_reports(&reports))
}

/// Takes the resolver by value, so that its progress bar is gone before the reports are printed.
async fn pin_checkouts(
    checkouts: &[Checkout],
    config: &Arc<Config>,
    resolver: Resolver,
    dry_run: bool,
) -> Vec<Report> {
    let mut reports = Vec::new();
    for checkout in checkouts {
        let mut fact_cache = resolver.fact_cache();
        reports.push(local::pin(checkout, config, &mut fact_cache, dry_run).await);
    }
    reports
}

/// Copies manifests from standard input to standard output, with their images pinned.
fn filter_stdin(context: &Context, resolver: Resolver) -> Result<Exit, CommandError> {
    // One byte more than the limit lets the scanner see that the input is too large.
    let mut input = Vec::new();
    std::io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut input)
        .map_err(CommandError::ReadStdin)?;

    let (report, pinned) = network::block_on(async move { resolver.pin_stream(&input).await })?;

    // Standard output carries the manifests, so the report goes to standard error.
    match context.format {
        OutputFormat::Json => {
            let document = json!(Document::new([&report]));
            terminal::print_to_stderr(format_args!("{document:#}\n"));
        }
        _ => terminal::print_to_stderr(Text(&[report])),
    }

    let Some(pinned) = pinned else {
        return Err(CommandError::StreamNotPinned);
    };
    terminal::print_bytes(&pinned)?;
    Ok(Exit::Done)
}
