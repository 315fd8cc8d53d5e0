//! Bearer tokens: one request for each scope and login, however many questions wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::challenge::Grant;
use super::credentials::{Login, Proof};
use super::error::{self, Error, Fault};
use super::locked;
use super::transport::Transport;
use crate::image::Digest;
use crate::outside::http::{Request, Response, basic_authorization, bearer_authorization};
use crate::outside::sweep;

const LARGEST_REPLY: usize = 1 << 20;
const DEFAULT_LIFE_SECONDS: f64 = 60.0;
const LONGEST_LIFE_SECONDS: f64 = 86_400.0;

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<(Grant, Digest), Arc<Slot>>>);

/// Those who wait for one token request share its failure too, instead of failing one after another.
type Slot = OnceCell<Result<Token, Fault>>;

struct Token {
    header: HeaderValue,
    renew_at: Instant,
}

impl Tokens {
    /// The `Authorization` for this grant: the shared one, unless it is old or the one that was just `refused`.
    pub async fn get(
        &self,
        transport: &Transport,
        grant: &Grant,
        login: &Login,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, Fault> {
        let slot = self.slot((grant.clone(), login.fingerprint()), refused);
        let token = slot.get_or_init(|| fetch(transport, grant, login)).await;
        token
            .as_ref()
            .map(|token| token.header.clone())
            .map_err(Fault::clone)
    }

    fn slot(&self, key: (Grant, Digest), refused: Option<&HeaderValue>) -> Arc<Slot> {
        let now = Instant::now();
        let is_good = |slot: &Slot, refused: Option<&HeaderValue>| match slot.get() {
            Some(fetched) => fetched
                .as_ref()
                .is_ok_and(|token| now < token.renew_at && Some(&token.header) != refused),
            None => true,
        };
        let mut slots = locked(&self.0);
        if let Some(slot) = slots.get(&key).filter(|slot| is_good(slot, refused)) {
            return Arc::clone(slot);
        }
        let is_of_use = |slot: &Arc<Slot>| {
            if slot.initialized() {
                is_good(slot, None)
            } else {
                Arc::strong_count(slot) > 1
            }
        };
        sweep::make_room(&mut slots, is_of_use);
        let slot = Arc::default();
        slots.insert(key, Arc::clone(&slot));
        slot
    }
}

async fn fetch(transport: &Transport, grant: &Grant, login: &Login) -> Result<Token, Fault> {
    let server = format!(
        "{}'s token service {}",
        transport.name,
        grant.realm.origin().ascii_serialization()
    );
    if login.cloud.is_some_and(|cloud| {
        !transport.is_own(&grant.realm) && !cloud.owns(grant.realm.authority())
    }) {
        let why = "is not the cloud's own, so it does not get the login from `cloud`; check `endpoint` and any proxy";
        return Err(Error::Config(format!("{server} {why}")).into());
    }
    let mut request = by_query(grant, login);
    let exchanged = match &login.proof {
        Proof::IdentityToken(_) => Some(transport.to_realm(by_form(grant, login.secret())).await?),
        _ => None,
    };
    let sent = request.headers.get(AUTHORIZATION).cloned();
    let mut response =
        match exchanged.filter(|response| !matches!(response.status.as_u16(), 404 | 405)) {
            Some(response) => response,
            None => {
                request
                    .headers
                    .insert("accept", HeaderValue::from_static("application/json"));
                transport.to_realm(request).await?
            }
        };
    error::scrub(
        &mut response,
        &[credential_in(sent.as_ref()), login.secret()],
    );
    if let Some(fault) = Fault::if_busy(&server, &response) {
        return Err(fault);
    }
    // OAuth turns down a stale refresh token with 400.
    if error::is_denial(response.status) || response.status.as_u16() == 400 {
        return Err(login.denied(&server, &response, true));
    }
    if !response.status.is_success() {
        return Err(error::unexpected(&server, &response).into());
    }
    read(&response).ok_or_else(|| {
        Error::Invalid(format!(
            "{server} sent no token; check the registry's set-up"
        ))
        .into()
    })
}

/// The secret part of an `Authorization` header. Amazon's container agents take one with no scheme.
pub fn credential_in(header: Option<&HeaderValue>) -> &str {
    let value = header
        .and_then(|header| header.to_str().ok())
        .unwrap_or_default();
    value
        .split_once(' ')
        .map_or(value, |(_, credential)| credential)
}

fn by_query(grant: &Grant, login: &Login) -> Request {
    let mut request = Request::new(Method::GET, grant.realm.clone(), LARGEST_REPLY);
    let service = grant
        .service
        .iter()
        .map(|service| ("service", service.as_str()));
    request
        .url
        .query_pairs_mut()
        .extend_pairs(service.chain(grant.scope.split_whitespace().map(|scope| ("scope", scope))));
    let authorization = match &login.proof {
        Proof::Password { username, .. } => basic_authorization(username, login.secret()),
        Proof::IdentityToken(_) => basic_authorization("<token>", login.secret()),
        Proof::Anonymous | Proof::RegistryToken(_) => None,
    };
    request
        .headers
        .extend(authorization.map(|value| (AUTHORIZATION, value)));
    request
}

fn by_form(grant: &Grant, refresh_token: &str) -> Request {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.extend_pairs([
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token),
        ("client_id", "tagpin"),
    ]);
    form.extend_pairs(grant.service.iter().map(|service| ("service", service)))
        .append_pair("scope", &grant.scope);
    let mut request = Request::new(Method::POST, grant.realm.clone(), LARGEST_REPLY);
    request.headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("application/x-www-form-urlencoded"),
    );
    request.body = Some(form.finish());
    request
}

/// A token's life counts from now and not from `issued_at`, since the two clocks may differ.
fn read(response: &Response) -> Option<Token> {
    let reply: Value = serde_json::from_slice(&response.body).ok()?;
    let token = ["token", "access_token"]
        .iter()
        .find_map(|key| reply.get(key)?.as_str().filter(|t| !t.is_empty()))?;
    let stated = reply
        .get("expires_in")
        .and_then(|life| life.as_f64().or_else(|| life.as_str()?.parse().ok()));
    let life = stated
        .filter(|life| *life > 0.0)
        .unwrap_or(DEFAULT_LIFE_SECONDS)
        .min(LONGEST_LIFE_SECONDS);
    Some(Token {
        header: bearer_authorization(token)?,
        renew_at: Instant::now() + Duration::from_secs_f64(life * 0.9),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(body: &str) -> Option<Token> {
        let (url, status) = (
            "https://auth.example".parse().unwrap(),
            reqwest::StatusCode::OK,
        );
        read(&Response {
            url,
            status,
            headers: Default::default(),
            body: body.into(),
        })
    }

    #[test]
    fn a_token_is_opaque_and_renewed_before_its_end() {
        for (body, seconds) in [
            (r#"{"token": "t"}"#, 54),
            (
                r#"{"token": "", "access_token": "t", "expires_in": "300"}"#,
                270,
            ),
            (
                r#"{"token": "t", "expires_in": -1, "issued_at": "never"}"#,
                54,
            ),
            (r#"{"token": "t", "expires_in": 1e300}"#, 77_760),
        ] {
            let (before, token, after) = (Instant::now(), token(body).unwrap(), Instant::now());
            assert_eq!(token.header, "Bearer t");
            assert!(
                (before..=after).contains(&(token.renew_at - Duration::from_secs(seconds))),
                "{body}"
            );
        }
        for body in ["{}", "<html>", r#"{"token": "a\nb"}"#] {
            assert!(token(body).is_none(), "{body}");
        }
    }

    #[test]
    fn tokens_that_ran_out_or_were_never_fetched_do_not_pile_up() {
        let tokens = Tokens::default();
        for n in 0..1000 {
            let grant = Grant {
                realm: "https://auth.example".parse().unwrap(),
                service: None,
                scope: n.to_string(),
            };
            let slot = tokens.slot((grant, Digest::of(b"")), None);
            if n % 2 == 0 {
                let _ = slot.set(Ok(Token {
                    header: HeaderValue::from_static("Bearer t"),
                    renew_at: Instant::now(),
                }));
            }
        }
        assert!(locked(&tokens.0).len() < 10);
    }

    #[test]
    fn a_shared_token_is_replaced_only_when_old_or_itself_refused() {
        let grant = Grant {
            realm: "https://auth.example".parse().unwrap(),
            service: None,
            scope: "*".into(),
        };
        let tokens = Tokens::default();
        let slot = |refused| tokens.slot((grant.clone(), Digest::of(b"")), refused);
        let (ours, older) = (
            HeaderValue::from_static("Bearer t"),
            HeaderValue::from_static("Bearer s"),
        );
        assert!(
            slot(None)
                .set(Ok(token(r#"{"token": "t", "expires_in": 9999}"#).unwrap()))
                .is_ok()
        );
        assert!(slot(None).initialized() && slot(Some(&older)).initialized());
        assert!(
            slot(Some(&ours))
                .set(Ok(Token {
                    header: older.clone(),
                    renew_at: Instant::now()
                }))
                .is_ok()
        );
        assert!(!slot(None).initialized());
    }
}
