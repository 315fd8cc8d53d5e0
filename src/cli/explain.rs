//! `tagpin explain`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::context::{OutputFormat, block_on};
use super::{Context, Exit, Failure, terminal};
use crate::config::repository::Repository;
use crate::config::{Config, nearest};
use crate::decide::Plan;
use crate::decide::reasoning::{self, Reasoning};
use crate::decide::{Mode, Outcome};
use crate::history::{Memory, Sources, StoredState};
use crate::image::Reference;
use crate::outside::git;
use crate::pass::answering;
use crate::pass::tree::Checkout;
use crate::pass::{FactCache, SharedAnswers, local};
use crate::report::Report;
use crate::report::explain::ExplainText;
use crate::report::json::Document;
use crate::report::text::write_problems;
use crate::survey::Rules;

#[derive(clap::Args)]
pub struct Args {
    /// The image's name; with a tag, only the sites that have that tag
    image: Reference,
    /// The files and folders to look in [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let checkouts = Checkout::holding(&args.paths).map_err(Failure::Usage)?;
    git::configure(config.ca_file.as_deref());
    let (mut reports, mut reasonings, mut others) = (Vec::new(), Vec::new(), Vec::new());
    block_on(async {
        let mut fact_cache = FactCache::new(SharedAnswers::new(
            crate::pass::registries(&config, Mode::Pin),
            terminal::progress(),
        ));
        for checkout in &checkouts {
            let (report, reasoning) =
                explain(checkout, &args.image, &config, &mut fact_cache, &mut others).await;
            reports.push(report);
            reasonings.push(reasoning);
        }
    })?;
    let stories = reports
        .iter()
        .zip(&reasonings)
        .flat_map(|(report, reasoning)| report.plan.entries().iter().zip(reasoning));
    let stories: Vec<_> = stories.collect();
    if context.format == OutputFormat::Json {
        let mut document = json!(Document::new(&reports));
        let sites = reports
            .iter()
            .flat_map(|report| Document::new([report]).sites)
            .zip(&stories);
        let sites = sites.map(|(site, (_, reasoning))| {
            let mut site = json!(site);
            site["explanation"] = json!(reasoning);
            site
        });
        document["sites"] = sites.collect();
        terminal::print_json(&document)?;
    } else {
        let mut problems = String::new();
        let _ = reports
            .iter()
            .try_for_each(|report| write_problems(&mut problems, report));
        terminal::print(format_args!("{}{problems}", ExplainText(&stories)))?;
    }
    if stories.is_empty() {
        let others: Vec<&str> = others.iter().map(String::as_str).collect();
        let hint = nearest(args.image.name().familiar(), &others)
            .map_or(String::new(), |name| format!(" did you mean {name}?"));
        return Err(Failure::Failed(format!(
            "no site here has {};{hint} `tagpin scan` lists those that there are",
            args.image
        )));
    }
    Ok(Exit::findings_if(
        reports
            .iter()
            .any(|report| report.count(Outcome::Failed) > 0),
    ))
}

/// `others` gains the images that were passed over.
async fn explain(
    checkout: &Checkout,
    image: &Reference,
    config: &Arc<Config>,
    fact_cache: &mut FactCache,
    others: &mut Vec<String>,
) -> (Report, Vec<Reasoning>) {
    let repository = checkout.repository(config);
    let mut survey = checkout.survey(Rules {
        repository,
        policies: &config.policies,
    });
    let sources = Sources::of(&survey);
    others.extend(
        survey
            .sites
            .iter()
            .filter_map(|(site, _)| Some(site.subject.image()?.name().familiar().to_owned())),
    );
    let is_meant = |held: &Reference| {
        held.name() == image.name() && image.tag().is_none_or(|tag| *tag == held.tag_or_latest())
    };
    survey
        .sites
        .retain(|(site, _)| site.subject.image().is_some_and(is_meant));

    let waits = survey.sites.iter().any(|(_, settings)| {
        settings.get(|policy| &policy.min_age).is_some()
            || settings.get(|policy| &policy.promote).is_some()
    });
    let notes = match repository.filter(|_| waits) {
        Some(repository) => daemons_notes(config, repository).await,
        None => StoredState::NotRead,
    };
    let mut memory = Memory::new(notes, sources);
    let plan = local::plan(&survey, Some(&checkout.root), fact_cache, &mut memory).await;
    let reasoning = gather(&plan, fact_cache, &memory).await;
    (
        Report {
            repository: repository.map(|entry| entry.name.clone()),
            plan,
            ..Report::default()
        },
        reasoning,
    )
}

async fn daemons_notes(config: &Arc<Config>, repository: &Repository) -> StoredState {
    local::daemon_state(config, repository)
        .await
        .inspect_err(|error| tracing::warn!("cannot read the daemon's sightings: {error}"))
        .unwrap_or_default()
}

/// The reasoning of each of the plan's entries.
async fn gather(plan: &Plan, fact_cache: &mut FactCache, memory: &Memory) -> Vec<Reasoning> {
    answering::all(plan.entries(), fact_cache, |entry, facts| {
        reasoning::reasoning(entry, memory, facts, chrono::Utc::now())
    })
    .await
}
