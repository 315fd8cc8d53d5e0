//! `tagpin history`

use serde_json::json;

use super::context::OutputFormat;
use super::{Context, Exit, Failure, terminal};
use crate::image::Reference;
use crate::outside::git::{self, checkout};
use crate::pass::log::timeline;
use crate::pass::tree::Checkout;
use crate::report::history::HistoryText;
use crate::survey::Rules;

#[derive(clap::Args)]
pub struct Args {
    /// The image's name; with a tag, only that tag's history
    image: Reference,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let config = context.config()?;
    let root = checkout::root(".".as_ref());
    let root = root.ok_or_else(|| {
        Failure::Usage("this is not a git checkout; run `history` inside one".into())
    })?;
    let checkouts = Checkout::holding(std::slice::from_ref(&root)).map_err(Failure::Usage)?;
    let mut surveys = checkouts.iter().map(|tree| {
        tree.survey(Rules {
            repository: tree.repository(&config),
            policies: &config.policies,
        })
    });
    let survey = surveys.next().unwrap_or_default();

    git::configure(None);
    let image = &args.image;
    let mut timeline = timeline::read(&root, &survey, image.name())
        .map_err(|error| Failure::Failed(error.to_string()))?;
    timeline.stays.retain(|stay| {
        image.tag().is_none_or(|tag| stay.tag.as_ref() == Some(tag))
            && image
                .digest()
                .is_none_or(|digest| stay.digest.as_ref() == Some(digest))
    });
    match context.format {
        OutputFormat::Json => {
            let document = json!({"version": 1, "image": image.name(), "history": timeline.stays, "complete": timeline.is_whole});
            terminal::print_json(&document)?;
        }
        _ => terminal::print(HistoryText {
            image,
            timeline: &timeline,
        })?,
    }
    Ok(Exit::Done)
}
