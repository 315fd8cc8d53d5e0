//! Commit messages.

use std::collections::BTreeSet;
use std::str::FromStr;

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::config::parsed_from_text;
use crate::git::Id;
use crate::memory::TRAILER;
use crate::plan::Entry;
use crate::words::{counted, one_line};

/// A commit that tagpin made.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: Id,
    pub subject: String,
}

/// The operator's own subject and body.
#[derive(Debug, Clone)]
pub struct Template(String);

parsed_from_text!(Template, "A Jinja template over `subject`, `body`, `repository`, `images` and `changes`.");

/// What a template can use.
#[derive(Default, Serialize)]
struct Context<'a> {
    subject: String,
    body: String,
    repository: &'a str,
    images: BTreeSet<String>,
    changes: Vec<Change<'a>>,
}

#[derive(Default, Serialize)]
struct Change<'a> {
    image: &'a str,
    path: String,
    line: u32,
    from: Version<'a>,
    to: Version<'a>,
}

/// A part that is not there is empty.
#[derive(Default, Serialize)]
struct Version<'a> {
    tag: &'a str,
    digest: &'a str,
}

impl Template {
    fn render(&self, context: &Context) -> Result<String, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        match environment.render_str(&self.0, context) {
            Ok(text) if text.trim().is_empty() => Err("it gives an empty message".into()),
            Ok(text) => Ok(text.trim().into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let template = Self(text.into());
        let (subject, body, images) = ("subject".into(), "body".into(), ["image".into()].into());
        let sample = Context { subject, body, repository: "repository", images, changes: vec![Change::default()] };
        match template.render(&sample) {
            Ok(_) => Ok(template),
            Err(cause) => Err(format!(
                "this template does not work: {cause}; it is Jinja, over `subject`, `body`, `repository`, `images` and `changes`"
            )),
        }
    }
}

/// The whole message of a commit that writes these entries.
pub fn message(entries: &[&Entry], repository: &str, template: Option<&Template>) -> String {
    let changes = || entries.iter().filter_map(|entry| change(entry));
    let images = changes().map(|Change { image, to, .. }| format!("{image}:{}@{}", to.tag, to.digest)).collect();
    let line = |entry: &&Entry| format!("- {}: {}\n", super::text::place(entry), super::text::change(entry));
    let mut body: String = entries.iter().map(line).collect();
    body.pop();
    let mut context = Context { subject: subject(entries), body, repository, images, changes: Vec::new() };
    // It worked on a sample when the config was read; a failure on real values is no reason to lose the update.
    let custom = template.and_then(|template| {
        context.changes = changes().collect();
        template.render(&context).inspect_err(|cause| tracing::warn!("commit.message was not used: {cause}")).ok()
    });
    let text = custom.unwrap_or_else(|| format!("{}\n\n{}", context.subject, context.body));
    let trailers: String = context.images.iter().map(|image| format!("{TRAILER}: {image}\n")).collect();
    format!("{text}{}{trailers}", if ends_with_trailers(&text) { "\n" } else { "\n\n" })
}

/// Names the image, or counts them.
pub fn subject(entries: &[&Entry]) -> String {
    let verb = if entries.iter().all(|entry| entry.is_first_pin()) { "Pin" } else { "Update" };
    let targets = entries.iter().filter_map(|entry| Some((entry.image()?.name(), entry.decision.to.as_ref()?)));
    let targets: BTreeSet<_> = targets.collect();
    let Some((name, to)) = targets.first().filter(|_| targets.len() == 1) else {
        return format!("{verb} {}", counted(targets.len(), "image"));
    };
    if entries.iter().filter_map(|entry| entry.image()).all(|image| image.tag_or_latest() == to.tag) {
        format!("{verb} {}:{} to {}", name.familiar(), to.tag, to.digest.short())
    } else {
        format!("{verb} {} to {}", name.familiar(), to.tag)
    }
}

fn change(entry: &Entry) -> Option<Change<'_>> {
    let (image, to) = (entry.image()?, entry.decision.to.as_ref()?);
    Some(Change {
        image: image.name().as_str(),
        path: one_line(&entry.site.path).into_owned(),
        line: entry.site.line,
        from: Version {
            tag: image.tag().map_or("", |tag| tag.as_str()),
            digest: image.digest().map_or("", |digest| digest.as_str()),
        },
        to: Version { tag: to.tag.as_str(), digest: to.digest.as_str() },
    })
}

/// Git reads trailers from the last paragraph alone, so ours must join a template's `Signed-off-by`.
fn ends_with_trailers(text: &str) -> bool {
    let is_key =
        |key: &str| key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '-');
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| is_key(key));
    text.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer))
}
