//! Puts questions to the registries, once for all repositories that want the same answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::sync::OnceCell;

use super::ask_registry::AnswerSource;
use crate::decide::{Answer, Question};
use crate::failure::Failure;
use crate::outside::sweep;

pub struct SharedAnswers {
    source: Arc<dyn AnswerSource>,
    inquiries: Mutex<HashMap<Question, Weak<Inquiry>>>,
    progress: ProgressBar,
}

/// One asking of a question, under way or done.
pub struct Inquiry {
    pub begun: Instant,
    answer: OnceCell<Answer>,
}

impl Inquiry {
    pub fn has_passing_failure(&self) -> bool {
        self.answer
            .get()
            .and_then(Answer::failure)
            .is_some_and(Failure::is_passing)
    }
}

impl SharedAnswers {
    /// `progress` counts the questions.
    pub fn new(source: Arc<dyn AnswerSource>, progress: ProgressBar) -> Arc<Self> {
        Arc::new(Self {
            source,
            inquiries: Mutex::default(),
            progress,
        })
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
            let answer = self.source.ask(question).await;
            self.progress.inc(1);
            answer
        };
        inquiry.answer.get_or_init(ask).await.clone()
    }

    fn inquiries(&self) -> MutexGuard<'_, HashMap<Question, Weak<Inquiry>>> {
        self.inquiries
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::decide::Mode;
    use crate::pass::registries;

    #[test]
    fn an_inquiry_is_shared_while_it_is_held_and_does_not_pile_up_after() {
        let (answers, floor) = (
            SharedAnswers::new(
                registries(&Config::default(), Mode::Pin),
                ProgressBar::hidden(),
            ),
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
