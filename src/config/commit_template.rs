//! A repository's `commit.message`: a template for commit messages, and the values that it can use.

use std::collections::BTreeSet;
use std::str::FromStr;

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

/// The operator's own subject and body.
#[derive(Debug, Clone)]
pub struct Template(String);

parsed_from_text!(
    Template,
    "A Jinja template over `subject`, `body`, `repository`, `images` and `changes`."
);

/// What a template can use.
#[derive(Default, Serialize)]
pub struct Context<'a> {
    pub subject: String,
    pub body: String,
    pub repository: &'a str,
    pub images: BTreeSet<String>,
    pub changes: Vec<Change<'a>>,
}

#[derive(Default, Serialize)]
pub struct Change<'a> {
    pub image: &'a str,
    pub path: String,
    pub line: u32,
    pub from: Version<'a>,
    pub to: Version<'a>,
}

/// A part that is not there is empty.
#[derive(Default, Serialize)]
pub struct Version<'a> {
    pub tag: &'a str,
    pub digest: &'a str,
}

impl Template {
    pub fn render(&self, context: &Context) -> Result<String, String> {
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
        let sample = Context {
            subject,
            body,
            repository: "repository",
            images,
            changes: vec![Change::default()],
        };
        match template.render(&sample) {
            Ok(_) => Ok(template),
            Err(cause) => Err(format!(
                "this template does not work: {cause}; it is Jinja, over `subject`, `body`, `repository`, `images` and `changes`"
            )),
        }
    }
}
