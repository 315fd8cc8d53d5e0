//! Writes the messages of tagpin's commits: a subject, a line for each site, and the trailers by
//! which later passes recognise the updates.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::text::{change, place};
use crate::config::commit_template::{Template, TemplateChange, TemplateContext, TemplateVersion};
use crate::decide::PlanEntry;
use crate::decide::gates::RETURN_REASON;
use crate::decide::health::HealthState;
use crate::history::{ObjectId, trailers};
use crate::image::Tag;
use crate::text::{counted, one_line};

/// A commit that tagpin made.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: ObjectId,
    pub subject: String,
    /// The files whose updates it has.
    pub paths: Arc<[Arc<str>]>,
}

/// The whole message of a commit that writes these entries. A `template` replaces the subject and
/// the body, but never the trailers.
pub fn message(entries: &[&PlanEntry], repository: &str, template: Option<&Template>) -> String {
    let mut message = match template {
        Some(_) => subject_and_body(&template_context(entries, repository), template),
        None => format!("{}\n\n{}", subject(entries), body(entries)),
    };
    let causes = entries
        .iter()
        .filter_map(|entry| entry.decision.rollback_cause.as_ref());
    let causes = BTreeSet::from_iter(causes);
    // The cause goes below the subject, whatever a template has made of the rest.
    for cause in &causes {
        let end_of_subject = message.find("\n\n").unwrap_or(message.len());
        message.insert_str(end_of_subject, &format!("\n\nThe rollout failed. {cause}"));
    }
    // Git reads trailers from the last paragraph alone, so ours must join a template's
    // `Signed-off-by`.
    let separator = if ends_with_trailers(&message) {
        "\n"
    } else {
        "\n\n"
    };
    message += separator;
    for image in written_images(entries) {
        message += &format!("{}: {image}\n", trailers::UPDATE);
        if !causes.is_empty() {
            message += &format!("{}: {image}\n", trailers::ROLLBACK);
        }
    }
    for image in failing_images(entries) {
        message += &format!("{}: {image}\n", trailers::FAILED);
    }
    message
}

/// Each image that the entries write, as `name:tag@digest`.
fn written_images(entries: &[&PlanEntry]) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for entry in entries {
        if let Some(image) = entry.image()
            && let Some(to) = &entry.decision.to
        {
            let name = image.name().as_str();
            images.insert(format!("{name}:{}@{}", to.tag.as_str(), to.digest.as_str()));
        }
    }
    images
}

/// What the entries replace, where that is failing in its cluster.
fn failing_images(entries: &[&PlanEntry]) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for entry in entries {
        if let Some(health) = &entry.decision.health
            && (health.is_crashing || health.state == HealthState::Failed)
            && let Some(image) = entry.image()
            && let Some(pin) = image.pin()
        {
            images.insert(format!("{}:{pin}", image.name()));
        }
    }
    images
}

/// The values that a template gets for a commit of these entries.
pub fn template_context<'a>(entries: &[&'a PlanEntry], repository: &'a str) -> TemplateContext<'a> {
    let changes: Vec<TemplateChange> = entries
        .iter()
        .filter_map(|entry| template_change(entry))
        .collect();
    TemplateContext {
        subject: subject(entries),
        body: body(entries),
        repository,
        images: written_images(entries),
        changes,
    }
}

/// Names the image if all the entries make the same update, and otherwise counts the updates.
/// Removing and renewing pins is mentioned only if nothing else is done.
pub fn subject(entries: &[&PlanEntry]) -> String {
    // A chart's upgrade speaks for the edits that come with it.
    let mut entries = entries.to_vec();
    if entries.iter().any(|entry| entry.companion_of.is_none()) {
        entries.retain(|entry| entry.companion_of.is_none());
    }
    let (upkeep, updates): (Vec<&PlanEntry>, Vec<&PlanEntry>) =
        entries.into_iter().partition(|entry| entry.is_upkeep());
    if updates.is_empty() && !upkeep.is_empty() {
        return subject_of_upkeep(&upkeep);
    }
    subject_of_updates(&updates)
}

fn subject_of_upkeep(entries: &[&PlanEntry]) -> String {
    let removals = entries.iter().filter(|one| one.site.is_to_be_removed());
    let verb = match removals.count() {
        0 => "Renew",
        count if count == entries.len() => "Remove",
        _ => "Renew or remove",
    };
    let labels: BTreeSet<String> = entries.iter().map(|entry| entry.label()).collect();
    match Vec::from_iter(labels).as_slice() {
        [label] => format!("{verb} the pin of {label}"),
        labels => format!("{verb} the pins of {}", counted(labels.len(), "image")),
    }
}

fn subject_of_updates(entries: &[&PlanEntry]) -> String {
    let verb = if entries.iter().all(|entry| entry.is_first_pin()) {
        "Pin"
    } else if entries.iter().all(|entry| entry.is_rollback()) {
        "Roll back"
    } else {
        "Update"
    };
    let mut targets = BTreeSet::new();
    for entry in entries {
        if let Some(image) = entry.image()
            && let Some(to) = &entry.decision.to
        {
            targets.insert((image.name(), to));
        }
    }
    let targets = Vec::from_iter(targets);
    let [(name, to)] = targets[..] else {
        let are_charts = entries
            .iter()
            .all(|entry| entry.site.chart_version().is_some());
        let images = counted(targets.len(), if are_charts { "chart" } else { "image" });
        return match shared_new_tag(entries) {
            Some(tag) => format!("{verb} {images} to {tag}"),
            None => format!("{verb} {images}"),
        };
    };
    let name = name.familiar();
    let mut images = entries.iter().filter_map(|entry| entry.image());
    let keeps_tag = images.all(|image| image.tag_or_latest() == to.tag);
    if entries.iter().any(|entry| is_return(entry)) {
        format!("Return {name}:{} to {}", to.tag, to.digest.short())
    } else if keeps_tag {
        format!("{verb} {name}:{} to {}", to.tag, to.digest.short())
    } else {
        format!("{verb} {name} to {}", to.tag)
    }
}

/// The tag to which the entries move together, if that is a new one for each.
fn shared_new_tag<'a>(entries: &[&'a PlanEntry]) -> Option<&'a Tag> {
    let tag = &entries.first()?.decision.to.as_ref()?.tag;
    for entry in entries {
        let is_new = entry.image()?.tag_or_latest() != *tag;
        if entry.moving_set().is_none() || !is_new || entry.decision.to.as_ref()?.tag != *tag {
            return None;
        }
    }
    Some(tag)
}

fn body(entries: &[&PlanEntry]) -> String {
    let mut body = String::new();
    for entry in entries {
        if !body.is_empty() {
            body.push('\n');
        }
        body += &body_line(entry);
    }
    body
}

fn body_line(entry: &PlanEntry) -> String {
    let line = format!("- {}: {}", place(entry), change(entry));
    if is_return(entry) {
        format!("{line}, {RETURN_REASON}")
    } else {
        line
    }
}

fn is_return(entry: &PlanEntry) -> bool {
    let decision = &entry.decision;
    decision
        .to
        .as_ref()
        .is_some_and(|to| decision.is_return(to))
}

/// The message without its trailers.
pub fn subject_and_body(context: &TemplateContext, template: Option<&Template>) -> String {
    if let Some(template) = template {
        match template.render(context) {
            Ok(text) => return text,
            // The template worked on a sample when the config was read. A failure on real values is
            // no reason to lose the update.
            Err(cause) => tracing::warn!("commit.message was not used: {cause}"),
        }
    }
    format!("{}\n\n{}", context.subject, context.body)
}

/// The entry's update as a template sees it. `None` if it has none.
fn template_change(entry: &PlanEntry) -> Option<TemplateChange<'_>> {
    let image = entry.image()?;
    let to = entry.decision.to.as_ref()?;
    Some(TemplateChange {
        image: image.name().as_str(),
        path: one_line(&entry.site.path).into_owned(),
        line: entry.site.line,
        from: TemplateVersion {
            tag: image.tag().map_or("", |tag| tag.as_str()),
            digest: image.digest().map_or("", |digest| digest.as_str()),
        },
        to: TemplateVersion {
            tag: to.tag.as_str(),
            digest: to.digest.as_str(),
        },
    })
}

fn ends_with_trailers(message: &str) -> bool {
    let Some((_, last_paragraph)) = message.rsplit_once("\n\n") else {
        return false;
    };
    last_paragraph.lines().all(is_trailer)
}

fn is_trailer(line: &str) -> bool {
    let Some((key, _)) = line.split_once(": ") else {
        return false;
    };
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '-')
}
