//! Reports a broken rule, with an input that has been shrunk until a person can read it.

use std::panic::catch_unwind;

use super::{Checked, Fault};

/// Runs a check, and counts a panic as one more broken rule.
pub fn check_catching_panics(check: fn(&str) -> Checked, input: &str) -> Checked {
    match catch_unwind(|| check(input)) {
        Ok(checked) => checked,
        Err(_) => Err(Fault {
            rule: "nothing panics",
            detail: String::new(),
        }),
    }
}

/// Describes the fault that `input` has caused, by a smaller input that breaks the same rule.
pub fn describe(check: fn(&str) -> Checked, fault: Fault, input: &str) -> String {
    let breaks_same_rule = |candidate: &str| {
        check_catching_panics(check, candidate).is_err_and(|other| other.rule == fault.rule)
    };
    let input = shrink(input, breaks_same_rule);
    let Fault { rule, detail } = check_catching_panics(check, &input).err().unwrap_or(fault);
    format!("broken: {rule}\n    by {input:?}\n    {detail}")
}

/// Drops lines, then words, then characters, as long as the input still fails.
fn shrink(input: &str, fails: impl Fn(&str) -> bool) -> String {
    let ends_line = |character: char| character == '\n';
    let ends_word = |character: char| !character.is_alphanumeric();
    let input = drop_pieces(input, ends_line, &fails);
    // Dropping one line can make another one needless, so lines get a second round.
    let input = drop_pieces(&input, ends_line, &fails);
    let input = drop_pieces(&input, ends_word, &fails);
    drop_pieces(&input, |_| true, &fails)
}

/// Cuts the input after each character that `ends_piece`, and drops the pieces that are not needed
/// for it to fail.
fn drop_pieces(input: &str, ends_piece: fn(char) -> bool, fails: impl Fn(&str) -> bool) -> String {
    let mut pieces: Vec<&str> = input.split_inclusive(ends_piece).collect();
    for position in (0..pieces.len()).rev() {
        let piece = pieces.remove(position);
        if !fails(&pieces.concat()) {
            pieces.insert(position, piece);
        }
    }
    pieces.concat()
}
