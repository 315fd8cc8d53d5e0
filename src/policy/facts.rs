//! What a decision may ask, and what is known so far.

use std::collections::HashMap;
use std::sync::Arc;

use crate::image::{Digest, Name, Tag};

/// Something that only the outside world knows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Question {
    /// Where does this tag point?
    Digest(Name, Tag),
    /// Is this a manifest, and is every child of it there?
    Manifest(Name, Digest),
}

/// An error is never "absent".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact<T> {
    Known(T),
    Absent,
    Unknown(Arc<str>),
}

#[derive(Debug, Clone)]
pub enum Answer {
    Digest(Fact<Digest>),
    /// What is missing from an image, if anything.
    Gap(Fact<Option<Arc<str>>>),
}

/// The questions that must be answered before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct Need(pub Vec<Question>);

#[derive(Debug, Default)]
pub struct Facts(HashMap<Question, Answer>);

impl Question {
    pub fn image(&self) -> &Name {
        match self {
            Self::Digest(name, _) | Self::Manifest(name, _) => name,
        }
    }
}

impl Answer {
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Digest(Fact::Unknown(_)) | Self::Gap(Fact::Unknown(_)))
    }
}

/// Defines the method that looks up one kind of fact, or else asks for it.
macro_rules! lookup {
    ($method:ident($($argument:ident: $type:ty),*), $question:ident, $answer:ident -> $fact:ty) => {
        pub fn $method(&self, $($argument: &$type),*) -> Result<&Fact<$fact>, Need> {
            let question = Question::$question($($argument.clone()),*);
            match self.0.get(&question) {
                Some(Answer::$answer(fact)) => Ok(fact),
                _ => Err(Need(vec![question])),
            }
        }
    };
}

impl Facts {
    lookup!(digest(name: Name, tag: Tag), Digest, Digest -> Digest);
    lookup!(manifest(name: Name, digest: Digest), Manifest, Gap -> Option<Arc<str>>);

    pub fn learn(&mut self, question: Question, answer: Answer) {
        self.0.insert(question, answer);
    }

    pub fn forget(&mut self, question: &Question) {
        self.0.remove(question);
    }
}
