//! What a person must know beside the imported policies. Each thing is said once, with all that it applies to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    NotImported,
    ToDo,
    NoEquivalent,
    Differs,
}

impl Kind {
    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::NotImported => "Not imported",
            Self::ToDo => "To do by hand",
            Self::NoEquivalent => "No equivalent",
            Self::Differs => "Will behave differently",
        }
    }
}

#[derive(Debug, Default)]
pub struct Notes(BTreeMap<(Kind, String), BTreeSet<String>>);

#[derive(Serialize)]
pub struct Note<'a> {
    pub kind: Kind,
    pub message: &'a str,
    pub subjects: &'a BTreeSet<String>,
}

impl Notes {
    pub(super) fn add(
        &mut self,
        kind: Kind,
        message: impl Into<String>,
        subject: impl Into<String>,
    ) {
        self.0
            .entry((kind, message.into()))
            .or_default()
            .insert(subject.into());
    }

    /// A note on the import as a whole.
    pub(super) fn add_general(&mut self, kind: Kind, message: &str) {
        self.0.entry((kind, message.into())).or_default();
    }

    pub fn listed(&self) -> Vec<Note<'_>> {
        self.0
            .iter()
            .map(|((kind, message), subjects)| Note {
                kind: *kind,
                message,
                subjects,
            })
            .collect()
    }
}
