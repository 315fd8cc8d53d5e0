//! Writes a target's seeds and tokens as the files that libFuzzer starts from.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{ODD_CHARACTERS, Target};

/// The folder that `tests/fuzz` has chosen for the running target. `None` under `cargo test`.
pub fn folder() -> Option<PathBuf> {
    env::var_os("TAGPIN_FUZZ_FOLDER").map(PathBuf::from)
}

/// Writes a file for each seed into `corpus`, and the tokens into `dictionary`. What earlier runs
/// have added to the corpus stays.
pub fn write(target: &Target, folder: &Path) {
    let corpus = folder.join("corpus");
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in target.seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }

    let mut dictionary = String::new();
    for token in &target.tokens {
        dictionary += &dictionary_line(token);
    }
    for character in ODD_CHARACTERS.chars() {
        dictionary += &dictionary_line(&character.to_string());
    }
    fs::write(folder.join("dictionary"), dictionary).unwrap();
}

/// libFuzzer reads a token as a quoted string in which any byte may be written as `\xAB`.
fn dictionary_line(token: &str) -> String {
    let escaped: String = token.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    format!("\"{escaped}\"\n")
}
