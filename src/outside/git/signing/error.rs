//! Why a signing key cannot be used.

use chrono::{DateTime, Utc};

use crate::config::{Secret, SecretError};
use crate::failure::{Classified, ErrorKind};
use crate::outside::git::Error;

/// What is wrong with a signing key. Each message follows the name of the file or variable that
/// holds the key. No variant keeps a parser's error, because that may quote the key.
#[derive(Debug, Clone, thiserror::Error)]
pub enum KeyError {
    #[error(
        "holds no OpenSSH private key and no OpenPGP secret key; give `commit.signingKey` a whole \
         key as `ssh-keygen -t ed25519` or `gpg --export-secret-keys` writes it, not the `.pub` \
         file"
    )]
    NotAKey,
    #[error(
        "holds an SSH key that has a passphrase, which tagpin cannot use; remove it with \
         `ssh-keygen -p`, or use an OpenPGP key"
    )]
    LockedSshKey,
    #[error(
        "holds a key of type {algorithm} that tagpin cannot sign with; use Ed25519, P-256, or RSA \
         of 2048 bits or more"
    )]
    Unsupported { algorithm: String },
    #[error(
        "holds a public OpenPGP key, which cannot sign; export the key with \
         `gpg --export-secret-keys`"
    )]
    PublicKey,
    #[error(
        "holds {count} OpenPGP keys; export only the one to sign with, by giving its fingerprint \
         to `gpg --export-secret-keys`"
    )]
    SeveralKeys { count: usize },
    #[error(
        "holds an OpenPGP key that may not sign; add a subkey with \
         `gpg --quick-add-key FINGERPRINT ed25519 sign`, and export the key again"
    )]
    NotForSigning,
    #[error(
        "holds an OpenPGP key without the secret of the part that signs; export it where that \
         secret is, as one on a smart card cannot be used"
    )]
    NoSecret,
    #[error(
        "holds an OpenPGP key that expired on {}; extend it with `gpg --quick-set-expire`, and \
         export it again",
        .at.date_naive()
    )]
    Expired { at: DateTime<Utc> },
    #[error("holds an OpenPGP key that was revoked; use another")]
    Revoked,
    #[error("holds an OpenPGP key that has a passphrase; set `commit.signingPassphrase`")]
    NeedsPassphrase,
    #[error("holds an OpenPGP key that has a passphrase, but {0}")]
    UnreadablePassphrase(#[source] SecretError),
    #[error(
        "holds an OpenPGP key that the passphrase in {passphrase} does not unlock; check \
         `commit.signingPassphrase`"
    )]
    WrongPassphrase { passphrase: Secret },
    #[error(
        "holds an OpenPGP key for {addresses:?}, so no forge verifies a commit by {author}; give \
         `commit.author` an address of the key"
    )]
    OtherAddress {
        author: String,
        addresses: Vec<String>,
    },
}

impl KeyError {
    pub(super) fn with_location(self, location: &Secret) -> Error {
        Error::SigningKey {
            location: location.clone(),
            problem: self,
        }
    }
}

impl Classified for KeyError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnreadablePassphrase(error) => error.kind(),
            _ => ErrorKind::Lasting,
        }
    }
}
