//! Finds the word that a misspelt one was meant to be, for messages that ask "did you mean…?".

/// How alike two words must be, from 0 to 1, for one to be suggested for the other.
const MIN_SIMILARITY: f64 = 0.75;

/// Added to the score by edit distance. That score is harsh on short words: `ulr` is one swap away
/// from `url`, yet scores only 0.67.
const EDIT_DISTANCE_BONUS: f64 = 0.15;

/// The valid word that `word` is probably a misspelling of, or `None` if none is close.
pub fn nearest<'a>(word: &str, valid: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let mut best = None;
    let mut score_to_reach = MIN_SIMILARITY;
    for candidate in valid {
        let score = similarity(&word, &candidate.to_lowercase());
        if score >= score_to_reach {
            best = Some(*candidate);
            score_to_reach = score;
        }
    }
    best
}

fn similarity(one: &str, another: &str) -> f64 {
    let by_common_letters = strsim::jaro_winkler(one, another);
    let by_edit_distance = strsim::normalized_damerau_levenshtein(one, another);
    by_common_letters.max(by_edit_distance + EDIT_DISTANCE_BONUS)
}
