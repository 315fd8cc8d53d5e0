//! Makes calls to one repository's API as our user.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::call::{ApiCall, Permission};
use super::error::Cause;
use super::sender::{Credential, Sender};
use super::{App, Error};
use crate::config::Secret;
use crate::outside::http::Response;

/// One repository's API, with the login that tagpin uses there. Each forge holds one, and makes
/// all its requests through it.
pub struct Api {
    pub sender: Sender,
    pub login: Login,
}

/// Where the credential comes from. It is fetched for each call, so rotating it needs no restart.
pub enum Login {
    Token { token: Secret, user: Option<String> },
    App(Arc<App>),
}

impl Api {
    /// The repository's path followed by `suffix`, which is empty or starts with a slash.
    pub fn path(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.sender.address.repository_path)
    }

    /// Makes the call. Any status but a success is an error.
    pub async fn send(&self, call: &ApiCall) -> Result<Response, Error> {
        let (response, _) = self.send_keeping_credential(call).await?;
        Ok(response)
    }

    /// As [`Self::send`], for a caller that quotes the response and must take the credential out of it.
    pub async fn send_keeping_credential(
        &self,
        call: &ApiCall,
    ) -> Result<(Response, Credential), Error> {
        let credential = self.credential(call).await?;
        let result = self.sender.send(call, &credential).await;
        // GitHub can revoke an App's token before it expires, so try once more with a new one.
        if let Login::App(app) = &self.login
            && let Err(error) = &result
            && error.has_status(401)
        {
            app.forget_token().await;
            let renewed = self.credential(call).await?;
            let response = self.sender.send(call, &renewed).await?;
            return Ok((response, renewed));
        }
        Ok((result?, credential))
    }

    /// Makes the call, and reads the JSON of its response.
    pub async fn fetch<T: DeserializeOwned>(&self, call: ApiCall) -> Result<T, Error> {
        let response = self.send(&call).await?;
        self.sender.parse(&call, &response)
    }

    /// Makes a call whose response says nothing that we need.
    pub async fn execute(&self, call: ApiCall) -> Result<(), Error> {
        self.send(&call).await?;
        Ok(())
    }

    async fn credential(&self, call: &ApiCall) -> Result<Credential, Error> {
        match &self.login {
            Login::App(app) => Ok(Credential {
                secret: app.token().await?,
                user: None,
            }),
            Login::Token { token, user } => {
                let secret = token
                    .read()
                    .map_err(|error| self.error(call.action, Cause::UnreadableSecret(error)))?;
                Ok(Credential {
                    secret,
                    user: user.clone(),
                })
            }
        }
    }

    /// The error "cannot `action` on this forge at this host: `cause`".
    pub fn error(&self, action: &'static str, cause: Cause) -> Error {
        self.sender.error(action, cause)
    }

    /// The cause for a missing permission that the forge reports in some other way than by a 403.
    pub fn denied(&self, message: String, needs: Permission) -> Cause {
        let permission = self.sender.forge.conventions().permission(needs);
        Cause::Denied {
            message,
            permission,
        }
    }
}
