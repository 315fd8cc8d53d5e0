//! Puts questions to the registries, once for all repositories that want the same answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::policy::{Answer, Fact, Mode, Question};
use crate::registry::{self, Options, Registries, Verified};

pub struct Oracle {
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

impl Oracle {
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
        let shared = inquiries.get(question).and_then(Weak::upgrade).filter(|inquiry| inquiry.begun >= floor);
        shared.unwrap_or_else(|| {
            let inquiry = Arc::new(Inquiry { begun: Instant::now(), answer: OnceCell::new() });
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

    /// Drops the inquiries that no repository holds any more.
    pub(super) fn prune(&self) {
        self.inquiries().retain(|_, inquiry| inquiry.strong_count() > 0);
    }

    async fn ask(&self, question: &Question) -> Answer {
        match question {
            Question::Digest(name, tag) => Answer::Digest(fact(self.registries.digest(name, tag).await)),
            Question::Manifest(name, digest) => {
                Answer::Manifest(fact(self.registries.verify(name, digest).await.map(gap)))
            }
            Question::Presence(name, digest) => {
                Answer::Presence(fact(self.registries.exists(name, digest).await.map(|exists| exists.then_some(()))))
            }
            Question::Tags(..) => Answer::Tags(Fact::Unknown("not built yet".into())),
            Question::Layers(..) => Answer::Layers(Fact::Unknown("not built yet".into())),
            Question::Variants(..) => Answer::Variants(Fact::Unknown("not built yet".into())),
            Question::Details(..) => Answer::Details(Fact::Unknown("not built yet".into())),
            Question::Signature(..) => Answer::Signature(Fact::Unknown("not built yet".into())),
        }
    }

    fn inquiries(&self) -> MutexGuard<'_, HashMap<Question, Weak<Inquiry>>> {
        self.inquiries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fact<T>(result: Result<Option<T>, registry::Error>) -> Fact<T> {
    match result {
        Ok(Some(known)) => Fact::Known(known),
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
