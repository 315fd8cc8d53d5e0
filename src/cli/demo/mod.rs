//! A tour that drives the daemon's own passes over an embedded registry and a temporary repository.

mod command;
mod registry;

pub(super) use command::run;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use indicatif::ProgressBar;

use crate::config::Config;
use crate::config::remote::Author;
use crate::decide::Mode;
use crate::outside::git::scratch;
use crate::pass::{Expiry, SharedAnswers, Worker};
use crate::report::text::{BOLD, DIM, Diff, Text};
use registry::Registry;

type Error = Box<dyn std::error::Error + Send + Sync>;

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

/// Runs the tour, giving `say` its text as it goes.
pub async fn tour(say: impl Fn(String)) -> Result<(), Error> {
    let folder = tempfile::Builder::new().prefix("tagpin-demo-").tempdir()?;
    let registry = Registry::start().await?;
    let mut stage = Stage::new(folder.path(), &registry, say)?;

    registry.push("acme/shop", "stable", "Monday's build")?;
    stage
        .act("1. Git says `shop:stable`, which could be any image. tagpin pins it.")
        .await?;

    stage
        .act("2. Nothing new was pushed, so the next pass changes nothing.")
        .await?;

    registry.push("acme/shop", "stable", "Tuesday's build")?;
    stage.act("3. CI pushes a new image under the same tag. That becomes a one-line commit, which rolls out.").await?;

    let operator = "On call <on-call@acme.example>".parse()?;
    scratch::revert_tip(&stage.remote, &operator)?;
    (stage.say)(format!(
        "{BOLD}4. That image is bad. Whoever is on call runs `git revert`.{BOLD:#}\n\n"
    ));
    stage.show_tip()?;
    stage
        .act("5. The tag still points at the bad image, but the rollback holds.")
        .await?;

    registry.push("acme/shop", "stable", "Tuesday's fix")?;
    stage
        .act("6. CI pushes a fix. It flows again, with nothing to switch back on.")
        .await?;

    (stage.say)(format!(
        "{BOLD}Next:{BOLD:#} `tagpin pin --dry-run` in a checkout of yours, or `tagpin init` for a config.\n"
    ));
    Ok(())
}

struct Stage<Say> {
    remote: PathBuf,
    worker: Worker,
    say: Say,
}

impl<Say: Fn(String)> Stage<Say> {
    fn new(folder: &Path, registry: &Registry, say: Say) -> Result<Self, Error> {
        let remote = folder.join("fleet.git");
        scratch::create(
            &remote,
            &[("apps/shop.yaml", MANIFEST)],
            &Author::default(),
            "Add the shop\n",
        )?;
        let config = format!(
            "version: 1\nstateDir: cache\nrepositories: [{{name: fleet, url: ./fleet.git}}]\n\
             registries: [{{host: registry.example, endpoint: 'http://{}'}}]\npolicies: [{{name: all}}]",
            registry.address
        );
        let config = Arc::new(Config::parse(
            "the demo's config",
            config.as_bytes(),
            folder,
        )?);
        let answers = SharedAnswers::new(
            crate::pass::registries(&config, Mode::Run),
            ProgressBar::hidden(),
        );
        let worker = Worker::all(&config, &answers, false)
            .pop()
            .ok_or("its config has no repository")?;
        Ok(Self {
            remote,
            worker,
            say,
        })
    }

    /// Makes one pass, and shows its report and its commit.
    async fn act(&mut self, story: &str) -> Result<(), Error> {
        let reports = [self.worker.pass(&[Expiry::All(Instant::now())]).await];
        (self.say)(format!("{BOLD}{story}{BOLD:#}\n\n{}\n", Text(&reports)));
        if reports[0].has_failures() {
            return Err("a pass failed, for the reason above".into());
        }
        if reports[0].commits.is_empty() {
            Ok(())
        } else {
            self.show_tip()
        }
    }

    fn show_tip(&self) -> Result<(), Error> {
        let tip = scratch::show_tip(&self.remote)?;
        let message: String = tip
            .message
            .lines()
            .map(|line| format!("    {line}").trim_end().to_owned() + "\n")
            .collect();
        (self.say)(format!(
            "{DIM}commit {}{DIM:#}\n{message}\n{}\n",
            tip.id,
            Diff(&tip.diff)
        ));
        Ok(())
    }
}
