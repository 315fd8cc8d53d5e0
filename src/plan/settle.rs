use std::collections::HashMap;
use std::collections::hash_map::Entry;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::Knowledge;
use crate::policy::{Facts, Need, Question};

/// Decides every item. One is tried again as soon as its own questions are answered, so a slow registry delays
/// only the items that need it.
pub async fn all<T, D>(
    items: &[T],
    knowledge: &mut Knowledge,
    decide: impl Fn(&T, &Facts) -> Result<D, Need>,
) -> Vec<D> {
    let mut decisions: Vec<Option<D>> = items.iter().map(|_| None).collect();
    let mut unanswered = vec![0_usize; items.len()];
    let mut waiting: HashMap<Question, Vec<usize>> = HashMap::new();
    let mut asked = FuturesUnordered::new();
    let mut ready: Vec<usize> = (0..items.len()).collect();
    loop {
        for index in ready.drain(..) {
            match decide(&items[index], knowledge.facts()) {
                Ok(decision) => decisions[index] = Some(decision),
                Err(Need(questions)) => {
                    unanswered[index] = questions.len();
                    for question in questions {
                        let entry = waiting.entry(question);
                        if let Entry::Vacant(new) = &entry {
                            asked.push(knowledge.ask(new.key().clone()));
                        }
                        entry.or_default().push(index);
                    }
                }
            }
        }
        let Some(reply) = asked.next().await else { return decisions.into_iter().flatten().collect() };
        for index in waiting.remove(&reply.question).unwrap_or_default() {
            unanswered[index] -= 1;
            if unanswered[index] == 0 {
                ready.push(index);
            }
        }
        knowledge.learn(reply);
    }
}
