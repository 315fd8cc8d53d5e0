//! Fetches bearer tokens from a registry's token service, and caches them.
//!
//! There is one request for each scope and login, however many lookups wait for the token.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::challenge::TokenRequest;
use super::password_guard::PasswordGuard;
use crate::image::Digest;
use crate::outside::http::{Request, Response, basic_authorization, bearer_authorization};
use crate::outside::registry::error::{AttemptError, Error};
use crate::outside::registry::locked;
use crate::outside::registry::login::{Credential, IDENTITY_TOKEN_USER, Login};
use crate::outside::registry::request::{authorize, form_request};
use crate::outside::registry::response::{is_denial, remove_secrets, secret_in};
use crate::outside::registry::transport::{Referral, Transport};
use crate::outside::sweep;

const MAX_REPLY_BYTES: usize = 1 << 20;
const DEFAULT_LIFETIME_SECONDS: f64 = 60.0;
const MAX_LIFETIME_SECONDS: f64 = 86_400.0;
/// A token is renewed after this share of its lifetime.
const RENEW_AFTER_SHARE: f64 = 0.9;

/// The tokens of one registry. Its `Session` gets the answer to every Bearer challenge from here.
#[derive(Default)]
pub struct TokenCache(Mutex<HashMap<TokenKey, Arc<SharedFetch>>>);

#[derive(PartialEq, Eq, Hash)]
struct TokenKey {
    wanted: TokenRequest,
    login_fingerprint: Digest,
}

/// One request for a token, which is empty while it is under way. The lookups that wait for it
/// share its failure too, instead of failing one after another.
type SharedFetch = OnceCell<Result<Token, AttemptError>>;

struct Token {
    header: HeaderValue,
    renew_at: Instant,
}

impl TokenCache {
    /// The `Authorization` header with the wanted token. A cached token is used unless it is due
    /// for renewal, or is the one that the registry has just `rejected`.
    pub async fn get(
        &self,
        transport: &Transport,
        passwords: &PasswordGuard,
        wanted: &TokenRequest,
        login: &Login,
        rejected: Option<&HeaderValue>,
    ) -> Result<HeaderValue, AttemptError> {
        let key = TokenKey {
            wanted: wanted.clone(),
            login_fingerprint: login.fingerprint(),
        };
        let shared = self.shared_fetch(key, rejected);
        match shared
            .get_or_init(|| fetch(transport, passwords, wanted, login))
            .await
        {
            Ok(token) => Ok(token.header.clone()),
            Err(failure) => Err(failure.clone()),
        }
    }

    /// The fetch for this key that is under way or has a usable token, or else a new, empty one.
    fn shared_fetch(&self, key: TokenKey, rejected: Option<&HeaderValue>) -> Arc<SharedFetch> {
        let now = Instant::now();
        let mut fetches = locked(&self.0);
        if let Some(shared) = fetches.get(&key)
            && is_reusable(shared, rejected, now)
        {
            return Arc::clone(shared);
        }
        sweep::make_room(&mut fetches, |shared| is_worth_keeping(shared, now));
        let shared = Arc::default();
        fetches.insert(key, Arc::clone(&shared));
        shared
    }
}

fn is_reusable(shared: &SharedFetch, rejected: Option<&HeaderValue>, now: Instant) -> bool {
    match shared.get() {
        None => true,
        Some(Ok(token)) => now < token.renew_at && Some(&token.header) != rejected,
        Some(Err(_)) => false,
    }
}

fn is_worth_keeping(shared: &Arc<SharedFetch>, now: Instant) -> bool {
    if shared.initialized() {
        is_reusable(shared, None, now)
    } else {
        // If only the cache holds an unfinished fetch, every lookup that wanted it was cancelled.
        Arc::strong_count(shared) > 1
    }
}

async fn fetch(
    transport: &Transport,
    passwords: &PasswordGuard,
    wanted: &TokenRequest,
    login: &Login,
) -> Result<Token, AttemptError> {
    let server = transport.describe(Referral::TokenService, &wanted.realm);
    if let Some(cloud) = login.cloud
        && !transport.is_registry_url(&wanted.realm)
        && !cloud.owns(wanted.realm.authority())
    {
        return Err(Error::ForeignTokenService { server }.into());
    }

    let authorization = basic_login(login);
    let mut response = match exchange_identity_token(transport, wanted, login).await? {
        Some(response) => response,
        None => query(transport, passwords, wanted, authorization.as_ref()).await?,
    };
    let secrets = [secret_in(authorization.as_ref()), login.secret()];
    remove_secrets(&mut response, &secrets);

    AttemptError::check_not_busy(&server, &response)?;
    // OAuth rejects a stale refresh token with 400.
    if is_denial(response.status) || response.status == StatusCode::BAD_REQUEST {
        return Err(login.rejected_by(&server, &response));
    }
    if !response.status.is_success() {
        return Err(Error::unexpected_response(&server, &response).into());
    }
    parse_reply(&response.body, Instant::now()).ok_or_else(|| Error::NoToken { server }.into())
}

/// Asks for a token with OAuth's POST. `None` if the login is no identity token, or the service
/// does not take that request.
async fn exchange_identity_token(
    transport: &Transport,
    wanted: &TokenRequest,
    login: &Login,
) -> Result<Option<Response>, AttemptError> {
    if !matches!(login.credential, Credential::IdentityToken(_)) {
        return Ok(None);
    }
    let mut fields = vec![
        ("grant_type", "refresh_token"),
        ("refresh_token", login.secret()),
        ("client_id", "tagpin"),
    ];
    if let Some(service) = &wanted.service {
        fields.push(("service", service));
    }
    fields.push(("scope", &wanted.scope));

    let request = form_request(wanted.realm.clone(), &fields, MAX_REPLY_BYTES);
    let response = transport.send_to_token_service(request).await?;
    match response.status {
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Ok(None),
        _ => Ok(Some(response)),
    }
}

/// Asks for a token with a GET, and with the password if there is one.
async fn query(
    transport: &Transport,
    passwords: &PasswordGuard,
    wanted: &TokenRequest,
    authorization: Option<&HeaderValue>,
) -> Result<Response, AttemptError> {
    let sending = transport.send_to_token_service(query_request(wanted, authorization));
    let Some(password) = authorization else {
        return sending.await;
    };
    let no_scope = TokenRequest {
        scope: String::new(),
        ..wanted.clone()
    };
    let login_request = query_request(&no_scope, authorization);
    let bare_login = Box::pin(transport.send_to_token_service(login_request));
    Box::pin(passwords.send(password, sending, bare_login)).await
}

/// The usual request for a token: a GET with the service and the scopes in its query.
fn query_request(wanted: &TokenRequest, authorization: Option<&HeaderValue>) -> Request {
    let mut url = wanted.realm.clone();
    {
        let mut query = url.query_pairs_mut();
        if let Some(service) = &wanted.service {
            query.append_pair("service", service);
        }
        for scope in wanted.scope.split_whitespace() {
            query.append_pair("scope", scope);
        }
    }
    let mut request = Request::new(Method::GET, url, MAX_REPLY_BYTES);
    authorize(&mut request, authorization);
    let json = HeaderValue::from_static("application/json");
    request.headers.insert(ACCEPT, json);
    request
}

/// The login as a Basic `Authorization` header, if it can be sent as one.
fn basic_login(login: &Login) -> Option<HeaderValue> {
    match &login.credential {
        Credential::Password { username, .. } => basic_authorization(username, login.secret()),
        Credential::IdentityToken(_) => basic_authorization(IDENTITY_TOKEN_USER, login.secret()),
        Credential::Anonymous | Credential::RegistryToken(_) => None,
    }
}

/// `None` if the reply holds no token that can go in a header.
///
/// The lifetime counts from `now` and not from the reply's `issued_at`, since the service's clock
/// may differ from this one.
fn parse_reply(body: &[u8], now: Instant) -> Option<Token> {
    let reply: Value = serde_json::from_slice(body).ok()?;
    let token = ["token", "access_token"]
        .iter()
        .filter_map(|field| reply[field].as_str())
        .find(|token| !token.is_empty())?;
    let renew_after = Duration::from_secs_f64(lifetime_seconds(&reply) * RENEW_AFTER_SHARE);
    Some(Token {
        header: bearer_authorization(token)?,
        renew_at: now + renew_after,
    })
}

/// Reads `expires_in`, which some services write as a string.
fn lifetime_seconds(reply: &Value) -> f64 {
    let stated = match &reply["expires_in"] {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    match stated {
        Some(seconds) if seconds > 0.0 => f64::min(seconds, MAX_LIFETIME_SECONDS),
        _ => DEFAULT_LIFETIME_SECONDS,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(scope: &str) -> TokenKey {
        TokenKey {
            wanted: TokenRequest {
                realm: "https://auth.example".parse().unwrap(),
                service: None,
                scope: scope.into(),
            },
            login_fingerprint: Digest::of(b""),
        }
    }

    fn token_due_for_renewal(header: &HeaderValue) -> Token {
        Token {
            header: header.clone(),
            renew_at: Instant::now(),
        }
    }

    #[test]
    fn a_token_is_opaque_and_renewed_before_it_expires() {
        let now = Instant::now();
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
            let token = parse_reply(body.as_bytes(), now).unwrap();
            assert_eq!(token.header, "Bearer t");
            assert_eq!(token.renew_at, now + Duration::from_secs(seconds), "{body}");
        }
        for body in ["{}", "<html>", r#"{"token": "a\nb"}"#] {
            assert!(parse_reply(body.as_bytes(), now).is_none(), "{body}");
        }
    }

    #[test]
    fn tokens_that_expired_or_were_never_fetched_do_not_pile_up() {
        let cache = TokenCache::default();
        let header = HeaderValue::from_static("Bearer t");
        for number in 0..1000 {
            let shared = cache.shared_fetch(key(&number.to_string()), None);
            if number % 2 == 0 {
                let _ = shared.set(Ok(token_due_for_renewal(&header)));
            }
        }
        assert!(locked(&cache.0).len() < 10);
    }

    #[test]
    fn a_shared_token_is_replaced_only_when_old_or_itself_rejected() {
        let cache = TokenCache::default();
        let shared = |rejected| cache.shared_fetch(key("*"), rejected);
        let current = HeaderValue::from_static("Bearer t");
        let older = HeaderValue::from_static("Bearer s");

        let fresh = parse_reply(br#"{"token": "t", "expires_in": 9999}"#, Instant::now()).unwrap();
        assert!(shared(None).set(Ok(fresh)).is_ok());
        assert!(shared(None).initialized());
        assert!(shared(Some(&older)).initialized());

        let replacement = shared(Some(&current));
        assert!(replacement.set(Ok(token_due_for_renewal(&older))).is_ok());
        assert!(!shared(None).initialized());
    }
}
