//! Commit signatures, as `git -c gpg.format=ssh commit -S` makes them.

use secrecy::ExposeSecret;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::Error;
use crate::config::Secret;

pub struct SigningKey {
    key: PrivateKey,
    place: String,
}

impl SigningKey {
    pub fn read(place: &Secret) -> Result<Self, Error> {
        let text = place.read()?.expose_secret().trim().replace("\r\n", "\n");
        let key = PrivateKey::from_openssh(text).map_err(|_| {
            Error::Setting(format!(
                "{place} holds no OpenSSH private key; give `commit.signingKey` a whole key as `ssh-keygen -t ed25519` \
                 writes it, not the `.pub` file or a GPG key"
            ))
        })?;
        if key.is_encrypted() {
            return Err(Error::Setting(format!("the signing key in {place} has a passphrase; use a key with none")));
        }
        Ok(Self { key, place: place.to_string() })
    }

    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// The `gpgsig` header for a commit that reads `unsigned` without it.
    pub fn header(&self, unsigned: &str) -> Result<String, Error> {
        let signature = self.key.sign("git", HashAlg::Sha512, unsigned.as_bytes());
        let armored = signature.and_then(|signature| signature.to_pem(LineEnding::LF)).map_err(|_| {
            let (kind, place) = (self.key.algorithm(), &self.place);
            Error::Setting(format!("cannot sign with the {kind} key in {place}; use an Ed25519, RSA or P-256 key"))
        })?;
        Ok(format!("gpgsig {}\n", armored.trim_end().replace('\n', "\n ")))
    }
}
