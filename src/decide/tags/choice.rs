//! Compares a rule's ranking of an image's tags with the tag that one site has.

use std::cmp::Ordering;
use std::sync::Arc;

use super::build_time::{stated_time, stated_time_of_tag};
use super::listing::Listing;
use super::ranking::{RankedTag, Ranking};
use super::sort_key::{self, SortKey};
use crate::config::tags::{Direction, Order, Tags};
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::number::runs;
use crate::image::order::{Bump, Rejection, ShapedTag, compare_versions};
use crate::image::{Name, Reference, RetiredFormat, Tag};

/// How many better tags are tried when gates hold the best.
pub const MAX_CANDIDATES: usize = 10;

/// The choice of a tag for one site. It tells a decision which tags are better than the current
/// one, and tells `tagpin explain` why the others are not.
pub struct TagChoice<'a> {
    pub listing: &'a Listing,
    pub(super) ranking: Ranking<'a>,
    rule: &'a Tags,
    pub current: Tag,
    pub current_rank: CurrentRank,
    /// The tags that are other names for the current image. Under `newest`, a current tag from
    /// outside `pattern` gives way to one of them.
    aliases: Vec<Tag>,
    /// True if the bare number after the current version is a runtime's, which `bump` keeps.
    keeps_bare_number: bool,
    /// True if `allowDowngrade` is set, and the current tag is gone or no longer admitted.
    may_go_lower: bool,
}

/// The tags whose build time is that of the current tag.
#[derive(Default)]
pub struct Ties {
    pub same_image: Vec<Tag>,
    pub other_images: Vec<Tag>,
}

/// Where the current tag stands in the rule's order.
pub enum CurrentRank {
    At(SortKey),
    /// It is of another naming scheme, such as `latest`, so a ranked tag may replace it.
    Unranked,
    /// The registry refuses to tell its build time, so only a higher version is sure to be later.
    Forbidden,
    /// No tag can be shown to be better, for this reason.
    CannotMove(Rejection),
}

impl<'a> TagChoice<'a> {
    /// The fact is absent if the registry has no such image.
    pub fn new(
        rule: &'a Tags,
        image: &Reference,
        facts: &'a Facts,
    ) -> Result<Fact<Self>, MissingFacts> {
        let name = image.name();
        let current = image.tag_or_latest();
        let listing: &Arc<Listing> = known_or_return!(facts.tags(name)?);
        let ranking = known_or_return!(listing.ranking(rule, name, facts)?);
        let current_rank = known_or_return!(CurrentRank::of(rule, image, facts)?);
        let is_admitted = match rule.order() {
            Some(Order::Newest) => sort_key::check_patterns(rule, &current).is_ok(),
            _ => SortKey::of_candidate(rule, &current).is_ok(),
        };
        let may_stay = is_admitted && listing.contains(&current);
        let keeps_bare_number = match &current_rank {
            CurrentRank::At(SortKey::Shaped(shaped)) => listing.names_a_runtime(shaped),
            _ => false,
        };
        let mut choice = Self {
            listing,
            ranking,
            rule,
            current,
            current_rank,
            aliases: Vec::new(),
            keeps_bare_number,
            may_go_lower: rule.allow_downgrade == Some(true) && !may_stay,
        };
        if !is_admitted {
            choice.aliases = choice.built_at_once(name, facts)?.same_image;
        }
        Ok(Fact::Known(choice))
    }

    /// The other tags that state the build time of the current one. Only `newest` has any.
    pub fn built_at_once(&self, name: &Name, facts: &Facts) -> Result<Ties, MissingFacts> {
        let mut ties = Ties::default();
        let CurrentRank::At(key @ SortKey::Built(_)) = &self.current_rank else {
            return Ok(ties);
        };
        let own_digest = facts.digest(name, &self.current)?;
        for ranked in self.ranking.iter() {
            if ranked.key != *key || ranked.tag == self.current {
                continue;
            }
            if facts.digest(name, &ranked.tag)? == own_digest {
                ties.same_image.push(ranked.tag);
            } else {
                ties.other_images.push(ranked.tag);
            }
        }
        Ok(ties)
    }

    /// The best few later releases that `bump` cannot reach, because they have another shape.
    pub fn successors(&self) -> Vec<Tag> {
        let Some((current, bump)) = self.shape_and_bump() else {
            return Vec::new();
        };
        self.listing.successors(&self.ranking, current, bump)
    }

    /// The tags that are better than the current one, best first, up to `limit`.
    pub fn best_tags(&self, limit: usize) -> Vec<Tag> {
        let find = || self.find_best_tags(limit);
        match self.rule.order() {
            // The rank of the current tag may depend on the site's digest.
            Some(Order::Newest) => find(),
            _ => self
                .listing
                .cached_best_tags(self.rule, &self.current, limit, find),
        }
    }

    fn find_best_tags(&self, limit: usize) -> Vec<Tag> {
        let mut best: Vec<RankedTag> = Vec::new();
        for ranked in self.within_reach() {
            let ties_with_last = best.last().is_some_and(|last| last.key == ranked.key);
            if best.len() >= limit && !ties_with_last {
                break;
            }
            if self.rejection(&ranked).is_none() {
                best.push(ranked);
            }
        }
        // Among equals, the tags that are spelt like the current one come first.
        for equals in best.chunk_by_mut(|a, b| a.key == b.key) {
            equals.sort_by_key(|ranked| Spelling::of(&ranked.tag) != Spelling::of(&self.current));
        }
        best.truncate(limit);
        best.iter().map(|ranked| ranked.tag.clone()).collect()
    }

    /// The `wanted` tags that are better than the current one, best first.
    pub fn better_among(&self, wanted: impl Fn(&Tag) -> bool) -> Vec<Tag> {
        self.within_reach()
            .filter(|ranked| self.rejection(ranked).is_none() && wanted(&ranked.tag))
            .map(|ranked| ranked.tag)
            .collect()
    }

    /// Why a ranked tag may not replace the current one. `None` if it may.
    pub(super) fn rejection(&self, ranked: &RankedTag) -> Option<Rejection> {
        if let SortKey::Shaped(shaped) = &ranked.key
            && let Some((current, bump)) = self.shape_and_bump()
        {
            if let Some(rejection) = shaped.objection(current, bump) {
                return Some(rejection);
            }
            if self.keeps_bare_number && shaped.bare_number() != current.bare_number() {
                return Some(Rejection::OtherRuntime);
            }
        }
        let ordering = match &self.current_rank {
            CurrentRank::CannotMove(rejection) => return Some(*rejection),
            _ if ranked.tag == self.current => return Some(Rejection::Tie),
            _ if self.may_go_lower || self.aliases.contains(&ranked.tag) => return None,
            CurrentRank::At(current) => ranked.key.cmp(current),
            CurrentRank::Forbidden => match compare_versions(&ranked.tag, &self.current) {
                Some(ordering) => ordering,
                None => return Some(Rejection::CurrentIsGone),
            },
            CurrentRank::Unranked if self.is_descending() => Ordering::Greater,
            // A pattern that was narrowed to an older series is no request to go back to it.
            CurrentRank::Unranked => {
                compare_versions(&ranked.tag, &self.current).unwrap_or(Ordering::Greater)
            }
        };
        match ordering {
            Ordering::Greater => None,
            Ordering::Equal => Some(Rejection::Tie),
            Ordering::Less => Some(Rejection::Lower),
        }
    }

    /// The part of the ranking in which better tags can lie. It is found by binary search, since
    /// the ranking may be long and many sites may share it.
    fn within_reach(&self) -> impl Iterator<Item = RankedTag> {
        let start = self.ranking.count_while(|key| self.is_beyond_bump(key));
        let end = match &self.current_rank {
            CurrentRank::CannotMove(_) => 0,
            CurrentRank::At(current) if !self.may_go_lower => {
                self.ranking.count_while(|key| key >= current)
            }
            CurrentRank::At(_) | CurrentRank::Unranked | CurrentRank::Forbidden => {
                self.ranking.count()
            }
        };
        self.ranking.at_ranks(start..end)
    }

    /// Whether the key ranks above all that `bump` can reach from the current tag.
    fn is_beyond_bump(&self, key: &SortKey) -> bool {
        match (key, self.shape_and_bump()) {
            (SortKey::Shaped(shaped), Some((current, bump))) => {
                shaped.is_out_of_reach(current, bump)
            }
            _ => false,
        }
    }

    /// The current tag's shape and the rule's `bump`. `None` for a rule with another order.
    fn shape_and_bump(&self) -> Option<(&ShapedTag, Bump)> {
        let CurrentRank::At(SortKey::Shaped(current)) = &self.current_rank else {
            return None;
        };
        Some((current, self.rule.bump?))
    }

    /// Whether the rule prefers lower numbers or earlier letters.
    fn is_descending(&self) -> bool {
        matches!(
            self.rule.order(),
            Some(Order::Numerical(Direction::Desc) | Order::Alphabetical(Direction::Desc))
        )
    }
}

impl CurrentRank {
    fn of(rule: &Tags, current: &Reference, facts: &Facts) -> Result<Fact<Self>, MissingFacts> {
        let rank = match rule.order() {
            None => Self::CannotMove(Rejection::NoOrder),
            Some(Order::Newest) => return Self::by_build_time(rule, current, facts),
            Some(order) => match SortKey::of_written(rule, &current.tag_or_latest()) {
                Some(key) => Self::At(key),
                None if matches!(order, Order::Bump(_)) => Self::CannotMove(Rejection::NoShape),
                None => Self::Unranked,
            },
        };
        Ok(Fact::Known(rank))
    }

    /// A tag outside `pattern` is ranked too: going from a hot fix to an older build is a downgrade.
    fn by_build_time(
        rule: &Tags,
        current: &Reference,
        facts: &Facts,
    ) -> Result<Fact<Self>, MissingFacts> {
        let tag = current.tag_or_latest();
        let mut time = stated_time_of_tag(current.name(), &tag, facts)?;
        // The pinned digest may outlive its tag, in the registry or in the cache.
        if *time.absent_if_lasting() == Fact::Absent
            && let Some(pinned) = current.digest()
            && let Fact::Known(of_pinned) = stated_time(current.name(), pinned, facts)?
        {
            time = Fact::Known(of_pinned);
        }
        let may_go_lower = rule.allow_downgrade == Some(true);
        // A tag that was never pushed and never pinned is a placeholder, such as `latest` may be.
        let is_placeholder = current.digest().is_none() && !sort_key::matches_pattern(rule, &tag);
        let rank = match time {
            Fact::Known(Some(time)) => Self::At(SortKey::Built(time)),
            Fact::Known(None) => Self::Unranked,
            Fact::Absent if may_go_lower || is_placeholder => Self::Unranked,
            Fact::Absent => Self::CannotMove(Rejection::CurrentIsGone),
            Fact::Unknown(error) if error.is_passing() => return Ok(Fact::Unknown(error)),
            Fact::Unknown(_) if may_go_lower => Self::Unranked,
            // No runtime runs such an image any more, so any other is better.
            Fact::Unknown(error) if error.find::<RetiredFormat>().is_some() => Self::Unranked,
            Fact::Unknown(_) => Self::Forbidden,
        };
        Ok(Fact::Known(rank))
    }
}

/// How tags that rank the same may differ, as `v1.2.0` and `1.2.0` do, or `24.4` and `24.04`.
#[derive(PartialEq, Eq)]
struct Spelling {
    starts_with_v: bool,
    has_leading_zero: bool,
}

impl Spelling {
    fn of(tag: &Tag) -> Self {
        let text = tag.as_str();
        Self {
            starts_with_v: text.starts_with('v'),
            has_leading_zero: runs(text).any(|run| run.len() > 1 && run.starts_with('0')),
        }
    }
}
