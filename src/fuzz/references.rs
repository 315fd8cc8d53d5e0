//! References, against the distribution grammar written a second time as regular expressions.

use std::sync::LazyLock;

use regex::Regex;

use super::{Checked, ensure, kind_of, run};
use crate::image::{Name, Reference};

const LABEL: &str = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
const PART: &str = r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*";
const END: &str =
    r"(:[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127})?(@(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}))?$";

static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"^(({LABEL}(\.{LABEL})*|\[[0-9a-fA-F:.]+\])(:[0-9]+)?/)?{PART}(/{PART})*{END}"
    ))
    .unwrap()
});

/// The grammar where no further rule applies: the host is plainly one, and no length or port is near its limit.
static SURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"^(localhost|{LABEL}(\.{LABEL})+)(:[0-9]{{1,4}})?(/{PART})+{END}"
    ))
    .unwrap()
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
    ];
    run(&seeds, &[&tokens[..], &[&*hash]].concat(), check);
}

fn check(text: &str) -> Checked {
    let reference = match text.parse::<Reference>() {
        Ok(reference) => reference,
        Err(error) => {
            let message = error.to_string();
            ensure!(
                text.len() > 240 || !SURE.is_match(text),
                "a sound reference parses",
                "{message}"
            );
            ensure!(
                !message.contains(char::is_control),
                "an error is one plain line",
                "{message:?}"
            );
            return Ok(vec![kind_of(&message)]);
        }
    };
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
    let parts = (
        reference.tag().is_some(),
        reference.digest().is_some(),
        name.path().matches('/').count().min(4),
    );
    Ok(vec![format!(
        "{parts:?} {} {}",
        name.host() == "docker.io",
        text.len() / 32
    )])
}
