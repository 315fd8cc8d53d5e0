//! Commit signatures, as `git -c gpg.format=ssh commit -S` makes them.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::RSA_PKCS1_SHA512;
use rsa::BigUint;
use secrecy::ExposeSecret;
use ssh_key::private::RsaKeypair;
use ssh_key::{Algorithm, HashAlg, LineEnding, Mpint, PrivateKey, Signature, SshSig};

use super::Error;
use crate::config::Secret;

const NAMESPACE: &str = "git";
const HASH: HashAlg = HashAlg::Sha512;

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
            return Err(Error::Setting(format!(
                "the signing key in {place} has a passphrase; use a key with none"
            )));
        }
        Ok(Self {
            key,
            place: place.to_string(),
        })
    }

    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// The `gpgsig` header for a commit that reads `unsigned` without it.
    pub fn header(&self, unsigned: &str) -> Result<String, Error> {
        let signature = match self.key.key_data().rsa() {
            Some(pair) => sign_with_rsa(pair, unsigned.as_bytes()),
            None => self.key.sign(NAMESPACE, HASH, unsigned.as_bytes()).ok(),
        };
        let armored = signature.and_then(|signature| signature.to_pem(LineEnding::LF).ok()).ok_or_else(|| {
            let (kind, place) = (self.key.algorithm(), &self.place);
            Error::Setting(format!(
                "cannot sign with the {kind} key in {place}; use Ed25519, P-256, or RSA of 2048 bits or more"
            ))
        })?;
        Ok(format!(
            "gpgsig {}\n",
            armored.trim_end().replace('\n', "\n ")
        ))
    }
}

/// ssh-key 0.6 takes one prime for both when it loads an RSA key, and so cannot sign with any.
fn sign_with_rsa(pair: &RsaKeypair, message: &[u8]) -> Option<SshSig> {
    let (public, private) = (&pair.public, &pair.private);
    let bytes = |number: &Mpint| number.as_positive_bytes().map(<[u8]>::to_vec);
    let (d, p, q) = (bytes(&private.d)?, bytes(&private.p)?, bytes(&private.q)?);
    let exponent_for = |prime: &[u8]| {
        let (prime, one) = (BigUint::from_bytes_be(prime), BigUint::from(1u8));
        (prime > one).then(|| (BigUint::from_bytes_be(&d) % (prime - one)).to_bytes_be())
    };
    let key = KeyPair::from_components(&KeyPairComponents {
        public_key: PublicKeyComponents {
            n: bytes(&public.n)?,
            e: bytes(&public.e)?,
        },
        dP: exponent_for(&p)?,
        dQ: exponent_for(&q)?,
        qInv: bytes(&private.iqmp)?,
        d,
        p,
        q,
    });
    let (key, signed) = (
        key.ok()?,
        SshSig::signed_data(NAMESPACE, HASH, message).ok()?,
    );
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(
        &RSA_PKCS1_SHA512,
        &SystemRandom::new(),
        &signed,
        &mut signature,
    )
    .ok()?;
    let signature = Signature::new(Algorithm::Rsa { hash: Some(HASH) }, signature).ok()?;
    SshSig::new(public.clone().into(), NAMESPACE, HASH, signature).ok()
}
