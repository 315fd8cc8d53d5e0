//! Fuzzes the parser of image references. It is compared with the distribution grammar, which is
//! written a second time here as regular expressions.

use std::sync::LazyLock;

use regex::Regex;

use super::{Checked, Fault, Reach, Target, ensure, fuzz};
use crate::image::{Name, ParseError, Reference};

const HOST_LABEL: &str = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
const PATH_PART: &str = r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*";
const TAG_AND_DIGEST: &str =
    r"(:[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127})?(@(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}))?";

/// A reference of up to this many bytes is safely below the limit on the length of a name.
const SAFE_LENGTH: usize = 240;

/// Matches everything that may parse.
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let host = format!(r"({HOST_LABEL}(\.{HOST_LABEL})*|\[[0-9a-fA-F:.]+\])(:[0-9]+)?");
    let pattern = format!("^({host}/)?{PATH_PART}(/{PATH_PART})*{TAG_AND_DIGEST}$");
    Regex::new(&pattern).unwrap()
});

/// Matches what must parse, because no rule beyond the grammar applies: the host is plainly a host,
/// and the port is not near its limit.
static SURELY_VALID: LazyLock<Regex> = LazyLock::new(|| {
    let host = format!(r"(localhost|{HOST_LABEL}(\.{HOST_LABEL})+)(:[0-9]{{1,4}})?");
    let pattern = format!("^{host}(/{PATH_PART})+{TAG_AND_DIGEST}$");
    Regex::new(&pattern).unwrap()
});

#[test]
fn references() {
    let hash = "0a".repeat(32);
    let seeds = [
        "nginx".into(),
        "acme/app:v1.2_3-rc.1".into(),
        "index.docker.io/library/nginx:1.27".into(),
        "localhost:5000/a__b--c.d/e".into(),
        "[fe80::1]:443/app:latest".into(),
        format!("GHCR.io/acme/app:1@sha256:{hash}"),
        format!("registry.example:8443/app@sha512:{hash}{hash}"),
        format!("{}:{}", "a".repeat(245), "t".repeat(126)),
    ];
    let tokens = [
        "docker.io/",
        "library/",
        "localhost",
        "sha256",
        "<none>",
        ":65536",
        "/",
        ":",
        "@",
        ".",
        "_",
        "-",
        "A",
        &hash,
    ];
    fuzz!(Target::new(seeds, tokens, check));
}

fn check(text: &str) -> Checked {
    match text.parse() {
        Ok(reference) => {
            check_reference(text, &reference)?;
            Ok(Reach::Accepted)
        }
        Err(error) => {
            check_error(text, &error)?;
            Ok(Reach::Rejected)
        }
    }
}

fn check_error(text: &str, error: &ParseError) -> Result<(), Fault> {
    let message = error.to_string();
    let must_parse = text.len() <= SAFE_LENGTH && SURELY_VALID.is_match(text);
    ensure!(!must_parse, "a sound reference parses", "{message}");
    ensure!(
        !message.contains(char::is_control),
        "an error is one plain line",
        "{message:?}"
    );
    Ok(())
}

fn check_reference(text: &str, reference: &Reference) -> Result<(), Fault> {
    ensure!(
        GRAMMAR.is_match(text),
        "only the grammar parses",
        "{reference:?}"
    );
    ensure!(
        reference.to_string() == text,
        "a reference prints as it was typed",
        "{reference}"
    );
    let name = reference.name();
    for spelling in [name.as_str(), name.familiar(), reference.typed_name()] {
        let again = spelling.parse::<Name>();
        ensure!(
            again.as_ref() == Ok(name),
            "each spelling of a name reads back",
            "{again:?}"
        );
    }
    Ok(())
}
