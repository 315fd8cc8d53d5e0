//! Why a command stopped early, and the exit code for each reason.

use std::io;

use super::demo::DemoError;
use super::image_name::AmbiguousName;
use super::on_call::OnCallError;
use super::status::StatusError;
use super::{EXIT_FAILED, EXIT_USAGE};
use crate::config::{Invalid, NoRepositories, UnknownRepository};
use crate::daemon::{ConfigFileError, ServeError};
use crate::image::Reference;
use crate::outside::{cluster, git};
use crate::pass::tree::ResolvePathError;
use crate::text::one_line;

/// The error of every command's `run` function. `main` prints it and exits with its code.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    // Bad usage or a bad config: nothing was done.
    #[error("only `check` has that format; use `--format text` or `--format json`")]
    FormatOnlyForCheck,
    #[error("`{command}` has no other format; leave out --format")]
    OnlyTextFormat { command: &'static str },
    #[error(
        "there is no tagpin.yaml here; name a config with --config FILE or TAGPIN_CONFIG, or let `tagpin init` print a starter"
    )]
    NoConfig,
    #[error(transparent)]
    LoadConfig(Invalid),
    #[error(transparent)]
    NoRepositories(#[from] NoRepositories),
    #[error(transparent)]
    UnknownRepository(#[from] UnknownRepository),
    #[error(transparent)]
    AmbiguousName(#[from] AmbiguousName),
    #[error(transparent)]
    OnCall(#[from] OnCallError),
    #[error(transparent)]
    ConfigUnfitToServe(#[from] ConfigFileError),
    #[error(transparent)]
    ResolvePath(#[from] ResolvePathError),
    #[error("this is not a git checkout; run `history` inside one")]
    HistoryOutsideCheckout,
    #[error("these paths lie in several checkouts; import each by itself")]
    ImportFromSeveralCheckouts,
    #[error("`pin -` is a filter and writes no file; give it no PATH or --dry-run")]
    FilterWithOtherArguments,
    #[error("--render fetches charts, which --offline forbids; leave out one of them")]
    RenderWhileOffline,
    #[error("--since: {0}")]
    ReadBaseline(#[source] git::Error),
    #[error("{0}")]
    ConnectToCluster(#[source] cluster::Error),

    // The command was used rightly, and failed.
    #[error("cannot start threads: {0}; raise the limit")]
    StartRuntime(#[source] io::Error),
    #[error("cannot read standard input: {0}; pipe manifests into it")]
    ReadStdin(#[source] io::Error),
    #[error("cannot write to standard output: {0}; check where it leads")]
    WriteStdout(#[source] io::Error),
    #[error("not every image could be pinned, so nothing was written")]
    StreamNotPinned,
    #[error("cannot watch for signals: {0}")]
    WatchSignals(#[source] io::Error),
    #[error("stopped by a signal; the next run does what is left")]
    StoppedBySignal,
    #[error("{0}")]
    RunDaemon(#[source] ServeError),
    #[error("{0}")]
    ReadHistory(#[source] git::Error),
    #[error(
        "no site here has {image};{} `tagpin scan` lists the images in these files",
        did_you_mean(similar.as_deref())
    )]
    NoSiteHasImage {
        image: Box<Reference>,
        /// An image with a similar name that some site does have.
        similar: Option<String>,
    },
    #[error(
        "the log shows no earlier image at these sites; name one with `tagpin set IMAGE:TAG`, or \
         fetch more commits if this clone is shallow"
    )]
    NothingToRollBack,
    #[error("not every site can take that image, so nothing was written")]
    ChoiceNotWritten,
    #[error("{0}")]
    ListPods(#[source] cluster::Error),
    /// The login may not list the whole cluster's Pods, but perhaps those of a namespace.
    #[error("{0}, or pass --namespace")]
    ListAllPodsForbidden(#[source] cluster::Error),
    #[error("cannot read the checkout: {0}; check its permissions")]
    ListFiles(#[source] ignore::Error),
    #[error("cannot read {}: {source}; check its permissions", one_line(path))]
    ReadFile { path: String, source: io::Error },
    #[error(transparent)]
    AskDaemon(#[from] StatusError),
    #[error("the demo stopped: {0}")]
    Demo(#[source] DemoError),
}

impl CommandError {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::FormatOnlyForCheck
            | Self::OnlyTextFormat { .. }
            | Self::NoConfig
            | Self::LoadConfig(_)
            | Self::NoRepositories(_)
            | Self::UnknownRepository(_)
            | Self::AmbiguousName(_)
            | Self::OnCall(_)
            | Self::ConfigUnfitToServe(_)
            | Self::ResolvePath(_)
            | Self::HistoryOutsideCheckout
            | Self::ImportFromSeveralCheckouts
            | Self::FilterWithOtherArguments
            | Self::RenderWhileOffline
            | Self::ReadBaseline(_)
            | Self::ConnectToCluster(_) => EXIT_USAGE,

            Self::StartRuntime(_)
            | Self::ReadStdin(_)
            | Self::WriteStdout(_)
            | Self::StreamNotPinned
            | Self::WatchSignals(_)
            | Self::StoppedBySignal
            | Self::RunDaemon(_)
            | Self::ReadHistory(_)
            | Self::NoSiteHasImage { .. }
            | Self::NothingToRollBack
            | Self::ChoiceNotWritten
            | Self::ListPods(_)
            | Self::ListAllPodsForbidden(_)
            | Self::ListFiles(_)
            | Self::ReadFile { .. }
            | Self::AskDaemon(_)
            | Self::Demo(_) => EXIT_FAILED,
        }
    }
}

fn did_you_mean(name: Option<&str>) -> String {
    match name {
        Some(name) => format!(" did you mean {name}?"),
        None => String::new(),
    }
}
