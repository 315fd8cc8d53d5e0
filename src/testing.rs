//! What unit tests in several modules share.

use proptest::test_runner::{Config, RngSeed};

use crate::decide::{Decision, Outcome, Plan};
use crate::failure::{ErrorKind, Failure};
use crate::image::{Digest, Identity, Pin};
use crate::scan::{self, Site};
use crate::survey::{Files, Rules, Survey};

/// Property-test settings that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A passing failure with this message.
pub fn outage(message: &str) -> Failure {
    Failure::new(ErrorKind::Passing, message)
}

pub fn digest(content: &str) -> Digest {
    Digest::of(content.as_bytes())
}

/// A keyless signer whose certificate names no repository.
pub fn identity(subject: &str) -> Identity {
    Identity {
        issuer: "https://issuer.example".into(),
        subject: subject.into(),
        repository: None,
        git_ref: None,
    }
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

/// The survey of `files`, each a path and its text, under the YAML `policies`.
pub fn survey(policies: &str, files: &[(&str, &str)]) -> Survey {
    let mut scans = Vec::new();
    let mut tree = Files::default();
    for (path, text) in files {
        scans.push(scan::scan(path, text.as_bytes()));
        tree.insert(*path, text.as_bytes());
    }
    let rules = Rules {
        repository: None,
        policies: &serde_yaml::from_str(policies).unwrap(),
        image_fields: &[],
    };
    Survey::new(&scans, &tree, None, rules, |_| true)
}

/// A plan of `files` under the YAML `policies`. `decisions` has a word for each site, in order:
/// `current`, `held`, `failed` or `skipped`. Any other is an update: `b` to `digest("b")`, and
/// `2@b` also to the tag `2`.
pub fn plan(policies: &str, files: &[(&str, &str)], decisions: &[&str]) -> Plan {
    let survey = survey(policies, files);
    assert_eq!(survey.sites.len(), decisions.len());
    let sites = survey.sites.iter().zip(decisions);
    let decisions = sites.map(|((site, _), word)| decision(site, word));
    Plan::from_decisions(&survey, decisions)
}

fn decision(site: &Site, word: &str) -> Decision {
    let outcomes = [
        Outcome::Current,
        Outcome::Held,
        Outcome::Failed,
        Outcome::Skipped,
    ];
    if let Some(outcome) = outcomes.into_iter().find(|outcome| outcome.word() == word) {
        return Decision::new(outcome, "so it is");
    }
    let (tag, content) = match word.split_once('@') {
        Some((tag, content)) => (tag.parse().unwrap(), content),
        None => (site.subject.image().unwrap().tag_or_latest(), word),
    };
    Decision {
        to: Some(Pin {
            tag,
            digest: digest(content),
        }),
        ..Decision::new(Outcome::Update, "so it is")
    }
}
