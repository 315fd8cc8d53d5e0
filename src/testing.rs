//! What unit tests in several modules share.

use proptest::test_runner::{Config, RngSeed};

use crate::decide::{Decision, Outcome, Plan};
use crate::image::{Digest, Pin};
use crate::scan;
use crate::survey::{Rules, Survey};

/// Property-test settings that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn digest(content: &str) -> Digest {
    Digest::of(content.as_bytes())
}

/// A Pod with these images. One written `app:1@a` is pinned to the digest of `a`.
pub fn pod(images: &[&str]) -> String {
    let container = |image: &&str| {
        let pinned = image
            .split_once('@')
            .map(|(tagged, content)| format!("{tagged}@{}", digest(content)));
        format!(
            "    - {{name: c, image: \"{}\"}}\n",
            pinned.as_deref().unwrap_or(image)
        )
    };
    let containers: String = images.iter().map(container).collect();
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  containers:\n{containers}"
    )
}

/// Each site's decision is an outcome's word, or else what it is updated to: `b` for that digest, `2@b` with a tag.
pub fn plan(policies: &str, files: &[(&str, &str)], decisions: &[&str]) -> Plan {
    let policies = serde_yaml::from_str(policies).unwrap();
    let scans: Vec<_> = files
        .iter()
        .map(|(path, text)| scan::scan(path, text.as_bytes()))
        .collect();
    let survey = Survey::new(
        &scans,
        None,
        Rules {
            repository: None,
            policies: &policies,
        },
        |_| true,
    );
    assert_eq!(survey.sites.len(), decisions.len());
    let mut plan = Plan::from_decisions(
        &survey,
        vec![Decision::new(Outcome::Current, "so it is"); decisions.len()],
    );
    for (entry, word) in plan.entries.iter_mut().zip(decisions) {
        let outcomes = [
            Outcome::Current,
            Outcome::Held,
            Outcome::Failed,
            Outcome::Skipped,
        ];
        entry.decision.outcome = outcomes
            .into_iter()
            .find(|it| it.word() == *word)
            .unwrap_or(Outcome::Update);
        if entry.decision.outcome == Outcome::Update {
            let (tag, content) = word
                .split_once('@')
                .map_or((None, *word), |(tag, rest)| (tag.parse().ok(), rest));
            let tag = tag.unwrap_or_else(|| entry.image().unwrap().tag_or_latest());
            entry.decision.to = Some(Pin {
                tag,
                digest: digest(content),
            });
        }
    }
    plan
}
