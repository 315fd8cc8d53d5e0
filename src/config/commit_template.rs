//! A repository's `commit.message`: a template for commit messages, and the values that it can use.

use std::collections::BTreeSet;
use std::str::FromStr;

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

/// A Jinja template that replaces the subject and body of tagpin's commits. It is tried on sample
/// values when the config is read, so that a mistake in it shows before the first commit.
#[derive(Debug, Clone)]
pub struct Template(String);

parsed_from_text!(
    Template,
    "A Jinja template over `subject`, `body`, `repository`, `images` and `changes`."
);

/// The values that a template can use. Users write these field names in their templates.
#[derive(Default, Serialize)]
pub struct TemplateContext<'a> {
    /// The subject that tagpin would write without a template.
    pub subject: String,
    /// The body that tagpin would write without a template.
    pub body: String,
    /// The repository's name in the config.
    pub repository: &'a str,
    /// Each image that the commit writes, as `name:tag@digest`.
    pub images: BTreeSet<String>,
    pub changes: Vec<TemplateChange<'a>>,
}

/// One image reference that the commit rewrites.
#[derive(Default, Serialize)]
pub struct TemplateChange<'a> {
    pub image: &'a str,
    pub path: String,
    pub line: u32,
    pub from: TemplateVersion<'a>,
    pub to: TemplateVersion<'a>,
}

/// The tag and digest of a reference before or after the commit. A missing one is empty.
#[derive(Default, Serialize)]
pub struct TemplateVersion<'a> {
    pub tag: &'a str,
    pub digest: &'a str,
}

/// Why a template gives no commit message.
#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("{source}")]
    Jinja { source: minijinja::Error },
    #[error("it gives an empty message")]
    Empty,
}

/// A template that failed on the sample values.
#[derive(Debug, thiserror::Error)]
#[error(
    "this template does not work: {source}; \
     it is Jinja, over `subject`, `body`, `repository`, `images` and `changes`"
)]
pub struct TemplateError {
    source: RenderError,
}

impl Template {
    /// The commit message, without white space around it. Using an unknown value is an error.
    pub fn render(&self, context: &TemplateContext) -> Result<String, RenderError> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let rendered = environment
            .render_str(&self.0, context)
            .map_err(|source| RenderError::Jinja { source })?;
        let message = rendered.trim();
        if message.is_empty() {
            return Err(RenderError::Empty);
        }
        Ok(message.into())
    }
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, TemplateError> {
        let template = Self(text.into());
        let sample = TemplateContext {
            subject: "subject".into(),
            body: "body".into(),
            repository: "repository",
            images: BTreeSet::from(["image".into()]),
            changes: vec![TemplateChange::default()],
        };
        match template.render(&sample) {
            Ok(_) => Ok(template),
            Err(source) => Err(TemplateError { source }),
        }
    }
}
