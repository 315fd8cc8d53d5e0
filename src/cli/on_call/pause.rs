//! `tagpin pause` and `tagpin resume` add and remove the pause markers of an image's sites.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use serde_json::json;

use super::scope::{self, Scope, SettledSite};
use super::write::print_diff;
use crate::cli::{CommandError, Context, Exit, OutputFormat, network, terminal};
use crate::config::Duration;
use crate::image::Reference;
use crate::pass::tree::Checkout;
use crate::report::diff;
use crate::scan::default_pins::DefaultPin;
use crate::scan::{Pause, Site, Subject, rewrite};
use crate::text::{counted, is_unsafe_to_print, one_line};

const MAX_REASON_CHARS: usize = 200;

/// Each of these would end a comment, or be read by a template or by Flux.
const UNFIT_FOR_COMMENTS: [&str; 7] = ["*/", "-->", "#}", "{{", "{%", "${", "$imagepolicy"];

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The image's name or its last part; with a tag, only the sites that have that tag
    #[arg(value_parser = Reference::parse_image_or_chart)]
    image: Reference,
    /// The files and folders to edit, or FILE:LINE [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct PauseArgs {
    #[command(flatten)]
    sites: ResumeArgs,
    /// The reason for the pause, which the report and the status page show
    #[arg(long, value_name = "TEXT", value_parser = parse_reason)]
    reason: Option<String>,
    /// End the pause after a duration such as 4h, or at a time such as 2030-01-31T18:00:00Z
    #[arg(long, value_name = "TIME|DURATION", value_parser = parse_until)]
    until: Option<DateTime<Utc>>,
}

#[derive(Debug, thiserror::Error)]
enum ArgumentError {
    #[error("write a duration such as 4h, a date such as 2030-01-31, or 2030-01-31T18:00:00Z")]
    NoTime,
    #[error("that time has passed; give a later one")]
    TimePassed,
    #[error("a reason is one line of at most {MAX_REASON_CHARS} characters; shorten it")]
    LongReason,
    #[error("`{0}` is not allowed in a comment; leave it out")]
    UnfitReason(&'static str),
}

/// Why one file or site is left as it is.
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error(transparent)]
    Rewrite(#[from] rewrite::Error),
    #[error("cannot edit {path}: {source}; check its permissions")]
    File { path: Arc<str>, source: io::Error },
    #[error("{mistake}")]
    StoppedFolder { mistake: String },
    #[error("{path}:{line}: policy {policy} pauses it too; remove `pause` from that policy")]
    PausedByPolicy {
        path: Arc<str>,
        line: u32,
        policy: String,
    },
}

/// What a command has done to the checkout.
#[derive(Default)]
struct Edits {
    diff: String,
    changed_sites: usize,
    errors: Vec<EditError>,
}

pub fn pause(context: &Context, args: &PauseArgs) -> Result<Exit, CommandError> {
    let pause = Pause {
        until: args.until,
        reason: args.reason.clone(),
    };
    let (checkout, mut sites) = find_sites(context, &args.sites)?;
    // tagpin writes nothing at a skipped site, so that needs no marker.
    sites.retain(|(site, settings)| {
        matches!(site.subject, Subject::Image(_)) && !settings.ignores()
    });
    let edits = Edits::make(&checkout, &sites, |bytes, site| {
        rewrite::add_pause(bytes, site, &pause)
    });
    edits.print(context, "paused")
}

pub fn resume(context: &Context, args: &ResumeArgs) -> Result<Exit, CommandError> {
    let (checkout, sites) = find_sites(context, args)?;
    let mut marked = sites.clone();
    marked.retain(|(site, _)| site.pause().is_some());
    let mut edits = Edits::make(&checkout, &marked, rewrite::remove_pause);
    for (site, settings) in &sites {
        if let Some(mistake) = settings.stopped_by() {
            edits.errors.push(EditError::StoppedFolder {
                mistake: mistake.into(),
            });
        } else if let Some(policy) = settings.switched_on_by(|policy| &policy.pause) {
            edits.errors.push(EditError::PausedByPolicy {
                path: Arc::clone(&site.path),
                line: site.line,
                policy: policy.into(),
            });
        }
    }
    edits.print(context, "resumed")
}

fn find_sites(
    context: &Context,
    args: &ResumeArgs,
) -> Result<(Checkout, Vec<SettledSite>), CommandError> {
    let config = context.config()?;
    let scope = Scope::new(&args.paths, &config)?;
    let survey = network::block_on(async {
        scope::survey(&scope.checkout, &config, &network::fact_cache(&config)).await
    })?;
    let mut sites = Vec::from_iter(scope.sites_of(&args.image, &survey)?.into_iter().cloned());
    // The pin of such a default image is not in the file yet.
    sites.retain(|(site, _)| !matches!(site.default_pin(), Some(DefaultPin::New(_))));
    Ok((scope.checkout, sites))
}

impl Edits {
    /// A site that cannot be edited holds up no other, since a pause is urgent.
    fn make(
        checkout: &Checkout,
        sites: &[SettledSite],
        edit: impl Fn(&[u8], &Site) -> Result<Vec<u8>, rewrite::Error>,
    ) -> Self {
        let mut edits = Self::default();
        for in_file in sites.chunk_by(|(one, _), (other, _)| one.path == other.path) {
            if let Err(source) = edits.make_in_file(checkout, in_file, &edit) {
                let path = Arc::clone(&in_file[0].0.path);
                edits.errors.push(EditError::File { path, source });
            }
        }
        edits
    }

    fn make_in_file(
        &mut self,
        checkout: &Checkout,
        sites: &[SettledSite],
        edit: impl Fn(&[u8], &Site) -> Result<Vec<u8>, rewrite::Error>,
    ) -> io::Result<()> {
        let path = &sites[0].0.path;
        let before = checkout.read(path)?;
        let mut after = before.clone();
        let mut changed_sites = 0;
        for (site, _) in sites {
            match edit(&after, site) {
                Ok(edited) if edited == after => {}
                Ok(edited) => {
                    after = edited;
                    changed_sites += 1;
                }
                Err(error) => self.errors.push(error.into()),
            }
        }
        if after != before {
            checkout.replace(path, &after)?;
            self.diff += &diff::unified(path, &before, &after);
            self.changed_sites += changed_sites;
        }
        Ok(())
    }

    fn print(&self, context: &Context, verb: &str) -> Result<Exit, CommandError> {
        let messages = self.errors.iter().map(ToString::to_string);
        if context.format == OutputFormat::Json {
            let problems = Vec::from_iter(messages.map(|message| json!({"message": message})));
            terminal::print_json(&json!({"version": 1, "diff": self.diff, "problems": problems}))?;
        } else {
            let mut summary = String::new();
            // Writing to a string cannot fail.
            for message in messages {
                let _ = writeln!(summary, "problem  {}", one_line(&message));
            }
            let _ = writeln!(summary, "{} {verb}", counted(self.changed_sites, "site"));
            print_diff(&self.diff, summary)?;
        }
        Ok(Exit::findings_if(!self.errors.is_empty()))
    }
}

fn parse_until(text: &str) -> Result<DateTime<Utc>, ArgumentError> {
    let now = Utc::now();
    let time = match text.parse::<Duration>() {
        Ok(duration) => now + duration.get(),
        Err(_) => Pause::parse_time(text).ok_or(ArgumentError::NoTime)?,
    };
    if time <= now {
        return Err(ArgumentError::TimePassed);
    }
    // A marker has whole seconds.
    Ok(time.trunc_subsecs(0))
}

fn parse_reason(text: &str) -> Result<String, ArgumentError> {
    if text.contains(is_unsafe_to_print) || text.chars().count() > MAX_REASON_CHARS {
        return Err(ArgumentError::LongReason);
    }
    if let Some(unfit) = UNFIT_FOR_COMMENTS
        .iter()
        .find(|unfit| text.contains(**unfit))
    {
        return Err(ArgumentError::UnfitReason(unfit));
    }
    // The marker has the reason between double quotes.
    Ok(text.trim().replace('"', "'"))
}
