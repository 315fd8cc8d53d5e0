//! Push events from registries. Each sender is known by the shape of its event.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde::de::IgnoredAny;
use serde_json::Value;
use url::{Position, Url};

use super::{Event, Hints, Refusal};
use crate::image::{Name, Reference};

/// Parsed JSON takes many times its size. No registry's event comes near this.
const LONGEST_PARSED: usize = 256 << 10;

/// Gives the images that were pushed, or nothing if the event is not this sender's.
type Sender = fn(&Value) -> Option<Vec<Name>>;

const SENDERS: [Sender; 9] = [
    distribution,
    acr,
    docker_hub,
    harbor,
    quay,
    gitea,
    github,
    ecr,
    artifact_registry,
];

pub fn read(forge_event: Option<&str>, json: &[u8]) -> Result<Event, Refusal> {
    let ignored = Ok(Event::Ignored("this is not the push of an image"));
    let is_about_else =
        forge_event.is_some_and(|kind| !matches!(kind, "package" | "registry_package"));
    if is_about_else || json.len() > LONGEST_PARSED {
        serde_json::from_slice::<IgnoredAny>(json).map_err(Refusal::not_json)?;
        return if is_about_else {
            ignored
        } else {
            Ok(Event::Push(Hints::everything()))
        };
    }
    let event: Value = serde_json::from_slice(json).map_err(Refusal::not_json)?;
    let images = match (
        SENDERS.iter().find_map(|sender| sender(&event)),
        event["image"].as_str(),
    ) {
        (Some(images), _) => images,
        (None, Some(image)) => vec![
            image
                .trim()
                .parse::<Reference>()
                .map_err(Refusal::malformed)?
                .name()
                .clone(),
        ],
        (None, None) => {
            return Err(Refusal::malformed(
                r#"no known sender writes this; send {"image": "name:tag"}"#,
            ));
        }
    };
    if images.is_empty() {
        ignored
    } else {
        Ok(Event::Push(Hints::images(images)))
    }
}

fn distribution(event: &Value) -> Option<Vec<Name>> {
    Some(
        event["events"]
            .as_array()?
            .iter()
            .filter_map(acr)
            .flatten()
            .collect(),
    )
}

/// Azure sends one of distribution's events with no envelope. Layers and an index's children come without a tag.
fn acr(event: &Value) -> Option<Vec<Name>> {
    let action = event["action"].as_str()?;
    if !event["target"].is_object() {
        return (action == "ping").then(Vec::new);
    }
    let is_push = action == "push" && text(event, "/target/tag").is_some();
    let path = text(event, "/target/repository").filter(|_| is_push);
    // The pusher may know the registry by another host than the one in its own URLs.
    let hosts = [
        text(event, "/request/host").map(String::from),
        text(event, "/target/url").and_then(host_of),
    ];
    Some(
        hosts
            .iter()
            .flatten()
            .filter_map(|host| name(&format!("{host}/{}", path?)))
            .collect(),
    )
}

fn docker_hub(event: &Value) -> Option<Vec<Name>> {
    let path = text(event, "/repository/repo_name")?;
    Some(Vec::from_iter(name(&format!("docker.io/{path}"))))
}

fn harbor(event: &Value) -> Option<Vec<Name>> {
    let kind = event["type"].as_str()?;
    let data = event
        .get("event_data")
        .or(event.get("data").filter(|_| kind.starts_with("harbor.")))?;
    let is_push = matches!(kind, "PUSH_ARTIFACT" | "harbor.artifact.pushed");
    let resources = data["resources"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|_| is_push);
    Some(
        resources
            .filter_map(|resource| name(resource["resource_url"].as_str()?))
            .collect(),
    )
}

/// Its notifications of builds and scans have the same fields, but no `updated_tags`.
fn quay(event: &Value) -> Option<Vec<Name>> {
    let image = event["docker_url"].as_str()?;
    Some(Vec::from_iter(
        name(image).filter(|_| event["updated_tags"].is_array()),
    ))
}

/// An index's children come first, with a digest for a version.
fn gitea(event: &Value) -> Option<Vec<Name>> {
    let (kind, version) = (
        text(event, "/package/type")?,
        text(event, "/package/version").unwrap_or_default(),
    );
    let image = || {
        name(&format!(
            "{}/{}",
            host_of(text(event, "/package/html_url")?)?,
            owned_path(&event["package"])?
        ))
    };
    let is_push =
        event["action"] == "created" && kind == "container" && !version.starts_with("sha256:");
    Some(Vec::from_iter(image().filter(|_| is_push)))
}

/// GitHub may leave the tag out even of a tagged push.
fn github(event: &Value) -> Option<Vec<Name>> {
    let package = event.get("registry_package").or(event.get("package"))?;
    let kind = text(package, "/package_type")
        .unwrap_or_default()
        .to_lowercase();
    let url = text(package, "/package_version/package_url").unwrap_or("ghcr.io");
    let host = host_of(url).or_else(|| url.split('/').next().map(String::from))?;
    let is_push = matches!(text(event, "/action"), Some("published" | "updated"))
        && matches!(&*kind, "container" | "docker");
    let images = [
        name(url),
        owned_path(package).and_then(|path| name(&format!("{host}/{path}"))),
    ];
    Some(
        images
            .into_iter()
            .flatten()
            .filter(|image| is_push && image.host() == host)
            .collect(),
    )
}

fn ecr(event: &Value) -> Option<Vec<Name>> {
    let (kind, detail) = (event["detail-type"].as_str()?, &event["detail"]);
    let arrived = kind == "ECR Replication Action"
        || (kind == "ECR Image Action" && detail["action-type"] == "PUSH");
    let image = || {
        let (account, region) = (text(event, "/account")?, text(event, "/region")?);
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        name(&format!(
            "{account}.dkr.ecr.{region}.amazonaws.com{country}/{}",
            text(detail, "/repository-name")?
        ))
    };
    Some(Vec::from_iter(
        image().filter(|_| arrived && detail["result"] == "SUCCESS"),
    ))
}

fn artifact_registry(event: &Value) -> Option<Vec<Name>> {
    let data = text(event, "/message/data")?;
    let data = BASE64_STANDARD
        .decode(data)
        .or_else(|_| BASE64_URL_SAFE.decode(data))
        .ok()?;
    let change: Value = serde_json::from_slice(&data).ok()?;
    let image = text(&change, "/tag")
        .or(text(&change, "/digest"))
        .and_then(name);
    Some(Vec::from_iter(
        image.filter(|_| change["action"] == "INSERT"),
    ))
}

fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value
        .pointer(pointer)?
        .as_str()
        .filter(|text| !text.is_empty())
}

/// A forge shows an owner in the case that was typed, and serves its images in lower case.
fn owned_path(package: &Value) -> Option<String> {
    Some(
        format!(
            "{}/{}",
            text(package, "/owner/login")?,
            text(package, "/name")?
        )
        .to_lowercase(),
    )
}

fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(Url::has_host)?;
    Some(url[Position::BeforeHost..Position::AfterPort].into())
}

/// The name in a reference, whatever stands in the place of its tag or digest.
fn name(reference: &str) -> Option<Name> {
    let (start, last) = reference.split('@').next()?.rsplit_once('/')?;
    format!("{start}/{}", last.split(':').next()?).parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn images(event: &Value) -> String {
        match read(None, event.to_string().as_bytes()).unwrap() {
            Event::Push(hints) => hints
                .images
                .iter()
                .map(Name::as_str)
                .collect::<Vec<_>>()
                .join(" "),
            Event::Ignored(_) => String::new(),
        }
    }

    /// Checks a push, and then that each change to it makes it something to ignore.
    #[track_caller]
    fn check(push: Value, expected: &str, changes: &[(&str, Value)]) {
        assert_eq!(images(&push), expected);
        for (pointer, value) in changes {
            let mut other = push.clone();
            *other.pointer_mut(pointer).unwrap() = value.clone();
            assert_eq!(images(&other), "", "{other}");
        }
    }

    #[test]
    fn distribution_and_azure_count_only_tagged_pushes() {
        let target =
            json!({"repository": "app", "tag": "1", "url": "https://r.example/v2/app/manifests/1"});
        let push = json!({"action": "push", "target": target, "request": {"host": "inner:5000"}});
        let both = "inner:5000/app r.example/app";
        check(
            json!({"events": [{"action": "pull", "target": target}, push]}),
            both,
            &[("/events", json!([]))],
        );
        let changes = [
            ("/action", json!("pull")),
            ("/action", json!("chart_push")),
            ("/target/tag", Value::Null),
        ];
        check(push, both, &changes);
        check(json!({"action": "ping"}), "", &[]);
    }

    #[test]
    fn docker_hub_quay_and_a_plain_image_are_read() {
        let hub = json!({"push_data": {"tag": "1"}, "repository": {"repo_name": "acme/app"}, "callback_url": "x"});
        check(
            hub,
            "docker.io/acme/app",
            &[("/repository/repo_name", json!("../<x>"))],
        );
        let quay = json!({"repository": "acme/app", "docker_url": "quay.io/acme/app", "updated_tags": ["1"]});
        check(quay, "quay.io/acme/app", &[("/updated_tags", Value::Null)]);
        check(
            json!({"image": "nginx:1.27"}),
            "docker.io/library/nginx",
            &[],
        );
        check(
            json!({"image": "r.example:5000/app"}),
            "r.example:5000/app",
            &[],
        );
    }

    #[test]
    fn harbor_is_read_in_both_forms() {
        let data = |url| json!({"resources": [{"resource_url": url}], "repository": {"repo_full_name": "p/app"}});
        let default =
            json!({"type": "PUSH_ARTIFACT", "event_data": data("h.example:8443/p/app:1")});
        check(
            default,
            "h.example:8443/p/app",
            &[("/type", json!("PULL_ARTIFACT"))],
        );
        let cloud =
            json!({"type": "harbor.artifact.pushed", "data": data("h.example/p/app@sha256:0a")});
        check(
            cloud,
            "h.example/p/app",
            &[("/type", json!("harbor.artifact.pulled"))],
        );
    }

    #[test]
    fn packages_of_forges_are_read_in_lower_case() {
        let owner = json!({"login": "Acme"});
        for key in ["package", "registry_package"] {
            let version = json!({"package_url": "ghcr.io/Acme/team/app:"});
            let package = json!({"name": "team/app", "owner": owner, "package_type": "CONTAINER", "package_version": version});
            let changes = [
                ("/action", json!("deleted")),
                (&format!("/{key}/package_type"), json!("npm")),
            ];
            check(
                json!({"action": "published", key: package}),
                "ghcr.io/acme/team/app",
                &changes,
            );
        }
        let url = "https://git.example:3000/Acme/-/packages/container/app/1";
        let package = json!({"type": "container", "name": "app", "version": "1", "owner": owner, "html_url": url});
        let changes = [
            ("/action", json!("deleted")),
            ("/package/version", json!("sha256:0a")),
        ];
        check(
            json!({"action": "created", "package": package}),
            "git.example:3000/acme/app",
            &changes,
        );
    }

    #[test]
    fn the_clouds_need_no_tag() {
        let detail = json!({"action-type": "PUSH", "result": "SUCCESS", "repository-name": "a/b"});
        let ecr = json!({"detail-type": "ECR Image Action", "account": "123", "region": "eu-west-1", "detail": detail});
        let changes = [
            ("/detail/result", json!("FAILURE")),
            ("/detail/action-type", json!("DELETE")),
        ];
        check(ecr, "123.dkr.ecr.eu-west-1.amazonaws.com/a/b", &changes);
        let data = |action, key: &str, image| {
            json!(BASE64_STANDARD.encode(json!({"action": action, key: image}).to_string()))
        };
        for (key, image) in [
            ("tag", "us-docker.pkg.dev/p/r/app:1"),
            ("digest", "us-docker.pkg.dev/p/r/app@sha256:0a"),
        ] {
            let changes = [("/message/data", data("DELETE", key, image))];
            check(
                json!({"message": {"data": data("INSERT", key, image)}}),
                "us-docker.pkg.dev/p/r/app",
                &changes,
            );
        }
    }

    #[test]
    fn what_no_sender_writes_is_malformed() {
        let deep = "[".repeat(9999);
        for body in [
            "",
            "{",
            "[]",
            "null",
            "{}",
            r#"{"events": 1}"#,
            r#"{"image": "a b"}"#,
            r#"{"message": {"data": "!"}}"#,
            &deep,
        ] {
            assert!(
                matches!(read(None, body.as_bytes()), Err(Refusal::Malformed(_))),
                "{body}"
            );
        }
        assert!(matches!(read(Some("ping"), b"{}"), Ok(Event::Ignored(_))));
    }

    #[test]
    fn an_event_too_large_to_read_stands_for_every_image() {
        let event = json!({"image": "nginx", "padding": " ".repeat(LONGEST_PARSED)}).to_string();
        assert_eq!(
            read(None, event.as_bytes()),
            Ok(Event::Push(Hints::everything()))
        );
    }
}
