//! Answers the questions of many decisions at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use super::FactCache;
use crate::decide::{Facts, MissingFacts, Question};

/// Calls `decide` until it is missing no fact.
pub async fn one<D>(
    fact_cache: &mut FactCache,
    decide: impl Fn(&Facts) -> Result<D, MissingFacts>,
) -> D {
    loop {
        let questions = match decide(fact_cache.facts()) {
            Ok(decision) => return decision,
            Err(MissingFacts(questions)) => questions,
        };
        let asking = questions
            .into_iter()
            .map(|question| fact_cache.ask(question));
        for reply in join_all(asking).await {
            fact_cache.learn(reply);
        }
    }
}

/// A decision for every item, in their order.
pub async fn all<T, D>(
    items: &[T],
    fact_cache: &mut FactCache,
    decide: impl Fn(&T, &Facts) -> Result<D, MissingFacts>,
) -> Vec<D> {
    let mut decisions: Vec<Option<D>> = items.iter().map(|_| None).collect();
    each(items.len(), fact_cache, |index, facts| {
        decide(&items[index], facts).map(|it| decisions[index] = Some(it))
    })
    .await;
    decisions.into_iter().flatten().collect()
}

/// Calls `decide` with each index until it needs nothing. One is tried again as soon as its own questions are
/// answered, so a slow registry delays only the items that need it.
pub async fn each(
    count: usize,
    fact_cache: &mut FactCache,
    mut decide: impl FnMut(usize, &Facts) -> Result<(), MissingFacts>,
) {
    let mut unanswered = vec![0_usize; count];
    let mut waiting: HashMap<Question, Vec<usize>> = HashMap::new();
    let mut asked = FuturesUnordered::new();
    let mut ready: Vec<usize> = (0..count).collect();
    loop {
        for index in ready.drain(..) {
            let Err(MissingFacts(questions)) = decide(index, fact_cache.facts()) else {
                continue;
            };
            unanswered[index] = questions.len();
            for question in questions {
                let entry = waiting.entry(question);
                if let Entry::Vacant(new) = &entry {
                    asked.push(fact_cache.ask(new.key().clone()));
                }
                entry.or_default().push(index);
            }
        }
        let Some(reply) = asked.next().await else {
            return;
        };
        for index in waiting.remove(&reply.question).unwrap_or_default() {
            unanswered[index] -= 1;
            if unanswered[index] == 0 {
                ready.push(index);
            }
        }
        fact_cache.learn(reply);
    }
}
