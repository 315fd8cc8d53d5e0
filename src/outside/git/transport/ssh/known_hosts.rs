//! Reads which keys a known_hosts file trusts for one host. The format is that of sshd(8).

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use regex::Regex;

use crate::outside::git::error::HostKeyError;

/// The key types that libssh2 can ask for.
const KEY_TYPES: [&str; 5] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ssh-rsa",
];

/// The trusted and the revoked keys of one host. An SSH session checks the server's key against
/// them before it logs in.
#[derive(Debug)]
pub struct HostKeys {
    /// `host`, or `[host]:port`.
    host: String,
    /// Where the keys were read, for messages.
    location: String,
    trusted: Vec<TrustedKey>,
    revoked: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct TrustedKey {
    key_type: &'static str,
    bytes: Vec<u8>,
}

/// The fields of one line of the file.
struct Line<'a> {
    /// `@revoked` or `@cert-authority`, if the line starts with such a word.
    marker: Option<&'a str>,
    hosts: &'a str,
    key_type: &'a str,
    base64_key: &'a str,
}

impl<'a> Line<'a> {
    /// `None` for a comment, or a line with too few fields.
    fn parse(line: &'a str) -> Option<Self> {
        if line.trim_start().starts_with('#') {
            return None;
        }
        let mut fields = line.split_whitespace().peekable();
        Some(Self {
            marker: fields.next_if(|field| field.starts_with('@')),
            hosts: fields.next()?,
            key_type: fields.next()?,
            base64_key: fields.next()?,
        })
    }
}

impl HostKeys {
    /// Skips comments, certificate authorities and lines that make no sense.
    pub fn parse(text: &str, host: &str, location: &str) -> Self {
        let mut trusted = Vec::new();
        let mut revoked = Vec::new();
        for line in text.lines().filter_map(Line::parse) {
            if !names_host(line.hosts, host) {
                continue;
            }
            let Ok(bytes) = BASE64_STANDARD.decode(line.base64_key) else {
                continue;
            };
            if line.marker == Some("@revoked") {
                revoked.push(bytes);
            } else if line.marker.is_none()
                && let Some(key_type) = type_of(&bytes)
                && key_type == line.key_type
            {
                trusted.push(TrustedKey { key_type, bytes });
            }
        }
        trusted.retain(|key| !revoked.contains(&key.bytes));
        Self {
            host: host.into(),
            location: location.into(),
            trusted,
            revoked,
        }
    }

    /// Fails unless a server that shows this key may be trusted.
    pub fn check(&self, shown: &[u8]) -> Result<(), HostKeyError> {
        if self.trusted.iter().any(|trusted| trusted.bytes == shown) {
            return Ok(());
        }
        let key = self.describe(shown);
        let known_hosts = self.location.clone();
        if self.revoked.iter().any(|revoked| revoked == shown) {
            Err(HostKeyError::Revoked { key, known_hosts })
        } else if self.trusted.is_empty() {
            Err(HostKeyError::Unknown { key, known_hosts })
        } else {
            Err(HostKeyError::Mismatch { key, known_hosts })
        }
    }

    fn describe(&self, key: &[u8]) -> String {
        let host = &self.host;
        let key_type = type_of(key).unwrap_or("unknown type");
        let fingerprint = BASE64_STANDARD_NO_PAD.encode(digest::digest(&digest::SHA256, key));
        format!("the host key of {host} ({key_type} SHA256:{fingerprint})")
    }

    /// The trusted keys, in the one form that libssh2 is sure to read.
    pub fn plain_lines(&self) -> String {
        let mut lines = String::new();
        for key in &self.trusted {
            let base64_key = BASE64_STANDARD.encode(&key.bytes);
            lines += &format!("{} {} {base64_key}\n", self.host, key.key_type);
        }
        lines
    }
}

/// A key starts with the length of its type's name, and that name.
fn type_of(key: &[u8]) -> Option<&'static str> {
    let (length, rest) = key.split_first_chunk()?;
    let name = rest.get(..u32::from_be_bytes(*length) as usize)?;
    KEY_TYPES.into_iter().find(|known| known.as_bytes() == name)
}

/// Whether a line's hosts field includes `host`. The field is one hashed name, or a list of
/// patterns in which `!` excludes.
fn names_host(hosts: &str, host: &str) -> bool {
    if let Some(hashed) = hosts.strip_prefix("|1|")
        && let Some((salt, hash)) = hashed.split_once('|')
    {
        return matches_hash(salt, hash, host);
    }
    let mut is_included = false;
    for pattern in hosts.split(',') {
        if !matches_pattern(pattern.trim_start_matches('!'), host) {
            continue;
        }
        if pattern.starts_with('!') {
            return false;
        }
        is_included = true;
    }
    is_included
}

/// A hashed name is the HMAC-SHA1 of the host, with the salt as its key.
fn matches_hash(base64_salt: &str, base64_hash: &str, host: &str) -> bool {
    let Ok(salt) = BASE64_STANDARD.decode(base64_salt) else {
        return false;
    };
    let Ok(hash) = BASE64_STANDARD.decode(base64_hash) else {
        return false;
    };
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
    hmac::verify(&key, host.as_bytes(), &hash).is_ok()
}

/// Only `*` and `?` are special; the brackets of `[host]:port` are not.
fn matches_pattern(pattern: &str, host: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(host);
    }
    let expression = regex::escape(&pattern.to_lowercase())
        .replace(r"\*", ".*")
        .replace(r"\?", ".");
    Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(seed: u8) -> Vec<u8> {
        [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), &[seed; 32]].concat()
    }

    fn line(start: &str, seed: u8) -> String {
        let key = BASE64_STANDARD.encode(key(seed));
        format!("{start} ssh-ed25519 {key} a comment\r\n")
    }

    /// Checks a server that shows the key of seed 1.
    fn check(text: &str, host: &str) -> Result<(), HostKeyError> {
        HostKeys::parse(text, host, "the file").check(&key(1))
    }

    #[test]
    fn a_line_trusts_a_key_only_for_the_hosts_that_it_names() {
        for (hosts, host, is_trusted) in [
            ("other,Git.Example.com", "git.example.com", true),
            ("*.example.com", "git.example.com", true),
            ("[git?.example.com]:2222", "[git1.example.com]:2222", true),
            ("*.example.com,!git.*", "git.example.com", false),
            ("*.example.com", "git.example.com.evil.test", false),
            ("git.example.com", "[git.example.com]:2222", false),
            ("[git.example.com]:2222", "git.example.com", false),
            ("# git.example.com", "git.example.com", false),
            ("@cert-authority git.example.com", "git.example.com", false),
        ] {
            let result = check(&line(hosts, 1), host);
            assert_eq!(result.is_ok(), is_trusted, "{hosts} for {host}");
        }
    }

    #[test]
    fn malformed_lines_and_other_keys_do_not_hide_the_right_one() {
        let malformed = "junk\n|1|x|y a b\nh ssh-ed25519 !!\nh ssh-rsa AAAA\n";
        let text = format!("{malformed}{}{}", line("h", 2), line("h", 1));
        assert_eq!(check(&text, "h"), Ok(()));
        let trusted = HostKeys::parse(&text, "h", "").plain_lines();
        assert_eq!(trusted.lines().count(), 2);
    }

    #[test]
    fn each_refusal_says_which_kind_it_is() {
        let revoked = line("h", 1) + &line("@revoked *", 1);
        for (text, words) in [
            (revoked, "is revoked"),
            (line("h", 2), "does not match"),
            (line("x", 1), "is not in"),
        ] {
            let message = check(&text, "h").unwrap_err().to_string();
            assert!(message.contains(words), "{words}");
        }
    }
}
