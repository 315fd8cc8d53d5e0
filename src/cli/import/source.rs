//! The files that an import reads, and the Kubernetes objects in them.

use super::notes::{NoteKind, Notes};
use crate::text::yaml::{self, Document, Node};

/// A YAML or JSON file of the checkout.
pub struct SourceFile {
    pub path: String,
    pub text: String,
    /// True if the file lies under a path that the user named. Only such files are imported; the
    /// others are read for the objects that these refer to.
    pub is_named: bool,
}

/// A source file with its YAML documents.
pub struct ParsedFile<'a> {
    pub file: &'a SourceFile,
    pub documents: Vec<Document<'a>>,
}

/// A Kubernetes object, with the file that holds it.
#[derive(Clone, Copy)]
pub struct SourceObject<'a> {
    pub file: &'a SourceFile,
    pub node: Node<'a>,
}

/// Parses each file that mentions one of `keywords`. A named file that does not parse gets a note.
pub fn parse<'a>(
    files: &'a [SourceFile],
    keywords: &[&str],
    notes: &mut Notes,
) -> Vec<ParsedFile<'a>> {
    let mut parsed = Vec::new();
    for file in files {
        if !mentions_any(&file.text, keywords) {
            continue;
        }
        match yaml::parse(&file.text) {
            Ok(documents) => parsed.push(ParsedFile { file, documents }),
            Err(error) if file.is_named => notes.add(
                NoteKind::NotImported,
                "This file is not plain YAML. If it is a template, render it and import the \
                 result.",
                format!("{}:{}", file.path, error.line),
            ),
            Err(_) => {}
        }
    }
    parsed
}

pub fn mentions_any(text: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| text.contains(keyword))
}

/// The objects of all the files, including the items of a `List`.
pub fn objects<'a>(files: &'a [ParsedFile]) -> Vec<SourceObject<'a>> {
    let mut objects = Vec::new();
    for ParsedFile { file, documents } in files {
        for root in documents.iter().map(Document::root) {
            objects.push(SourceObject { file, node: root });
            for item in items_of(root.get("items")) {
                objects.push(SourceObject { file, node: item });
            }
        }
    }
    objects
}

/// The items of a list that may be missing.
pub fn items_of<'a>(list: Option<Node<'a>>) -> impl Iterator<Item = Node<'a>> {
    list.into_iter().flat_map(Node::items)
}

impl<'a> SourceObject<'a> {
    pub fn kind(self) -> Option<&'a str> {
        self.node.text_at(&["kind"])
    }

    pub fn name(self) -> Option<&'a str> {
        self.node.text_at(&["metadata", "name"])
    }

    /// How a note names the object: `Kind name in path`.
    pub fn description(self) -> String {
        let kind = self.kind().unwrap_or("?");
        let name = self.name().unwrap_or("?");
        format!("{kind} {name} in {}", self.file.path)
    }
}
