//! One login's requests to a cloud's identity services, ours and reqsign's, through the door to HTTP.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use reqsign_core::{Context, FileRead, HttpSend, OsEnv};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde_json::Value;
use url::Url;

use super::Identity;
use crate::config::registry::Cloud;
use crate::outside::http::{self, Reach, Request, Response, quotable};
use crate::outside::registry::error::{self, Error, Fault};
use crate::outside::registry::locked;
use crate::outside::registry::token::credential_in;

pub const LARGEST_REPLY: usize = 1 << 20;

#[derive(Clone)]
pub struct Exchange {
    client: Arc<http::Client>,
    cloud: Cloud,
    host: String,
    /// What a server's words must not show.
    secrets: Arc<Mutex<Vec<String>>>,
    /// Why reqsign's last request or read failed. Its own errors lose the cause, and may quote the server.
    fault: Arc<Mutex<Option<Fault>>>,
}

impl Exchange {
    pub fn new(
        Identity {
            cloud,
            host,
            client,
        }: &Identity,
    ) -> Self {
        let (secrets, fault) = Default::default();
        Self {
            client: Arc::clone(client),
            cloud: *cloud,
            host: host.clone(),
            secrets,
            fault,
        }
    }

    pub fn context(&self) -> Context {
        Context::new()
            .with_env(OsEnv)
            .with_file_read(self.clone())
            .with_http_send(self.clone())
    }

    /// The error when the login cannot be had for this reason.
    pub fn refusal(&self, cause: &str) -> Error {
        let next_step = match self.cloud {
            Cloud::Aws => {
                "give the Pod a role that has `ecr:GetAuthorizationToken`, by Pod Identity or IRSA"
            }
            Cloud::Gcp => {
                "check the Pod's workload identity, or the file in GOOGLE_APPLICATION_CREDENTIALS"
            }
            Cloud::Azure => {
                "check the Pod's `azure.workload.identity/use` label, and its federated credential"
            }
        };
        Error::Denied(format!("no login for {}: {cause}; {next_step}", self.host))
    }

    /// The fault behind an error of reqsign's.
    pub fn explain(&self, error: &reqsign_core::Error) -> Fault {
        let secrets = locked(&self.secrets);
        let said = || {
            quotable(
                &error.to_string(),
                &secrets.iter().map(String::as_str).collect::<Vec<_>>(),
            )
        };
        locked(&self.fault)
            .take()
            .unwrap_or_else(|| self.refusal(&said()).into())
    }

    pub fn keep_secret(&self, secret: &str) {
        locked(&self.secrets).push(secret.into());
    }

    /// A file that holds a token or a key.
    pub fn read(&self, path: &str) -> Result<String, Fault> {
        let text = std::fs::read_to_string(path)
            .map_err(|cause| self.refusal(&format!("cannot read {path}: {cause}")))?;
        self.keep_secret(text.trim());
        Ok(text.trim().into())
    }

    /// `setting` says where the URL came from.
    pub fn url(&self, text: &str, setting: &str) -> Result<Url, Fault> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            self.refusal(&format!("{setting} does not make an HTTP URL"))
                .into()
        })
    }

    /// Gives only a successful response. These endpoints are the operator's choice, so they may be local.
    pub async fn send(&self, request: &Request) -> Result<Response, Fault> {
        let server = request.url.origin().ascii_serialization();
        self.keep_secret(credential_in(request.headers.get(AUTHORIZATION)));
        let response = self
            .client
            .send(request, Reach::Anywhere)
            .await
            .map_err(|error| {
                let refusal = self.refusal(&format!("{server}: {error}"));
                match error {
                    http::Error::Timeout(_) | http::Error::Connection(_) => Fault::Silent(refusal),
                    _ => refusal.into(),
                }
            })?;
        self.accept(response)
    }

    pub fn accept(&self, mut response: Response) -> Result<Response, Fault> {
        if response.status.is_success() {
            return Ok(response);
        }
        error::scrub(
            &mut response,
            &locked(&self.secrets)
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        );
        let server = response.url.origin().ascii_serialization();
        let refusal = self.refusal(&format!("{server} answered {}", error::said(&response)));
        Err(match Fault::if_busy(&server, &response) {
            Some(Fault::Busy(_, wait)) => Fault::Busy(refusal, wait),
            _ => refusal.into(),
        })
    }

    /// The secret at a JSON pointer in a response, and the whole reply.
    pub fn token_in(&self, response: &Response, pointer: &str) -> Result<(String, Value), Fault> {
        let reply: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let Some(token) = reply
            .pointer(pointer)
            .and_then(Value::as_str)
            .filter(|token| !token.is_empty())
        else {
            return Err(self
                .refusal(&format!(
                    "{} sent no token",
                    response.url.origin().ascii_serialization()
                ))
                .into());
        };
        self.keep_secret(token);
        Ok((token.into(), reply))
    }

    fn hold(&self, fault: Fault) -> reqsign_core::Error {
        *locked(&self.fault) = Some(fault);
        reqsign_core::Error::unexpected("the login failed")
    }
}

pub fn form(url: Url, fields: &[(&str, &str)]) -> Request {
    let mut request = Request::new(Method::POST, url, LARGEST_REPLY);
    request.headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("application/x-www-form-urlencoded"),
    );
    request.body = Some(
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish(),
    );
    request
}

impl FileRead for Exchange {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        self.read(path)
            .map(Into::into)
            .map_err(|fault| self.hold(fault))
    }
}

impl HttpSend for Exchange {
    async fn http_send(
        &self,
        request: ::http::Request<Bytes>,
    ) -> reqsign_core::Result<::http::Response<Bytes>> {
        locked(&self.fault).take();
        let (head, body) = request.into_parts();
        let url = self
            .url(&head.uri.to_string(), "an endpoint's setting")
            .map_err(|fault| self.hold(fault))?;
        let body =
            Some(String::from_utf8_lossy(&body).into_owned()).filter(|body| !body.is_empty());
        let fields = url::form_urlencoded::parse(body.as_deref().unwrap_or_default().as_bytes());
        let secret_fields =
            fields.filter(|(name, _)| name.ends_with("_token") || name.ends_with("_secret"));
        secret_fields.for_each(|(_, secret)| self.keep_secret(&secret));
        let request = Request {
            method: head.method,
            url,
            headers: head.headers,
            body,
            limit: LARGEST_REPLY,
        };
        let response = self
            .send(&request)
            .await
            .map_err(|fault| self.hold(fault))?;
        let mut reply = ::http::Response::new(response.body.into());
        (*reply.status_mut(), *reply.headers_mut()) = (response.status, response.headers);
        Ok(reply)
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").finish_non_exhaustive()
    }
}
