//! A file as the formats see it.

use std::cell::OnceCell;

use memchr::memmem;

use super::STREAM;
use crate::text::yaml::{self, Document, Node};

/// A file's path and text. It is parsed as YAML at most once, and only on demand.
pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    parsed: OnceCell<Result<Vec<Document<'a>>, yaml::Error>>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            parsed: OnceCell::new(),
        }
    }

    /// A quick test that spares most files the parse.
    pub fn mentions(&self, word: &str) -> bool {
        memmem::find(self.text.as_bytes(), word.as_bytes()).is_some()
    }

    /// Whether `key` might be a key of a map here.
    pub fn mentions_key(&self, key: &str) -> bool {
        memmem::find_iter(self.text.as_bytes(), key).any(|at| {
            let before = self.text.get(..at).unwrap_or_default();
            let after = self.text.get(at + key.len()..).unwrap_or_default();
            !before.ends_with(char::is_alphanumeric)
                && after
                    .trim_start_matches(['"', '\''])
                    .trim_start()
                    .starts_with(':')
        })
    }

    /// The file's documents; none if any of them does not parse.
    pub fn documents(&self) -> &[Document<'a>] {
        self.parse().as_deref().unwrap_or_default()
    }

    /// The root of each document.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents().iter().map(Document::root)
    }

    /// The file's documents if a format has asked for them, and else none.
    pub fn documents_if_parsed(&self) -> &[Document<'a>] {
        match self.parsed.get() {
            Some(Ok(documents)) => documents,
            _ => &[],
        }
    }

    pub fn parses(&self) -> bool {
        self.parse().is_ok()
    }

    /// Why the file does not parse, if that might hide an image.
    pub fn failure(&self) -> Option<&yaml::Error> {
        let matters = if is_yaml(self.path) {
            self.mentions("image") || self.mentions("Image")
        } else {
            // Much that is named `.json` has comments and is no manifest.
            let mentions_any = |keys: &[&str]| keys.iter().any(|key| self.mentions_key(key));
            self.parsed.get().is_some()
                && mentions_any(&["image", "Image"])
                && mentions_any(&[
                    "apiVersion",
                    "containers",
                    "containerDefinitions",
                    "ContainerDefinitions",
                ])
        };
        matters.then(|| self.parse().as_ref().err()).flatten()
    }

    /// Whether a format has read documents that SOPS encrypted.
    pub fn is_encrypted(&self) -> bool {
        let has_metadata = |document: &Document| document.root().at(&["sops", "mac"]).is_some();
        match self.parsed.get() {
            Some(Ok(documents)) => documents.iter().any(has_metadata),
            _ => self.mentions("\nsops_mac="),
        }
    }

    fn parse(&self) -> &Result<Vec<Document<'a>>, yaml::Error> {
        self.parsed.get_or_init(|| yaml::parse(self.text))
    }
}

pub fn is_yaml(path: &str) -> bool {
    path == STREAM
        || has_extension(path, "yaml")
        || has_extension(path, "yml")
        || file_name(path) == "Kustomization"
}

pub fn is_yaml_or_json(path: &str) -> bool {
    is_yaml(path) || has_extension(path, "json")
}

pub fn has_extension(path: &str, extension: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, found)| found.eq_ignore_ascii_case(extension))
}

/// `extensions` are separated by blanks.
pub fn has_any_extension(path: &str, extensions: &str) -> bool {
    let found = file_name(path).rsplit_once('.');
    found.is_some_and(|(_, found)| {
        extensions
            .split_ascii_whitespace()
            .any(|it| it.eq_ignore_ascii_case(found))
    })
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The path that `relative` leads to from `folder`.
pub fn joined(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// A YAML file's name in lower case, without its extension.
pub fn yaml_stem(path: &str) -> Option<String> {
    let name = file_name(path);
    is_yaml(path).then(|| {
        name.rsplit_once('.')
            .map_or(name, |(stem, _)| stem)
            .to_ascii_lowercase()
    })
}
