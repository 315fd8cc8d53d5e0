//! Fuzzes webhook bodies, from their bytes to request. This target stands here, and not with the
//! others in `crate::fuzz`, because the readers of the bodies are private.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Event, RefreshRequest, Refusal, body, git, registry};
use crate::config::repository::Repository;
use crate::fuzz::{Checked, Fault, Reach, Target, ensure, fuzz};

/// A refusal has fewer characters than this, however long the body is.
const REFUSAL_LENGTH_LIMIT: usize = 500;

static REPOSITORIES: LazyLock<Vec<Repository>> = LazyLock::new(|| {
    serde_yaml::from_str("[{name: fleet, url: 'https://git.example/acme/fleet.git', branch: main}]")
        .unwrap()
});

#[test]
fn webhooks() {
    // Google's Pub/Sub wraps the registry's message in base64.
    let message = r#"{"action": "INSERT", "tag": "docker.example/p/r/app:1"}"#;
    let seeds = include_str!("../../fuzz/seeds/webhooks.txt");
    let seeds = seeds.replace("CHANGE", &BASE64_STANDARD.encode(message));
    let json_tokens = r#"null 1e999 -1 true [] {} "" , : \" \n \u0000 \u001b \ud800"#;
    let url_tokens = "/ @ .. %2F + & payload= [::1] :0 A a";
    let tokens = json_tokens.split(' ').chain(url_tokens.split(' '));
    fuzz!(Target::new(seeds.lines(), tokens, check));
}

/// Reads a body twice: as a registry's webhook, and as a forge's.
fn read(body: &[u8]) -> [Result<Event, Refusal>; 2] {
    let payload = body::payload(body);
    [
        registry::read(None, &payload),
        git::read(Some("push"), &payload, None, &REPOSITORIES),
    ]
}

fn check(text: &str) -> Checked {
    // The text is sent as Latin-1, so that some bodies are not UTF-8.
    let to_latin1 = |character| u8::try_from(character).unwrap_or(b'?');
    let bytes: Vec<u8> = text.chars().map(to_latin1).collect();
    let results = read(&bytes);
    let payload = body::payload(&bytes);

    let encoded: String = url::form_urlencoded::byte_serialize(&payload).collect();
    let form = format!("payload={encoded}&a=b");
    ensure!(
        read(form.as_bytes()) == results,
        "a form means what its payload means",
        "{form}"
    );

    let is_json = serde_json::from_slice::<IgnoredAny>(&payload).is_ok();
    for result in &results {
        ensure!(
            is_json || result.is_err(),
            "what is no JSON is refused",
            "{result:?}"
        );
        match result {
            Ok(Event::Push(request)) => check_refresh_request(request)?,
            Ok(Event::Ignored(_)) => {}
            Err(refusal) => check_refusal(refusal)?,
        }
    }

    if let Ok(value) = serde_json::from_slice::<Value>(&payload) {
        let reformatted_results = read(format!("{value:#}").as_bytes());
        for (result, reformatted) in results.iter().zip(&reformatted_results) {
            ensure!(
                result.is_err() || result == reformatted,
                "blanks, escapes and the order of keys change nothing",
                "{result:?} against {reformatted:?}"
            );
        }
    }

    if results.iter().any(Result::is_ok) {
        Ok(Reach::Accepted)
    } else {
        Ok(Reach::Rejected)
    }
}

fn check_refresh_request(request: &RefreshRequest) -> Result<(), Fault> {
    // A standby passes request to the leader as JSON.
    let json = serde_json::to_string(request).unwrap();
    let passed = serde_json::from_str::<RefreshRequest>(&json);
    ensure!(
        passed.as_ref().is_ok_and(|passed| passed == request),
        "request read back",
        "{passed:?}"
    );
    for (repository, branches) in &request.pushes {
        let is_tracked = repository == "fleet" && branches.keys().all(|branch| branch == "main");
        ensure!(is_tracked, "a push is to a tracked branch", "{request:?}");
    }
    Ok(())
}

fn check_refusal(refusal: &Refusal) -> Result<(), Fault> {
    let message = refusal.to_string();
    let is_short = message.chars().count() < REFUSAL_LENGTH_LIMIT;
    ensure!(
        is_short && !message.contains(char::is_control),
        "a refusal is one short plain line",
        "{message:?}"
    );
    Ok(())
}
