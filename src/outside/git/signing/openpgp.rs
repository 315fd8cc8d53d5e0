//! Signs with an OpenPGP key, as `gpg --armor --detach-sign` does.

use chrono::{DateTime, Utc};
use pgp::composed::{ArmorOptions, DetachedSignature, PublicOrSecret, SignedSecretKey};
use pgp::types::{Password, SigningKey};
use rand_core::OsRng;
use secrecy::ExposeSecret;

use super::KeyError;
use super::key_choice::{self, KeyPart};
use crate::config::Secret;

/// The unlocked part of an OpenPGP key that signs.
pub struct OpenPgpKey {
    signer: Box<dyn SigningKey + Send + Sync>,
    expires: Option<DateTime<Utc>>,
    /// The email addresses of the key's owner.
    addresses: Vec<String>,
    pub was_locked: bool,
}

impl OpenPgpKey {
    /// `source` may be armoured or binary. The passphrase is read only if the key has one.
    pub fn parse(source: &[u8], passphrase: Option<&Secret>) -> Result<Self, KeyError> {
        let key = only_secret_key(source)?;
        let chosen = key_choice::choose(&key, Utc::now())?;
        let was_locked = chosen.part.secret().is_encrypted();
        let signer = if was_locked {
            unlock_with(chosen.part, passphrase.ok_or(KeyError::NeedsPassphrase)?)?
        } else {
            unlock(chosen.part, &Password::empty()).ok_or(KeyError::NotAKey)?
        };
        Ok(Self {
            signer,
            expires: chosen.expires,
            addresses: key_choice::addresses(&key),
            was_locked,
        })
    }

    pub fn fingerprint(&self) -> String {
        format!("{:X}", self.signer.fingerprint())
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Utc::now())
    }

    pub fn check_address(&self, address: &str) -> Result<(), KeyError> {
        let mut known = self.addresses.iter();
        if known.any(|known| known.eq_ignore_ascii_case(address)) {
            return Ok(());
        }
        Err(KeyError::OtherAddress {
            author: address.into(),
            addresses: self.addresses.clone(),
        })
    }

    /// Gives an armoured signature.
    pub fn sign(&self, message: &[u8]) -> Result<String, KeyError> {
        let signer: Box<&dyn SigningKey> = Box::new(&*self.signer);
        let hash = self.signer.hash_alg();
        DetachedSignature::sign_binary_data(OsRng, &signer, &Password::empty(), hash, message)
            .and_then(|signature| signature.to_armored_string(ArmorOptions::default()))
            .map_err(|_| KeyError::Unsupported {
                algorithm: format!("{:?}", self.signer.algorithm()),
            })
    }
}

fn only_secret_key(source: &[u8]) -> Result<SignedSecretKey, KeyError> {
    let (keys, _) = PublicOrSecret::from_reader_many_buf(source).map_err(|_| KeyError::NotAKey)?;
    let mut secret_keys = Vec::new();
    let mut has_public_key = false;
    for key in keys {
        match key.map_err(|_| KeyError::NotAKey)? {
            PublicOrSecret::Secret(key) => secret_keys.push(key),
            PublicOrSecret::Public(_) => has_public_key = true,
        }
    }
    match secret_keys.len() {
        0 if has_public_key => Err(KeyError::PublicKey),
        0 => Err(KeyError::NotAKey),
        1 => Ok(secret_keys.remove(0)),
        count => Err(KeyError::SeveralKeys { count }),
    }
}

fn unlock_with(
    part: KeyPart<'_>,
    passphrase: &Secret,
) -> Result<Box<dyn SigningKey + Send + Sync>, KeyError> {
    let text = passphrase.read().map_err(KeyError::UnreadablePassphrase)?;
    let password = Password::from(text.expose_secret());
    unlock(part, &password).ok_or_else(|| KeyError::WrongPassphrase {
        passphrase: passphrase.clone(),
    })
}

/// A copy of the key that needs no password. `None` if the password is wrong.
fn unlock(part: KeyPart<'_>, password: &Password) -> Option<Box<dyn SigningKey + Send + Sync>> {
    match part {
        KeyPart::Primary(key) => {
            let mut key = key.clone();
            key.remove_password(password).ok()?;
            Some(Box::new(key))
        }
        KeyPart::Subkey(key) => {
            let mut key = key.clone();
            key.remove_password(password).ok()?;
            Some(Box::new(key))
        }
    }
}
