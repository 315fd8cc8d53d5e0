//! Tells from its text alone whether a URL leads to this machine, where plain HTTP is safe.

use std::net::IpAddr;

use url::{Host, Url};

/// Whether the URL's host is written as a loopback address or name.
pub fn is_loopback(url: &Url) -> bool {
    literal_address(url).map_or_else(
        || url.domain().is_some_and(is_localhost),
        |address| address.is_loopback(),
    )
}

pub fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

pub fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}
