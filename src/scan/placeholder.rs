//! Tells whether a value holds a placeholder, which a template engine or a pipeline fills in later.

/// The brackets that template engines put around a placeholder.
const BRACKETS: [(&str, &str); 5] = [
    ("{", "}"),
    ("<", ">"),
    ("((", "))"),
    ("[[", "]]"),
    ("%", "%"),
];

/// Words that say what is to be filled in, as in `YOUR-REGISTRY/app`.
const PLACEHOLDER_WORDS: [&str; 9] = [
    "IMAGE",
    "NAMESPACE",
    "PLACEHOLDER",
    "PROJECT",
    "REGISTRY",
    "REPLACE",
    "REPO",
    "USER",
    "YOUR",
];

/// Whether `text` holds a variable, a template's action or any other placeholder.
pub fn is_templated(text: &str) -> bool {
    if has_docker_none(text) {
        return false;
    }
    text.contains('$')
        || has_brackets(text)
        || text.contains("{{")
        || has_placeholder_in_capitals(text)
        || text.split(['/', ':']).any(is_between_underscores)
}

/// Docker prints `<none>` for an image that has no name. That is a mistake, not a placeholder.
pub fn has_docker_none(text: &str) -> bool {
    text.contains("<none>")
}

fn has_brackets(text: &str) -> bool {
    BRACKETS.into_iter().any(|(open, close)| {
        text.split_once(open)
            .is_some_and(|(_, rest)| rest.contains(close))
    })
}

/// Finds `IMAGE_NAME` or `gcr.io/PROJECT_ID/app`, which a pipeline fills in with `sed` or
/// `kustomize edit`. A tag may well be in capitals, so only the parts of the name count.
fn has_placeholder_in_capitals(text: &str) -> bool {
    text.split('/')
        .filter_map(|part| part.split([':', '@']).next())
        .any(|word| is_in_capitals(word) && (word == text || reads_as_placeholder(word)))
}

fn is_in_capitals(word: &str) -> bool {
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let fits = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-');
    capitals > 1 && word.bytes().all(fits)
}

/// Capitals alone are not enough: `ghcr.io/ACME/app` is a mistake, not a placeholder.
fn reads_as_placeholder(word: &str) -> bool {
    word.contains('_') || PLACEHOLDER_WORDS.iter().any(|known| word.contains(known))
}

/// Finds the `__TAG__` of `app:__TAG__`.
fn is_between_underscores(word: &str) -> bool {
    word.starts_with("__") && word.ends_with("__") && word.len() > "____".len()
}
