//! Finds the sites that a policy's `together` moves as one. `decide::together` decides them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Settings;
use crate::config::policy::{Policy, Publish, Together};
use crate::config::pulls::PullRequest;
use crate::config::review::Review;
use crate::image::Name;
use crate::scan::Site;

/// Names the sites that move as one. They are the sites of one policy with `together`, unless that
/// policy spans stages: production, which is promoted or reviewed, must not hold up staging.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MovingSet<'a> {
    /// The name of the policy that sets `together`.
    pub policy: &'a str,
    pub rule: Together,
    /// The name of the policy that sets `promote`, if the sites are promoted.
    pub promoted_by: Option<&'a str>,
    /// The name of the policy whose pull requests the sites use. `None` if they are pushed.
    proposed_by: Option<&'a str>,
    /// The sites' `review`, and the name of the policy whose pull requests it uses.
    pub(super) reviewed_by: Option<(Review, &'a str)>,
}

impl<'a> MovingSet<'a> {
    /// `None` if the site moves by itself. A chart's default image does, since its chart chooses it.
    pub fn of(site: &Site, settings: &'a Settings) -> Option<Self> {
        let (rule, policy) = settings.sourced(|policy| &policy.together)?;
        if site.default_pin().is_some() {
            return None;
        }
        let promote = settings.sourced(|policy| &policy.promote);
        Some(Self {
            policy,
            rule: *rule,
            promoted_by: promote.map(|(_, policy)| policy),
            proposed_by: settings
                .proposes_every_update()
                .then(|| settings.publish_policy()),
            reviewed_by: settings
                .review()
                .map(|review| (review, settings.review_policy())),
        })
    }

    /// The positions of the sites of each set, ascending.
    pub fn all(sites: &'a [(Arc<Site>, Arc<Settings>)]) -> BTreeMap<Self, Vec<usize>> {
        let mut sets: BTreeMap<Self, Vec<usize>> = BTreeMap::new();
        for (position, (site, settings)) in sites.iter().enumerate() {
            if let Some(set) = Self::of(site, settings) {
                sets.entry(set).or_default().push(position);
            }
        }
        sets
    }
}

/// Where only some images of a set need a review, sends the others into the same pull request.
///
/// If one image is both pushed and proposed, or is proposed under two policies, those sites are
/// different stages, and they stay apart.
pub(super) fn share_reviews(sites: &mut [(Arc<Site>, Arc<Settings>)]) {
    let mut positions_by_set: BTreeMap<MovingSet, Vec<usize>> = BTreeMap::new();
    for (mut set, positions) in MovingSet::all(sites) {
        set.proposed_by = None;
        set.reviewed_by = None;
        positions_by_set.entry(set).or_default().extend(positions);
    }
    for positions in Vec::from_iter(positions_by_set.into_values()) {
        let members = Vec::from_iter(positions.iter().map(|position| &sites[*position]));
        let Some(review) = shared_review(&members) else {
            continue;
        };
        for position in positions {
            let (_, settings) = &mut sites[position];
            let shared_reviewers = reviewers_in(review.pull_request.as_ref());
            let is_alike = settings.proposes()
                && settings.pull_request_policy() == review.name
                && reviewers_of(settings) == shared_reviewers;
            if !is_alike {
                *settings = Arc::new(settings.followed_by(Arc::clone(&review)));
            }
        }
    }
}

/// A policy with the pull requests that all these sites must use. `None` if none of them needs a
/// review, or if they are different stages.
fn shared_review(members: &[&(Arc<Site>, Arc<Settings>)]) -> Option<Arc<Policy>> {
    let mut route_by_image: HashMap<&Name, Option<&str>> = HashMap::new();
    for (site, settings) in members {
        let Some(image) = site.subject.image() else {
            continue;
        };
        let route = MovingSet::of(site, settings)?.proposed_by;
        if *route_by_image.entry(image.name()).or_insert(route) != route {
            return None;
        }
    }
    strictest_review(members.iter().map(|(_, settings)| &**settings))
}

/// A policy with the pull requests of the one among these that asks the most of a review, or of
/// the first such. `None` if all are pushed.
pub fn strictest_review<'a>(
    all_settings: impl Iterator<Item = &'a Settings>,
) -> Option<Arc<Policy>> {
    let all_settings = Vec::from_iter(all_settings);
    let strictest = all_settings
        .iter()
        .filter(|settings| settings.proposes())
        .min_by_key(|settings| (merges_by_itself(settings), !has_operators_pulls(settings)))?;
    Some(Arc::new(Policy {
        name: strictest.pull_request_policy().into(),
        publish: Some(Publish::PullRequest),
        pull_request: Some(shared_pull_request(strictest, &all_settings)),
        ..Policy::default()
    }))
}

/// Whether the operator's `policies` set `pullRequest`. Where sites share a pull request, theirs
/// comes before a team's.
pub(super) fn has_operators_pulls(settings: &Settings) -> bool {
    let operator = settings.set_by_operator(|policy| policy.pull_request.is_some());
    operator.is_some()
}

/// The `pullRequest` of `chosen`, with the reviewers of all the sites that share it. So no site is
/// taken away from its reviewers by moving with another.
pub(super) fn shared_pull_request(chosen: &Settings, all_settings: &[&Settings]) -> PullRequest {
    let options = chosen.get(|policy| &policy.pull_request);
    let mut options = options.cloned().unwrap_or_default();
    for settings in all_settings {
        if !settings.may_propose() {
            continue;
        }
        for reviewer in reviewers_of(settings) {
            let reviewers = options.reviewers.get_or_insert_with(Vec::new);
            if !reviewers.contains(reviewer) {
                reviewers.push(reviewer.clone());
            }
        }
    }
    options
}

fn reviewers_of(settings: &Settings) -> &[String] {
    reviewers_in(settings.get(|policy| &policy.pull_request))
}

fn reviewers_in(options: Option<&PullRequest>) -> &[String] {
    let reviewers = options.and_then(|options| options.reviewers.as_deref());
    reviewers.unwrap_or_default()
}

fn merges_by_itself(settings: &Settings) -> bool {
    let pull_request = settings.get(|policy| &policy.pull_request);
    pull_request.is_some_and(|options| options.auto_merge == Some(true))
}
