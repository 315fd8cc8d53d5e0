//! `tagpin import`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::context::OutputFormat;
use crate::cli::import::{File, argocd, flux};
use crate::cli::{Context, Exit, Failure, terminal};
use crate::config::policy::Policy;
use crate::pass::tree::Checkout;
use crate::scan;
use crate::survey::{Rules, Survey};
use crate::text::{counted, one_line};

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

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let checkouts = Checkout::holding(&args.paths).map_err(Failure::Usage)?;
    let [checkout] = checkouts.as_slice() else {
        return Err(Failure::Usage(
            "these paths lie in several checkouts; import each by itself".into(),
        ));
    };
    let import = match args.tool {
        Tool::Flux => flux::import(&read(checkout, &flux::WORDS)?),
        Tool::Argocd => argocd::import(&read(checkout, &[argocd::WORD])?, |policies| {
            survey(checkout, policies)
        }),
    };
    match context.format {
        OutputFormat::Json => terminal::print_json(&import.json())?,
        _ => terminal::print(&import)?,
    }
    terminal::remark(match (import.policies.len(), import.notes.listed().len()) {
        (0, 0) => {
            "Found nothing to import. If the objects are only in the cluster, save them to a file first.\n".into()
        }
        (1, notes) => format!("1 policy, with {}.\n", counted(notes, "note")),
        (policies, notes) => format!("{policies} policies, with {}.\n", counted(notes, "note")),
    });
    Ok(Exit::Done)
}

/// Every site, since an Application's sources may lie outside the named paths. `.tagpin.yaml` has no say:
/// `import > .tagpin.yaml` has just emptied it, and an invalid one would hide them all.
fn survey(checkout: &Checkout, policies: &[Arc<Policy>]) -> Survey {
    let paths = checkout.files().flatten().filter(|path| scan::wants(path));
    let files: Vec<_> = paths.filter_map(|path| checkout.scan(&path).ok()).collect();
    Survey::new(
        &files,
        None,
        Rules {
            repository: None,
            policies: &policies.into(),
        },
        |_| true,
    )
}

/// The YAML and JSON files that hold one of these words.
fn read(checkout: &Checkout, words: &[&str]) -> Result<Vec<File>, Failure> {
    let unreadable = |path: &str, error: &dyn std::error::Error| {
        Failure::Failed(format!(
            "cannot read {}: {error}; check its permissions",
            one_line(path)
        ))
    };
    let mut files = Vec::new();
    for path in checkout.files() {
        let path = path.map_err(|error| unreadable("the checkout", &error))?;
        let ending = Path::new(&path)
            .extension()
            .or(Path::new(&path).file_name())
            .unwrap_or_default();
        if !["yaml", "yml", "json", "Kustomization"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
        {
            continue;
        }
        if checkout
            .root
            .join(&path)
            .metadata()
            .is_ok_and(|file| file.len() > scan::MAX_FILE_BYTES)
        {
            tracing::warn!(
                "{} is over the limit of {} MiB, and is not read",
                one_line(&path),
                scan::MAX_FILE_BYTES >> 20
            );
            continue;
        }
        let text = crate::text::decode_text(
            &checkout
                .read(&path)
                .map_err(|error| unreadable(&path, &error))?,
        )
        .to_string();
        if words.iter().any(|word| text.contains(word)) {
            files.push(File {
                is_named: checkout.is_named(&path),
                path,
                text,
            });
        }
    }
    Ok(files)
}
