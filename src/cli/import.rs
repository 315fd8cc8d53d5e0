//! `tagpin import`

use super::{Context, Exit, Failure};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Context, _: &Args) -> Result<Exit, Failure> {
    Err(Failure::Usage("`import` is not built yet".into()))
}
