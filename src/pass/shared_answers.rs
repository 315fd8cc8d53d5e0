//! Puts questions to the registries, once for all repositories that want the same answer.

use std::collections::HashMap;
use std::convert::identity;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::decide::tags::Listing;
use crate::decide::{Answer, Fact, Mode, Question};
use crate::outside::registry::{self, Options, Registries, Verified};
use crate::outside::sweep;

pub struct SharedAnswers {
    registries: Registries,
    inquiries: Mutex<HashMap<Question, Weak<Inquiry>>>,
    progress: ProgressBar,
}

/// One asking of a question, under way or done.
pub struct Inquiry {
    pub begun: Instant,
    answer: OnceCell<Answer>,
}

impl Inquiry {
    pub fn failed(&self) -> bool {
        self.answer.get().is_some_and(Answer::is_unknown)
    }
}

impl SharedAnswers {
    /// `progress` counts the questions.
    pub fn new(config: &Config, mode: Mode, progress: ProgressBar) -> Arc<Self> {
        let options = Options {
            ca_file: config.ca_file.clone(),
            cache_dir: config.state_dir(),
            guard_local_addresses: mode == Mode::Run,
        };
        Arc::new(Self {
            registries: Registries::new(&config.registries, options),
            inquiries: Mutex::default(),
            progress,
        })
    }

    pub fn registries(&self) -> &Registries {
        &self.registries
    }

    /// Joins an inquiry that began at `floor` or later, or else begins one.
    pub(super) fn inquiry(&self, question: &Question, floor: Instant) -> Arc<Inquiry> {
        let mut inquiries = self.inquiries();
        let shared = inquiries
            .get(question)
            .and_then(Weak::upgrade)
            .filter(|inquiry| inquiry.begun >= floor);
        shared.unwrap_or_else(|| {
            let inquiry = Arc::new(Inquiry {
                begun: Instant::now(),
                answer: OnceCell::new(),
            });
            sweep::make_room(&mut inquiries, |inquiry| inquiry.strong_count() > 0);
            inquiries.insert(question.clone(), Arc::downgrade(&inquiry));
            self.progress.inc_length(1);
            inquiry
        })
    }

    pub(super) async fn answer(&self, question: &Question, inquiry: &Inquiry) -> Answer {
        let ask = || async {
            let answer = self.ask(question).await;
            self.progress.inc(1);
            answer
        };
        inquiry.answer.get_or_init(ask).await.clone()
    }

    /// Thousands of these wait at once, most of them for a digest, so the rarer and larger futures are boxed.
    async fn ask(&self, question: &Question) -> Answer {
        let registries = &self.registries;
        match question {
            Question::Digest(name, tag) => {
                Answer::Digest(fact(registries.digest(name, tag).await, identity))
            }
            Question::Manifest(name, digest) => Answer::Manifest(fact(
                registries.verify(name, digest).await.map(gap),
                identity,
            )),
            Question::Presence(name, digest) => Answer::Presence(fact(
                registries
                    .exists(name, digest)
                    .await
                    .map(|held| held.then_some(())),
                identity,
            )),
            Question::Tags(name) => {
                Answer::Tags(fact(Box::pin(registries.tags(name)).await, |tags| {
                    Arc::new(Listing::new(tags))
                }))
            }
            Question::Layers(name, digest) => Answer::Layers(fact(
                Box::pin(registries.verify_layers(name, digest))
                    .await
                    .map(gap),
                identity,
            )),
            Question::Variants(name, digest) => Answer::Variants(fact(
                Box::pin(registries.variants(name, digest)).await,
                Arc::new,
            )),
            Question::Details(name, digest) => Answer::Details(fact(
                Box::pin(registries.details(name, digest)).await,
                Arc::new,
            )),
            Question::Signature(name, digest, signers) => {
                let fault = Box::pin(registries.signature_fault(name, digest, signers)).await;
                Answer::Signature(fact(fault.map(Some), |fault| fault.map(Arc::from)))
            }
        }
    }

    fn inquiries(&self) -> MutexGuard<'_, HashMap<Question, Weak<Inquiry>>> {
        self.inquiries
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn fact<Found, T>(
    result: Result<Option<Found>, registry::Error>,
    keep: impl FnOnce(Found) -> T,
) -> Fact<T> {
    match result {
        Ok(Some(known)) => Fact::Known(keep(known)),
        Ok(None) => Fact::Absent,
        Err(error) => Fact::Unknown(error.to_string().into()),
    }
}

fn gap(verified: Verified) -> Option<Option<Arc<str>>> {
    match verified {
        Verified::Whole => Some(None),
        Verified::Incomplete(missing) => Some(Some(missing.into())),
        Verified::Absent => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The future is never polled, so nothing is sent.
    #[test]
    fn a_queued_question_is_small_and_may_move_between_threads() {
        fn size(asking: impl Future + Send) -> usize {
            size_of_val(&asking)
        }
        let answers = SharedAnswers::new(&Config::default(), Mode::Pin, ProgressBar::hidden());
        let size = size(answers.ask(&Question::Tags("a.example/x".parse().unwrap())));
        assert!(size < 2048, "{size}");
    }

    #[test]
    fn an_inquiry_is_shared_while_it_is_held_and_does_not_pile_up_after() {
        let (answers, floor) = (
            SharedAnswers::new(&Config::default(), Mode::Pin, ProgressBar::hidden()),
            Instant::now(),
        );
        let ask = |number: usize| {
            answers.inquiry(
                &Question::Tags(format!("app-{number}").parse().unwrap()),
                floor,
            )
        };
        let held = ask(0);
        (1..1000).for_each(|number| drop(ask(number)));
        assert!(Arc::ptr_eq(&held, &ask(0)));
        assert!(answers.inquiries().len() < 10);
    }
}
