//! Addresses that reach this machine or its metadata service, not a server on the network.

use std::net::{IpAddr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::{Error, Reach};
use crate::config::loopback::{is_localhost, is_loopback, literal_address};

/// Whether the URL's host is written as a loopback or link-local address. Other names are judged once resolved.
pub fn is_local(url: &Url) -> bool {
    is_loopback(url) || literal_address(url).is_some_and(is_local_address)
}

fn is_local_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        // Connecting to 0.0.0.0 reaches this machine.
        IpAddr::V4(address) => {
            address.is_loopback() || address.is_link_local() || address.octets()[0] == 0
        }
        IpAddr::V6(address) => {
            let is_ec2_metadata = address.segments().starts_with(&[0xfd00, 0xec2]);
            address.is_loopback()
                || address.is_unspecified()
                || address.is_unicast_link_local()
                || is_ec2_metadata
        }
    }
}

/// Looks a name up, and refuses it if it leads further than `reach` allows.
pub(super) async fn resolve(name: &str, reach: Reach) -> Result<Vec<SocketAddr>, Error> {
    // RFC 6761: every name under `localhost` is loopback, whatever DNS says.
    let asked = if is_localhost(name) {
        "localhost"
    } else {
        name
    };
    let found = tokio::net::lookup_host((asked, 0))
        .await
        .map_err(|cause| Error::Connection(cause.to_string()))?;
    vet(name, found.collect(), reach)
}

fn vet(name: &str, addresses: Vec<SocketAddr>, reach: Reach) -> Result<Vec<SocketAddr>, Error> {
    match addresses
        .iter()
        .find(|address| reach == Reach::NotLocal && is_local_address(address.ip()))
    {
        Some(local) => Err(Error::Local(format!("{name} ({})", local.ip()))),
        None => Ok(addresses),
    }
}

/// Vets the very addresses that the connection will use, so a name cannot change its answer after a check.
pub(super) struct Resolver(pub Reach);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.0;
        Box::pin(
            async move { Ok(Box::new(resolve(name.as_str(), reach).await?.into_iter()) as Addrs) },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_addresses_are_known_in_every_spelling() {
        let url = |host: &str| Url::parse(&format!("https://{host}/")).unwrap();
        for host in [
            "127.0.0.1:5000",
            "127.1",
            "2130706433",
            "0x7f.1",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "a.LOCALHOST.",
        ] {
            assert!(is_loopback(&url(host)) && is_local(&url(host)), "{host}");
        }
        for host in [
            "169.254.0.9",
            "[::ffff:169.254.0.9]",
            "[fe80::1]",
            "0.0.0.0",
            "[::]",
            "[fd00:ec2::9]",
        ] {
            assert!(!is_loopback(&url(host)) && is_local(&url(host)), "{host}");
        }
        for host in [
            "10.0.0.1",
            "[fd00::1]",
            "registry.example",
            "localhost.example",
            "notlocalhost",
        ] {
            assert!(!is_local(&url(host)), "{host}");
        }
    }

    #[test]
    fn one_local_address_among_a_names_answers_refuses_it() {
        let answers = |list: &[&str]| {
            list.iter()
                .map(|address| address.parse().unwrap())
                .collect::<Vec<_>>()
        };
        let mixed = answers(&["192.0.2.1:0", "127.0.0.1:0"]);
        let refusal = vet("a.example", mixed.clone(), Reach::NotLocal).unwrap_err();
        assert_eq!(refusal, Error::Local("a.example (127.0.0.1)".into()));
        assert_eq!(vet("a.example", mixed.clone(), Reach::Anywhere), Ok(mixed));
        assert!(vet("a.example", answers(&["192.0.2.1:0"]), Reach::NotLocal).is_ok());
    }
}
