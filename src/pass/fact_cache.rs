//! One repository's facts, and when they go stale.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::shared_answers::{Inquiry, SharedAnswers};
use crate::decide::{Answer, Facts, Question};
use crate::image::Name;

/// Which facts a pass must learn again.
#[derive(Debug, Clone)]
pub enum Expiry {
    /// All that were asked before this time.
    All(Instant),
    /// Those about these images that were asked before this time.
    Images(HashSet<Name>, Instant),
    /// Those that ended in an error which may have passed by now.
    PassingFailures,
}

pub struct FactCache {
    answers: Arc<SharedAnswers>,
    facts: Facts,
    /// Holding these keeps the answers in the answers, for other repositories to share.
    sources: HashMap<Question, Arc<Inquiry>>,
    /// No answer from before this time is accepted.
    floor: Instant,
    image_floors: HashMap<Name, Instant>,
}

pub struct Reply {
    pub question: Question,
    answer: Answer,
    source: Arc<Inquiry>,
}

impl FactCache {
    pub fn new(answers: Arc<SharedAnswers>) -> Self {
        Self {
            answers,
            facts: Facts::default(),
            sources: HashMap::new(),
            floor: Instant::now(),
            image_floors: HashMap::new(),
        }
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The images that a decision rests on.
    pub fn images(&self) -> HashSet<Name> {
        self.sources
            .keys()
            .map(|question| question.image().clone())
            .collect()
    }

    pub fn has_passing_failures(&self) -> bool {
        self.sources
            .values()
            .any(|source| source.has_passing_failure())
    }

    pub fn expire(&mut self, expiry: &Expiry) {
        match expiry {
            Expiry::All(before) => {
                self.floor = *before;
                self.image_floors.retain(|_, floor| *floor > *before);
            }
            Expiry::Images(images, before) => self.raise_floors(images, *before),
            Expiry::PassingFailures => {
                let failed = self
                    .sources
                    .iter()
                    .filter(|(_, source)| source.has_passing_failure());
                self.image_floors
                    .extend(failed.map(|(question, _)| (question.image().clone(), Instant::now())));
            }
        }
        self.drop_stale();
    }

    /// Forgets what was learnt about these images before `time`, and says whether there was any such thing.
    pub fn forget_older_than(&mut self, images: &HashSet<&Name>, time: Instant) -> bool {
        self.raise_floors(images.iter().copied(), time);
        !images.is_empty() && self.drop_stale()
    }

    pub fn ask(&self, question: Question) -> impl Future<Output = Reply> + use<> {
        let source = self.answers.inquiry(&question, self.floor_of(&question));
        let answers = Arc::clone(&self.answers);
        async move {
            Reply {
                answer: answers.answer(&question, &source).await,
                question,
                source,
            }
        }
    }

    pub fn learn(&mut self, reply: Reply) {
        self.facts.learn(reply.question.clone(), reply.answer);
        self.sources.insert(reply.question, reply.source);
    }

    fn raise_floors<'a>(&mut self, images: impl IntoIterator<Item = &'a Name>, time: Instant) {
        for image in images {
            let floor = self.image_floors.entry(image.clone()).or_insert(time);
            *floor = time.max(*floor);
        }
    }

    fn floor_of(&self, question: &Question) -> Instant {
        self.image_floors
            .get(question.image())
            .map_or(self.floor, |floor| self.floor.max(*floor))
    }

    fn drop_stale(&mut self) -> bool {
        let stale = self
            .sources
            .iter()
            .filter(|(question, source)| source.begun < self.floor_of(question));
        let stale: Vec<Question> = stale.map(|(question, _)| question.clone()).collect();
        for question in &stale {
            self.sources.remove(question);
            self.facts.forget(question);
        }
        !stale.is_empty()
    }
}
