//! `tagpin set` writes one tag with its digest now, past waits and holds.

use std::collections::HashMap;
use std::path::PathBuf;

use super::scope::{self, Scope};
use super::{OnCallError, write};
use crate::cli::{CommandError, Context, Exit, network};
use crate::decide::Choice;
use crate::history::Version;
use crate::image::Reference;
use crate::pass::local;

#[derive(clap::Args)]
pub struct Args {
    /// The image's name or its last part, and the tag to write; a digest may follow
    #[arg(value_name = "IMAGE:TAG", value_parser = Reference::parse_image_or_chart)]
    image: Reference,
    /// The files and folders to edit, or FILE:LINE [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    if args.image.tag().is_none() {
        return Err(OnCallError::NoTag(args.image.typed_name().into()).into());
    }
    let choice = Choice {
        version: Version::of(&args.image),
        ran_before: false,
    };
    let config = context.config()?;
    let scope = Scope::new(&args.paths, &config)?;

    let written = network::try_block_on(async {
        let mut fact_cache = network::fact_cache(&config);
        let survey = scope::survey(&scope.checkout, &config, &fact_cache).await;
        let mut choices = HashMap::new();
        for (site, _) in scope.sites_of(&args.image.name_alone(), &survey)? {
            choices.insert(site.id(), choice.clone());
        }
        let checkout = &scope.checkout;
        let repository = checkout.rules(&config).repository;
        let signers = local::known_signers(&config, repository, &survey).await;
        Ok(write::write(&survey, checkout, &mut fact_cache, &choices, signers).await)
    })?;
    written.print(context)
}
