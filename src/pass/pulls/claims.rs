//! Finds the sites of an open pull request again, in a plan that may no longer update them.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::branch::Branch;
use super::group::Group;
use super::ledger::Known;
use super::places::{self, Place, Places};
use crate::decide::{Entry, Outcome, Plan, Standing};
use crate::image::{Name, Pin};
use crate::scan::Subject;

/// What has become of the edits in one open pull request.
#[derive(Debug, Default)]
pub struct Claims {
    /// Those whose sites are now held or failed.
    pub waiting: Vec<Claim>,
    /// Some edit cannot be judged, since its file or its reference cannot be read.
    pub unsure: bool,
    /// The site of some edit seems to wait under another name.
    pub seems_renamed: bool,
    /// Why the others would no longer need this pull request.
    pub reasons: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Claim {
    pub entry: usize,
    pub pin: Pin,
    pub standing: Standing,
}

impl Claims {
    /// Each standing is `Waits` until it is judged.
    pub fn of(open: &Known, branch: Option<&Branch>, plan: &Plan, places: &Places) -> Self {
        // Anybody who may edit the body may edit the record, so only a pin that the branch has too is believed.
        let written: HashMap<(&Name, &str, &str), &Pin> =
            (branch.into_iter().flat_map(|branch| &branch.pins))
                .map(|(name, pin)| ((name, pin.tag.as_str(), pin.digest.short()), pin))
                .collect();
        let names: HashSet<&Name> = written.keys().map(|(name, ..)| *name).collect();
        let may_be_ours = |entry: &Entry| {
            entry
                .image()
                .is_none_or(|image| names.contains(image.name()))
        };
        let mut files = Files::new();
        for pin in open.body.record.recorded() {
            for (file, site) in pin.places {
                files
                    .entry(file)
                    .or_default()
                    .insert(site, (pin.tag, pin.digest));
            }
        }
        let mut claims = Self::default();
        if files.is_empty() {
            claims.unsure = !plan.problems.is_empty()
                || plan.entries.iter().any(|e| is_stopped(e) && may_be_ours(e));
            return claims;
        }
        claims.unsure = plan
            .problems
            .iter()
            .any(|problem| files.contains_key(&*places::file(&problem.path)));
        let mut unfound = Vec::new();
        for (&file, sites) in &files {
            let (mut found, mut is_missing) = (HashSet::new(), false);
            for (&site, &(tag, digest)) in sites {
                let Some(index) = places.find(file, site) else {
                    is_missing = true;
                    continue;
                };
                let entry = &plan.entries[index];
                let Some(image) = entry.image() else { continue };
                found.insert(index);
                if !is_stopped(entry) {
                    // A file that does not parse can keep a site in another from being understood.
                    claims.unsure |= matches!(entry.site.subject, Subject::Skipped { .. })
                        && !plan.problems.is_empty();
                    claims.reasons.insert(reason(entry));
                } else if let Some(&pin) = written.get(&(image.name(), tag, digest)) {
                    claims.waiting.push(Claim {
                        entry: index,
                        pin: pin.clone(),
                        standing: Standing::Waits,
                    });
                } else {
                    claims.unsure = true;
                }
            }
            if is_missing {
                let others = places.in_file(file).filter(|index| !found.contains(index));
                let others: Vec<usize> = others
                    .filter(|index| may_be_ours(&plan.entries[*index]))
                    .collect();
                claims.unsure |= others
                    .iter()
                    .any(|index| plan.entries[*index].decision.outcome == Outcome::Failed);
                unfound.push(others);
                claims.reasons.insert(
                    "the base branch no longer has the reference that it would replace".into(),
                );
            }
        }
        claims.seems_renamed = seems_renamed(open, &files, &unfound, plan, places);
        claims
    }
}

/// The recorded tag and short digest, by file and site.
type Files<'a> = HashMap<&'a str, HashMap<&'a str, (&'a str, &'a str)>>;

/// Whether a site that is missing waits under another name. `unfound` has, for each file that misses one, the other
/// entries there that may be it. The edit is never moved to such a site, which may be a twin with gates of its own.
fn seems_renamed(
    open: &Known,
    files: &Files,
    unfound: &[Vec<usize>],
    plan: &Plan,
    places: &Places,
) -> bool {
    if unfound.is_empty() {
        return false;
    }
    let sites: HashSet<&str> = files.values().flat_map(HashMap::keys).copied().collect();
    let is_in_group = |index: &usize| Group::of(&plan.entries[*index]) == open.group;
    let waits_unchanged = |index: &usize| {
        let (entry, Place { file, site }) = (&plan.entries[*index], places.get(*index));
        let is_replaced = |image| {
            open.body
                .record
                .replaces
                .contains(&places::reference(image))
        };
        is_stopped(entry)
            && !files
                .get(file.as_str())
                .is_some_and(|sites| sites.contains_key(site.as_str()))
            && (sites.contains(site.as_str()) || entry.image().is_some_and(is_replaced))
    };
    let mut has_left_its_file = false;
    for others in unfound {
        let others: Vec<usize> = others.iter().copied().filter(is_in_group).collect();
        has_left_its_file |= others.is_empty();
        if !others.is_empty() && others.iter().all(waits_unchanged) {
            return true;
        }
    }
    has_left_its_file
        && (0..plan.entries.len()).any(|index| waits_unchanged(&index) && is_in_group(&index))
}

fn is_stopped(entry: &Entry) -> bool {
    entry.settings.proposes() && matches!(entry.decision.outcome, Outcome::Held | Outcome::Failed)
}

fn reason(entry: &Entry) -> String {
    let image = entry.label();
    match entry.decision.outcome {
        Outcome::Current => format!("the base branch already has what {image} should be"),
        Outcome::Skipped => format!("{image} is now skipped: {}", entry.decision.reason),
        _ if entry.settings.proposes() => format!("{image} now belongs in another pull request"),
        _ => format!("{image} no longer goes by pull request"),
    }
}
