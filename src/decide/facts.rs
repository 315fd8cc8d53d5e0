//! What a decision may ask, and what is known so far.

use std::collections::HashMap;
use std::sync::Arc;

use super::tags::Listing;
use crate::config::signature::Signer;
use crate::failure::Failure;
use crate::image::{Details, Digest, Name, Tag, Variants};

/// An error is never "absent".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact<T> {
    Known(T),
    Absent,
    Unknown(Failure),
}

/// What is wrong with an image, if anything.
pub type Fault = Option<Arc<str>>;

/// The questions that must be answered before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct MissingFacts(pub Vec<Question>);

#[derive(Debug, Default)]
pub struct Facts(HashMap<Question, Answer>);

/// Defines each kind of question, its answer, and the method of [`Facts`] that looks it up or else asks for it.
macro_rules! questions {
    ($($(#[$doc:meta])* $kind:ident: $method:ident(name $(, $argument:ident: $type:ty)*) -> $fact:ty;)*) => {
        /// Something that only a registry knows about the image of this name.
        #[derive(Debug, Clone, PartialEq, Eq, Hash)]
        pub enum Question {
            $($(#[$doc])* $kind(Name $(, $type)*),)*
        }

        #[derive(Debug, Clone)]
        pub enum Answer {
            $($kind(Fact<$fact>),)*
        }

        impl Question {
            pub fn image(&self) -> &Name {
                match self {
                    $(Self::$kind(name, ..))|* => name,
                }
            }
        }

        impl Answer {
            /// Why the question got no answer, if it did not.
            pub fn failure(&self) -> Option<&Failure> {
                match self {
                    $(Self::$kind(Fact::Unknown(failure)))|* => Some(failure),
                    _ => None,
                }
            }
        }

        impl Facts {
            $($(#[$doc])* pub fn $method(&self, name: &Name $(, $argument: &$type)*) -> Result<&Fact<$fact>, MissingFacts> {
                let question = Question::$kind(name.clone() $(, $argument.clone())*);
                match self.0.get(&question) {
                    Some(Answer::$kind(fact)) => Ok(fact),
                    _ => Err(MissingFacts(vec![question])),
                }
            })*
        }
    };
}

questions! {
    /// Where does this tag point?
    Digest: digest(name, tag: Tag) -> Digest;
    /// Which tags are there? A list is whole, or unknown.
    Tags: tags(name) -> Arc<Listing>;
    /// Does the registry still hold this manifest?
    Presence: presence(name, digest: Digest) -> ();
    /// Is this a manifest, with every child there?
    Manifest: manifest(name, digest: Digest) -> Fault;
    /// Is every blob of it there?
    Layers: layers(name, digest: Digest) -> Fault;
    /// Which platforms' images does it stand for?
    Variants: variants(name, digest: Digest) -> Arc<Variants>;
    /// What is in this one platform's image?
    Details: details(name, digest: Digest) -> Arc<Details>;
    /// Has one of these keys signed it?
    Signature: signature(name, digest: Digest, signers: Arc<[Signer]>) -> Fault;
}

impl Facts {
    pub fn learn(&mut self, question: Question, answer: Answer) {
        self.0.insert(question, answer);
    }

    pub fn forget(&mut self, question: &Question) {
        self.0.remove(question);
    }
}

impl<T> Fact<T> {
    /// The value, or else the same lack as a fact of any type.
    pub fn known<U>(&self) -> Result<&T, Fact<U>> {
        match self {
            Self::Known(known) => Ok(known),
            Self::Absent => Err(Fact::Absent),
            Self::Unknown(error) => Err(Fact::Unknown(error.clone())),
        }
    }
}

impl MissingFacts {
    /// Every value, or else all that any of them needs, so that those questions are asked together.
    pub fn all<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut values, mut questions) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(Self(more)) => questions.extend(more),
            }
        }
        if questions.is_empty() {
            Ok(values)
        } else {
            Err(Self(questions))
        }
    }
}
