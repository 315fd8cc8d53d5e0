//! `tagpin demo`

use crate::cli::context::block_on;
use crate::cli::{Context, Exit, Failure, demo, terminal};
use crate::outside::git;

pub fn run(context: &Context) -> Result<Exit, Failure> {
    context.text_only("demo")?;
    git::configure(None);
    let tour = async {
        // Leaving the tour early drops its temporary folder.
        tokio::select! {
            result = demo::tour(|text| drop(terminal::print(text))) => result.map_err(|error| error.to_string()),
            _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
        }
    };
    block_on(tour)?.map_err(|cause| Failure::Failed(format!("the demo stopped: {cause}")))?;
    Ok(Exit::Done)
}
