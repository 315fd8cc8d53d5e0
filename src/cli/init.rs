//! `tagpin init` prints a starter config.

use super::{CommandError, Context, Exit, terminal};

const STARTER_CONFIG: &str = include_str!("../../config/starter.yaml");

pub fn run(context: &Context) -> Result<Exit, CommandError> {
    context.require_text_format("init")?;
    terminal::print(STARTER_CONFIG)?;
    Ok(Exit::Done)
}
