//! `tagpin pin`

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{OutputFormat, block_on};
use super::{Context, Exit, Failure, terminal};
use crate::outside::git;
use crate::pass::tree::Checkout;
use crate::pass::{Resolver, local};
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

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let resolver = Resolver::with(Arc::clone(&config), terminal::progress());
    if args.paths.iter().any(|path| path == Path::new("-")) {
        if args.paths.len() > 1 || args.dry_run {
            return Err(Failure::Usage(
                "`pin -` is a filter and writes no file; give it no PATH or --dry-run".into(),
            ));
        }
        return filter(context, resolver);
    }
    git::configure(None);
    let checkouts = Checkout::holding(&args.paths).map_err(Failure::Usage)?;
    context.show(&block_on(async move {
        let mut reports = Vec::new();
        for checkout in &checkouts {
            reports.push(
                local::pin(checkout, &config, &mut resolver.fact_cache(), args.dry_run).await,
            );
        }
        reports
    })?)
}

/// Standard output is the manifests' alone, so the report goes to standard error.
fn filter(context: &Context, resolver: Resolver) -> Result<Exit, Failure> {
    let mut input = Vec::new();
    let read = std::io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut input);
    read.map_err(|error| {
        Failure::Failed(format!(
            "cannot read standard input: {error}; pipe manifests into it"
        ))
    })?;
    let (report, pinned) = block_on(async move { resolver.pin_stream(&input).await })?;
    match context.format {
        OutputFormat::Json => terminal::remark(format_args!(
            "{:#}\n",
            serde_json::json!(Document::new([&report]))
        )),
        _ => terminal::remark(Text(&[report])),
    }
    let pinned = pinned.ok_or_else(|| {
        Failure::Failed("not every image could be pinned, so nothing was written".into())
    })?;
    terminal::print_bytes(&pinned).map(|()| Exit::Done)
}
