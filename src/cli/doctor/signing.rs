//! Checks that a repository's signing key can sign a commit that a forge will verify.

use super::finding::{Finding, Topic};
use crate::config::remote::Author;
use crate::config::repository::Repository;
use crate::outside::git::{self, KeyLoader, SigningKey};

const DEFAULT_AUTHOR_ADVICE: &str =
    "no forge verifies a commit by the default author; set `commit.author` to the key's owner";
const UNUSED_PASSPHRASE_ADVICE: &str =
    "the key has no passphrase; remove `commit.signingPassphrase`";

/// `None` if the repository has no signing key.
pub fn examine(repository: &Repository) -> Option<Finding> {
    let name = &repository.name;
    let settings = &repository.commit;
    let author = &settings.author;
    let finding = match try_signing(&KeyLoader::of(settings)?, author) {
        Err(error) => Finding::failed(Topic::Signing, name, error),
        Ok(_) if *author == Author::default() => {
            Finding::warning(Topic::Signing, name, DEFAULT_AUTHOR_ADVICE)
        }
        Ok(key) if settings.signing_passphrase.is_some() && !key.was_locked() => {
            Finding::warning(Topic::Signing, name, UNUSED_PASSPHRASE_ADVICE)
        }
        Ok(key) => {
            let message = format!("{author} signs with {}", key.fingerprint());
            Finding::ok(Topic::Signing, name, message)
        }
    };
    Some(finding.with_credential(settings.signing_key.as_ref()?))
}

/// Signs an empty text, and gives the key.
fn try_signing(loader: &KeyLoader, author: &Author) -> Result<SigningKey, git::Error> {
    let key = loader.load()?;
    key.header("")?;
    key.check_author(author)?;
    Ok(key)
}
