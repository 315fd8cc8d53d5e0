//! Keeps an image's name or a registry's response from sending tagpin to an unsafe URL: one in
//! plain HTTP, or one at a loopback or link-local address.

use std::collections::HashSet;

use url::{Origin, Url};

use super::schemes::api_url;
use crate::config::loopback::is_loopback;
use crate::config::registry::Registry;
use crate::outside::http::{Reach, is_local};

/// Which loopback and link-local addresses may be reached. Every `Transport` shares one.
pub struct LocalAddresses {
    /// The origins that the operator has named under `registries`, which are always allowed.
    configured: HashSet<Origin>,
    /// If true, no other local address is allowed, not even as an image's own host.
    is_guarded: bool,
}

impl LocalAddresses {
    pub fn new(entries: &[Registry], is_guarded: bool) -> Self {
        let mut configured = HashSet::new();
        for entry in entries {
            if let Some(host) = entry.host.literal() {
                let urls = [api_url("http", host), api_url("https", host)];
                configured.extend(urls.iter().flatten().map(Url::origin));
            }
            if let Some(endpoint) = &entry.endpoint {
                configured.insert(endpoint.api.origin());
            }
        }
        Self {
            configured,
            is_guarded,
        }
    }

    /// Whether a request for this URL may connect to a local address.
    pub fn reach_for(&self, url: &Url) -> Reach {
        if self.is_guarded && !self.is_configured(url) {
            Reach::NotLocal
        } else {
            Reach::Anywhere
        }
    }

    fn is_configured(&self, url: &Url) -> bool {
        self.configured.contains(&url.origin())
    }
}

/// Why tagpin does not go to a URL that a server has named.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum UnsafeUrl {
    #[error("it is not an HTTP URL, or holds a login; check the registry's set-up")]
    NotHttpOrHasLogin,
    #[error(
        "it is plain HTTP; correct the registry's external URL, \
         or set `insecure: true` under `registries`"
    )]
    PlainHttp,
    #[error(
        "it is a loopback or link-local address; \
         to allow it, add a `registries` entry with that `host`"
    )]
    LocalAddress,
}

/// Checks that the server at `referrer` may send tagpin to `target`, as a redirect or for a token.
pub fn check_referral(
    referrer: &Url,
    target: &Url,
    allows_plain_http: bool,
    local_addresses: &LocalAddresses,
) -> Result<(), UnsafeUrl> {
    let is_http = matches!(target.scheme(), "http" | "https");
    let has_login = !target.username().is_empty() || target.password().is_some();
    if !is_http || has_login {
        return Err(UnsafeUrl::NotHttpOrHasLogin);
    }

    let stays_plain_on_loopback = referrer.scheme() == "http" && is_loopback(target);
    if target.scheme() == "http" && !allows_plain_http && !stays_plain_on_loopback {
        return Err(UnsafeUrl::PlainHttp);
    }

    let turns_local = is_local(target) && !is_local(referrer);
    if turns_local && !local_addresses.is_configured(target) {
        return Err(UnsafeUrl::LocalAddress);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only compares the URLs. No request is sent.
    fn is_allowed(entry: &str, referrer: &str, target: &str) -> bool {
        let entries: Vec<Registry> = serde_yaml::from_str(&format!("[{entry}]")).unwrap();
        let allows_plain_http = entries.first().is_some_and(|entry| entry.insecure);
        let local_addresses = LocalAddresses::new(&entries, true);
        let referrer = referrer.parse().unwrap();
        let target = target.parse().unwrap();
        check_referral(&referrer, &target, allows_plain_http, &local_addresses).is_ok()
    }

    #[test]
    fn a_server_cannot_send_us_to_plain_http_or_a_local_address() {
        let insecure = "{host: '*', insecure: true}";
        let local = "{host: '127.0.0.1:1'}";
        for (entry, referrer, target, expected) in [
            ("", "https://a.example", "https://auth.example/token", true),
            ("", "https://a.example", "http://a.example/token", false),
            ("", "https://a.example", "file:///token", false),
            ("", "https://a.example", "https://u:p@auth.example", false),
            ("", "https://a.example", "https://169.254.0.9", false),
            ("", "https://localhost:1", "http://localhost:2", false),
            ("", "http://localhost:1", "http://localhost:2", true),
            ("", "http://localhost:1", "http://a.example", false),
            (insecure, "https://a.example", "http://auth.example", true),
            (insecure, "http://a.example", "http://127.0.0.1:1", false),
            (local, "https://a.example", "https://127.0.0.1:1", true),
            (local, "https://a.example", "https://127.0.0.1:2", false),
        ] {
            let allowed = is_allowed(entry, referrer, target);
            assert_eq!(allowed, expected, "{referrer} to {target} with {entry}");
        }
    }
}
