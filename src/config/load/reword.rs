//! Puts serde's errors into a user's words. serde gives them only as text.

/// One reworded error.
pub struct Complaint {
    pub message: String,
    /// The required key that is not there.
    pub missing: Option<String>,
    /// The valid key that an unknown one is probably a misspelling of.
    pub meant: Option<String>,
}

impl Complaint {
    pub fn reword(error: &str) -> Self {
        let plain = |message: String| Self {
            message,
            missing: None,
            meant: None,
        };
        let quoted: Vec<&str> = error.split('`').skip(1).step_by(2).collect();
        let expected = error
            .rsplit_once(", expected ")
            .map_or("", |(_, expected)| expected);
        match quoted.split_first() {
            Some((key, _)) if error.starts_with("missing field") => Self {
                missing: Some((*key).into()),
                ..plain(format!("`{key}` is missing; add it"))
            },
            Some((key, valid)) if error.starts_with("unknown field") => match nearest(key, valid) {
                Some(meant) => Self {
                    meant: Some(meant.into()),
                    ..plain(format!("unknown key; did you mean `{meant}`?"))
                },
                None => plain(format!("unknown key; the keys here are {}", listed(valid))),
            },
            Some((value, valid)) if error.starts_with("unknown variant") => plain(format!(
                "{value:?} is not a choice here; use one of {}",
                listed(valid)
            )),
            // The value itself is left out: it may be a secret in the wrong place.
            _ if error.starts_with("invalid type") || error.starts_with("invalid value") => {
                plain(format!("this must be {}", describe(expected)))
            }
            _ if error == "invalid socket address syntax" => plain(
                "this must be an IP address and port, such as `127.0.0.1:8080` or `0.0.0.0:8080`"
                    .into(),
            ),
            _ => plain(error.into()),
        }
    }
}

/// The valid word that `key` is probably a misspelling of.
pub fn nearest<'a>(key: &str, valid: &[&'a str]) -> Option<&'a str> {
    let key = key.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        strsim::jaro_winkler(&key, &candidate)
            .max(strsim::normalized_damerau_levenshtein(&key, &candidate) + 0.15)
    };
    let scored = valid
        .iter()
        .map(|candidate| (likeness(candidate), *candidate));
    scored
        .filter(|(score, _)| *score >= 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

fn listed(words: &[&str]) -> String {
    words
        .iter()
        .map(|word| format!("`{word}`"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn describe(expected: &str) -> &str {
    match expected {
        "a boolean" => "`true` or `false`",
        "a sequence" => "a list, as in `[a, b]`",
        "a string" | "path string" | "socket address" => "text; put it in quotes",
        "usize" | "u16" | "u32" | "u64" => "a whole number, without quotes",
        "a Value::Tagged enum" => "one word",
        _ if expected.starts_with("a nonzero") => "a whole number above 0, without quotes",
        _ if expected.starts_with("struct ") => "a map of keys, as in `{key: value}`",
        _ => expected,
    }
}
