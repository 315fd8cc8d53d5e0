//! Commit messages.

use std::collections::BTreeSet;

use crate::config::commit_template::{Template, TemplateChange, TemplateContext, TemplateVersion};
use crate::decide::PlanEntry;
use crate::history::ObjectId;
use crate::history::trailers;
use crate::text::{counted, one_line};

/// A commit that tagpin made.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: ObjectId,
    pub subject: String,
}

/// The whole message of a commit that writes these entries.
pub fn message(entries: &[&PlanEntry], repository: &str, template: Option<&Template>) -> String {
    let changes = || entries.iter().filter_map(|entry| change(entry));
    let images = changes()
        .map(|TemplateChange { image, to, .. }| format!("{image}:{}@{}", to.tag, to.digest))
        .collect();
    let line = |entry: &&PlanEntry| {
        format!(
            "- {}: {}\n",
            super::text::place(entry),
            super::text::change(entry)
        )
    };
    let mut body: String = entries.iter().map(line).collect();
    body.pop();
    let mut context = TemplateContext {
        subject: subject(entries),
        body,
        repository,
        images,
        changes: Vec::new(),
    };
    // It worked on a sample when the config was read; a failure on real values is no reason to lose the update.
    let custom = template.and_then(|template| {
        context.changes = changes().collect();
        template
            .render(&context)
            .inspect_err(|cause| tracing::warn!("commit.message was not used: {cause}"))
            .ok()
    });
    let text = custom.unwrap_or_else(|| format!("{}\n\n{}", context.subject, context.body));
    let trailers: String = context
        .images
        .iter()
        .map(|image| format!("{}: {image}\n", trailers::UPDATE))
        .collect();
    format!(
        "{text}{}{trailers}",
        if ends_with_trailers(&text) {
            "\n"
        } else {
            "\n\n"
        }
    )
}

/// Names the image, or counts them.
pub fn subject(entries: &[&PlanEntry]) -> String {
    let verb = if entries.iter().all(|entry| entry.is_first_pin()) {
        "Pin"
    } else {
        "Update"
    };
    let targets = entries
        .iter()
        .filter_map(|entry| Some((entry.image()?.name(), entry.decision.to.as_ref()?)));
    let targets: BTreeSet<_> = targets.collect();
    let Some((name, to)) = targets.first().filter(|_| targets.len() == 1) else {
        return format!("{verb} {}", counted(targets.len(), "image"));
    };
    if entries
        .iter()
        .filter_map(|entry| entry.image())
        .all(|image| image.tag_or_latest() == to.tag)
    {
        format!(
            "{verb} {}:{} to {}",
            name.familiar(),
            to.tag,
            to.digest.short()
        )
    } else {
        format!("{verb} {} to {}", name.familiar(), to.tag)
    }
}

fn change(entry: &PlanEntry) -> Option<TemplateChange<'_>> {
    let (image, to) = (entry.image()?, entry.decision.to.as_ref()?);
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

/// Git reads trailers from the last paragraph alone, so ours must join a template's `Signed-off-by`.
fn ends_with_trailers(text: &str) -> bool {
    let is_key = |key: &str| {
        key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| is_key(key));
    text.rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer))
}
