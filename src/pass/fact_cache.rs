//! Keeps what the registries have told one repository, and forgets it when it goes stale.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::render::Renderer;
use super::shared_answers::{SharedAnswers, SharedRequest};
use crate::decide::health::HealthBySite;
use crate::decide::{Answer, Facts, Question};
use crate::image::Name;

/// Which facts a pass must learn again.
#[derive(Debug, Clone)]
pub enum Expiry {
    /// All that were asked for before this time.
    All(Instant),
    /// Those about these images that were asked for before this time.
    Images(HashSet<Name>, Instant),
    /// Those about any image for which a request ended in an error that may have passed by now.
    PassingFailures,
}

/// The facts on which one repository's decisions rest. Its worker keeps it from pass to pass and
/// expires parts of it, and `answering` adds the facts that are missing.
pub struct FactCache {
    shared_answers: Arc<SharedAnswers>,
    facts: Facts,
    /// The request that gave each fact. While it is held here, other repositories can share its
    /// answer.
    requests: HashMap<Arc<Question>, Arc<SharedRequest>>,
    /// The answer to a request that started before this time is stale.
    stale_before: Instant,
    /// The same for single images. The later of the two times counts.
    stale_before_by_image: HashMap<Name, Instant>,
    /// The same for what a chart's repository said.
    charts_stale_before: Instant,
}

/// An answered question, which [`FactCache::ask`] returns and [`FactCache::learn`] takes.
pub struct AnsweredQuestion {
    pub question: Arc<Question>,
    answer: Answer,
    request: Arc<SharedRequest>,
}

impl FactCache {
    /// An empty cache, which accepts no answer that was asked for before this call.
    pub fn new(shared_answers: Arc<SharedAnswers>) -> Self {
        Self {
            shared_answers,
            facts: Facts::default(),
            requests: HashMap::new(),
            stale_before: Instant::now(),
            stale_before_by_image: HashMap::new(),
            charts_stale_before: Instant::now(),
        }
    }

    pub(super) fn shared_answers(&self) -> &Arc<SharedAnswers> {
        &self.shared_answers
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Renders charts, and asks their repositories as often as this cache asks about images.
    pub fn renderer(&self) -> Renderer {
        Renderer {
            helm: Arc::clone(&self.shared_answers.helm),
            stale_before: self.charts_stale_before,
            progress: self.shared_answers.progress.clone(),
        }
    }

    /// The images about which the cache has a fact.
    pub fn images(&self) -> HashSet<Name> {
        self.requests
            .keys()
            .map(|question| question.image().clone())
            .collect()
    }

    /// Whether any fact is an error that may end by itself.
    pub fn has_passing_failures(&self) -> bool {
        self.requests
            .values()
            .any(|request| request.has_passing_failure())
    }

    /// Forgets the facts that `expiry` names.
    pub fn expire(&mut self, expiry: &Expiry) {
        // The schedule and webhooks give a rejected password another try. An early retry does not.
        if let Expiry::All(time) | Expiry::Images(_, time) = expiry {
            self.shared_answers.registries.allow_logins_again(*time);
        }
        match expiry {
            Expiry::All(time) => {
                self.stale_before = *time;
                self.charts_stale_before = *time;
                self.stale_before_by_image
                    .retain(|_, of_image| *of_image > *time);
            }
            Expiry::Images(images, time) => self.mark_stale_before(images, *time),
            Expiry::PassingFailures => {
                for (question, request) in &self.requests {
                    if request.has_passing_failure() {
                        self.stale_before_by_image
                            .insert(question.image().clone(), Instant::now());
                    }
                }
            }
        }
        self.forget_stale();
    }

    /// Has the repositories of charts asked again.
    pub fn expire_charts(&mut self) {
        self.charts_stale_before = Instant::now();
    }

    /// Forgets the facts about these images that were asked for before `time`. Returns true if
    /// there were any.
    pub fn forget_older_than(&mut self, images: &HashSet<&Name>, time: Instant) -> bool {
        if images.is_empty() {
            return false;
        }
        self.mark_stale_before(images.iter().copied(), time);
        self.forget_stale()
    }

    /// Asks a registry, or shares another repository's request if that is not stale. The future
    /// does not borrow the cache, so many can run while the cache learns their answers.
    pub fn ask(&self, question: Question) -> impl Future<Output = AnsweredQuestion> + use<> {
        // Three maps will have the question as a key, and they share this one copy.
        let question = Arc::new(question);
        let request = self
            .shared_answers
            .request(&question, self.stale_before_for(&question));
        let shared_answers = Arc::clone(&self.shared_answers);
        async move {
            let answer = shared_answers.answer(&question, &request).await;
            AnsweredQuestion {
                question,
                answer,
                request,
            }
        }
    }

    pub fn learn(&mut self, answered: AnsweredQuestion) {
        self.facts
            .learn(Arc::clone(&answered.question), answered.answer);
        self.requests.insert(answered.question, answered.request);
    }

    /// Replaces all that the clusters have said.
    pub fn learn_health(&mut self, own: HealthBySite, of_sources: HashMap<String, HealthBySite>) {
        self.facts.health = own;
        self.facts.health_of_sources = of_sources;
    }

    fn mark_stale_before<'a>(&mut self, images: impl IntoIterator<Item = &'a Name>, time: Instant) {
        for image in images {
            let stale_before = self
                .stale_before_by_image
                .entry(image.clone())
                .or_insert(time);
            *stale_before = time.max(*stale_before);
        }
    }

    fn stale_before_for(&self, question: &Question) -> Instant {
        match self.stale_before_by_image.get(question.image()) {
            Some(of_image) => self.stale_before.max(*of_image),
            None => self.stale_before,
        }
    }

    /// Returns true if any fact was stale.
    fn forget_stale(&mut self) -> bool {
        let mut stale = Vec::new();
        for (question, request) in &self.requests {
            if request.started < self.stale_before_for(question) {
                stale.push(Arc::clone(question));
            }
        }
        for question in &stale {
            self.requests.remove(question);
            self.facts.forget(question);
        }
        !stale.is_empty()
    }
}
