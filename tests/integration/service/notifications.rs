//! Tests `notify`: the messages that tagpin sends to Flux, Argo CD, Slack and plain JSON receivers.
//! A [`Recorder`] stands in for each of them.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::raw_http::Recorder;
use super::{Daemon, hmac_hex};
use crate::support::fake_registry::Reply;
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

/// A fleet with a receiver of each kind at `URL/KIND/hidden`. The word `hidden` stands for the
/// secret part of a URL, which no log may show.
fn fleet_notifying(url: &str, kinds: &[&str]) -> Fleet {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.world.set("KEY", "signing-key");
    let mut receivers = Vec::new();
    for &kind in kinds {
        fleet.world.set(kind, format!("{url}/{kind}/hidden"));
        let secret = if kind == "slack" {
            Value::Null
        } else {
            json!({"env": "KEY"})
        };
        receivers.push(json!({"kind": kind, "url": {"env": kind}, "secret": secret}));
    }
    fleet.settings["notify"] = json!(receivers);
    fleet
}

/// The `event` of each message that the JSON receiver has had.
fn events(recorder: &Recorder) -> Vec<Value> {
    recorder
        .at("/json/hidden")
        .iter()
        .map(|message| message.json()["event"].clone())
        .collect()
}

#[test]
fn one_pass_tells_each_kind_of_receiver_of_its_push_and_a_dry_or_quiet_one_tells_nobody() {
    let recorder = Recorder::start();
    let kinds = ["flux", "argocd", "slack", "json"];
    let mut fleet = fleet_notifying(&recorder.url, &kinds);
    fleet.world.set("RUST_LOG", "trace");
    let before = fleet.remote.tip();
    fleet.run(&["--dry-run"]).exits(0);
    let ran = fleet.once().exits(0);
    assert!(!ran.text().contains("hidden"), "{}", ran.text());
    assert!(!ran.text().contains("signing-key"), "{}", ran.text());
    fleet.once().exits(0);

    let [flux, argo, slack, plain] = kinds.map(|kind| {
        let [message] = recorder.at(&format!("/{kind}/hidden")).try_into().unwrap();
        message
    });
    for (message, header) in [
        (&flux, "x-signature"),
        (&argo, "x-hub-signature-256"),
        (&plain, "x-tagpin-signature"),
    ] {
        let signature = format!("sha256={}", hmac_hex("signing-key", &message.body));
        assert_eq!(message.header(header), Some(signature.as_str()));
    }
    let after = fleet.remote.tip();
    let push = json!({
        "ref": "refs/heads/main",
        "before": before,
        "after": after,
        "repository": {
            "html_url": fleet.remote.url.trim_end_matches(".git"),
            "default_branch": "main",
        },
        "commits": [{"id": after, "added": [], "modified": ["web.yaml"], "removed": []}],
    });
    assert_eq!(argo.header("x-github-event"), Some("push"));
    assert_eq!(argo.json(), push);
    let slack_text = slack.json()["text"].as_str().unwrap().to_owned();
    assert!(slack_text.contains("1 commit to `main` of `fleet`\n• `ghcr.io/acme/app:stable`"));
    let to = json!({"tag": "stable", "digest": fleet.registry.digest("acme/app", "stable")});
    let change = json!({
        "image": "ghcr.io/acme/app",
        "tag": "stable",
        "digest": null,
        "to": to,
        "paths": ["web.yaml"],
    });
    assert_eq!(plain.json()["after"], json!(after));
    assert_eq!(plain.json()["changes"], json!([change]));
}

#[test]
fn a_login_in_a_receivers_url_is_sent_as_a_header() {
    let recorder = Recorder::start();
    let logins = [
        ("json", "a%40b:c@", Some("Basic YUBiOmM=")),
        ("flux", "t@", Some("Basic dDo=")),
        ("argocd", "", None),
    ];
    let mut fleet = fleet_notifying(&recorder.url, &logins.map(|(kind, ..)| kind));
    for (kind, login, _) in logins {
        let url = recorder.url.replace("://", &format!("://{login}"));
        fleet.world.set(kind, format!("{url}/{kind}"));
    }
    fleet.once().exits(0);
    for (kind, _, header) in logins {
        assert_eq!(
            recorder.at(&format!("/{kind}"))[0].header("authorization"),
            header,
            "{kind}"
        );
    }
}

#[test]
fn flux_is_told_whether_or_not_its_token_has_the_line_end_of_our_secret() {
    for token in ["signing-key", "signing-key\n"] {
        // Flux takes its token byte for byte, and answers 400 to any other signature.
        let recorder = Recorder::answering(move |request| {
            let signature = format!("sha256={}", hmac_hex(token, &request.body));
            let is_signed = request.header("x-signature") == Some(&signature);
            let status = if is_signed { 200 } else { 400 };
            format!("HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n")
        });
        let mut fleet = fleet_notifying(&recorder.url, &["flux"]);
        fleet.world.set("KEY", "signing-key\n");
        let ran = fleet.once().exits(0);
        assert!(!ran.text().contains("cannot notify"), "{}", ran.text());
        let last = recorder.at("/flux/hidden").pop().unwrap();
        let signature = format!("sha256={}", hmac_hex(token, &last.body));
        assert_eq!(last.header("x-signature"), Some(signature.as_str()));
    }
}

#[test]
fn a_failure_is_told_when_it_begins_and_ends_even_across_runs() {
    let recorder = Recorder::start();
    let mut fleet = fleet_notifying(&recorder.url, &["json", "flux"]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
    fleet.registry.meddle(|_, _| Reply::new(404));
    fleet.run(&["--dry-run"]).exits(1);
    fleet.once().exits(1);
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    fleet.registry.behave();
    daemon.announce_push(APP);
    until("the recovery is told", || {
        events(&recorder).contains(&json!("recovery"))
    });
    assert_eq!(events(&recorder), ["failure", "update", "recovery"]);
    assert_eq!(
        recorder.at("/json/hidden")[0].json()["failures"][0]["subject"],
        APP
    );
    until("Flux is told of the push alone", || {
        recorder.at("/flux/hidden").len() == 1
    });
}

#[test]
fn a_dead_receiver_delays_no_commit_and_no_other_receiver() {
    let mut statuses = [503, 200, 404].into_iter();
    let recorder = Recorder::answering(move |request| {
        format!(
            "HTTP/1.1 {} X\r\nConnection: close\r\n\r\nno {}",
            statuses.next().unwrap(),
            request.path
        )
    });
    let mut fleet = fleet_notifying(&recorder.url, &["flux", "json"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    fleet.world.set(
        "flux",
        format!("http://{}/hidden", silent.local_addr().unwrap()),
    );
    let mut daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let digest = fleet.registry.push("acme/app", "stable", "new");
    daemon.announce_push(APP);

    let count = |name, result| {
        daemon.metric(&format!(
            r#"notifications_total{{receiver="{name}",result="{result}"}}"#
        ))
    };
    until("one message is retried and the next refused", || {
        count("json", "sent") == 1 && count("json", "failed") == 1
    });
    assert!(fleet.remote.read("web.yaml").contains(&digest));
    assert_eq!(count("flux", "sent"), 0);
    assert_eq!(count("flux", "failed"), 0);
    let warnings = daemon.status()["warnings"].to_string();
    assert!(
        warnings.contains("cannot notify `json`: it answered 404"),
        "{warnings}"
    );
    assert!(!warnings.contains("hidden"), "{warnings}");
    daemon.signal("TERM");
    assert_eq!(daemon.exit_code(), Some(0));
    assert!(!daemon.log().contains("hidden"));
}

#[test]
fn a_receiver_with_paths_hears_of_its_own_files_alone_and_of_each_hold_once() {
    let recorder = Recorder::start();
    let other = deployment("ghcr.io/acme/other:1");
    let mut fleet = Fleet::new(&[("a/web.yaml", &deployment(APP)), ("b/web.yaml", &other)]);
    let url = format!("{}/json/hidden", recorder.url);
    fleet.settings["notify"] = json!([{"kind": "json", "url": url, "paths": ["a"]}]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
    fleet.once().exits(0);
    fleet.registry.push("acme/other", "1", "new");
    fleet.once().exits(0);
    fleet.remote.commit(&[("b/.tagpin.yaml", "version: 2\n")]);
    fleet.once().exits(1);
    assert_eq!(events(&recorder), ["update"]);

    let before = fleet.remote.read("a/web.yaml");
    fleet.registry.push("acme/app", "stable", "bad");
    fleet.once().exits(1);
    fleet.remote.commit(&[("a/web.yaml", &before)]);
    fleet.once().exits(1);
    fleet.once().exits(1);
    let pause = crate::teams::ours("pause: true");
    fleet.remote.commit(&[("a/.tagpin.yaml", &pause)]);
    fleet.once().exits(1);
    fleet.once().exits(1);
    assert_eq!(events(&recorder), ["update", "update", "rollback", "hold"]);
    for message in recorder.at("/json/hidden") {
        let text = message.json().to_string();
        assert!(text.contains("a/web.yaml"), "{text}");
        assert!(!text.contains("b/web.yaml"), "{text}");
        assert!(!text.contains("acme/other"), "{text}");
    }
}
