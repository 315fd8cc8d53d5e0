//! Sends one write to a registry, and words its refusal.

use reqwest::Method;

use crate::outside::http::Response;
use crate::outside::registry::error::{Denial, Error};
use crate::outside::registry::repository::Repository;
use crate::outside::registry::request::{ApiRequest, Upload};
use crate::outside::registry::response::{ResponseSummary, is_web_page};

impl Repository {
    pub(super) async fn put_manifest(&self, tag: &str, upload: &Upload) -> Result<(), Error> {
        let response = self.write_manifest(Method::PUT, tag, Some(upload)).await?;
        if self.has_accepted(&response) {
            return Ok(());
        }
        Err(self.write_refused(&response))
    }

    /// Sends a PUT or a DELETE. A denial is an error, and any other response is returned.
    pub(super) async fn write_manifest(
        &self,
        method: Method,
        reference: &str,
        upload: Option<&Upload>,
    ) -> Result<Response, Error> {
        let request = ApiRequest {
            upload,
            ..self.request(method, "manifests", reference)
        };
        match self.host.send(request).await {
            Ok(answered) => Ok(answered.response),
            Err(Error::Denied(denial)) => Err(as_denial_of_write(*denial).into()),
            Err(error) => Err(error),
        }
    }

    /// Whether the registry itself says that it has made a write. The target of a redirect gets
    /// neither the login nor the manifest, so its answer means nothing.
    pub(super) fn has_accepted(&self, response: &Response) -> bool {
        let is_own_answer = self.host.session.transport.is_registry_url(&response.url);
        response.status.is_success() && is_own_answer && !is_web_page(response)
    }

    pub(super) fn write_refused(&self, response: &Response) -> Error {
        Error::WriteRefused {
            host: self.host.name().into(),
            response: ResponseSummary::of(response),
        }
    }
}

/// The usual words for a rejected login ask for the right to pull.
fn as_denial_of_write(denial: Denial) -> Denial {
    match denial {
        Denial::LoginRejected {
            server,
            response,
            login_origin,
        } => Denial::MayNotWrite {
            server,
            response,
            login_origin,
        },
        other => other,
    }
}
