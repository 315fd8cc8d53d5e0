//! What a pass remembers about signers for `signer: same`, and what `tagpin explain` says of them.

use serde::Serialize;
use serde_json::{Value, json};

use super::gates::SIGNER;
use super::{Fact, Facts, MissingFacts, Outcome, Plan, PlanEntry};
use crate::history::{DigestsInUse, KnownSigners};
use crate::image::{Digest, Identity, Name, Reference};
use crate::survey::Survey;

/// Who has signed one digest. There may be nobody.
pub struct Signed {
    pub image: Name,
    pub digest: Digest,
    pub signers: Vec<Identity>,
}

/// What there is to remember about the digest that a site holds, and about the one that it gets.
pub fn to_remember(
    entry: &PlanEntry,
    known: &KnownSigners,
    facts: &Facts,
) -> Result<Vec<Signed>, MissingFacts> {
    let mut records = Vec::new();
    let Some(image) = entry.image() else {
        return Ok(records);
    };
    if entry.decision.outcome == Outcome::Skipped {
        return Ok(records);
    }
    let name = image.name();
    let mut present_signers = known.latest(name).to_vec();
    if let Some(present) = present_digest(image, facts) {
        present_signers = known.of(name, present).to_vec();
        if let Some(record) = look_up(name, present, known, facts)? {
            present_signers.clone_from(&record.signers);
            records.push(record);
        }
    }
    let Some(update) = entry.decision.update() else {
        return Ok(records);
    };
    let mut verdicts = entry.decision.verdicts.iter();
    let has_passed = verdicts.any(|one| one.gate == SIGNER && one.pin == *update && one.passed);
    if has_passed && !present_signers.is_empty() {
        // Any further signer of the new digest is left out, since nobody has accepted them.
        records.push(Signed {
            image: name.clone(),
            digest: update.digest.clone(),
            signers: present_signers,
        });
    } else {
        records.extend(look_up(name, &update.digest, known, facts)?);
    }
    Ok(records)
}

/// The pinned digest, or else that of the tag if the pass has asked for it.
fn present_digest<'a>(image: &'a Reference, facts: &'a Facts) -> Option<&'a Digest> {
    if let Some(pinned) = image.digest() {
        return Some(pinned);
    }
    match facts.digest(image.name(), &image.tag_or_latest()) {
        Ok(Fact::Known(tagged)) => Some(tagged),
        _ => None,
    }
}

/// The signers that the registry shows. `None` if they are remembered already, or are not certain.
fn look_up(
    name: &Name,
    digest: &Digest,
    known: &KnownSigners,
    facts: &Facts,
) -> Result<Option<Signed>, MissingFacts> {
    if !known.of(name, digest).is_empty() {
        return Ok(None);
    }
    let signers = match facts.signers(name, digest) {
        Ok(Fact::Known(signers)) => signers,
        Err(question) if known.awaits(name, digest) => return Err(question),
        Ok(Fact::Absent | Fact::Unknown(_)) | Err(_) => return Ok(None),
    };
    Ok(Some(Signed {
        image: name.clone(),
        digest: digest.clone(),
        signers: signers.without_refs(),
    }))
}

/// The digests whose signers must stay known. `None` if a mistake in a file may hide some.
pub fn digests_in_use<'a>(plan: &'a Plan, survey: &'a Survey) -> Option<DigestsInUse<'a>> {
    let is_unreadable =
        |entry: &PlanEntry| entry.decision.outcome == Outcome::Failed && entry.image().is_none();
    if !plan.problems.is_empty() || plan.entries().iter().any(is_unreadable) {
        return None;
    }
    let mut in_use = DigestsInUse::new();
    let planned = plan.entries().iter().map(|entry| &entry.site);
    for site in planned.chain(&survey.outside) {
        if let Some(image) = site.subject.image() {
            in_use
                .entry(image.name())
                .or_default()
                .extend(image.digest());
        }
    }
    for (name, pin) in plan.entries().iter().filter_map(PlanEntry::target) {
        in_use.entry(name).or_default().insert(&pin.digest);
    }
    Some(in_use)
}

/// Who signed the image that a site runs, and the policy that would accept the same from now on.
#[derive(Serialize)]
pub struct SignerAdvice {
    pub signers: Vec<Identity>,
    /// Who signed its provenance.
    pub builders: Vec<Identity>,
    /// The keys of that policy.
    pub policy: Value,
}

/// `None` unless the image has a keyless signature or provenance that verifies.
pub fn advice(image: &Reference, facts: &Facts) -> Result<Option<SignerAdvice>, MissingFacts> {
    let Some(digest) = present_digest(image, facts) else {
        return Ok(None);
    };
    let Fact::Known(authors) = facts.authors(image.name(), digest)? else {
        return Ok(None);
    };
    if authors.signers.is_empty() && authors.builders.is_empty() {
        return Ok(None);
    }
    let mut policy = json!({});
    if !authors.signers.is_empty() {
        let mut entries = Vec::from_iter(authors.signers.iter().map(signed_by_entry));
        entries.dedup();
        policy["signedBy"] = Value::Array(entries);
    }
    if let Some(built_from) = authors.builders.iter().find_map(built_from) {
        policy["builtFrom"] = built_from;
    }
    Ok(Some(SignerAdvice {
        signers: authors.signers.clone(),
        builders: authors.builders.clone(),
        policy,
    }))
}

/// Each release has a tag of its own, so a policy that named this one would accept no other.
const TAG_PREFIX: &str = "refs/tags/";
const ANY_TAG: &str = "refs/tags/.+";

fn signed_by_entry(signer: &Identity) -> Value {
    match signer.workflow_and_ref() {
        Some((workflow, git_ref)) if git_ref.starts_with(TAG_PREFIX) => {
            let pattern = format!("{}@{ANY_TAG}", regex::escape(workflow));
            json!({"issuer": signer.issuer, "subjectPattern": pattern})
        }
        _ => json!({"issuer": signer.issuer, "subject": signer.subject}),
    }
}

/// `None` if the certificate names no repository and ref.
fn built_from(builder: &Identity) -> Option<Value> {
    let mut keys = json!({"issuer": builder.issuer, "repository": builder.repository.as_ref()?});
    let git_ref = builder.git_ref.as_ref()?;
    if git_ref.starts_with(TAG_PREFIX) {
        keys["refPattern"] = json!(ANY_TAG);
    } else {
        keys["ref"] = json!(git_ref);
    }
    Some(keys)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::signature::{BuiltFrom, Signer};
    use crate::testing::identity;

    fn release(workflow: &str, git_ref: &str) -> Identity {
        Identity {
            repository: Some("https://a.example/app".into()),
            git_ref: Some(git_ref.into()),
            ..identity(&format!("https://a.example/app/{workflow}@{git_ref}"))
        }
    }

    #[test]
    fn the_advice_for_a_tag_accepts_the_next_tag_and_nothing_else() {
        let pinned = release("ci.yml", "refs/tags/v1");
        let signer: Signer = serde_json::from_value(signed_by_entry(&pinned)).unwrap();
        let source: BuiltFrom = serde_json::from_value(built_from(&pinned).unwrap()).unwrap();

        let next = release("ci.yml", "refs/tags/v2");
        assert!(signer.accepts(&next) && source.accepts(&next));
        let branch = release("ci.yml", "refs/heads/refs/tags/v2");
        assert!(!signer.accepts(&branch) && !source.accepts(&branch));
        assert!(!signer.accepts(&release("ciXyml", "refs/tags/v2")));
    }
}
