//! Policies that take over from Flux's image automation or Argo CD Image Updater. Nothing here does I/O.

pub mod argocd;
mod command;
pub mod flux;
mod notes;
#[cfg(test)]
mod tests;

pub(super) use command::{Args, run};
use std::fmt;
use std::sync::Arc;

use notes::{Kind, Notes};
use serde_json::json;

use crate::config::policy::Policy;
use crate::text::one_line;
use crate::text::yaml::{self, Document, Node};

/// A YAML file of the tree.
pub struct File {
    pub path: String,
    pub text: String,
    /// It lies under a path that the user named. Other files are read only for what these refer to.
    pub is_named: bool,
}

/// It prints as a config, with the notes as comments.
#[derive(Default)]
pub struct Import {
    pub policies: Vec<Arc<Policy>>,
    pub notes: Notes,
}

impl Import {
    pub fn json(&self) -> serde_json::Value {
        json!({"version": 1, "policies": self.keys(), "notes": self.notes.listed()})
    }

    fn keys(&self) -> Vec<serde_yaml::Mapping> {
        self.policies.iter().map(|policy| policy.keys()).collect()
    }

    /// The documents of each file that mentions one of `words`. One that does not parse is noted.
    fn parse<'a>(
        &mut self,
        files: &'a [File],
        words: &[&str],
    ) -> Vec<(&'a File, Vec<Document<'a>>)> {
        let parsed = files.iter().filter(|file| words.iter().any(|word| file.text.contains(word))).filter_map(|file| {
            let documents = yaml::parse(&file.text);
            if let (Err(error), true) = (&documents, file.is_named) {
                let message = "This file is not plain YAML. If it is a template, render it and import the result.";
                self.notes.add(Kind::NotImported, message, format!("{}:{}", file.path, error.line));
            }
            Some((file, documents.ok()?))
        });
        parsed.collect()
    }
}

/// The objects of a file, those in a `List` too.
fn objects<'d>(documents: &'d [Document]) -> impl Iterator<Item = Node<'d>> {
    let with_items = |root: Node<'d>| {
        std::iter::once(root).chain(root.get("items").into_iter().flat_map(Node::items))
    };
    documents.iter().map(Document::root).flat_map(with_items)
}

/// `Kind name in path`.
fn subject(file: &File, object: Node) -> String {
    let [kind, name] =
        [&["kind"][..], &["metadata", "name"]].map(|keys| object.text_at(keys).unwrap_or("?"));
    format!("{kind} {name} in {}", file.path)
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut heading = None;
        for note in self.notes.listed() {
            if heading.replace(note.kind) != Some(note.kind) {
                writeln!(f, "# == {} ==\n#", note.kind.heading())?;
            }
            writeln!(f, "# {}", one_line(note.message))?;
            note.subjects
                .iter()
                .try_for_each(|subject| writeln!(f, "#   - {}", one_line(subject)))?;
            writeln!(f, "#")?;
        }
        let mut config = serde_yaml::Mapping::new();
        config.insert("version".into(), 1.into());
        config.insert("policies".into(), self.keys().into());
        f.write_str(&serde_yaml::to_string(&config).map_err(|_| fmt::Error)?)
    }
}
