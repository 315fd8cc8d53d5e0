//! `tagpin completions` prints a script that teaches a shell to complete tagpin's arguments.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, CommandError, Context, Exit, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    context.require_text_format("completions")?;
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tagpin", &mut script);
    terminal::print_bytes(&script)?;
    Ok(Exit::Done)
}
