//! `tagpin completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Context, Exit, Failure, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    context.text_only("completions")?;
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tagpin", &mut script);
    terminal::print_bytes(&script).map(|()| Exit::Done)
}
