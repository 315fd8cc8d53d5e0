//! Who has signed an image without a key, and what they have attested about it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The holder of a Sigstore certificate that has been verified. Every field is outside text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The service that the signer logged in to, such as `https://accounts.google.com`.
    pub issuer: String,
    /// An email address, or the URL of a workflow followed by `@` and its ref.
    pub subject: String,
    /// The repository whose build this was. For a reusable workflow, that is the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The ref of that repository, such as `refs/heads/main`.
    #[serde(default, rename = "ref", skip_serializing_if = "Option::is_none")]
    pub git_ref: Option<String>,
}

/// Everybody whose keyless signature an image has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signers {
    /// Sorted, and each only once.
    pub verified: Vec<Identity>,
    /// Why some further keyless signature does not verify, if one does not.
    pub unverified: Option<String>,
}

/// Who has signed an image, and who has signed its provenance.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Authors {
    pub signers: Vec<Identity>,
    pub builders: Vec<Identity>,
}

/// A statement about an image, such as its provenance or its list of packages.
#[derive(Debug, Clone)]
pub struct Attestation {
    /// What kind of statement it is, by its own word.
    pub predicate_type: String,
    /// The whole in-toto statement, as JSON.
    pub statement: Vec<u8>,
    /// `None` unless it has a keyless signature that verifies.
    pub signer: Option<Identity>,
}

impl Identity {
    /// The subject up to its `@`, and the ref after that. `None` unless the subject is a URL with
    /// a ref, so an email address is never split.
    pub fn workflow_and_ref(&self) -> Option<(&str, &str)> {
        let (_scheme, address) = self.subject.split_once("://")?;
        let (_host, path) = address.split_once('/')?;
        let (_file, git_ref) = path.split_once('@')?;
        let workflow_length = self.subject.len() - git_ref.len() - "@".len();
        Some((&self.subject[..workflow_length], git_ref))
    }

    /// What stays the same about a signer from one release to the next.
    pub fn without_refs(&self) -> Self {
        let subject = match self.workflow_and_ref() {
            Some((workflow, _)) => workflow,
            None => &self.subject,
        };
        Self {
            issuer: self.issuer.clone(),
            subject: subject.into(),
            repository: self.repository.clone(),
            git_ref: None,
        }
    }

    /// The repository that called the subject's workflow, if the workflow is kept in another one.
    pub fn caller(&self) -> Option<&str> {
        let repository = self.repository.as_deref()?;
        let is_own_workflow = self.subject.starts_with(&format!("{repository}/"));
        (!is_own_workflow).then_some(repository)
    }
}

impl Signers {
    /// The verified signers without their refs, sorted, and each only once.
    pub fn without_refs(&self) -> Vec<Identity> {
        let mut signers = Vec::from_iter(self.verified.iter().map(Identity::without_refs));
        signers.sort();
        signers.dedup();
        signers
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (issuer {}", self.subject, self.issuer)?;
        if let Some(caller) = self.caller() {
            write!(f, ", called by {caller}")?;
        }
        f.write_str(")")
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::identity;

    #[test]
    fn only_the_ref_of_a_workflow_is_left_out() {
        for (subject, expected) in [
            (
                "https://a.example/r/ci.yml@refs/tags/v1",
                "https://a.example/r/ci.yml",
            ),
            (
                "https://a.example/r/ci.yml@refs/tags/ui@1",
                "https://a.example/r/ci.yml",
            ),
            ("https://user@a.example/r", "https://user@a.example/r"),
            ("release@a.example", "release@a.example"),
        ] {
            assert_eq!(identity(subject).without_refs().subject, expected);
        }
    }

    #[test]
    fn the_caller_of_a_reusable_workflow_is_a_part_of_the_signer() {
        let called_by = |repository: &str| {
            let mut signer = identity("https://a.example/ci/build.yml@refs/heads/main");
            signer.repository = Some(repository.into());
            signer
        };
        let ours = called_by("https://a.example/app");
        let theirs = called_by("https://a.example/c");
        assert_ne!(ours.without_refs(), theirs.without_refs());
        assert_eq!(theirs.caller(), Some("https://a.example/c"));
        assert_eq!(called_by("https://a.example/ci").caller(), None);
    }
}
