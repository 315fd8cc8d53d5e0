//! `tagpin rollback` restores what the sites of an image ran before, with the images that moved
//! together with them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::OnCallError;
use super::scope::{self, Scope, SettledSite};
use super::write::{self, Written};
use crate::cli::{CommandError, Context, Exit, network};
use crate::config::Config;
use crate::decide::Choice;
use crate::history::{
    EarlierVersion, EarlierVersions, KnownSigners, LoadedHistory, Memory, Version,
};
use crate::image::{Reference, Tag};
use crate::outside::git::checkout;
use crate::pass::{local, log};
use crate::scan::{Site, SiteId};
use crate::survey::{MovingSet, Survey};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The image's name or its last part; with a tag, only the sites that have that tag
    #[arg(value_parser = Reference::parse_image_or_chart)]
    image: Reference,
    /// The files and folders to edit, or FILE:LINE [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Go back to this tag, or to the image that the file had at this git revision
    #[arg(long, value_name = "REV|TAG")]
    to: Option<String>,
}

/// Where the sites go back to.
enum Target {
    Previous,
    Tag(Tag),
    /// What they had in the commit of this age.
    Revision(usize),
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let config = context.config()?;
    let scope = Scope::new(&args.paths, &config)?;
    if checkout::root(&scope.checkout.root).is_none() {
        return Err(OnCallError::OutsideCheckout.into());
    }
    network::try_block_on(roll_back(args, &scope, &config))?.print(context)
}

async fn roll_back(
    args: &Args,
    scope: &Scope,
    config: &Arc<Config>,
) -> Result<Written, CommandError> {
    let root = &scope.checkout.root;
    let mut fact_cache = network::fact_cache(config);
    let mut checkout = scope.checkout.clone();
    let mut survey = scope::survey(&checkout, config, &fact_cache).await;
    let named: HashSet<SiteId> = ids(&scope.sites_of(&args.image, &survey)?);
    let is_named = |(site, _): &&SettledSite| named.contains(&site.id());

    // The images that move with the named ones may lie outside the named paths.
    let moves_with_others =
        |(site, settings): &SettledSite| MovingSet::of(site, settings).is_some();
    if survey.sites.iter().filter(is_named).any(moves_with_others) {
        checkout = scope::only_checkout(std::slice::from_ref(root))?;
        survey = scope::survey(&checkout, config, &fact_cache).await;
    }
    let sites = Vec::from_iter(survey.sites.iter().filter(is_named));
    let past = Past::read(root, &survey, &sites);
    let target = match &args.to {
        Some(text) => past.target_named(text, root, &sites)?,
        None => Target::Previous,
    };
    let choices = past.choices(&sites, &target)?;
    // What ran here before passes no gate on signatures, so an emergency waits for no fetch.
    let mut signers = KnownSigners::default();
    if choices.values().any(|choice| !choice.ran_before) {
        let repository = checkout.rules(config).repository;
        signers = local::known_signers(config, repository, &survey).await;
    }
    Ok(write::write(&survey, &checkout, &mut fact_cache, &choices, signers).await)
}

fn ids(sites: &[&SettledSite]) -> HashSet<SiteId> {
    sites.iter().map(|(site, _)| site.id()).collect()
}

/// The histories of the named sites, and of those that move with them.
struct Past<'a> {
    survey: &'a Survey,
    memory: Memory,
}

impl<'a> Past<'a> {
    fn read(root: &Path, survey: &'a Survey, sites: &[&'a SettledSite]) -> Self {
        let mut past = Self {
            survey,
            memory: Memory::default(),
        };
        let mut paths = BTreeSet::new();
        for settled in sites {
            paths.insert(Arc::clone(&settled.0.path));
            paths.extend(
                past.moving_with(settled)
                    .map(|other| Arc::clone(&other.path)),
            );
        }
        let paths = Vec::from_iter(paths);
        // It does not matter here which commits are tagpin's, so the forge is not asked.
        let histories = log::read_from_checkout(root, survey, &HashSet::new(), &paths);
        for (path, history) in paths.into_iter().zip(histories) {
            past.memory.add_history(path, Ok(history));
        }
        past
    }

    fn moving_with(
        &self,
        (site, settings): &'a SettledSite,
    ) -> impl Iterator<Item = &'a Site> + use<'a> {
        let set = MovingSet::of(site, settings);
        let sites = self.survey.sites.iter();
        let members = sites.filter(move |(other, settings)| {
            set.is_some() && MovingSet::of(other, settings) == set
        });
        members.map(|(other, _)| &**other)
    }

    fn of(&self, site: &Site) -> Option<EarlierVersions<'_>> {
        match self.memory.history(&site.path) {
            Ok(LoadedHistory::Readable(file)) => file.earlier_versions(site),
            _ => None,
        }
    }

    /// A tag that one of the sites has had comes before a revision, and that before any other tag.
    fn target_named(
        &self,
        text: &str,
        root: &Path,
        sites: &[&SettledSite],
    ) -> Result<Target, OnCallError> {
        let tag = text.parse::<Tag>().ok();
        if let Some(tag) = &tag {
            let mut pasts = sites.iter().filter_map(|(site, _)| self.of(site));
            if pasts.any(|past| past.with_tag(tag).is_some()) {
                return Ok(Target::Tag(tag.clone()));
            }
        }
        let commit = match (checkout::resolve(root, text), tag) {
            (Ok(commit), _) => commit,
            (Err(_), Some(tag)) => return Ok(Target::Tag(tag)),
            (Err(error), None) => return Err(OnCallError::UnknownTarget(error)),
        };
        for (site, _) in sites {
            if let Ok(LoadedHistory::Readable(file)) = self.memory.history(&site.path)
                && let Some(age) = file.history.commit_ages.get(&commit)
            {
                return Ok(Target::Revision(*age));
            }
        }
        Err(OnCallError::RevisionOffBranch(one_line(text).into()))
    }

    fn choices(
        &self,
        sites: &[&'a SettledSite],
        target: &Target,
    ) -> Result<HashMap<SiteId, Choice>, CommandError> {
        let mut choices = HashMap::new();
        let mut going_back = Vec::new();
        for settled in sites {
            let site = &settled.0;
            if let Some(earlier) = self.earlier_version(site, target)? {
                choices.insert(site.id(), restoring(&earlier));
                going_back.push((*settled, earlier.replaced_at_age));
            } else if let Target::Tag(tag) = target {
                let version = Version {
                    tag: tag.clone(),
                    digest: None,
                };
                let ran_before = false;
                choices.insert(
                    site.id(),
                    Choice {
                        version,
                        ran_before,
                    },
                );
            }
        }
        if choices.is_empty() {
            return Err(CommandError::NothingToRollBack);
        }
        if let Target::Previous = target {
            require_one_image(going_back.iter().map(|((site, _), _)| &**site))?;
        }
        for (settled, age) in going_back {
            for other in self.moving_with(settled) {
                if let Some(past) = self.of(other)
                    && let Some(earlier) = past.before(age)
                {
                    choices
                        .entry(other.id())
                        .or_insert_with(|| restoring(earlier));
                }
            }
        }
        Ok(choices)
    }

    /// `None` if the history has no such version of the site.
    fn earlier_version(
        &self,
        site: &Site,
        target: &Target,
    ) -> Result<Option<EarlierVersion>, OnCallError> {
        let Some(past) = self.of(site) else {
            return Ok(None);
        };
        if past.committed() != site.subject.image().map(Version::of) {
            return Err(OnCallError::Uncommitted(place(site)));
        }
        let earlier = match target {
            Target::Previous => past.previous(),
            Target::Tag(tag) => past.with_tag(tag),
            Target::Revision(age) => age.checked_sub(1).and_then(|next| past.before(next)),
        };
        Ok(earlier.cloned())
    }
}

fn restoring(earlier: &EarlierVersion) -> Choice {
    Choice {
        version: earlier.version.clone(),
        ran_before: true,
    }
}

/// If staging has a bad image that production never got, production must not go back too.
fn require_one_image<'a>(sites: impl Iterator<Item = &'a Site>) -> Result<(), OnCallError> {
    let mut versions = HashSet::new();
    let mut lines = Vec::new();
    for site in sites {
        let Some(version) = site.subject.image().map(Version::of) else {
            continue;
        };
        let digest = version.digest.as_ref().map_or("", |digest| digest.short());
        lines.push(format!("{}  {} {digest}", place(site), version.tag));
        versions.insert(version);
    }
    if versions.len() > 1 {
        return Err(OnCallError::DifferentImages(lines));
    }
    Ok(())
}

fn place(site: &Site) -> String {
    format!("{}:{}", one_line(&site.path), site.line)
}
