//! Where a request may go: the scheme, redirects, token realms and local addresses.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, LOCATION};
use url::Url;

use super::error::{Error, Fault};
use super::locked;
use super::statistics::Tally;
use crate::config::loopback::is_loopback;
use crate::config::registry::Registry;
use crate::outside::http::{self, Reach, Request, Response, is_local, redacted};

const MOST_REDIRECTS: usize = 10;

/// The local addresses that the operator has named, and whether all others are closed.
pub struct LocalAddresses {
    named: HashSet<url::Origin>,
    guarded: bool,
}

impl LocalAddresses {
    pub fn new(entries: &[Registry], guarded: bool) -> Self {
        let hosts = entries.iter().filter_map(|entry| entry.host.literal());
        let endpoints = entries
            .iter()
            .filter_map(|entry| Some(entry.endpoint.as_ref()?.api.origin()));
        let urls = hosts
            .flat_map(|host| ["http", "https"].map(|scheme| api_of(scheme, host)))
            .flatten();
        Self {
            named: urls.map(|url| url.origin()).chain(endpoints).collect(),
            guarded,
        }
    }
}

fn api_of(scheme: &str, host: &str) -> Option<Url> {
    let host = if host == "docker.io" {
        "registry-1.docker.io"
    } else {
        host
    };
    Url::parse(&format!("{scheme}://{host}/v2/")).ok()
}

/// Why a server is asked.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Registry,
    TokenService,
    Redirect,
}

/// Carries requests for one registry.
pub struct Transport {
    /// The host that is asked, for messages.
    pub name: String,
    client: Arc<http::Client>,
    /// Presents `clientCert`, to the registry and its token service alone.
    certified: Option<http::Client>,
    local_addresses: Arc<LocalAddresses>,
    tally: Arc<Tally>,
    insecure: bool,
    /// The API's URL in the scheme to try first, and in the other one if that is allowed too.
    apis: (Url, Option<Url>),
    /// The one of them that last answered.
    working: Mutex<Option<Url>>,
}

impl Transport {
    pub fn new(
        host: &str,
        entry: Option<&Registry>,
        client: Arc<http::Client>,
        local_addresses: Arc<LocalAddresses>,
        tally: Arc<Tally>,
    ) -> Result<Self, Error> {
        let insecure = entry.is_some_and(|entry| entry.insecure);
        let apis = match (
            entry.and_then(|entry| entry.endpoint.as_ref()),
            api_of("https", host),
            api_of("http", host),
        ) {
            (Some(endpoint), ..) => (endpoint.api.clone(), None),
            // Plain HTTP is the usual thing on loopback, and saves loading the system's CAs.
            (None, Some(tls), Some(plain)) if is_loopback(&plain) => (plain, Some(tls)),
            (None, Some(tls), plain) => (tls, plain.filter(|_| insecure)),
            _ => {
                return Err(Error::Config(format!(
                    "{host} is not a host that can be reached; correct the image"
                )));
            }
        };
        let certified = entry.and_then(|entry| Some(client.presenting(entry.client_cert.clone()?)));
        let (name, working) = (host.into(), Mutex::default());
        Ok(Self {
            name,
            client,
            certified,
            local_addresses,
            tally,
            insecure,
            apis,
            working,
        })
    }

    /// The URL of `/v2/`, as far as its scheme is known.
    pub fn api(&self) -> Url {
        locked(&self.working)
            .clone()
            .unwrap_or_else(|| self.apis.0.clone())
    }

    /// Whether the registry itself is at this URL, and not a server that it sent us to.
    pub fn is_own(&self, url: &Url) -> bool {
        [Some(&self.apis.0), self.apis.1.as_ref()]
            .into_iter()
            .flatten()
            .any(|api| api.origin() == url.origin())
    }

    /// Sends the request that `request` makes from the URL of `/v2/`.
    pub async fn to_registry(&self, request: impl Fn(&Url) -> Request) -> Result<Response, Fault> {
        let api = self.api();
        let mut sent = request(&api);
        let mut outcome = self.send(&sent, Role::Registry).await;
        let other = self
            .apis
            .1
            .as_ref()
            .map(|second| if api == *second { &self.apis.0 } else { second });
        let settled = locked(&self.working).as_ref() == Some(&api);
        // A TLS server answers plain HTTP with 400, or hangs up.
        let suspect = match &outcome {
            Ok(response) => {
                !settled && api.scheme() == "http" && response.status == StatusCode::BAD_REQUEST
            }
            Err(http::Error::Connection(_)) => true,
            Err(http::Error::Timeout(_)) => !settled && api.scheme() == "https",
            Err(_) => false,
        };
        let mut answering = &api;
        if let (true, Some(other)) = (suspect, other) {
            let second = request(other);
            let second_outcome = self.send(&second, Role::Registry).await;
            if !matches!(
                second_outcome,
                Err(http::Error::Connection(_) | http::Error::Timeout(_))
            ) {
                (answering, sent, outcome) = (other, second, second_outcome);
            }
        }
        let response = outcome.map_err(|error| Fault::of_request(&self.name, &error))?;
        if response.status != StatusCode::BAD_REQUEST {
            *locked(&self.working) = Some(answering.clone());
        }
        self.follow(sent, response).await
    }

    /// Sends a request to the token service that the registry named.
    pub async fn to_realm(&self, request: Request) -> Result<Response, Fault> {
        let response = self
            .send_on(&self.api(), &request, Role::TokenService)
            .await?;
        self.follow(request, response).await
    }

    async fn follow(
        &self,
        mut request: Request,
        mut response: Response,
    ) -> Result<Response, Fault> {
        for _ in 0..MOST_REDIRECTS {
            let redirects = matches!(response.status.as_u16(), 301..=303 | 307 | 308);
            let location = response.header(LOCATION).filter(|_| redirects);
            let Some(target) = location.and_then(|location| request.url.join(location).ok()) else {
                return Ok(response);
            };
            if target.origin() != request.url.origin() {
                request.headers.remove(AUTHORIZATION);
                request.body = None;
            }
            let from = std::mem::replace(&mut request.url, target);
            response = self.send_on(&from, &request, Role::Redirect).await?;
        }
        Err(Error::Invalid(format!(
            "{} redirects without end; check its set-up",
            self.name
        ))
        .into())
    }

    /// Sends a request to a URL that a server at `from` chose.
    async fn send_on(&self, from: &Url, request: &Request, role: Role) -> Result<Response, Fault> {
        let words = if role == Role::TokenService {
            "token service"
        } else {
            "redirect"
        };
        let server = format!(
            "{}'s {words} {}",
            self.name,
            request.url.origin().ascii_serialization()
        );
        if let Some(objection) = self.objection(from, &request.url) {
            let target = http::quotable(&redacted(&request.url), &[]);
            return Err(Error::Config(format!(
                "{}'s {words} {target} is refused: {objection}",
                self.name
            ))
            .into());
        }
        self.send(request, role)
            .await
            .map_err(|error| Fault::of_request(&server, &error))
    }

    fn objection(&self, from: &Url, to: &Url) -> Option<&'static str> {
        let stays_on_loopback = from.scheme() == "http" && is_loopback(to);
        if !matches!(to.scheme(), "http" | "https")
            || !to.username().is_empty()
            || to.password().is_some()
        {
            Some("it is not an HTTP URL, or holds a login; check the registry's set-up")
        } else if to.scheme() == "http" && !self.insecure && !stays_on_loopback {
            Some(
                "it is plain HTTP; correct the registry's external URL, or set `insecure: true` under `registries`",
            )
        } else if is_local(to)
            && !is_local(from)
            && !self.local_addresses.named.contains(&to.origin())
        {
            Some(
                "it is a loopback or link-local address; to allow it, add a `registries` entry with that `host`",
            )
        } else {
            None
        }
    }

    async fn send(&self, request: &Request, role: Role) -> Result<Response, http::Error> {
        let LocalAddresses { named, guarded } = &*self.local_addresses;
        let reach = if *guarded && !named.contains(&request.url.origin()) {
            Reach::NotLocal
        } else {
            Reach::Anywhere
        };
        let certified = self
            .certified
            .as_ref()
            .filter(|_| role != Role::Redirect || self.is_own(&request.url));
        let outcome = certified.unwrap_or(&self.client).send(request, reach).await;
        self.tally.count(&outcome);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transport(host: &str, entry: &str) -> Transport {
        let entries: Vec<Registry> = serde_yaml::from_str(&format!("[{entry}]")).unwrap();
        let client = http::Client::new(http::Settings {
            ca_files: Vec::new(),
            timeout: Default::default(),
        });
        let local_addresses = LocalAddresses::new(&entries, true).into();
        Transport::new(
            host,
            entries.first(),
            client.into(),
            local_addresses,
            Arc::default(),
        )
        .unwrap()
    }

    #[test]
    fn plain_http_is_tried_only_on_loopback_or_when_allowed() {
        for (host, entry, first, second) in [
            ("docker.io", "", "https://registry-1.docker.io/v2/", None),
            ("10.0.0.1:5000", "", "https://10.0.0.1:5000/v2/", None),
            (
                "a.example",
                "{host: '*', insecure: true}",
                "https://a.example/v2/",
                Some("http://a.example/v2/"),
            ),
            (
                "localhost:5000",
                "",
                "http://localhost:5000/v2/",
                Some("https://localhost:5000/v2/"),
            ),
            (
                "localhost",
                "{host: '*', endpoint: 'https://localhost'}",
                "https://localhost/v2/",
                None,
            ),
        ] {
            let (found_first, found_second) = transport(host, entry).apis;
            assert_eq!(
                (found_first.as_str(), found_second.as_ref().map(Url::as_str)),
                (first, second)
            );
        }
    }

    #[test]
    fn a_server_cannot_send_us_to_plain_http_or_a_local_address() {
        for (entry, from, to, allowed) in [
            ("", "https://a.example", "https://auth.example/token", true),
            ("", "https://a.example", "http://a.example/token", false),
            ("", "https://a.example", "file:///token", false),
            ("", "https://a.example", "https://u:p@auth.example", false),
            ("", "https://a.example", "https://169.254.0.9", false),
            ("", "https://localhost:1", "http://localhost:2", false),
            ("", "http://localhost:1", "http://localhost:2", true),
            ("", "http://localhost:1", "http://a.example", false),
            (
                "{host: '*', insecure: true}",
                "https://a.example",
                "http://auth.example",
                true,
            ),
            (
                "{host: '*', insecure: true}",
                "http://a.example",
                "http://127.0.0.1:1",
                false,
            ),
            (
                "{host: '127.0.0.1:1'}",
                "https://a.example",
                "https://127.0.0.1:1",
                true,
            ),
            (
                "{host: '127.0.0.1:1'}",
                "https://a.example",
                "https://127.0.0.1:2",
                false,
            ),
        ] {
            let objection = transport("a.example", entry)
                .objection(&from.parse().unwrap(), &to.parse().unwrap());
            assert_eq!(objection.is_none(), allowed, "{from} to {to} with {entry}");
        }
    }
}
