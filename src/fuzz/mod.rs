//! Feeds the parsers changed copies of sound inputs, and holds each result to rules that no input may break.
//!
//! No coverage guides it: an input is kept for further changes if its result has a trait that none had before.
//! Each target tries the same few hundred cases on every run, and `tests/fuzz` gives it more time and a new seed.

mod edited;
mod mutate;
mod references;
mod tags;
mod trees;

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use mutate::Mutator;

const QUICK_CASES: usize = 300;
const MOST_EXAMPLES_OF_A_RULE: usize = 5;

/// The traits of a result, such as its kind of error, or the rule that it breaks.
pub type Checked = Result<Vec<String>, Fault>;

pub struct Fault {
    pub rule: &'static str,
    pub detail: String,
}

/// Ends a check with a [`Fault`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $rule:literal, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fuzz::Fault { rule: $rule, detail: format!($($detail)+) });
        }
    };
}
pub(crate) use ensure;

/// Panics with the smallest inputs found that break each rule. `tokens` are words of the input's language.
pub fn run(seeds: &[impl AsRef<str>], tokens: &[&str], check: fn(&str) -> Checked) {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().expect(name))
    };
    let time = number("TAGPIN_FUZZ_SECONDS").map(Duration::from_secs);
    let mut mutator = Mutator::new(number("TAGPIN_FUZZ_SEED").unwrap_or(1), tokens);
    let mut kept: Vec<String> = seeds.iter().map(|seed| seed.as_ref().to_owned()).collect();
    let (mut traits, mut faults) = (HashSet::new(), Vec::new());

    let (start, mut cases) = (Instant::now(), 0);
    while time.map_or(cases < seeds.len() + QUICK_CASES, |time| {
        start.elapsed() < time
    }) {
        let input = match seeds.get(cases) {
            Some(seed) => seed.as_ref().to_owned(),
            // Half start from a seed, since most of what is kept no longer parses.
            None => mutator.offspring(if cases % 2 == 0 {
                &kept[..seeds.len()]
            } else {
                &kept
            }),
        };
        match caught(check, &input) {
            Ok(found) => {
                let known = traits.len();
                traits.extend(found);
                if traits.len() > known && cases >= seeds.len() {
                    kept.push(input);
                }
            }
            Err(fault) => {
                if faults
                    .iter()
                    .filter(|(rule, _)| *rule == fault.rule)
                    .count()
                    < MOST_EXAMPLES_OF_A_RULE
                {
                    faults.push((fault.rule, input));
                }
            }
        }
        cases += 1;
    }
    println!(
        "{cases} cases, {} traits, {} inputs kept",
        traits.len(),
        kept.len()
    );
    let reports: Vec<String> = faults
        .into_iter()
        .map(|(rule, input)| report(check, rule, input))
        .collect();
    assert!(reports.is_empty(), "\n{}", reports.join("\n"));
}

fn caught(check: fn(&str) -> Checked, input: &str) -> Checked {
    catch_unwind(|| check(input)).unwrap_or_else(|_| {
        Err(Fault {
            rule: "nothing panics",
            detail: String::new(),
        })
    })
}

fn report(check: fn(&str) -> Checked, rule: &str, input: String) -> String {
    let input = shrunk(input, |input| {
        caught(check, input).is_err_and(|fault| fault.rule == rule)
    });
    let detail = caught(check, &input)
        .err()
        .map(|fault| fault.detail)
        .unwrap_or_default();
    format!("broken: {rule}\n    by {input:?}\n    {detail}")
}

/// Drops lines, then words, then characters, as long as the input still fails.
fn shrunk(mut input: String, fails: impl Fn(&str) -> bool) -> String {
    let piece_ends: [fn(char) -> bool; 4] = [
        |c| c == '\n',
        |c| c == '\n',
        |c| !c.is_alphanumeric(),
        |_| true,
    ];
    for is_end in piece_ends {
        let mut pieces: Vec<&str> = input.split_inclusive(is_end).collect();
        for index in (0..pieces.len()).rev() {
            let piece = pieces.remove(index);
            if !fails(&pieces.concat()) {
                pieces.insert(index, piece);
            }
        }
        input = pieces.concat();
    }
    input
}

/// The end of a message, which tells its kind. The start often quotes the input.
pub fn kind_of(message: &str) -> String {
    message
        .chars()
        .rev()
        .filter(char::is_ascii_lowercase)
        .take(16)
        .collect()
}

#[test]
#[should_panic(expected = "broken: no bang follows an a\n    by \"a!\"")]
fn the_engine_finds_a_planted_fault_and_shrinks_its_input() {
    run(&["one a two\nthree a\n"], &["!"], |input| {
        ensure!(!input.contains("a!"), "no bang follows an a", "it does");
        Ok(Vec::new())
    });
}
