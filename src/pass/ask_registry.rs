//! Turns each question of `decide` into a call to the registry door, and the result into a fact.

use std::convert::identity;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;

use crate::config::Config;
use crate::decide::tags::Listing;
use crate::decide::{Answer, Fact, Mode, Question};
use crate::outside::registry::{self, Options, Registries, Verified};

/// Answers questions about images. That is the registries, or the simulation's registry in memory.
pub trait AnswerSource: Send + Sync {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;

    /// Lets the passwords that were rejected before this time be tried again.
    fn allow_logins_again(&self, _rejected_before: Instant) {}

    /// The registries themselves, for the steps that write to them. The simulation has none.
    fn door(&self) -> Option<&Registries> {
        None
    }
}

/// The registries of this config. Under `Mode::Run` a repository's files cannot make tagpin call a
/// local address.
pub fn registries(config: &Config, mode: Mode) -> Arc<Registries> {
    let options = Options {
        ca_file: config.ca_file.clone(),
        trusted_root: config.sigstore.as_ref().map(|own| own.trusted_root.clone()),
        cache_dir: config.state_dir(),
        guard_local_addresses: mode == Mode::Run,
    };
    Arc::new(Registries::new(&config.registries, options))
}

impl AnswerSource for Registries {
    fn door(&self) -> Option<&Registries> {
        Some(self)
    }

    fn allow_logins_again(&self, rejected_before: Instant) {
        self.forget_rejected_passwords(rejected_before);
    }

    /// Thousands of these wait at once, most of them for a digest. Each kind is boxed by itself, so
    /// that a small future does not take the room of the largest.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        match question {
            Question::Digest(name, tag) => {
                Box::pin(async { Answer::Digest(fact(self.digest(name, tag).await, identity)) })
            }
            Question::Tags(name) => Box::pin(async {
                Answer::Tags(fact(self.tags(name).await, |tags| {
                    Arc::new(Listing::new(tags))
                }))
            }),
            Question::Presence(name, digest) => Box::pin(async {
                let presence = self
                    .exists(name, digest)
                    .await
                    .map(|exists| exists.then_some(()));
                Answer::Presence(fact(presence, identity))
            }),
            Question::Manifest(name, digest) => {
                Box::pin(async { Answer::Manifest(missing_part(self.verify(name, digest).await)) })
            }
            Question::Kind(name, digest) => {
                Box::pin(async { Answer::Kind(fact(self.kind(name, digest).await, identity)) })
            }
            Question::LikelyKind(name, digest) => Box::pin(async {
                Answer::LikelyKind(fact(self.likely_kind(name, digest).await, identity))
            }),
            Question::Layers(name, digest) => Box::pin(async {
                Answer::Layers(missing_part(self.verify_layers(name, digest).await))
            }),
            Question::Variants(name, digest) => Box::pin(async {
                Answer::Variants(fact(self.variants(name, digest).await, Arc::new))
            }),
            Question::Details(name, digest) => Box::pin(async {
                Answer::Details(fact(self.details(name, digest).await, Arc::new))
            }),
            Question::Sbom(name, pinned, image) => Box::pin(async {
                Answer::Sbom(fact(self.sbom(name, pinned, image).await, Arc::new))
            }),
            Question::Signature(name, digest, demand) => Box::pin(async {
                Answer::Signature(match self.why_not_signed(name, digest, demand).await {
                    Ok(fault) => Fact::Known(fault.map(Arc::from)),
                    Err(error) => Fact::Unknown(error.into()),
                })
            }),
            Question::Signers(name, digest) => Box::pin(async {
                Answer::Signers(fact(self.signers(name, digest).await.map(Some), Arc::new))
            }),
            Question::Authors(name, digest) => Box::pin(async {
                Answer::Authors(fact(self.authors(name, digest).await.map(Some), Arc::new))
            }),
        }
    }
}

fn fact<Found, T>(
    result: Result<Option<Found>, registry::Error>,
    convert: impl FnOnce(Found) -> T,
) -> Fact<T> {
    match result {
        Ok(Some(found)) => Fact::Known(convert(found)),
        Ok(None) => Fact::Absent,
        Err(error) => Fact::Unknown(error.into()),
    }
}

/// The part of an image that the registry lacks, if there is one.
fn missing_part(result: Result<Verified, registry::Error>) -> Fact<Option<Arc<str>>> {
    match result {
        Ok(Verified::Whole) => Fact::Known(None),
        Ok(Verified::Incomplete(missing)) => Fact::Known(Some(missing.into())),
        Ok(Verified::Absent) => Fact::Absent,
        Err(error) => Fact::Unknown(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::digest;

    /// The futures are never polled, so nothing is sent.
    #[test]
    fn the_questions_that_queue_in_thousands_are_small() {
        let registries = registries(&Config::default(), Mode::Pin);
        let name: crate::image::Name = "a.example/x".parse().unwrap();
        for question in [
            Question::Digest(name.clone(), "1".parse().unwrap()),
            Question::Presence(name.clone(), digest("a")),
            Question::Manifest(name, digest("a")),
        ] {
            let size = size_of_val(&*registries.ask(&question));
            assert!(size < 2048, "{question:?} takes {size}");
        }
    }
}
