//! Gets the facts that decisions need from the registries.
//!
//! A decision does no I/O. It returns the questions that it cannot answer from the known facts, and
//! the functions here ask those questions and call it again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use super::FactCache;
use crate::decide::{Facts, MissingFacts, Question};

/// Calls `decide` until it is missing no fact, and returns its decision.
pub async fn decide_one<D>(
    fact_cache: &mut FactCache,
    decide: impl Fn(&Facts) -> Result<D, MissingFacts>,
) -> D {
    loop {
        let questions = match decide(fact_cache.facts()) {
            Ok(decision) => return decision,
            Err(MissingFacts(questions)) => questions,
        };
        let requests = questions
            .into_iter()
            .map(|question| fact_cache.ask(question));
        for reply in join_all(requests).await {
            fact_cache.learn(reply);
        }
    }
}

/// A decision for every item, in the items' order.
pub async fn decide_all<T, D>(
    items: &[T],
    fact_cache: &mut FactCache,
    decide: impl Fn(&T, &Facts) -> Result<D, MissingFacts>,
) -> Vec<D> {
    let mut decisions: Vec<Option<D>> = items.iter().map(|_| None).collect();
    let deciding = decide_each(items.len(), fact_cache, |position, facts| {
        let decision = decide(&items[position], facts)?;
        decisions[position] = Some(decision);
        Ok(())
    });
    deciding.await;
    decisions.into_iter().flatten().collect()
}

/// Calls `decide` with each position in `0..count`, until it is missing no fact for that position.
///
/// A position is tried again as soon as its own questions are answered, so a slow registry delays
/// only the items that need it.
pub async fn decide_each(
    count: usize,
    fact_cache: &mut FactCache,
    mut decide: impl FnMut(usize, &Facts) -> Result<(), MissingFacts>,
) {
    let mut ready: Vec<usize> = (0..count).collect();
    let mut unanswered_counts = vec![0_usize; count];
    let mut waiting_positions: HashMap<Question, Vec<usize>> = HashMap::new();
    let mut requests = FuturesUnordered::new();
    loop {
        for position in ready.drain(..) {
            let Err(MissingFacts(questions)) = decide(position, fact_cache.facts()) else {
                continue;
            };
            unanswered_counts[position] = questions.len();
            for question in questions {
                match waiting_positions.entry(question) {
                    Entry::Occupied(mut asked) => asked.get_mut().push(position),
                    Entry::Vacant(unasked) => {
                        requests.push(fact_cache.ask(unasked.key().clone()));
                        unasked.insert(vec![position]);
                    }
                }
            }
        }

        let Some(reply) = requests.next().await else {
            return;
        };
        for position in waiting_positions
            .remove(&*reply.question)
            .unwrap_or_default()
        {
            unanswered_counts[position] -= 1;
            if unanswered_counts[position] == 0 {
                ready.push(position);
            }
        }
        fact_cache.learn(reply);
    }
}
