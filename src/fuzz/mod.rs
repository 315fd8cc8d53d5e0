//! Fuzz targets: each feeds a parser changed copies of valid inputs, and checks the result against
//! rules that no input may break.
//!
//! A target is a test that describes itself as a [`Target`] and passes that to [`fuzz!`]. It runs
//! in one of two ways:
//!
//! - Under `cargo test`, `quick` tries the same few hundred cases every time.
//! - Under `tests/fuzz`, bolero runs libFuzzer, which is guided by coverage. `corpus` writes the
//!   files that libFuzzer starts from.
//!
//! Either way, `report` shrinks an input that breaks a rule. The targets are in `references`,
//! `ranges`, `orders` and `trees`, and `edited` has more rules for `trees`. The target for webhooks
//! stands beside the private code that it tests, in `daemon::hooks`.

pub mod corpus;
mod edited;
mod orders;
pub mod quick;
mod ranges;
mod references;
mod report;
mod trees;

/// Characters that are wide, invisible, blank or a line end to some parsers only, or that change
/// their length with their case. They are put into the inputs of every target.
const ODD_CHARACTERS: &str =
    "é漢🙂İßK٣\u{301}\u{a0}\u{85}\u{2028}\u{3000}\u{200b}\u{feff}\0\u{b}\u{c}\u{1b}\u{7f}\t\r\n";

/// What to fuzz: the inputs to start from, the words to put into them, and the rules to check.
pub struct Target {
    seeds: Vec<String>,
    tokens: Vec<String>,
    check: fn(&str) -> Checked,
}

/// The result of checking one input: how far it got, or the rule that it breaks.
pub type Checked = Result<Reach, Fault>;

/// How far an input got that breaks no rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The code under test refused the input or found nothing in it, so few rules applied.
    Rejected,
    /// The code under test accepted the input, and its result was checked.
    Accepted,
}

/// A rule that an input breaks.
pub struct Fault {
    pub rule: &'static str,
    /// What was seen, for the person who reads the report.
    pub detail: String,
}

impl Target {
    /// `seeds` are valid inputs, and `tokens` are words of their language.
    pub fn new(
        seeds: impl IntoIterator<Item = impl Into<String>>,
        tokens: impl IntoIterator<Item = impl Into<String>>,
        check: fn(&str) -> Checked,
    ) -> Self {
        Self {
            seeds: seeds.into_iter().map(Into::into).collect(),
            tokens: tokens.into_iter().map(Into::into).collect(),
            check,
        }
    }

    /// Checks one input. If it breaks a rule, this panics with a smaller input that breaks it too.
    pub fn assert_rules_hold(&self, input: &str) -> Reach {
        match report::check_catching_panics(self.check, input) {
            Ok(reach) => reach,
            Err(fault) => panic!("\n{}", report::describe(self.check, fault, input)),
        }
    }
}

/// Runs a [`Target`]: with libFuzzer if `tests/fuzz` has started the test, and quickly otherwise.
///
/// This is a macro because bolero names a target after the function in which `check!` stands.
macro_rules! fuzz {
    ($target:expr) => {{
        let target: $crate::fuzz::Target = $target;
        if let Some(folder) = $crate::fuzz::corpus::folder() {
            $crate::fuzz::corpus::write(&target, &folder);
            bolero::check!()
                // The target shrinks a failing input itself, by lines and words.
                .with_shrink_time(std::time::Duration::ZERO)
                .for_each(|bytes: &[u8]| {
                    target.assert_rules_hold(&String::from_utf8_lossy(bytes));
                });
        } else {
            $crate::fuzz::quick::run(&target);
        }
    }};
}
pub(crate) use fuzz;

/// Ends a check with a [`Fault`] unless the condition holds. The arguments are the condition, the
/// rule, and a format string for the detail.
macro_rules! ensure {
    ($condition:expr, $rule:literal, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fuzz::Fault { rule: $rule, detail: format!($($detail)+) });
        }
    };
}
pub(crate) use ensure;

#[test]
#[should_panic(expected = "broken: no bang follows an a\n    by \"a!\"")]
fn the_engine_finds_a_planted_fault_and_shrinks_its_input() {
    fn check(input: &str) -> Checked {
        ensure!(!input.contains("a!"), "no bang follows an a", "it does");
        Ok(Reach::Accepted)
    }
    fuzz!(Target::new(["one a two\nthree a\n"], ["!"], check));
}
