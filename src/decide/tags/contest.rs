//! The current tag against a ranking.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use super::Rejection;
use super::key::{self, Key};
use super::listing::{Listing, Ranking, built};
use crate::config::tags::{Order, Tags};
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::number::runs;
use crate::image::order::{Bump, ShapedTag, compare_versions};
use crate::image::{Name, Tag};

/// How many better tags are tried when gates hold the best.
pub const MOST_CANDIDATES: usize = 10;

pub struct Contest<'a> {
    pub listing: &'a Listing,
    pub ranking: Ranking,
    rule: &'a Tags,
    current: &'a Tag,
    footing: Footing,
    may_go_lower: bool,
}

/// Where the current tag stands.
enum Footing {
    At(Key),
    /// It is of another scheme, such as `latest`, so the rule has nothing to protect.
    Outside,
    /// No tag can be shown to be better.
    Stuck(Rejection),
}

impl<'a> Contest<'a> {
    pub fn new(
        rule: &'a Tags,
        name: &Name,
        current: &'a Tag,
        facts: &'a Facts,
    ) -> Result<Fact<Self>, MissingFacts> {
        let listing: &Arc<Listing> = known!(facts.tags(name)?);
        let ranking = known!(listing.ranking(rule, name, facts)?);
        let is_newest = matches!(rule.order(), Some(Order::Newest));
        let is_allowed = if is_newest {
            key::filter(rule, current).is_ok()
        } else {
            Key::of_candidate(rule, current).is_ok()
        };
        let may_go_lower =
            rule.allow_downgrade == Some(true) && !(is_allowed && listing.contains(current));
        let footing = match rule.order() {
            None => Footing::Stuck(Rejection::NoOrder),
            Some(Order::Newest) if rule.pattern.iter().all(|pattern| pattern.matches(current)) => {
                match built(name, current, facts)? {
                    Fact::Known(key) => key.map_or(Footing::Outside, Footing::At),
                    Fact::Absent if rule.allow_downgrade == Some(true) => Footing::Outside,
                    Fact::Absent => Footing::Stuck(Rejection::CurrentIsGone),
                    Fact::Unknown(error) => return Ok(Fact::Unknown(error)),
                }
            }
            Some(Order::Bump(_)) => Key::of_written(rule, current)
                .map_or(Footing::Stuck(Rejection::NoShape), Footing::At),
            Some(_) => Key::of_written(rule, current).map_or(Footing::Outside, Footing::At),
        };
        Ok(Fact::Known(Self {
            listing,
            ranking,
            rule,
            current,
            footing,
            may_go_lower,
        }))
    }

    /// The tags that beat the current one, best first.
    pub fn winners(&self) -> Vec<Tag> {
        let mut winners = Vec::new();
        for equals in self
            .within_reach()
            .chunk_by(|(one, _), (another, _)| one == another)
        {
            let start = winners.len();
            winners.extend(
                equals
                    .iter()
                    .filter(|(key, tag)| self.loss(key, tag).is_none())
                    .map(|(_, tag)| tag),
            );
            winners[start..].sort_by_key(|tag| spelling(tag) != spelling(self.current));
            if winners.len() >= MOST_CANDIDATES {
                break;
            }
        }
        winners.into_iter().take(MOST_CANDIDATES).cloned().collect()
    }

    pub fn winners_among(&self, few: &HashSet<&Tag>) -> Vec<Tag> {
        let ranked = self
            .within_reach()
            .iter()
            .filter(|(key, tag)| few.contains(tag) && self.loss(key, tag).is_none());
        ranked.map(|(_, tag)| tag.clone()).collect()
    }

    /// Why a ranked tag does not beat the current one.
    pub fn loss(&self, key: &Key, tag: &Tag) -> Option<Rejection> {
        if let (Key::Shaped(shaped), Some((current, bump))) = (key, self.bumping())
            && let Some(loss) = shaped.objection(current, bump)
        {
            return Some(loss);
        }
        let standing = match &self.footing {
            Footing::Stuck(loss) => return Some(*loss),
            _ if tag == self.current => return Some(Rejection::Tie),
            _ if self.may_go_lower => return None,
            Footing::At(current) => key.cmp(current),
            // A pattern that was narrowed to an older series is no request to go back to it.
            Footing::Outside if self.prefers_higher() => {
                compare_versions(tag, self.current).unwrap_or(Ordering::Greater)
            }
            Footing::Outside => Ordering::Greater,
        };
        match standing {
            Ordering::Greater => None,
            Ordering::Equal => Some(Rejection::Tie),
            Ordering::Less => Some(Rejection::Lower),
        }
    }

    /// The stretch of the ranking in which winners can lie.
    fn within_reach(&self) -> &[(Key, Tag)] {
        let start = self
            .ranking
            .partition_point(|(key, _)| match (key, self.bumping()) {
                (Key::Shaped(shaped), Some((current, bump))) => {
                    shaped.is_out_of_reach(current, bump)
                }
                _ => false,
            });
        let end = match &self.footing {
            Footing::Stuck(_) => 0,
            Footing::At(current) if !self.may_go_lower => {
                self.ranking.partition_point(|(key, _)| key > current)
            }
            _ => self.ranking.len(),
        };
        self.ranking.get(start..end).unwrap_or_default()
    }

    fn bumping(&self) -> Option<(&ShapedTag, Bump)> {
        match &self.footing {
            Footing::At(Key::Shaped(current)) => Some((current, self.rule.bump?)),
            _ => None,
        }
    }

    fn prefers_higher(&self) -> bool {
        !matches!(
            self.ranking.first(),
            Some((Key::NumberDescending(_) | Key::TextDescending(_), _))
        )
    }
}

/// Among equals, such as `v1.2.0` and `1.2.0`, or `24.4` and `24.04`, the one spelt like the current tag wins.
fn spelling(tag: &Tag) -> (bool, bool) {
    (
        tag.as_str().starts_with('v'),
        runs(tag.as_str()).any(|run| run.len() > 1 && run.starts_with('0')),
    )
}
