//! Tells which tags and digests need quotes, because YAML would not read them as strings.

use std::sync::LazyLock;

use regex::Regex;

/// The spellings of null and of the booleans, in lower case.
const KEYWORDS: [&str; 10] = [
    "", "false", "n", "no", "null", "off", "on", "true", "y", "yes",
];

/// Matches integers in each base, floats, base-60 numbers and dates.
const NUMBER_OR_DATE: &str = r"(?x-u) ^(
    0[xX][0-9a-fA-F]* | 0[oO][0-7]* | 0[bB][01]*
    | [0-9]+ (:[0-5]?[0-9])* (\.[0-9]*)? ([eE]-?[0-9]+)?
    | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2}
)$";

/// Whether a YAML 1.1 or 1.2 parser might read this tag or digest, unquoted, as a number, a date, a
/// boolean or null, or refuse it.
pub fn needs_quotes(value: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(NUMBER_OR_DATE).ok());

    // Some charts want a digest with its `@`, which YAML reserves at the start of a value.
    if value.starts_with('@') {
        return true;
    }
    if KEYWORDS.iter().any(|word| value.eq_ignore_ascii_case(word)) {
        return true;
    }
    let Some(pattern) = PATTERN.as_ref() else {
        return true;
    };
    // Go's parser, which Kubernetes and Helm use, drops every underscore before it tries a number.
    pattern.is_match(&value.replace('_', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_dates_and_booleans_need_quotes() {
        let not_strings = "1 007 089 1.20 1. 1e3 1234e56 1.5E-3 1_000 0x1F 0o17 0b1 1:30 \
                           2024-03-29 No y ON null True @sha256:12";
        for value in not_strings.split(' ') {
            assert!(needs_quotes(value), "{value}");
        }
        let strings = "v1 1.2.3 1.20-alpine 1e 12ab 2024-03 2024-03-29-1 latest none \
                       1.20@sha256:12 sha256:12";
        for value in strings.split(' ') {
            assert!(!needs_quotes(value), "{value}");
        }
    }
}
