//! Which keys a known_hosts file trusts for one host. The format is that of sshd(8).

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

/// The key types that libssh2 can ask for.
const KEY_TYPES: [&str; 5] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ssh-rsa",
];

#[derive(Debug)]
pub struct HostKeys {
    /// `host`, or `[host]:port`.
    host: String,
    /// Where the keys were read, for messages.
    source: String,
    trusted: Vec<(&'static str, Vec<u8>)>,
    revoked: Vec<Vec<u8>>,
}

impl HostKeys {
    /// Passes over comments, certificate authorities and lines that make no sense.
    pub fn parse(text: &str, host: &str, source: &str) -> Self {
        let mut keys = Self {
            host: host.into(),
            source: source.into(),
            trusted: Vec::new(),
            revoked: Vec::new(),
        };
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            let mut fields = line.split_whitespace().peekable();
            let marker = fields.next_if(|field| field.starts_with('@'));
            let (Some(hosts), Some(kind), Some(key)) =
                (fields.next(), fields.next(), fields.next())
            else {
                continue;
            };
            let Some(key) = names(hosts, host)
                .then(|| BASE64_STANDARD.decode(key).ok())
                .flatten()
            else {
                continue;
            };
            match (marker, type_of(&key)) {
                (Some("@revoked"), _) => keys.revoked.push(key),
                (None, Some(found)) if found == kind => keys.trusted.push((found, key)),
                _ => {}
            }
        }
        keys.trusted.retain(|(_, key)| !keys.revoked.contains(key));
        keys
    }

    /// Whether to go on with a server that shows this key, and if not, why.
    pub fn check(&self, key: &[u8]) -> Result<(), String> {
        if self.trusted.iter().any(|(_, trusted)| trusted == key) {
            return Ok(());
        }
        let Self { host, source, .. } = self;
        let fingerprint = BASE64_STANDARD_NO_PAD.encode(digest::digest(&digest::SHA256, key));
        let shown = format!(
            "the host key of {host} ({} SHA256:{fingerprint})",
            type_of(key).unwrap_or("unknown type")
        );
        Err(if self.revoked.iter().any(|revoked| revoked == key) {
            format!("{shown} is revoked in {source}; ask the server's owner for its new key")
        } else if self.trusted.is_empty() {
            format!(
                "{shown} is not in {source}; check it with the server's owner, then add it to `auth.knownHosts`"
            )
        } else {
            format!(
                "{shown} does not match {source}; somebody may be posing as the server, so check it with the \
                 server's owner before you change `auth.knownHosts`"
            )
        })
    }

    /// The trusted keys, in the one form that libssh2 is sure to read.
    pub fn plain_lines(&self) -> String {
        let line = |(kind, key): &(_, Vec<u8>)| {
            format!("{} {kind} {}\n", self.host, BASE64_STANDARD.encode(key))
        };
        self.trusted.iter().map(line).collect()
    }
}

/// A key starts with the length of its type's name, and that name.
fn type_of(key: &[u8]) -> Option<&'static str> {
    let (length, rest) = key.split_first_chunk()?;
    let name = rest.get(..u32::from_be_bytes(*length) as usize)?;
    KEY_TYPES.into_iter().find(|kind| kind.as_bytes() == name)
}

fn names(hosts: &str, host: &str) -> bool {
    if let Some((salt, hash)) = hosts
        .strip_prefix("|1|")
        .and_then(|hashed| hashed.split_once('|'))
    {
        let (Ok(salt), Ok(hash)) = (BASE64_STANDARD.decode(salt), BASE64_STANDARD.decode(hash))
        else {
            return false;
        };
        return hmac::verify(
            &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt),
            host.as_bytes(),
            &hash,
        )
        .is_ok();
    }
    let (denied, allowed): (Vec<_>, Vec<_>) = hosts
        .split(',')
        .partition(|pattern| pattern.starts_with('!'));
    let fits = |pattern: &&str| fits(pattern.trim_start_matches('!'), host);
    allowed.iter().any(fits) && !denied.iter().any(fits)
}

/// Only `*` and `?` are special; the brackets of `[host]:port` are not.
fn fits(pattern: &str, host: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(host);
    }
    let expression = regex::escape(&pattern.to_lowercase())
        .replace(r"\*", ".*")
        .replace(r"\?", ".");
    regex::Regex::new(&format!("^{expression}$")).is_ok_and(|expression| expression.is_match(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(seed: u8) -> Vec<u8> {
        [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), &[seed; 32]].concat()
    }

    fn line(start: &str, seed: u8) -> String {
        format!(
            "{start} ssh-ed25519 {} a comment\r\n",
            BASE64_STANDARD.encode(key(seed))
        )
    }

    fn check(text: &str, host: &str) -> Result<(), String> {
        HostKeys::parse(text, host, "the file").check(&key(1))
    }

    #[test]
    fn a_line_trusts_a_key_only_for_the_hosts_that_it_names() {
        for (hosts, host, trusted) in [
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
            assert_eq!(
                check(&line(hosts, 1), host).is_ok(),
                trusted,
                "{hosts} for {host}"
            );
        }
    }

    #[test]
    fn malformed_lines_and_other_keys_do_not_hide_the_right_one() {
        let text = format!(
            "junk\n|1|x|y a b\nh ssh-ed25519 !!\nh ssh-rsa AAAA\n{}{}",
            line("h", 2),
            line("h", 1)
        );
        assert_eq!(check(&text, "h"), Ok(()));
        assert_eq!(
            HostKeys::parse(&text, "h", "")
                .plain_lines()
                .lines()
                .count(),
            2
        );
    }

    #[test]
    fn each_refusal_says_which_kind_it_is() {
        let revoked = line("h", 1) + &line("@revoked *", 1);
        for (text, words) in [
            (revoked, "is revoked"),
            (line("h", 2), "does not match"),
            (line("x", 1), "is not in"),
        ] {
            assert!(check(&text, "h").unwrap_err().contains(words), "{words}");
        }
    }
}
