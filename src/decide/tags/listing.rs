//! An image's tags, and each rule's ranking of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::key::{self, Key};
use crate::config::tags::{Order, Tags};
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Name, Tag};

/// The tags that a rule may choose, best first, and bytewise among equals.
pub(super) type Ranking = Arc<Vec<(Key, Tag)>>;

/// Every tag of one image. Thousands of sites may ask about it, so each rule ranks it once.
#[derive(Debug)]
pub struct Listing {
    /// Sorted, each once.
    tags: Vec<Tag>,
    rankings: Mutex<HashMap<String, Ranking>>,
}

impl Listing {
    pub fn new(mut tags: Vec<Tag>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        Self {
            tags,
            rankings: Mutex::default(),
        }
    }

    pub fn tags(&self) -> &[Tag] {
        &self.tags
    }

    pub fn contains(&self, tag: &Tag) -> bool {
        self.tags.binary_search(tag).is_ok()
    }

    pub(super) fn ranking(
        &self,
        rule: &Tags,
        name: &Name,
        facts: &Facts,
    ) -> Result<Fact<Ranking>, MissingFacts> {
        let id = serde_json::to_string(rule).unwrap_or_default();
        if let Some(ranking) = self.rankings().get(&id) {
            return Ok(Fact::Known(Arc::clone(ranking)));
        }
        let mut ranked = Vec::new();
        if matches!(rule.order(), Some(Order::Newest)) {
            let matching = self
                .tags
                .iter()
                .filter(|tag| key::filter(rule, tag).is_ok());
            for (built, tag) in
                MissingFacts::all(matching.map(|tag| Ok((built(name, tag, facts)?, tag))))?
            {
                match built {
                    Fact::Known(Some(key)) => ranked.push((key, tag.clone())),
                    Fact::Known(None) | Fact::Absent => {}
                    Fact::Unknown(error) => return Ok(Fact::Unknown(error)),
                }
            }
        } else {
            ranked.extend(
                self.tags
                    .iter()
                    .filter_map(|tag| Some((Key::of_candidate(rule, tag).ok()?, tag.clone()))),
            );
        }
        // There may be a million, so they are sorted in place, and not copied after.
        ranked.sort_unstable_by(|one, another| {
            another.0.cmp(&one.0).then_with(|| one.1.cmp(&another.1))
        });
        ranked.shrink_to_fit();
        let ranking = Arc::new(ranked);
        self.rankings().insert(id, Arc::clone(&ranking));
        Ok(Fact::Known(ranking))
    }

    fn rankings(&self) -> MutexGuard<'_, HashMap<String, Ranking>> {
        self.rankings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// When the image of this tag was built, if it says so.
pub(super) fn built(
    name: &Name,
    tag: &Tag,
    facts: &Facts,
) -> Result<Fact<Option<Key>>, MissingFacts> {
    let digest = known!(facts.digest(name, tag)?);
    let Some(image) = known!(facts.variants(name, digest)?).representative() else {
        return Ok(Fact::Known(None));
    };
    Ok(Fact::Known(
        known!(facts.details(name, &image.digest)?)
            .created
            .map(Key::Built),
    ))
}
