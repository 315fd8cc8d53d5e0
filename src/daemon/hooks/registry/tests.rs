//! Reads a sample of each registry's event, and variants of it that must be ignored.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;

/// The images that an event refreshes, with spaces between them.
fn refreshed(event: &Value) -> String {
    let Event::Push(request) = read(None, event.to_string().as_bytes()).unwrap() else {
        return String::new();
    };
    let names: Vec<&str> = request.images.iter().map(Name::as_str).collect();
    names.join(" ")
}

/// Asserts that the event is ignored once the value at the JSON pointer is replaced.
#[track_caller]
fn assert_ignored_with(event: &Value, pointer: &str, value: Value) {
    let mut changed = event.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    assert_eq!(refreshed(&changed), "", "{changed}");
}

#[test]
fn distribution_and_azure_count_only_tagged_pushes() {
    let url = "https://r.example/v2/app/manifests/1";
    let target = json!({"repository": "app", "tag": "1", "url": url});
    let push = json!({"action": "push", "target": target, "request": {"host": "inner:5000"}});
    let under_both_hosts = "inner:5000/app r.example/app";

    let envelope = json!({"events": [{"action": "pull", "target": target}, push]});
    assert_eq!(refreshed(&envelope), under_both_hosts);
    assert_ignored_with(&envelope, "/events", json!([]));

    assert_eq!(refreshed(&push), under_both_hosts);
    assert_ignored_with(&push, "/action", json!("pull"));
    assert_ignored_with(&push, "/action", json!("chart_push"));
    assert_ignored_with(&push, "/target/tag", Value::Null);
    assert_eq!(refreshed(&json!({"action": "ping"})), "");
}

#[test]
fn docker_hub_is_read() {
    let push = json!({
        "push_data": {"tag": "1"},
        "repository": {"repo_name": "acme/app"},
        "callback_url": "x",
    });
    assert_eq!(refreshed(&push), "docker.io/acme/app");
    assert_ignored_with(&push, "/repository/repo_name", json!("../<x>"));
}

#[test]
fn quay_is_read() {
    let push = json!({
        "repository": "acme/app",
        "docker_url": "quay.io/acme/app",
        "updated_tags": ["1"],
    });
    assert_eq!(refreshed(&push), "quay.io/acme/app");
    assert_ignored_with(&push, "/updated_tags", Value::Null);
}

#[test]
fn a_plain_image_is_read() {
    for (image, expected) in [
        ("nginx:1.27", "docker.io/library/nginx"),
        ("r.example:5000/app", "r.example:5000/app"),
    ] {
        assert_eq!(refreshed(&json!({"image": image})), expected);
    }
}

fn harbor_data(url: &str) -> Value {
    json!({"resources": [{"resource_url": url}], "repository": {"repo_full_name": "p/app"}})
}

#[test]
fn harbor_is_read_in_both_formats() {
    let data = harbor_data("h.example:8443/p/app:1");
    let own_format = json!({"type": "PUSH_ARTIFACT", "event_data": data});
    assert_eq!(refreshed(&own_format), "h.example:8443/p/app");
    assert_ignored_with(&own_format, "/type", json!("PULL_ARTIFACT"));

    // Some versions of Harbor leave the tag empty in this event.
    let data = harbor_data("h.example/p/app:");
    let cloud_event = json!({"type": "harbor.artifact.pushed", "data": data});
    assert_eq!(refreshed(&cloud_event), "h.example/p/app");
    assert_ignored_with(&cloud_event, "/type", json!("harbor.artifact.pulled"));
}

#[test]
fn a_finished_scan_in_harbor_counts_as_a_push() {
    let data = harbor_data("h.example/p/app@sha256:0a");
    for scan in [
        json!({"type": "SCANNING_COMPLETED", "event_data": data}),
        json!({"type": "harbor.scan.completed", "data": data}),
    ] {
        assert_eq!(refreshed(&scan), "h.example/p/app");
        assert_ignored_with(&scan, "/type", json!("harbor.scan.failed"));
    }
}

#[test]
fn a_github_package_is_read_in_lower_case() {
    let package = json!({
        "name": "team/app",
        "owner": {"login": "Acme"},
        "package_type": "CONTAINER",
        "package_version": {"package_url": "ghcr.io/Acme/team/app:"},
    });
    for key in ["package", "registry_package"] {
        let push = json!({"action": "published", key: package});
        assert_eq!(refreshed(&push), "ghcr.io/acme/team/app");
        assert_ignored_with(&push, "/action", json!("deleted"));
        assert_ignored_with(&push, &format!("/{key}/package_type"), json!("npm"));
    }
}

#[test]
fn a_gitea_package_is_read_in_lower_case() {
    let package = json!({
        "type": "container",
        "name": "app",
        "version": "1",
        "owner": {"login": "Acme"},
        "html_url": "https://git.example:3000/Acme/-/packages/container/app/1",
    });
    let push = json!({"action": "created", "package": package});
    assert_eq!(refreshed(&push), "git.example:3000/acme/app");
    assert_ignored_with(&push, "/action", json!("deleted"));
    assert_ignored_with(&push, "/package/version", json!("sha256:0a"));
}

#[test]
fn amazon_ecr_needs_no_tag() {
    let push = json!({
        "detail-type": "ECR Image Action",
        "account": "123",
        "region": "eu-west-1",
        "detail": {"action-type": "PUSH", "result": "SUCCESS", "repository-name": "a/b"},
    });
    let images = refreshed(&push);
    assert!(images.contains("123.dkr.ecr.eu-west-1.amazonaws.com/a/b"));
    assert!(images.contains("123.dkr-ecr.eu-west-1.on.aws/a/b"));
    assert_ignored_with(&push, "/detail/result", json!("FAILURE"));
    assert_ignored_with(&push, "/detail/action-type", json!("DELETE"));
}

fn pub_sub_data(action: &str, key: &str, reference: &str) -> Value {
    let event = json!({"action": action, key: reference});
    json!(BASE64_STANDARD.encode(event.to_string()))
}

#[test]
fn google_artifact_registry_needs_no_tag() {
    for (key, reference) in [
        ("tag", "us-docker.pkg.dev/p/r/app:1"),
        ("digest", "us-docker.pkg.dev/p/r/app@sha256:0a"),
    ] {
        let push = json!({"message": {"data": pub_sub_data("INSERT", key, reference)}});
        assert_eq!(refreshed(&push), "us-docker.pkg.dev/p/r/app");
        let deletion = pub_sub_data("DELETE", key, reference);
        assert_ignored_with(&push, "/message/data", deletion);
    }
}

#[test]
fn what_no_sender_writes_is_malformed() {
    let deeply_nested = "[".repeat(9999);
    for body in [
        "",
        "{",
        "[]",
        "null",
        "{}",
        r#"{"events": 1}"#,
        r#"{"image": "a b"}"#,
        r#"{"message": {"data": "!"}}"#,
        &deeply_nested,
    ] {
        let result = read(None, body.as_bytes());
        assert!(matches!(result, Err(Refusal::Malformed(_))), "{body}");
    }
    assert!(matches!(read(Some("ping"), b"{}"), Ok(Event::Ignored(_))));
}

#[test]
fn an_event_too_large_to_parse_stands_for_every_image() {
    let event = json!({"image": "nginx", "padding": " ".repeat(MAX_PARSED_BYTES)});
    assert_eq!(
        read(None, event.to_string().as_bytes()),
        Ok(Event::Push(RefreshRequest::everything()))
    );
}

#[test]
fn a_script_names_a_chart_in_an_http_repository_by_its_url() {
    let event = serde_json::json!({"image": "https://charts.acme.example/stable/web:1.1.0"});
    let name = super::read_plain_event(&event).ok().unwrap();
    assert_eq!(name.as_str(), "https://charts.acme.example/stable/web");
}

#[test]
fn the_push_of_a_keep_tag_is_ignored_in_every_format() {
    let events_with = |tag: &str| {
        let host = json!({"host": "r.example"});
        let owner = json!({"login": "acme"});
        let resource = json!({"tag": tag, "resource_url": format!("r.example/p/app:{tag}")});
        let version = json!({"container_metadata": {"tag": {"name": tag}}});
        let reference = format!("us-docker.pkg.dev/p/r/app:{tag}");
        [
            json!({"action": "push", "target": {"repository": "app", "tag": tag}, "request": host}),
            json!({"push_data": {"tag": tag}, "repository": {"repo_name": "acme/app"}}),
            json!({"type": "PUSH_ARTIFACT", "event_data": {"resources": [resource]}}),
            json!({"docker_url": "quay.io/acme/app", "updated_tags": [tag]}),
            json!({"action": "created", "package": {
                "type": "container", "name": "app", "version": tag, "owner": owner,
                "html_url": "https://git.example/acme",
            }}),
            json!({"action": "published", "package": {
                "package_type": "container", "name": "app", "owner": owner,
                "package_version": version,
            }}),
            json!({
                "detail-type": "ECR Image Action", "account": "123", "region": "eu-west-1",
                "detail": {
                    "action-type": "PUSH", "result": "SUCCESS", "repository-name": "app",
                    "image-tag": tag,
                },
            }),
            json!({"message": {"data": pub_sub_data("INSERT", "tag", &reference)}}),
        ]
    };
    for event in events_with("stable") {
        assert_ne!(refreshed(&event), "", "{event}");
    }
    for event in events_with(&format!("sha256-{}.keep-0123abcd", "a".repeat(64))) {
        assert_eq!(refreshed(&event), "", "{event}");
    }
}
