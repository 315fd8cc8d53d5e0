//! What a decision may ask a registry, and the answers that are known so far.
//!
//! A decision never waits. `facts.digest(name, tag)?` gives the answer if it is there, and
//! otherwise returns the question. The planner asks the registry, and runs the decision again.

use std::collections::HashMap;
use std::sync::Arc;

use super::health::HealthBySite;
use super::tags::Listing;
use crate::config::signature::Demand;
use crate::failure::Failure;
use crate::image::{Authors, Details, Digest, Kind, Name, Sbom, Signers, Tag, Variants};

/// A registry's answer to one question.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact<T> {
    Known(T),
    /// The registry answered that there is no such thing.
    Absent,
    /// The request failed. That is never taken to mean that the thing is absent.
    Unknown(Failure),
}

impl<T> Fact<T> {
    /// Counts what the registry will never show as absent. This is for an image that is being
    /// replaced: one that a scanner has blocked must not keep its successor out.
    pub fn absent_if_lasting(&self) -> &Self {
        match self {
            Self::Unknown(error) if !error.is_passing() => &Self::Absent,
            fact => fact,
        }
    }
}

/// What a check found wrong with an image. `None` if the image passed.
pub type Fault = Option<Arc<str>>;

/// The questions that must be answered before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct MissingFacts(pub Vec<Question>);

/// The registries' answers so far. The pass fills it, and decisions read it through the methods
/// that `questions!` defines below.
#[derive(Debug, Default)]
pub struct Facts {
    answers: HashMap<Arc<Question>, Answer>,
    /// What the clusters said when the pass began. Only `run` asks them.
    pub health: HealthBySite,
    /// The same for the other repositories that sites are promoted from, by their names.
    pub health_of_sources: HashMap<String, HealthBySite>,
}

/// Gives the value of a known [`Fact`]. If the fact is absent or unknown, the enclosing function
/// returns `Ok` with a fact that is absent or unknown too.
macro_rules! known_or_return {
    ($fact:expr) => {
        match $fact {
            Fact::Known(value) => value,
            Fact::Absent => return Ok(Fact::Absent),
            Fact::Unknown(error) => return Ok(Fact::Unknown(error.clone())),
        }
    };
}
pub(super) use known_or_return;

/// Defines the kinds of question. The line `Digest: digest(name, tag: Tag) -> Digest;` gives:
///
/// - the variant `Question::Digest(Name, Tag)`;
/// - the variant `Answer::Digest(Fact<Digest>)`;
/// - the method `Facts::digest(&Name, &Tag) -> Result<&Fact<Digest>, MissingFacts>`.
macro_rules! questions {
    ($(
        $(#[$doc:meta])*
        $kind:ident: $method:ident(name $(, $argument:ident: $type:ty)*) -> $fact:ty;
    )*) => {
        /// Something that only a registry knows about the image of this name.
        #[derive(Debug, Clone, PartialEq, Eq, Hash)]
        pub enum Question {
            $($(#[$doc])* $kind(Name $(, $type)*),)*
        }

        /// The answer to the [`Question`] of the same name.
        #[derive(Debug, Clone)]
        pub enum Answer {
            $($kind(Fact<$fact>),)*
        }

        impl Question {
            /// The answer that there is no such thing.
            pub fn answer_absent(&self) -> Answer {
                match self {
                    $(Self::$kind(..) => Answer::$kind(Fact::Absent),)*
                }
            }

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
            $($(#[$doc])* pub fn $method(
                &self,
                name: &Name
                $(, $argument: &$type)*
            ) -> Result<&Fact<$fact>, MissingFacts> {
                let question = Question::$kind(name.clone() $(, $argument.clone())*);
                match self.answers.get(&question) {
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
    /// Which tags does the image have? The answer is the whole list, or else unknown.
    Tags: tags(name) -> Arc<Listing>;
    /// Does the registry still hold this manifest?
    Presence: presence(name, digest: Digest) -> ();
    /// Is this a manifest, with every child there?
    Manifest: manifest(name, digest: Digest) -> Fault;
    /// Is this an image, a chart or another artifact?
    Kind: kind(name, digest: Digest) -> Kind;
    /// The same, but an index is taken for an image, which spares the pull.
    LikelyKind: likely_kind(name, digest: Digest) -> Kind;
    /// Is every blob of this manifest there?
    Layers: layers(name, digest: Digest) -> Fault;
    /// Which platforms' images does this digest stand for?
    Variants: variants(name, digest: Digest) -> Arc<Variants>;
    /// What is in this one platform's image?
    Details: details(name, digest: Digest) -> Arc<Details>;
    /// Which packages are in this one platform's image of the pinned digest?
    Sbom: sbom(name, pinned: Digest, image: Digest) -> Arc<Sbom>;
    /// Is this digest signed as a gate demands?
    Signature: signature(name, digest: Digest, demand: Arc<Demand>) -> Fault;
    /// Who has signed this digest without a key?
    Signers: signers(name, digest: Digest) -> Arc<Signers>;
    /// Who has signed this digest or its provenance? No gate may depend on the answer.
    Authors: authors(name, digest: Digest) -> Arc<Authors>;
}

impl Facts {
    pub fn learn(&mut self, question: impl Into<Arc<Question>>, answer: Answer) {
        self.answers.insert(question.into(), answer);
    }

    pub fn forget(&mut self, question: &Question) {
        self.answers.remove(question);
    }
}

impl MissingFacts {
    /// Every value, or else the questions of all the lookups, so that those are asked together.
    pub fn all<T>(lookups: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut values = Vec::new();
        let mut questions = Vec::new();
        for lookup in lookups {
            match lookup {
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

    /// Like [`Self::all`], for exactly two lookups.
    pub fn both<T>(first: Result<T, Self>, second: Result<T, Self>) -> Result<(T, T), Self> {
        match (first, second) {
            (Ok(first), Ok(second)) => Ok((first, second)),
            (Err(missing), Ok(_)) | (Ok(_), Err(missing)) => Err(missing),
            (Err(Self(mut questions)), Err(Self(more))) => {
                questions.extend(more);
                Err(Self(questions))
            }
        }
    }
}
