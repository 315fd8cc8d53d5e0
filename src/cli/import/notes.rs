//! What the user must know beside the imported policies.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use crate::text::one_line;

/// The headings under which notes are printed, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NoteKind {
    NotImported,
    ToDo,
    NoEquivalent,
    Differs,
}

impl NoteKind {
    fn heading(self) -> &'static str {
        match self {
            Self::NotImported => "Not imported",
            Self::ToDo => "To do by hand",
            Self::NoEquivalent => "No equivalent",
            Self::Differs => "Will behave differently",
        }
    }
}

/// Collects the notes of one import. Each message is kept once, with all the subjects (policies,
/// objects or files) that it applies to.
#[derive(Debug, Default)]
pub struct Notes {
    subjects_by_message: BTreeMap<(NoteKind, String), BTreeSet<String>>,
}

#[derive(Serialize)]
pub struct Note<'a> {
    kind: NoteKind,
    message: &'a str,
    subjects: &'a BTreeSet<String>,
}

impl Notes {
    pub fn add(&mut self, kind: NoteKind, message: impl Display, subject: impl Into<String>) {
        let key = (kind, message.to_string());
        let subjects = self.subjects_by_message.entry(key).or_default();
        subjects.insert(subject.into());
    }

    /// Adds a note about the import as a whole, which has no subjects.
    pub fn add_general(&mut self, kind: NoteKind, message: &str) {
        let key = (kind, message.to_owned());
        self.subjects_by_message.entry(key).or_default();
    }

    pub fn count(&self) -> usize {
        self.subjects_by_message.len()
    }

    /// The notes by kind, and then by message.
    pub fn sorted(&self) -> Vec<Note<'_>> {
        self.subjects_by_message
            .iter()
            .map(|((kind, message), subjects)| Note {
                kind: *kind,
                message,
                subjects,
            })
            .collect()
    }
}

/// Prints the notes as YAML comments, under a heading for each kind.
impl Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous_kind = None;
        for note in self.sorted() {
            if previous_kind != Some(note.kind) {
                writeln!(f, "# == {} ==\n#", note.kind.heading())?;
                previous_kind = Some(note.kind);
            }
            writeln!(f, "# {}", one_line(note.message))?;
            for subject in note.subjects {
                writeln!(f, "#   - {}", one_line(subject))?;
            }
            writeln!(f, "#")?;
        }
        Ok(())
    }
}
