//! Runs a fuzz target under `cargo test`: its seeds, and then the same few hundred variants of them
//! on every run.
//!
//! Proptest draws the variants, because bolero's own test engine cannot be given a fixed seed for
//! a whole run, and feeds a target random bytes that no parser accepts.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{ODD_CHARACTERS, Reach, Target};

const VARIANTS: u32 = 300;
const MAX_EDITS_PER_VARIANT: usize = 2;

/// If the code under test accepts fewer variants than this, the run has checked too little.
const MIN_ACCEPTED_VARIANTS: u32 = VARIANTS / 10;

/// A change of one piece of a text. A piece is a word, or one character between words.
#[derive(Debug, Clone)]
enum PieceEdit {
    Append(String),
    Replace(String),
    Remove,
}

/// Panics if a seed or a variant breaks a rule.
pub fn run(target: &Target) {
    for seed in &target.seeds {
        target.assert_rules_hold(seed);
    }

    let mut runner = TestRunner::new(crate::testing::seeded(VARIANTS));
    let variants = variants(target);
    let mut accepted = 0;
    for _ in 0..VARIANTS {
        let input = variants.new_tree(&mut runner).unwrap().current();
        if target.assert_rules_hold(&input) == Reach::Accepted {
            accepted += 1;
        }
    }
    println!("{accepted} of {VARIANTS} variants were accepted");
    assert!(
        accepted >= MIN_ACCEPTED_VARIANTS,
        "too few variants reach the checks"
    );
}

/// Draws a seed, and makes a few edits in it.
fn variants(target: &Target) -> impl Strategy<Value = String> {
    // Most parsers refuse an odd character at once, so those are drawn less often.
    let odd_characters: Vec<String> = ODD_CHARACTERS.chars().map(String::from).collect();
    let token = prop_oneof![
        9 => select(target.tokens.clone()),
        1 => select(odd_characters),
    ];
    let edit = prop_oneof![
        token.clone().prop_map(PieceEdit::Append),
        token.prop_map(PieceEdit::Replace),
        Just(PieceEdit::Remove),
    ];
    let edits = prop::collection::vec((any::<Index>(), edit), 1..=MAX_EDITS_PER_VARIANT);
    let seed = select(target.seeds.clone());
    (seed, edits).prop_map(|(seed, edits)| apply(&seed, edits))
}

fn apply(seed: &str, edits: Vec<(Index, PieceEdit)>) -> String {
    let mut pieces = split_into_pieces(seed);
    for (position, edit) in edits {
        let piece = position.get_mut(&mut pieces);
        match edit {
            PieceEdit::Append(token) => piece.push_str(&token),
            PieceEdit::Replace(token) => *piece = token,
            PieceEdit::Remove => piece.clear(),
        }
    }
    pieces.concat()
}

fn split_into_pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters
        .chunk_by(|one, next| one.is_alphanumeric() && next.is_alphanumeric())
        .map(String::from_iter)
        .collect()
}
