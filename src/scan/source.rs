//! A file as the formats see it: its path, its text, and one YAML parse that all of them share.

use std::cell::OnceCell;
use std::sync::Arc;

use memchr::memmem;

use super::{Role, paths};
use crate::text::yaml::{self, Document, Node};

/// The file that is being scanned, which every format's reader is given.
///
/// It is parsed as YAML at most once, and only on demand. A reader first asks whether the text
/// [`mentions`](Self::mentions) one of its keywords, which spares most files the parse.
pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub role: Option<&'a Arc<Role>>,
    parsed: OnceCell<Result<Vec<Document<'a>>, yaml::Error>>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            role: None,
            parsed: OnceCell::new(),
        }
    }

    /// Whether `word` occurs anywhere in the text.
    pub fn mentions(&self, word: &str) -> bool {
        memmem::find(self.text.as_bytes(), word.as_bytes()).is_some()
    }

    pub fn mentions_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.mentions(word))
    }

    /// Whether the text has `image` or `Image`, as a word or as a part of one.
    pub fn mentions_image(&self) -> bool {
        self.mentions_any(&["image", "Image"])
    }

    /// Whether `key` might be a key of a map here: it starts a word, and a colon follows it.
    pub fn mentions_key(&self, key: &str) -> bool {
        memmem::find_iter(self.text.as_bytes(), key).any(|start| self.is_key_at(start, key))
    }

    pub fn mentions_any_key(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.mentions_key(key))
    }

    /// The file's documents. There are none if any of them does not parse.
    pub fn documents(&self) -> &[Document<'a>] {
        self.parse().as_deref().unwrap_or_default()
    }

    /// The root of each document.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents().iter().map(Document::root)
    }

    /// The file's documents if it has been parsed already, and else none.
    pub fn documents_if_parsed(&self) -> &[Document<'a>] {
        match self.parsed.get() {
            Some(Ok(documents)) => documents,
            _ => &[],
        }
    }

    pub fn parses(&self) -> bool {
        self.parse().is_ok()
    }

    /// Why the file does not parse. `None` if it parses, or if it cannot be hiding an image.
    pub fn parse_error(&self) -> Option<&yaml::Error> {
        if !self.may_hold_image() {
            return None;
        }
        self.parse().as_ref().err()
    }

    /// Whether SOPS has encrypted the file. A file that has not been parsed is judged by the line
    /// that SOPS adds to a dotenv file.
    pub fn is_encrypted(&self) -> bool {
        match self.parsed.get() {
            Some(Ok(documents)) => has_sops_signature(documents),
            _ => self.mentions("\nsops_mac="),
        }
    }

    fn is_key_at(&self, start: usize, key: &str) -> bool {
        let before = self.text.get(..start).unwrap_or_default();
        if before.ends_with(char::is_alphanumeric) {
            return false;
        }
        let after = self.text.get(start + key.len()..).unwrap_or_default();
        let after_quote = after.trim_start_matches(['"', '\'']);
        after_quote.trim_start().starts_with(':')
    }

    fn may_hold_image(&self) -> bool {
        const MANIFEST_KEYS: [&str; 4] = [
            "apiVersion",
            "containers",
            "containerDefinitions",
            "ContainerDefinitions",
        ];
        if paths::is_yaml(self.path) {
            // An object that deploys a chart runs images, whether or not it names any.
            let is_application = self.mentions("argoproj.io/") && self.mentions_key("helm");
            let deploys_chart = is_application || self.mentions("helm.toolkit.fluxcd.io/");
            return self.mentions_image() || deploys_chart;
        }
        // Many files that are named `.json` have comments and are no manifests.
        let is_wanted_by_a_format = self.parsed.get().is_some();
        is_wanted_by_a_format
            && self.mentions_any_key(&["image", "Image"])
            && self.mentions_any_key(&MANIFEST_KEYS)
    }

    fn parse(&self) -> &Result<Vec<Document<'a>>, yaml::Error> {
        self.parsed.get_or_init(|| yaml::parse(self.text))
    }
}

/// Whether SOPS has signed the file that has these documents.
pub fn has_sops_signature(documents: &[Document]) -> bool {
    let has_metadata = |document: &Document| document.root().at(&["sops", "mac"]).is_some();
    documents.iter().any(has_metadata)
}
