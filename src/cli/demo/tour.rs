//! The demo's story: a first pin, an update, a revert that holds, a fix, and its promotion.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use indicatif::ProgressBar;

use super::DemoError;
use super::registry::DemoRegistry;
use crate::cli::terminal;
use crate::config::Config;
use crate::config::remote::Author;
use crate::decide::Mode;
use crate::outside::git::scratch;
use crate::pass::{self, Expiry, SharedAnswers, Worker};
use crate::report::text::{BOLD, DIM, Diff, Text};

const MANIFEST: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  template:
    spec:
      containers:
        - name: shop
          image: registry.example/acme/shop:stable # quotes and comments stay
";

/// Acts out the story, and prints each step.
pub async fn run() -> Result<(), DemoError> {
    let folder = tempfile::Builder::new()
        .prefix("tagpin-demo-")
        .tempdir()
        .map_err(DemoError::CreateFolder)?;
    let mut tour = Tour::set_up(folder.path()).await?;

    tour.push_image("Monday's build")?;
    tour.staging
        .show_pass("1. Git says `shop:stable`, which could be any image. tagpin pins it.")
        .await?;

    // Production starts out with the same image.
    tour.production.worker.pass(&[]).await;

    tour.staging
        .show_pass("2. Nothing new was pushed, so the next pass changes nothing.")
        .await?;

    tour.push_image("Tuesday's build")?;
    tour.staging
        .show_pass(
            "3. CI pushes a new image under the same tag. That becomes a one-line commit, which \
         rolls out.",
        )
        .await?;

    tour.staging
        .show_revert("4. That image is bad. Whoever is on call runs `git revert`.")?;

    tour.staging
        .show_pass("5. The tag still points at the bad image, but the rollback holds.")
        .await?;

    tour.push_image("Tuesday's fix")?;
    tour.staging
        .show_pass("6. CI pushes a fix. tagpin deploys it, with nothing to switch back on.")
        .await?;

    tour.push_image("Wednesday's untested build")?;
    let heading = "7. Production is another repository, promoted from staging. The tag has moved on again, \
                   but production takes exactly the fix that ran in staging.";
    tour.production.show_pass(heading).await?;

    print(format_args!(
        "{BOLD}Next:{BOLD:#} `tagpin pin --dry-run` in a checkout of yours, or `tagpin init` \
         for a config.\n"
    ));
    Ok(())
}

/// The parties of the story: a registry, and two git repositories.
struct Tour {
    registry: DemoRegistry,
    staging: Stage,
    production: Stage,
}

/// A git repository, and the daemon's worker for it.
struct Stage {
    /// The bare git repository that the worker pushes to.
    remote: PathBuf,
    worker: Worker,
}

impl Tour {
    /// Starts the registry, and creates the repositories and their caches in `folder`.
    async fn set_up(folder: &Path) -> Result<Self, DemoError> {
        let registry = DemoRegistry::start()
            .await
            .map_err(DemoError::StartRegistry)?;

        let config_text = format!(
            "version: 1\n\
             stateDir: cache\n\
             repositories:\n\
             - {{name: staging, url: ./staging.git}}\n\
             - {{name: production, url: ./production.git}}\n\
             registries: [{{host: registry.example, endpoint: 'http://{}'}}]\n\
             policies:\n\
             - {{name: all}}\n\
             - {{name: promoted, repositories: [production], \
                 promote: {{repository: staging, from: [apps]}}}}",
            registry.address
        );
        let config = Config::parse("the demo's config", config_text.as_bytes(), folder)?;
        let config = Arc::new(config);

        let registries = pass::registries(&config, Mode::Run);
        let answers = SharedAnswers::new(&config, registries, ProgressBar::hidden());
        let dry_run = false;
        let mut workers = Worker::all(&config, &answers, dry_run).into_iter();
        let mut next_stage = || {
            let worker = workers.next().ok_or(DemoError::NoRepository)?;
            Stage::set_up(folder, worker)
        };
        Ok(Self {
            registry,
            staging: next_stage()?,
            production: next_stage()?,
        })
    }

    /// Points the manifest's tag at a new image, as CI would.
    fn push_image(&self, content: &str) -> Result<(), DemoError> {
        self.registry
            .push("acme/shop", "stable", content)
            .map_err(DemoError::PushImage)
    }
}

impl Stage {
    /// Creates the worker's repository in `folder`.
    fn set_up(folder: &Path, worker: Worker) -> Result<Self, DemoError> {
        let remote = folder.join(format!("{}.git", worker.repository().name));
        let files = [("apps/shop.yaml", MANIFEST)];
        scratch::create(&remote, &files, &Author::default(), "Add the shop\n")?;
        Ok(Self { remote, worker })
    }

    /// Makes one pass, and shows its report and the commit that it made, if any.
    async fn show_pass(&mut self, heading: &str) -> Result<(), DemoError> {
        let report = self.worker.pass(&[Expiry::All(Instant::now())]).await;
        let text = Text(std::slice::from_ref(&report));
        print(format_args!("{BOLD}{heading}{BOLD:#}\n\n{text}\n"));
        if report.has_failures() {
            return Err(DemoError::PassFailed);
        }
        if !report.commits.is_empty() {
            self.show_last_commit()?;
        }
        Ok(())
    }

    /// Reverts the last commit as a person would, and shows the revert.
    fn show_revert(&self, heading: &str) -> Result<(), DemoError> {
        let operator = "On call <on-call@acme.example>"
            .parse()
            .map_err(DemoError::ParseAuthor)?;
        scratch::revert_tip(&self.remote, &operator)?;
        print(format_args!("{BOLD}{heading}{BOLD:#}\n\n"));
        self.show_last_commit()
    }

    fn show_last_commit(&self) -> Result<(), DemoError> {
        let commit = scratch::show_tip(&self.remote)?;
        print(format_args!(
            "{DIM}commit {}{DIM:#}\n{}\n{}\n",
            commit.id,
            indented(&commit.message),
            Diff(&commit.diff)
        ));
        Ok(())
    }
}

/// Indents a commit message as `git show` does, but leaves empty lines empty.
fn indented(message: &str) -> String {
    let mut text = String::new();
    for line in message.lines() {
        text.push_str(format!("    {line}").trim_end());
        text.push('\n');
    }
    text
}

/// The tour goes on even if standard output cannot be written.
fn print(text: impl Display) {
    let _ = terminal::print(text);
}
