//! Puts questions to the registries, once for all repositories that want the same answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::sync::OnceCell;

use super::ask_chart_repository::ListedChart;
use super::ask_registry::AnswerSource;
use crate::config::Config;
use crate::decide::{Answer, Question};
use crate::failure::Failure;
use crate::outside::helm::Helm;
use crate::outside::registry::Registries;
use crate::outside::sweep;

/// Lets the fact caches of all repositories share their requests to the registries. It keeps no
/// answer alive by itself: a request can be shared only while some fact cache holds it.
pub struct SharedAnswers {
    pub(super) registries: Arc<dyn AnswerSource>,
    /// The latest request for each question.
    requests: Mutex<HashMap<Arc<Question>, Weak<SharedRequest>>>,
    /// Fetches and renders charts, through the same registries.
    pub(super) helm: Arc<Helm>,
    pub(super) progress: ProgressBar,
}

/// One request for the answer to a question, under way or done. All who hold it get that answer.
pub struct SharedRequest {
    pub started: Instant,
    /// A chart repository's index that was fetched before this time does not serve the request.
    stale_before: Instant,
    answer: OnceCell<Answer>,
}

impl SharedRequest {
    /// Whether the request is done, and ended in an error that may end by itself.
    pub fn has_passing_failure(&self) -> bool {
        let failure = self.answer.get().and_then(Answer::failure);
        failure.is_some_and(Failure::is_passing)
    }
}

impl SharedAnswers {
    /// `progress` counts the requests and the renderings.
    pub fn new(config: &Config, registries: Arc<Registries>, progress: ProgressBar) -> Arc<Self> {
        let helm = Arc::new(Helm::new(Arc::clone(&registries), config.state_dir()));
        Self::of_source(registries, helm, progress)
    }

    pub(super) fn of_source(
        registries: Arc<dyn AnswerSource>,
        helm: Arc<Helm>,
        progress: ProgressBar,
    ) -> Arc<Self> {
        Arc::new(Self {
            registries,
            helm,
            requests: Mutex::default(),
            progress,
        })
    }

    /// The question's latest request, or a new one if that started before `stale_before`. Nothing
    /// is sent until [`Self::answer`] is called.
    pub(super) fn request(
        &self,
        question: &Arc<Question>,
        stale_before: Instant,
    ) -> Arc<SharedRequest> {
        let mut requests = self.lock_requests();
        if let Some(request) = requests.get(question).and_then(Weak::upgrade)
            && request.started >= stale_before
        {
            return request;
        }
        let request = Arc::new(SharedRequest {
            started: Instant::now(),
            stale_before,
            answer: OnceCell::new(),
        });
        sweep::make_room(&mut requests, |request| request.strong_count() > 0);
        requests.insert(Arc::clone(question), Arc::downgrade(&request));
        self.progress.set_message("Asking registries");
        self.progress.inc_length(1);
        request
    }

    /// The request's answer. The first caller asks the registry, and the others wait for it.
    pub(super) async fn answer(&self, question: &Question, request: &SharedRequest) -> Answer {
        let answer = request
            .answer
            .get_or_init(|| self.ask(question, request.stale_before))
            .await;
        answer.clone()
    }

    async fn ask(&self, question: &Question, stale_before: Instant) -> Answer {
        let answer = match question.image().in_http_repository() {
            Some((url, name)) => {
                let chart = ListedChart {
                    helm: &self.helm,
                    url,
                    name,
                    stale_before,
                };
                Box::pin(chart.ask(question)).await
            }
            None => self.registries.ask(question).await,
        };
        self.progress.inc(1);
        answer
    }

    fn lock_requests(&self) -> MutexGuard<'_, HashMap<Arc<Question>, Weak<SharedRequest>>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Mode;
    use crate::pass::registries;

    #[test]
    fn a_request_is_shared_while_it_is_held_and_does_not_pile_up_after() {
        let registries = registries(&Config::default(), Mode::Pin);
        let answers = SharedAnswers::new(&Config::default(), registries, ProgressBar::hidden());
        let start = Instant::now();
        let request = |number: usize| {
            let image = format!("app-{number}").parse().unwrap();
            answers.request(&Arc::new(Question::Tags(image)), start)
        };

        let held = request(0);
        for number in 1..1000 {
            request(number);
        }

        assert!(Arc::ptr_eq(&held, &request(0)));
        assert!(answers.lock_requests().len() < 10);
    }
}
