//! Runs `tagpin import`: reads the checkout's files, and prints what is made of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::output::Import;
use super::source::{SourceFile, mentions_any};
use super::{argocd, flux};
use crate::cli::{CommandError, Context, Exit, OutputFormat, terminal};
use crate::config::policy::Policy;
use crate::pass::tree::Checkout;
use crate::scan;
use crate::survey::{Rules, Survey};
use crate::text::{counted, decode_text, one_line};

/// The extensions of the files that may hold objects, and the one such name that has no extension.
const MANIFEST_ENDINGS: [&str; 4] = ["yaml", "yml", "json", "Kustomization"];

const BYTES_PER_MIB: u64 = 1024 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// The tool to take over from
    #[arg(value_enum)]
    tool: Tool,
    /// The files and folders to import, all in one checkout [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tool {
    /// Flux's ImagePolicy, ImageRepository and ImageUpdateAutomation objects
    Flux,
    /// Argo CD Image Updater's ImageUpdater resources and annotations
    Argocd,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let checkouts = Checkout::holding(&args.paths)?;
    let [checkout] = checkouts.as_slice() else {
        return Err(CommandError::ImportFromSeveralCheckouts);
    };
    let import = match args.tool {
        Tool::Flux => {
            let files = read_files_that_mention(checkout, &flux::KEYWORDS)?;
            flux::import(&files)
        }
        Tool::Argocd => {
            let files = read_files_that_mention(checkout, &argocd::KEYWORDS)?;
            argocd::import(&files, |policies| survey_all_sites(checkout, policies))
        }
    };
    match context.format {
        OutputFormat::Json => terminal::print_json(&import.to_json())?,
        _ => terminal::print(&import)?,
    }
    terminal::print_to_stderr(summary(&import));
    Ok(Exit::Done)
}

fn summary(import: &Import) -> String {
    let notes = counted(import.notes.count(), "note");
    match import.policies.len() {
        0 if import.notes.count() == 0 && import.repository_keys.is_empty() => {
            "Found nothing to import. If the objects are only in the cluster, save them to a file \
             first.\n"
                .to_owned()
        }
        1 => format!("1 policy, with {notes}.\n"),
        policies => format!("{policies} policies, with {notes}.\n"),
    }
}

/// Surveys the whole checkout, since an Application's sources may lie outside the named paths.
///
/// `.tagpin.yaml` is left out. `tagpin import > .tagpin.yaml` has just emptied that file, and an
/// invalid one would hide every site.
fn survey_all_sites(checkout: &Checkout, policies: &[Arc<Policy>]) -> Survey {
    let listing = checkout.files();
    let scans: Vec<_> = listing
        .paths
        .iter()
        .filter(|path| scan::wants(path))
        .filter_map(|path| checkout.scan(path).ok())
        .collect();
    let rules = Rules {
        repository: None,
        policies: &policies.into(),
        image_fields: &[],
    };
    Survey::new(&scans, &checkout.tree(&listing), None, rules, |_| true)
}

/// The checkout's YAML and JSON files that mention one of `keywords`.
fn read_files_that_mention(
    checkout: &Checkout,
    keywords: &[&str],
) -> Result<Vec<SourceFile>, CommandError> {
    let listing = checkout.files();
    let mut files = Vec::new();
    for path in listing.paths {
        if !may_hold_objects(Path::new(&path)) {
            continue;
        }
        if is_oversized(&checkout.root.join(&path)) {
            tracing::warn!(
                "{} is over the limit of {} MiB, and is not read",
                one_line(&path),
                scan::MAX_FILE_BYTES / BYTES_PER_MIB
            );
            continue;
        }
        let text = match checkout.read(&path) {
            Ok(bytes) => decode_text(&bytes).to_string(),
            Err(source) => return Err(CommandError::ReadFile { path, source }),
        };
        if mentions_any(&text, keywords) {
            files.push(SourceFile {
                is_named: checkout.is_named(&path),
                path,
                text,
            });
        }
    }
    if let Some(error) = listing.errors.into_iter().next() {
        return Err(CommandError::ListFiles(error));
    }
    Ok(files)
}

fn may_hold_objects(path: &Path) -> bool {
    let ending = path.extension().or(path.file_name()).unwrap_or_default();
    MANIFEST_ENDINGS
        .iter()
        .any(|known| ending.eq_ignore_ascii_case(known))
}

fn is_oversized(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.len() > scan::MAX_FILE_BYTES)
}
