//! Runs the commands of `docs/tutorial.md` in one shell, as a reader would.

use std::path::Path;

use regex::Regex;

use crate::support::process::free_port;
use crate::support::world::{Ran, World, binary};

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

/// The shell prints this line after each block of commands.
const END_OF_BLOCK: &str = "--- end of block ---";

/// A block of commands, and a part of its output if the page shows one.
struct Step {
    commands: String,
    shown: Option<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let block = Regex::new(r"(?s)```(sh|text)\n(.*?)```").unwrap();
    for found in block.captures_iter(page) {
        let text = found[2].to_owned();
        if &found[1] == "sh" {
            steps.push(Step {
                commands: text,
                shown: None,
            });
        } else {
            steps.last_mut().unwrap().shown = Some(text);
        }
    }
    steps
}

/// The script stops at the first command that fails, and then ends the server that it started.
fn script(steps: &[Step]) -> String {
    let mut script = "set -e\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n".to_owned();
    for step in steps {
        script.push_str(&format!("{}echo '{END_OF_BLOCK}'\n", step.commands));
    }
    script
}

#[test]
fn the_tutorial_leads_to_a_reviewed_pull_request_and_a_rollback() {
    let page = TUTORIAL.replace("3000", &free_port().to_string());
    let steps = steps(&page);

    let mut world = World::new();
    let binary = binary();
    let folder_of_binary = Path::new(&binary).parent().unwrap().display();
    let path = format!("{folder_of_binary}:{}", world.env["PATH"]);
    world.set("PATH", path);
    world.set("USER", "reader");
    world.set("GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT", true);
    let shell = world.command("bash").args(["-c", &script(&steps)]).output();
    let ran = Ran::from(shell.unwrap()).exits(0);

    let outputs: Vec<_> = ran.out.split_terminator(END_OF_BLOCK).collect();
    assert!(outputs.len() >= steps.len(), "{}", ran.text());
    assert!(steps.iter().filter(|step| step.shown.is_some()).count() >= 5);
    for (step, output) in steps.iter().zip(outputs) {
        // The page writes `…` for what differs from run to run.
        let shown = step.shown.as_deref().unwrap_or_default();
        for part in shown.lines().flat_map(|line| line.split('…')) {
            assert!(output.contains(part), "`{part}` is not in:\n{output}");
        }
    }
}
