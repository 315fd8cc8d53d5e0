//! Webhook bodies, from their bytes to hints. This target stands here because the readers are private.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Event, Hints, Refusal, body, git, registry};
use crate::config::repository::Repository;
use crate::fuzz::{Checked, ensure, kind_of, run};

static REPOSITORIES: LazyLock<Vec<Repository>> = LazyLock::new(|| {
    serde_yaml::from_str("[{name: fleet, url: 'https://git.example/acme/fleet.git', branch: main}]")
        .unwrap()
});

#[test]
fn webhooks() {
    let change =
        BASE64_STANDARD.encode(r#"{"action": "INSERT", "tag": "docker.example/p/r/app:1"}"#);
    let seeds = include_str!("../../fuzz/seeds/webhooks.txt").replace("CHANGE", &change);
    let tokens = r#"null 1e999 -1 true [] {} "" , : / @ .. \" \n \u0000 \u001b \ud800 %2F + & payload= [::1] :0 A a"#;
    run(
        &Vec::from_iter(seeds.lines()),
        &Vec::from_iter(tokens.split(' ')),
        check,
    );
}

fn read(body: &[u8]) -> [Result<Event, Refusal>; 2] {
    let payload = body::payload(body);
    [
        registry::read(None, &payload),
        git::read(Some("push"), &payload, None, &REPOSITORIES),
    ]
}

fn check(text: &str) -> Checked {
    // In Latin-1, some bodies are no UTF-8.
    let bytes = Vec::from_iter(text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')));
    let (results, payload) = (read(&bytes), body::payload(&bytes));
    let form = format!(
        "payload={}&a=b",
        String::from_iter(url::form_urlencoded::byte_serialize(&payload))
    );
    ensure!(
        read(form.as_bytes()) == results,
        "a form means what its payload means",
        "{form}"
    );

    let is_json = serde_json::from_slice::<IgnoredAny>(&payload).is_ok();
    let tidy = serde_json::from_slice::<Value>(&payload)
        .ok()
        .map(|value| read(format!("{value:#}").as_bytes()));
    let mut traits = Vec::new();
    for (index, result) in results.iter().enumerate() {
        ensure!(
            is_json || result.is_err(),
            "what is no JSON is refused",
            "{result:?}"
        );
        let same = result.is_err() || tidy.as_ref().is_none_or(|tidy| tidy[index] == *result);
        ensure!(
            same,
            "blanks, escapes and the order of keys change nothing",
            "{result:?} against {tidy:?}"
        );
        let found = match result {
            Ok(Event::Push(hints)) => {
                // A standby passes hints to the leader as JSON.
                let passed = serde_json::from_str::<Hints>(&serde_json::to_string(hints).unwrap());
                ensure!(
                    passed.as_ref().is_ok_and(|passed| passed == hints),
                    "hints read back",
                    "{passed:?}"
                );
                let is_ours = hints
                    .pushes
                    .iter()
                    .all(|(name, to)| name == "fleet" && to.keys().all(|it| it == "main"));
                ensure!(is_ours, "a push is to a tracked branch", "{hints:?}");
                format!(
                    "{:?}",
                    Vec::from_iter(hints.images.iter().map(|name| name.as_str().len() / 8))
                )
            }
            Ok(Event::Ignored(reason)) => kind_of(reason),
            Err(refusal) => {
                let words = refusal.to_string();
                let is_plain = words.chars().count() < 500 && !words.contains(char::is_control);
                ensure!(is_plain, "a refusal is one short plain line", "{words:?}");
                kind_of(&words)
            }
        };
        traits.push(format!("{index} {found}"));
    }
    Ok(traits)
}
