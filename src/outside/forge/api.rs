//! Calls as our user, and listings that take many pages.

use std::ops::ControlFlow;
use std::sync::Arc;

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::call::{Call, Permission};
use super::error::Cause;
use super::wire::{Credential, Wire};
use super::{App, Error};
use crate::config::Secret;
use crate::outside::http::Response;

const MOST_PAGES: usize = 2000;

pub struct Api {
    pub wire: Wire,
    pub login: Login,
}

pub enum Login {
    Token { token: Secret, user: Option<String> },
    App(Arc<App>),
}

impl Api {
    /// `below` the repository's own path.
    pub fn path(&self, below: impl std::fmt::Display) -> String {
        format!("{}{below}", self.wire.place.repository)
    }

    pub async fn send(&self, call: &Call) -> Result<Response, Error> {
        let sent = self.wire.send(call, &self.credential(call).await?).await;
        match (&self.login, sent) {
            (Login::App(app), Err(error)) if error.has_status(401) => {
                app.forget_token().await;
                self.wire.send(call, &self.credential(call).await?).await
            }
            (_, sent) => sent,
        }
    }

    async fn credential(&self, call: &Call) -> Result<Credential, Error> {
        match &self.login {
            Login::App(app) => Ok(Credential {
                secret: app.token().await?,
                user: None,
            }),
            Login::Token { token, user } => {
                let secret = token.read().map_err(|error| {
                    self.wire
                        .error(call.action, Cause::Other(error.to_string()))
                })?;
                Ok(Credential {
                    secret,
                    user: user.clone(),
                })
            }
        }
    }

    pub async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        self.wire.parse(&call, &self.send(&call).await?)
    }

    /// A call whose answer says nothing that we need.
    pub async fn tell(&self, call: Call) -> Result<(), Error> {
        self.send(&call).await.map(drop)
    }

    /// Hands over each page until `take` has had enough. Gives the number of pages read.
    pub async fn pages<T: DeserializeOwned>(
        &self,
        call: Call,
        mut take: impl FnMut(Vec<T>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        let (size_key, size) = self.wire.kind.dialect().page_size();
        let mut previous = Vec::new();
        for page in 1..=MOST_PAGES {
            let response = self
                .send(&call.clone().with(size_key, size).with("page", page))
                .await?;
            // Gitea writes an empty list as `null`, and gives all of some lists for whichever page is asked.
            let items: Vec<T> = self
                .wire
                .parse::<Option<_>>(&call, &response)?
                .unwrap_or_default();
            let has_more = match response.header("link") {
                Some(links) => links.contains("rel=\"next\""),
                None => items.len() >= size || response.header("x-next-page").is_some(),
            };
            if items.is_empty() || response.body == previous || take(items).is_break() || !has_more
            {
                return Ok(page);
            }
            previous = response.body;
        }
        let words = format!(
            "the list is longer than the limit of {MOST_PAGES} pages; use `publish: push` here"
        );
        Err(self.wire.error(call.action, Cause::Other(words)))
    }

    pub async fn all<T: DeserializeOwned>(&self, call: Call) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        let keep = |page| {
            all.extend(page);
            ControlFlow::Continue(())
        };
        self.pages::<T>(call, keep).await?;
        Ok(all)
    }

    /// Asks GitHub or Gitea for reviews one at a time, since one unknown name fails a whole request.
    pub async fn request_each(
        &self,
        path: String,
        reviewers: &[String],
    ) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        for reviewer in reviewers {
            let name = reviewer.trim_start_matches('@');
            let fields = match name.split_once('/') {
                Some((_, team)) => json!({"team_reviewers": [team]}),
                None => json!({"reviewers": [name]}),
            };
            if let Err(error) = self
                .tell(Call::set(
                    "ask for a review",
                    Method::POST,
                    path.clone(),
                    fields,
                ))
                .await
            {
                warnings.push(not_asked(
                    reviewer,
                    error.refusal().ok_or_else(|| error.clone())?,
                ));
            }
        }
        Ok(warnings)
    }

    pub fn denial(&self, words: String, needs: Permission) -> Cause {
        Cause::Denied {
            words,
            permission: self.wire.kind.dialect().permission(needs),
        }
    }

    /// Fails unless the repository takes pull requests from us.
    pub fn expect_usable(
        &self,
        is_archived: bool,
        has_pulls: bool,
        may_write: bool,
    ) -> Result<(), Error> {
        let cause = match (is_archived, has_pulls, may_write) {
            (true, ..) => Cause::Other(
                "the repository is archived; unarchive it, or remove it from the config".into(),
            ),
            (_, false, _) => Cause::Other(
                "they are turned off; turn them on in the repository's settings".into(),
            ),
            (.., false) => self.denial("it may only read".into(), Permission::Write),
            _ => return Ok(()),
        };
        Err(self.wire.error("open pull requests", cause))
    }
}

pub fn not_asked(reviewer: &str, why: &str) -> String {
    format!(
        "cannot ask {reviewer:?} for a review ({why}); check the name in `reviewers`, and their access"
    )
}
