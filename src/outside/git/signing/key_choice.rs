//! Chooses the part of an OpenPGP key that signs, as gpg does: the newest subkey that can, or else
//! the primary key.
//!
//! A key states its uses and its end in signatures that it makes on itself, and the newest of those
//! counts. The `pgp` crate reads them, but leaves it to its caller to judge them.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use pgp::composed::{SignedSecretKey, SignedSecretSubKey};
use pgp::packet::{SecretKey, SecretSubkey, Signature, SignatureType};
use pgp::types::{KeyDetails, S2kParams, SecretParams, SignedUser, StringToKey, Tag, Timestamp};

use super::KeyError;

/// One key pair of an OpenPGP key.
#[derive(Clone, Copy)]
pub enum KeyPart<'a> {
    Primary(&'a SecretKey),
    Subkey(&'a SecretSubkey),
}

/// A part that is marked for signing.
pub struct Candidate<'a> {
    pub part: KeyPart<'a>,
    pub expires: Option<DateTime<Utc>>,
    is_revoked: bool,
}

impl KeyPart<'_> {
    pub fn secret(&self) -> &SecretParams {
        match self {
            Self::Primary(key) => key.secret_params(),
            Self::Subkey(key) => key.secret_params(),
        }
    }

    /// gpg marks a secret that it did not export as locked by a private method.
    fn lacks_secret(&self) -> bool {
        let SecretParams::Encrypted(locked) = self.secret() else {
            return false;
        };
        match locked.string_to_key_params() {
            S2kParams::Cfb { s2k, .. } | S2kParams::MalleableCfb { s2k, .. } => {
                matches!(s2k, StringToKey::Private { .. })
            }
            _ => false,
        }
    }
}

impl Candidate<'_> {
    fn check(&self, now: DateTime<Utc>) -> Result<(), KeyError> {
        if self.is_revoked {
            return Err(KeyError::Revoked);
        }
        if let Some(at) = self.expires
            && at <= now
        {
            return Err(KeyError::Expired { at });
        }
        if self.part.lacks_secret() {
            return Err(KeyError::NoSecret);
        }
        Ok(())
    }
}

/// If no part can sign at the time `now`, the error is about the one that would be preferred.
pub fn choose(key: &SignedSecretKey, now: DateTime<Utc>) -> Result<Candidate<'_>, KeyError> {
    let mut first_error = None;
    for candidate in candidates(key) {
        match candidate.check(now) {
            Ok(()) => return Ok(candidate),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(KeyError::NotForSigning))
}

/// The email address in each of the key's names that is not revoked.
pub fn addresses(key: &SignedSecretKey) -> Vec<String> {
    let mut addresses = Vec::new();
    for user in &key.details.users {
        if certification_of(key, user).is_none() {
            continue;
        }
        // A name is `Name <address>`, or a bare address.
        let name = String::from_utf8_lossy(user.id.id());
        let address = name.rsplit('<').next().unwrap_or_default();
        addresses.push(address.trim().trim_end_matches('>').to_owned());
    }
    addresses
}

/// The parts that are marked for signing, with the preferred one first.
fn candidates(key: &SignedSecretKey) -> Vec<Candidate<'_>> {
    let statements = statements_about_primary(key);
    let created = key.primary_key.created_at();
    let primary = Candidate {
        part: KeyPart::Primary(&key.primary_key),
        expires: statements.iter().find_map(|one| expiry(created, one)),
        is_revoked: !key.details.revocation_signatures.is_empty(),
    };

    let mut subkeys: Vec<&SignedSecretSubKey> = key.secret_subkeys.iter().rev().collect();
    subkeys.sort_by_key(|subkey| Reverse(subkey.key.created_at().as_secs()));
    let mut candidates: Vec<Candidate> = subkeys
        .into_iter()
        .filter_map(|subkey| subkey_candidate(subkey, &primary))
        .collect();
    if statements.iter().any(|one| one.key_flags().sign()) {
        candidates.push(primary);
    }
    candidates
}

/// `None` if the subkey is not for signing. It ends when the primary key does, if not before.
fn subkey_candidate<'a>(
    subkey: &'a SignedSecretSubKey,
    primary: &Candidate<'_>,
) -> Option<Candidate<'a>> {
    let of_type = |wanted: SignatureType| {
        let signatures = subkey.signatures.iter();
        signatures.filter(move |signature| signature.typ() == Some(wanted))
    };
    let binding = newest(of_type(SignatureType::SubkeyBinding))?;
    if !binding.key_flags().sign() {
        return None;
    }
    let own_expiry = expiry(subkey.key.created_at(), binding);
    let is_revoked = of_type(SignatureType::SubkeyRevocation).next().is_some();
    Some(Candidate {
        part: KeyPart::Subkey(&subkey.key),
        expires: own_expiry.into_iter().chain(primary.expires).min(),
        is_revoked: is_revoked || primary.is_revoked,
    })
}

/// The newest signature that the primary key made directly on itself, and the newest that it made
/// on one of its names. Either may state its uses and its end.
fn statements_about_primary(key: &SignedSecretKey) -> Vec<&Signature> {
    let public_key = key.primary_key.public_key();
    let direct = key.details.direct_signatures.iter();
    let direct = direct.filter(|signature| signature.verify_key(public_key).is_ok());
    let users = key.details.users.iter();
    let on_names = users.filter_map(|user| certification_of(key, user));
    newest(direct).into_iter().chain(newest(on_names)).collect()
}

/// The key's own newest signature on this name. `None` if there is none, or it revokes the name.
fn certification_of<'a>(key: &SignedSecretKey, user: &'a SignedUser) -> Option<&'a Signature> {
    let public_key = key.primary_key.public_key();
    let own_signatures = user.signatures.iter().filter(|signature| {
        let verified = signature.verify_certification(public_key, Tag::UserId, &user.id);
        verified.is_ok()
    });
    let latest = newest(own_signatures)?;
    if latest.typ() == Some(SignatureType::CertRevocation) {
        return None;
    }
    Some(latest)
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

/// When a key that was made at the time `created` ends, if `statement` gives it an end.
fn expiry(created: Timestamp, statement: &Signature) -> Option<DateTime<Utc>> {
    let lifetime = statement.key_expiration_time()?.as_secs()?;
    DateTime::from_timestamp_secs(i64::from(created.as_secs()) + i64::from(lifetime))
}
