//! Plans and pull requests for the tests of the pure parts.

mod cycle;
mod formats;
mod steps;

use super::cycle::{Fate, Scene};
use super::*;
use crate::forge::{Pull, State};
use crate::image::{Digest, Pin};
use crate::policy::{Decision, Standing};
use crate::report::pull::Image;
use crate::scan;
use crate::tree::Rules;

const PROPOSE: &str = "[{name: prod, publish: pullRequest}]";
const OWNER: &str = "0000aaaa";
const BODY_LIMIT: usize = 10_000;

pub fn digest(content: &str) -> Digest {
    Digest::of(content.as_bytes())
}

/// A Pod with these images. One written `app:1@a` is pinned to the digest of `a`.
pub fn pod(images: &[&str]) -> String {
    let container = |image: &&str| {
        let pinned = image.split_once('@').map(|(tagged, content)| format!("{tagged}@{}", digest(content)));
        format!("    - {{name: c, image: \"{}\"}}\n", pinned.as_deref().unwrap_or(image))
    };
    let containers: String = images.iter().map(container).collect();
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  containers:\n{containers}")
}

/// Each site's decision is an outcome's word, or else what it is updated to: `b` for that digest, `2@b` with a tag.
pub fn plan(policies: &str, files: &[(&str, &str)], decisions: &[&str]) -> Plan {
    let policies = serde_yaml::from_str(policies).unwrap();
    let scans: Vec<_> = files.iter().map(|(path, text)| scan::scan(path, text.as_bytes())).collect();
    let survey = Survey::new(&scans, None, Rules { repository: None, policies: &policies }, |_| true);
    assert_eq!(survey.sites.len(), decisions.len());
    let mut plan = Plan::from_decisions(&survey, vec![Decision::new(Outcome::Current, "so it is"); decisions.len()]);
    for (entry, word) in plan.entries.iter_mut().zip(decisions) {
        let outcomes = [Outcome::Current, Outcome::Held, Outcome::Failed, Outcome::Skipped];
        entry.decision.outcome = outcomes.into_iter().find(|it| it.word() == *word).unwrap_or(Outcome::Update);
        if entry.decision.outcome == Outcome::Update {
            let (tag, content) = word.split_once('@').map_or((None, *word), |(tag, rest)| (tag.parse().ok(), rest));
            let tag = tag.unwrap_or_else(|| entry.image().unwrap().tag_or_latest());
            entry.decision.to = Some(Pin { tag, digest: digest(content) });
        }
    }
    plan
}

/// A forge and its branches, on which fates are carried out without any I/O.
#[derive(Default)]
struct Bench {
    pulls: Vec<Pull>,
    branches: Branches,
    /// For every edit that is kept. Default: `Stands`.
    standing: Option<Standing>,
    notices_deletion_late: bool,
}

impl Bench {
    /// One pass, and a line for each fate and each refused site.
    fn pass(&mut self, mut plan: Plan) -> Vec<String> {
        let sites = plan.entries.iter().map(|entry| (Arc::clone(&entry.site), Arc::clone(&entry.settings)));
        let places = Places::of(&Vec::from_iter(sites));
        let mut ledger = Ledger::new(&self.pulls, OWNER, &places);
        if self.notices_deletion_late {
            ledger.beware_of_late_deletions(|branch| self.branches.contains_key(branch));
        }
        for (index, reason) in super::cycle::refusals(&plan, &places, &ledger) {
            plan.overrule([index], crate::policy::Outcome::Held, &reason);
        }
        let reasons = plan.entries.iter().map(|entry| entry.decision.reason.split(';').next().unwrap());
        let mut lines: Vec<String> = reasons.filter(|reason| reason.contains("refused")).map(Into::into).collect();
        let branches = self.branches.clone();
        let scene = Scene { base: "main", plan: &plan, places: &places, ledger: &ledger, branches: &branches };
        let claims = ledger.open.iter().map(|open| Claims::of(open, branches.get(&open.pull.branch), &plan, &places));
        let mut claims: Vec<Claims> = claims.collect();
        for claim in claims.iter_mut().flat_map(|claims| &mut claims.waiting) {
            claim.standing = self.standing.clone().unwrap_or(Standing::Stands);
        }
        lines.extend(scene.fates(claims).into_iter().map(|fate| self.apply(fate)));
        lines
    }

    fn apply(&mut self, fate: Fate) -> String {
        match fate {
            Fate::Propose(proposal) => {
                let number = proposal.open.map_or(self.pulls.len() as u64 + 1, |open| open.pull.number);
                if proposal.open.is_none() {
                    self.pulls.insert(0, pull(number, &proposal.branch));
                }
                let mut body = marker::Body::default();
                body.record.owner = OWNER.into();
                let images = Image::all(proposal.entries());
                text::describe(&mut body, &proposal, &text::content(&proposal, None), &images, BODY_LIMIT);
                self.pull(number).body = body.joined();
                let pins = images.iter().map(|image| (image.name.clone(), image.to.clone())).collect();
                self.branches
                    .insert(proposal.branch.clone(), branch::Branch { head: id(1), built_on: Some(id(0)), pins });
                let verb = if proposal.open.is_some() { "keep" } else { "open" };
                let waits = if proposal.may_merge { "" } else { ", waiting" };
                format!("{verb} #{number} with {:?}{waits}", super::cycle::indices(&proposal.edits))
            }
            Fate::Leave(open, _) => format!("leave #{}", open.pull.number),
            Fate::Withdraw(open, reasons) => {
                let mut body = open.body.clone();
                body.record.withdrawn = true;
                let pull = self.pull(open.pull.number);
                (pull.body, pull.state) = (body.joined(), State::Closed);
                format!("withdraw #{}: {}", pull.number, Vec::from_iter(reasons).join("; "))
            }
            Fate::Hold(entries, reason) => format!("hold {entries:?}: {}", reason.split(';').next().unwrap()),
        }
    }

    fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls.iter_mut().find(|pull| pull.number == number).unwrap()
    }
}

fn id(digit: u8) -> Id {
    digit.to_string().repeat(40).parse().unwrap()
}

fn pull(number: u64, branch: &str) -> Pull {
    Pull {
        number,
        url: format!("https://forge.example/{number}"),
        base: "main".into(),
        branch: branch.into(),
        state: State::Open,
        title: String::new(),
        body: String::new(),
        draft: false,
        auto_merge: None,
        merge_commit: None,
        updated: Default::default(),
    }
}
