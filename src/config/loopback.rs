//! Tells from its text alone whether a URL leads to this machine, where plain HTTP is safe.

use std::net::IpAddr;

use url::{Host, Url};

/// Whether the URL's host is written as a loopback address or name.
pub fn is_loopback(url: &Url) -> bool {
    match literal_address(url) {
        Some(address) => address.is_loopback(),
        None => url.domain().is_some_and(is_localhost),
    }
}

/// Whether requests to the URL would leave this machine unencrypted.
pub(super) fn is_plain_http_beyond_loopback(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

/// The IP address that the URL's host is written as, or `None` if the host is a name. An IPv4
/// address that is written in IPv6 form is given as IPv4.
pub fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

/// Whether `name` is `localhost` or a name below it, such as `registry.localhost`.
pub fn is_localhost(name: &str) -> bool {
    let last_label = name.trim_end_matches('.').rsplit('.').next();
    last_label == Some("localhost")
}
