//! Signs commits with the key of `commit.signingKey`, as `git commit -S` does.
//!
//! The key's own text tells whether `ssh` or `openpgp` signs with it. `key_choice` picks the part of
//! an OpenPGP key that may sign today, and `error` says why a key cannot be used.

mod error;
mod key_choice;
mod openpgp;
mod ssh;

use std::sync::{Arc, Mutex, PoisonError};

use secrecy::{ExposeSecret, SecretSlice};

pub use self::error::KeyError;
use self::openpgp::OpenPgpKey;
use self::ssh::SshKey;
use super::Error;
use crate::config::Secret;
use crate::config::commit::Commit;
use crate::config::remote::Author;

/// Gives the signing key of one repository. It reads the key's file each time, so that a new key
/// needs no restart, but unlocks each key only once, because that is slow by design.
pub struct KeyLoader {
    secret: Secret,
    passphrase: Option<Secret>,
    author: Author,
    last_loaded: Mutex<Option<LoadedKey>>,
}

struct LoadedKey {
    /// What the file or variable held.
    source: SecretSlice<u8>,
    key: Arc<SigningKey>,
}

/// A private key that is ready to sign. A [`Store`](super::Store) signs each commit with it, and
/// `tagpin doctor` tries it.
pub struct SigningKey {
    key: Key,
    /// Where the key was read from, for messages.
    secret: Secret,
}

enum Key {
    Ssh(Box<SshKey>),
    OpenPgp(OpenPgpKey),
}

impl KeyLoader {
    /// `None` if there is no `signingKey`. This reads nothing yet.
    pub fn of(settings: &Commit) -> Option<Self> {
        Some(Self {
            secret: settings.signing_key.clone()?,
            passphrase: settings.signing_passphrase.clone(),
            author: settings.author.clone(),
            last_loaded: Mutex::default(),
        })
    }

    /// The key to commit with now.
    pub(super) fn current(&self) -> Result<Arc<SigningKey>, Error> {
        let source = self.secret.read_bytes()?;
        let mut last_loaded = self
            .last_loaded
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = &*last_loaded
            && loaded.source.expose_secret() == source.expose_secret()
            && !loaded.key.has_expired()
        {
            return Ok(Arc::clone(&loaded.key));
        }
        let key = Arc::new(self.parse(source.expose_secret())?);
        tracing::debug!("loaded the signing key {}", key.fingerprint());
        // git accepts such a signature, so the commit is made all the same.
        if let Err(error) = key.check_author(&self.author) {
            tracing::warn!("{error}");
        }
        *last_loaded = Some(LoadedKey {
            source,
            key: Arc::clone(&key),
        });
        Ok(key)
    }

    /// Reads and unlocks the key afresh.
    pub fn load(&self) -> Result<SigningKey, Error> {
        self.parse(self.secret.read_bytes()?.expose_secret())
    }

    fn parse(&self, source: &[u8]) -> Result<SigningKey, Error> {
        match parse_key(source, self.passphrase.as_ref()) {
            Ok(key) => Ok(SigningKey {
                key,
                secret: self.secret.clone(),
            }),
            Err(problem) => Err(problem.with_location(&self.secret)),
        }
    }
}

fn parse_key(source: &[u8], passphrase: Option<&Secret>) -> Result<Key, KeyError> {
    // Of all the forms of a key, only OpenPGP's binary one is not text.
    let Ok(text) = str::from_utf8(source) else {
        return OpenPgpKey::parse(source, passphrase).map(Key::OpenPgp);
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    let text = text.replace("\r\n", "\n");
    if text.contains("-----BEGIN PGP ") {
        return OpenPgpKey::parse(text.as_bytes(), passphrase).map(Key::OpenPgp);
    }
    Ok(Key::Ssh(Box::new(SshKey::parse(&text)?)))
}

impl SigningKey {
    pub fn fingerprint(&self) -> String {
        match &self.key {
            Key::Ssh(key) => key.fingerprint(),
            Key::OpenPgp(key) => key.fingerprint(),
        }
    }

    /// The `gpgsig` header for a commit whose text, without that header, is `unsigned`.
    pub fn header(&self, unsigned: &str) -> Result<String, Error> {
        let signed = match &self.key {
            Key::Ssh(key) => key.sign(unsigned.as_bytes()),
            Key::OpenPgp(key) => key.sign(unsigned.as_bytes()),
        };
        let signature = signed.map_err(|problem| problem.with_location(&self.secret))?;
        Ok(signature_header(signature.trim_end()))
    }

    /// Fails if the key names its owner's addresses, and that of `author` is not among them.
    pub fn check_author(&self, author: &Author) -> Result<(), Error> {
        match &self.key {
            Key::Ssh(_) => Ok(()),
            Key::OpenPgp(key) => key
                .check_address(author.email())
                .map_err(|problem| problem.with_location(&self.secret)),
        }
    }

    /// Whether it took a passphrase to unlock the key.
    pub fn was_locked(&self) -> bool {
        matches!(&self.key, Key::OpenPgp(key) if key.was_locked)
    }

    fn has_expired(&self) -> bool {
        matches!(&self.key, Key::OpenPgp(key) if key.has_expired())
    }
}

/// The `gpgsig` header of a commit, with its final line end.
pub(super) fn signature_header(signature: &str) -> String {
    // A header goes on in each line that starts with a space.
    let value = signature.replace('\n', "\n ");
    format!("gpgsig {value}\n")
}
