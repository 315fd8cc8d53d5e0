use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Identity, Method};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::Url;

use super::address::{self, Resolver};
use super::{Error, NO_BODY, Request, Response, Stamp, is_local, redacted};
use crate::config::registry::ClientCert;
use crate::image::Digest;

const LONGEST_ERROR_BODY: usize = 64 << 10;
/// Behind a proxy there may be no DNS that answers for outside names.
const LOOKUP_BEHIND_PROXY: Duration = Duration::from_secs(2);
const MOST_VETTED_NAMES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Settings {
    /// PEM files of CAs to trust beside the system's. They are read again when they change.
    pub ca_files: Vec<PathBuf>,
    /// For one request, from connecting to the last byte.
    pub timeout: Duration,
}

/// Where a request may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    Anywhere,
    /// To no loopback or link-local address, whether written out or behind a name.
    NotLocal,
}

/// Sends single requests: it neither retries nor follows redirects. It obeys `HTTPS_PROXY`, `HTTP_PROXY`,
/// `ALL_PROXY` and `NO_PROXY`, but never asks a proxy for a loopback, link-local or metadata address.
pub struct Client {
    settings: Settings,
    client_cert: Option<ClientCert>,
    proxies: Matcher,
    pools: Mutex<HashMap<Route, Pool>>,
    vetted_names: Mutex<HashSet<String>>,
}

/// What a connection pool is built for. Only one with `tls` pays for loading the system's CAs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route {
    tls: bool,
    proxied: bool,
    reach: Reach,
}

struct Pool {
    client: reqwest::Client,
    /// Of the CA files and the client certificate that it was built with.
    stamps: (Vec<Stamp>, Option<Digest>),
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        let (pools, vetted_names) = Default::default();
        Self {
            settings,
            client_cert: None,
            proxies: Matcher::from_env(),
            pools,
            vetted_names,
        }
    }

    /// A client like this one, which presents a certificate to servers that ask for one.
    pub fn presenting(&self, client_cert: ClientCert) -> Self {
        Self {
            client_cert: Some(client_cert),
            ..Self::new(self.settings.clone())
        }
    }

    pub async fn send(&self, request: &Request, reach: Reach) -> Result<Response, Error> {
        let Request {
            method,
            url,
            headers,
            body,
            limit,
        } = request.clone();
        let mut outgoing = reqwest::Request::new(method, url.clone());
        *outgoing.headers_mut() = headers;
        *outgoing.body_mut() = body.map(Into::into);
        let mut incoming = self
            .pool_for(&url, reach)
            .await?
            .execute(outgoing)
            .await
            .map_err(|e| self.failure(e))?;
        let status = incoming.status();
        tracing::debug!(method = %request.method, url = redacted(&url), status = status.as_u16(), "request");
        let body = if request.method == Method::HEAD {
            Vec::new()
        } else {
            self.read(&mut incoming, limit).await?
        };
        Ok(Response {
            url,
            status,
            headers: std::mem::take(incoming.headers_mut()),
            body,
        })
    }

    /// The reqwest client that would carry a request to `url`, for a library that sends its own.
    pub async fn pool_for(&self, url: &Url, reach: Reach) -> Result<reqwest::Client, Error> {
        let route = self.route(url, reach).await?;
        let ca_files = if route.tls {
            self.settings.ca_files.as_slice()
        } else {
            &[]
        };
        let identity = self
            .client_cert
            .as_ref()
            .filter(|_| route.tls)
            .map(identity_pem)
            .transpose()?;
        let identity = identity.as_ref().map(|pem| pem.expose_secret().as_bytes());
        let stamps = (
            ca_files.iter().map(|file| Stamp::of(file)).collect(),
            identity.map(Digest::of),
        );
        let mut pools = self.pools.lock().await;
        if let Some(pool) = pools.get(&route).filter(|pool| pool.stamps == stamps) {
            return Ok(pool.client.clone());
        }
        let client = self.build(route, identity)?;
        pools.insert(
            route,
            Pool {
                client: client.clone(),
                stamps,
            },
        );
        Ok(client)
    }

    async fn route(&self, url: &Url, reach: Reach) -> Result<Route, Error> {
        if reach == Reach::NotLocal && is_local(url) {
            return Err(Error::Local(
                url[url::Position::BeforeHost..url::Position::AfterPort].into(),
            ));
        }
        let tls = url.scheme() == "https";
        // A proxy would reach its own machine's services at these addresses, not ours.
        let is_ours = is_local(url) || url.domain() == Some("metadata.google.internal");
        let target = url
            .origin()
            .ascii_serialization()
            .parse()
            .ok()
            .filter(|_| !is_ours);
        let Some(proxy) = target.and_then(|target| self.proxies.intercept(&target)) else {
            return Ok(Route {
                tls,
                proxied: false,
                reach,
            });
        };
        if let (Reach::NotLocal, Some(name)) = (reach, url.domain()) {
            self.vet_behind_proxy(name).await?;
        }
        // Only the proxy's own name is resolved for the connection, and that is the operator's choice.
        Ok(Route {
            tls: tls || proxy.uri().scheme_str() == Some("https"),
            proxied: true,
            reach: Reach::Anywhere,
        })
    }

    /// A proxy resolves names itself, so all we can do is refuse one that we too can see to be local.
    async fn vet_behind_proxy(&self, name: &str) -> Result<(), Error> {
        let mut vetted = self.vetted_names.lock().await;
        if !vetted.contains(name) {
            let lookup =
                tokio::time::timeout(LOOKUP_BEHIND_PROXY, address::resolve(name, Reach::NotLocal))
                    .await;
            if let Ok(Err(refusal @ Error::Local(_))) = lookup {
                return Err(refusal);
            }
            if vetted.len() == MOST_VETTED_NAMES {
                vetted.clear();
            }
            vetted.insert(name.into());
        }
        Ok(())
    }

    fn build(&self, route: Route, identity: Option<&[u8]>) -> Result<reqwest::Client, Error> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("tagpin/", env!("CARGO_PKG_VERSION")))
            .timeout(self.settings.timeout)
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(Resolver(route.reach));
        if !route.proxied {
            builder = builder.no_proxy();
        }
        if route.tls {
            for file in &self.settings.ca_files {
                builder = builder.tls_certs_merge(certificates(file)?);
            }
        } else {
            builder = builder.tls_certs_only([]);
        }
        if let Some(pem) = identity {
            let unusable =
                "the client certificate is not a PEM certificate with an unencrypted private key";
            builder = builder
                .identity(Identity::from_pem(pem).map_err(|_| Error::Setup(unusable.into()))?);
        }
        builder.build().map_err(|error| self.failure(error))
    }

    async fn read(&self, incoming: &mut reqwest::Response, limit: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        if !incoming.status().is_success() {
            while let (true, Ok(Some(chunk))) =
                (body.len() < LONGEST_ERROR_BODY, incoming.chunk().await)
            {
                body.extend_from_slice(&chunk);
            }
            return Ok(body);
        }
        if limit == NO_BODY {
            return Ok(body);
        }
        if incoming
            .content_length()
            .is_some_and(|length| length > limit as u64)
        {
            return Err(Error::TooLarge(limit));
        }
        while let Some(chunk) = incoming
            .chunk()
            .await
            .map_err(|error| self.failure(error))?
        {
            if body.len() + chunk.len() > limit {
                return Err(Error::TooLarge(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn failure(&self, error: reqwest::Error) -> Error {
        Error::from_reqwest(error, self.settings.timeout)
    }
}

fn identity_pem(ClientCert { cert, key }: &ClientCert) -> Result<SecretString, Error> {
    let unreadable = |cause| Error::Setup(format!("no client certificate: {cause}"));
    let (cert, key) = (
        cert.read().map_err(unreadable)?,
        key.read().map_err(unreadable)?,
    );
    Ok(format!("{}\n{}\n", cert.expose_secret(), key.expose_secret()).into())
}

fn certificates(file: &Path) -> Result<Vec<Certificate>, Error> {
    let shown = file.display();
    let pem = std::fs::read(file)
        .map_err(|cause| Error::Setup(format!("cannot read the CA file {shown}: {cause}")))?;
    let found = Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::Setup(format!("the CA file {shown} holds no PEM certificate")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_resolvers_refusal_comes_back_as_a_local_address() {
        let own = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Client::new(Settings {
            ca_files: Vec::new(),
            timeout: Duration::from_secs(60),
        });
        let guarded = client
            .build(
                Route {
                    tls: false,
                    proxied: false,
                    reach: Reach::NotLocal,
                },
                None,
            )
            .unwrap();
        let sent = guarded
            .get(format!(
                "http://localhost:{}/",
                own.local_addr().unwrap().port()
            ))
            .send()
            .await;
        assert!(
            matches!(client.failure(sent.unwrap_err()), Error::Local(name) if name.starts_with("localhost ("))
        );
    }
}
