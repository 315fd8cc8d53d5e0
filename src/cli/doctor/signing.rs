//! Checks that a repository's signing key can sign a commit.

use super::finding::{Finding, Topic};
use crate::config::Secret;
use crate::config::remote::Author;
use crate::config::repository::Repository;
use crate::outside::git::{self, SigningKey};

const DEFAULT_AUTHOR_ADVICE: &str =
    "no forge verifies a commit by the default author; set `commit.author` to the key's owner";

pub fn examine(repository: &Repository, key: &Secret) -> Finding {
    let name = &repository.name;
    let author = &repository.commit.author;
    let finding = match try_signing(key) {
        Err(error) => Finding::failed(Topic::Signing, name, error),
        Ok(_) if *author == Author::default() => {
            Finding::warning(Topic::Signing, name, DEFAULT_AUTHOR_ADVICE)
        }
        Ok(fingerprint) => {
            let message = format!("{author} signs with {fingerprint}");
            Finding::ok(Topic::Signing, name, message)
        }
    };
    finding.with_credential(key)
}

/// Signs an empty text, and gives the key's fingerprint.
fn try_signing(key: &Secret) -> Result<String, git::Error> {
    let key = SigningKey::read(key)?;
    key.header("")?;
    Ok(key.fingerprint())
}
