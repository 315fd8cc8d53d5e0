//! The push event of each kind of registry, which is recognised by the shape of its JSON.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde_json::Value;
use url::{Position, Url};

use crate::config::registry::EcrHost;
use crate::image::{KeepTag, Name};

/// Reads one registry's events. It returns `None` for an event in another format, and an empty list
/// for an event in its own format that is not the push of an image.
type FormatReader = fn(&Value) -> Option<Vec<Name>>;

/// The order matters: Gitea's event would pass for GitHub's.
const FORMAT_READERS: [FormatReader; 9] = [
    distribution,
    azure,
    docker_hub,
    harbor,
    quay,
    gitea,
    github,
    amazon_ecr,
    google_artifact_registry,
];

/// The images that an event says were pushed. `None` if no known registry writes such an event.
pub fn pushed_images(event: &Value) -> Option<Vec<Name>> {
    FORMAT_READERS.iter().find_map(|read| read(event))
}

/// CNCF Distribution, the reference registry, sends a list of events.
fn distribution(envelope: &Value) -> Option<Vec<Name>> {
    let events = envelope["events"].as_array()?;
    Some(events.iter().filter_map(azure).flatten().collect())
}

/// Azure sends one of Distribution's events, with no list around it.
fn azure(event: &Value) -> Option<Vec<Name>> {
    let action = event["action"].as_str()?;
    if action != "ping" && !event["target"].is_object() {
        return None;
    }
    // Layers and the children of an index are pushed without a tag.
    let has_tag = text_at(event, "/target/tag").is_some();
    let is_tagged_push = action == "push" && has_tag && !is_keep_tag(&event["target"]["tag"]);
    let mut images = Vec::new();
    if is_tagged_push && let Some(path) = text_at(event, "/target/repository") {
        // Whoever pushed may know the registry by another host than the one in its own URLs.
        let requested_host = text_at(event, "/request/host").map(String::from);
        let own_host = text_at(event, "/target/url").and_then(host_of);
        for host in [requested_host, own_host].into_iter().flatten() {
            images.extend(image_name(&format!("{host}/{path}")));
        }
    }
    Some(images)
}

fn docker_hub(event: &Value) -> Option<Vec<Name>> {
    let path = text_at(event, "/repository/repo_name")?;
    if is_keep_tag(&event["push_data"]["tag"]) {
        return Some(Vec::new());
    }
    let image = image_name(&format!("docker.io/{path}"));
    Some(Vec::from_iter(image))
}

/// Harbor has a format of its own, with `event_data`, and a CloudEvents one, with `data`.
///
/// A finished scan counts as a push, because Harbor can block an image until it is scanned.
fn harbor(event: &Value) -> Option<Vec<Name>> {
    let event_type = event["type"].as_str()?;
    let data = match event.get("event_data") {
        Some(data) => data,
        None if event_type.starts_with("harbor.") => event.get("data")?,
        None => return None,
    };
    let is_push = matches!(event_type, "PUSH_ARTIFACT" | "harbor.artifact.pushed");
    let is_scan = matches!(event_type, "SCANNING_COMPLETED" | "harbor.scan.completed");
    let mut images = Vec::new();
    if (is_push || is_scan)
        && let Some(resources) = data["resources"].as_array()
    {
        for resource in resources {
            if is_push && is_keep_tag(&resource["tag"]) {
                continue;
            }
            images.extend(resource["resource_url"].as_str().and_then(image_name));
        }
    }
    Some(images)
}

fn quay(event: &Value) -> Option<Vec<Name>> {
    let reference = event["docker_url"].as_str()?;
    // Quay's events about builds and scans have the same fields, except for `updated_tags`.
    let tags = event["updated_tags"].as_array();
    let is_push = tags.is_some_and(|tags| tags.is_empty() || !tags.iter().all(is_keep_tag));
    if !is_push {
        return Some(Vec::new());
    }
    Some(Vec::from_iter(image_name(reference)))
}

fn gitea(event: &Value) -> Option<Vec<Name>> {
    let package = &event["package"];
    let package_type = text_at(package, "/type")?;
    // The children of an index are announced first, each with its digest for a version.
    let version = text_at(package, "/version").unwrap_or_default();
    let is_tagged = !version.starts_with("sha256:") && !is_keep_tag(&package["version"]);
    let is_push = event["action"] == "created" && package_type == "container" && is_tagged;
    if !is_push {
        return Some(Vec::new());
    }
    let host = text_at(package, "/html_url").and_then(host_of);
    let image = host.and_then(|host| package_image(&host, package));
    Some(Vec::from_iter(image))
}

/// GitHub may leave the tag out even of a tagged push, so no tag is required.
fn github(event: &Value) -> Option<Vec<Name>> {
    let package = event.get("registry_package").or(event.get("package"))?;
    let package_type = text_at(package, "/package_type").unwrap_or_default();
    let is_image = matches!(package_type.to_lowercase().as_str(), "container" | "docker");
    let is_push = matches!(text_at(event, "/action"), Some("published" | "updated"));
    let tag = &package["package_version"]["container_metadata"]["tag"]["name"];
    if !is_image || !is_push || is_keep_tag(tag) {
        return Some(Vec::new());
    }
    // The `package_url` may be a URL or an image reference.
    let url = text_at(package, "/package_version/package_url").unwrap_or("ghcr.io");
    let before_slash = url.split('/').next().unwrap_or_default();
    let host = host_of(url).unwrap_or_else(|| before_slash.into());
    let mut images = Vec::new();
    images.extend(image_name(url));
    images.extend(package_image(&host, package));
    images.retain(|image| image.host() == host);
    Some(images)
}

/// ECR's events come through EventBridge. An image that was replicated counts as pushed.
fn amazon_ecr(event: &Value) -> Option<Vec<Name>> {
    let event_type = event["detail-type"].as_str()?;
    let detail = &event["detail"];
    let is_push = event_type == "ECR Image Action" && detail["action-type"] == "PUSH";
    let is_replication = event_type == "ECR Replication Action";
    let has_arrived = (is_push || is_replication) && detail["result"] == "SUCCESS";
    if !has_arrived || is_keep_tag(&detail["image-tag"]) {
        return Some(Vec::new());
    }
    Some(amazon_ecr_images(event).unwrap_or_default())
}

/// The event names no host, so this gives the image under each that its registry has.
fn amazon_ecr_images(event: &Value) -> Option<Vec<Name>> {
    let account = text_at(event, "/account")?;
    let region = text_at(event, "/region")?;
    let path = text_at(event, "/detail/repository-name")?;
    let hosts = EcrHost::names_of(account, region);
    let images = hosts
        .iter()
        .filter_map(|host| image_name(&format!("{host}/{path}")));
    Some(images.collect())
}

/// Artifact Registry's events come through Pub/Sub, which wraps them in base64.
fn google_artifact_registry(envelope: &Value) -> Option<Vec<Name>> {
    let encoded = text_at(envelope, "/message/data")?;
    let json = BASE64_STANDARD
        .decode(encoded)
        .or_else(|_| BASE64_URL_SAFE.decode(encoded))
        .ok()?;
    let event: Value = serde_json::from_slice(&json).ok()?;
    if event["action"] != "INSERT" || is_keep_tag(&event["tag"]) {
        return Some(Vec::new());
    }
    // Each of these two fields holds a whole reference.
    let reference = text_at(&event, "/tag").or(text_at(&event, "/digest"));
    Some(Vec::from_iter(reference.and_then(image_name)))
}

/// Whether the value is a keep-tag, or a reference that ends in one. tagpin has pushed that itself,
/// so it calls for no pass.
fn is_keep_tag(value: &Value) -> bool {
    let tag = value.as_str().and_then(|text| text.rsplit(':').next());
    tag.and_then(KeepTag::parse).is_some()
}

/// The string at a JSON pointer. `None` if it is missing, empty or not a string.
fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    let text = value.pointer(pointer)?.as_str();
    text.filter(|text| !text.is_empty())
}

/// The image of a forge's package. A forge shows the owner's name in the case that was typed, but
/// serves the images under a path in lower case.
fn package_image(host: &str, package: &Value) -> Option<Name> {
    let owner = text_at(package, "/owner/login")?;
    let name = text_at(package, "/name")?;
    let path = format!("{owner}/{name}").to_lowercase();
    image_name(&format!("{host}/{path}"))
}

/// A URL's host, with its port if it has one.
fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(Url::has_host)?;
    Some(url[Position::BeforeHost..Position::AfterPort].into())
}

/// The name in a reference that has a host. The tag and the digest need not be valid.
fn image_name(reference: &str) -> Option<Name> {
    let without_digest = reference.split('@').next()?;
    let (parent, last_part) = without_digest.rsplit_once('/')?;
    let without_tag = last_part.split(':').next()?;
    format!("{parent}/{without_tag}").parse().ok()
}
