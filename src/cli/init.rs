//! `tagpin init`

use super::{Context, Exit, Failure, terminal};

pub fn run(context: &Context) -> Result<Exit, Failure> {
    context.text_only("init")?;
    terminal::print(include_str!("../../config/starter.yaml")).map(|()| Exit::Done)
}
