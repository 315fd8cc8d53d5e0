//! Signs with an SSH key, as `git -c gpg.format=ssh commit -S` does.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::RSA_PKCS1_SHA512;
use rsa::BigUint;
use ssh_key::private::RsaKeypair;
use ssh_key::{Algorithm, HashAlg, LineEnding, Mpint, PrivateKey, Signature, SshSig};

use super::KeyError;

/// An SSH signature names its purpose, and git accepts only this one.
const NAMESPACE: &str = "git";
const HASH: HashAlg = HashAlg::Sha512;

/// An OpenSSH private key with no passphrase.
pub struct SshKey {
    key: PrivateKey,
}

impl SshKey {
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let key = PrivateKey::from_openssh(text).map_err(|_| KeyError::NotAKey)?;
        if key.is_encrypted() {
            return Err(KeyError::LockedSshKey);
        }
        Ok(Self { key })
    }

    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// Gives a signature in PEM.
    pub fn sign(&self, message: &[u8]) -> Result<String, KeyError> {
        self.sign_as_pem(message)
            .ok_or_else(|| KeyError::Unsupported {
                algorithm: self.key.algorithm().to_string(),
            })
    }

    /// `None` if a key of this type or size cannot sign.
    fn sign_as_pem(&self, message: &[u8]) -> Option<String> {
        let signature = match self.key.key_data().rsa() {
            Some(pair) => sign_with_rsa(pair, message)?,
            None => self.key.sign(NAMESPACE, HASH, message).ok()?,
        };
        signature.to_pem(LineEnding::LF).ok()
    }
}

/// Signs with AWS-LC. ssh-key 0.6 takes one prime for both when it loads an RSA key, and so cannot
/// sign with any.
fn sign_with_rsa(pair: &RsaKeypair, message: &[u8]) -> Option<SshSig> {
    let key = to_aws_lc_key(pair)?;
    let data = SshSig::signed_data(NAMESPACE, HASH, message).ok()?;
    let mut bytes = vec![0; key.public_modulus_len()];
    let random = SystemRandom::new();
    key.sign(&RSA_PKCS1_SHA512, &random, &data, &mut bytes)
        .ok()?;
    let signature = Signature::new(Algorithm::Rsa { hash: Some(HASH) }, bytes).ok()?;
    SshSig::new(pair.public.clone().into(), NAMESPACE, HASH, signature).ok()
}

/// The numbers have the names that RFC 8017 gives them.
fn to_aws_lc_key(pair: &RsaKeypair) -> Option<KeyPair> {
    let d = big_endian(&pair.private.d)?;
    let p = big_endian(&pair.private.p)?;
    let q = big_endian(&pair.private.q)?;
    let components = KeyPairComponents {
        public_key: PublicKeyComponents {
            n: big_endian(&pair.public.n)?,
            e: big_endian(&pair.public.e)?,
        },
        dP: crt_exponent(&d, &p)?,
        dQ: crt_exponent(&d, &q)?,
        qInv: big_endian(&pair.private.iqmp)?,
        d,
        p,
        q,
    };
    KeyPair::from_components(&components).ok()
}

fn big_endian(number: &Mpint) -> Option<Vec<u8>> {
    number.as_positive_bytes().map(<[u8]>::to_vec)
}

/// `d mod (prime - 1)`, which AWS-LC needs for each prime, and an OpenSSH key does not hold.
fn crt_exponent(d: &[u8], prime: &[u8]) -> Option<Vec<u8>> {
    let prime = BigUint::from_bytes_be(prime);
    let one = BigUint::from(1u8);
    if prime <= one {
        return None;
    }
    let exponent = BigUint::from_bytes_be(d) % (prime - one);
    Some(exponent.to_bytes_be())
}
