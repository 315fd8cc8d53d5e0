//! Parses the `WWW-Authenticate` header, in which a registry says which login it wants.
//!
//! Servers and proxies break the header's grammar, as in `Basic realm=/`, and Docker forgives them.
//! So a value needs no quotes here, and parameters need no commas between them.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use url::Url;

use crate::outside::registry::request::ApiRequest;

/// The kind of login that a registry asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Challenge {
    /// The registry wants the username and password with each request.
    Basic,
    /// The registry wants a token from a token service.
    Bearer(TokenRequest),
}

/// Where to get a token, and for what.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TokenRequest {
    /// The URL of the token service.
    pub realm: Url,
    /// The name by which the token service knows the registry.
    pub service: Option<String>,
    /// What the token must allow, as in `repository:library/nginx:pull`.
    pub scope: String,
}

/// One scheme in the header, with the parameters that follow it. Names are in lower case.
struct Offer {
    scheme: String,
    parameters: Vec<(String, String)>,
}

impl Challenge {
    /// The best challenge in the response to a request about `repository`: Bearer, or else Basic.
    pub fn parse(headers: &HeaderMap, repository: &str) -> Option<Self> {
        let offers = headers
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .flat_map(|header| offers_in(&String::from_utf8_lossy(header.as_bytes())));
        let mut offers_basic = false;
        for offer in offers {
            if let Some(wanted) = token_request_in(&offer, repository) {
                return Some(Self::Bearer(wanted));
            }
            if offer.scheme == "basic" {
                offers_basic = true;
            }
        }
        offers_basic.then_some(Self::Basic)
    }

    /// The challenge that the same host will most likely state for another repository.
    pub fn guess_for(&self, repository: &str) -> Self {
        let mut guess = self.clone();
        // Some registries have one scope for all repositories: Gitea's is `*`.
        if let Self::Bearer(wanted) = &mut guess
            && (wanted.scope.is_empty() || wanted.scope.contains("repository:"))
        {
            wanted.scope = pull_scope(repository);
        }
        guess
    }

    /// The challenge with the scope that this request needs. Not every registry states the scope of
    /// a write when it refuses one.
    pub fn for_request(mut self, request: &ApiRequest<'_>) -> Self {
        if let Some(actions) = request.write_actions()
            && let Self::Bearer(wanted) = &mut self
            && wanted.scope.contains("repository:")
        {
            wanted.scope = format!("repository:{}:{actions}", request.repository);
        }
        self
    }
}

/// Splits a header into its offers. A word with a value is a parameter, and any other is a scheme.
fn offers_in(header: &str) -> Vec<Offer> {
    static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let value = r#""(?<quoted>(?:[^"\\]|\\.)*)"|(?<bare>[^\s,]*)"#;
        Regex::new(&format!(r#"(?<name>[^\s,;="]+)(?:\s*=\s*(?:{value}))?"#)).ok()
    });
    let mut offers: Vec<Offer> = Vec::new();
    for word in WORD.iter().flat_map(|word| word.captures_iter(header)) {
        let name = word["name"].to_ascii_lowercase();
        let Some(value) = word.name("quoted").or(word.name("bare")) else {
            offers.push(Offer {
                scheme: name,
                parameters: Vec::new(),
            });
            continue;
        };
        if let Some(offer) = offers.last_mut() {
            offer.parameters.push((name, unescape(value.as_str())));
        }
    }
    offers
}

/// Removes the backslash from each escaped character.
fn unescape(value: &str) -> String {
    let mut text = String::new();
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        if character == '\\' {
            text.extend(characters.next());
        } else {
            text.push(character);
        }
    }
    text
}

/// `None` unless the offer is a Bearer challenge whose realm is a URL.
fn token_request_in(offer: &Offer, repository: &str) -> Option<TokenRequest> {
    if offer.scheme != "bearer" {
        return None;
    }
    Some(TokenRequest {
        realm: parameter(offer, "realm")?.parse().ok()?,
        service: parameter(offer, "service"),
        scope: parameter(offer, "scope").unwrap_or_else(|| pull_scope(repository)),
    })
}

/// The value of a parameter, unless it is missing or empty.
fn parameter(offer: &Offer, wanted: &str) -> Option<String> {
    let (_, value) = offer.parameters.iter().find(|(name, _)| name == wanted)?;
    if value.is_empty() {
        None
    } else {
        Some(value.clone())
    }
}

/// The scope that allows pulling from a repository. A mere test of the login names no repository,
/// and has no scope.
fn pull_scope(repository: &str) -> String {
    if repository.is_empty() {
        String::new()
    } else {
        format!("repository:{repository}:pull")
    }
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderValue;

    use super::*;

    fn parse(values: &[&str]) -> Option<Challenge> {
        let mut headers = HeaderMap::new();
        for value in values {
            let value = HeaderValue::from_bytes(value.as_bytes()).unwrap();
            headers.append(WWW_AUTHENTICATE, value);
        }
        Challenge::parse(&headers, "a/b")
    }

    fn bearer(service: Option<&str>, scope: &str) -> Challenge {
        Challenge::Bearer(TokenRequest {
            realm: "https://auth.example/t".parse().unwrap(),
            service: service.map(Into::into),
            scope: scope.into(),
        })
    }

    #[test]
    fn a_token_is_preferred_and_its_scope_is_the_registrys_own() {
        let full =
            r#"Bearer realm="https://auth.example/t",service="s",scope="repository:b:pull,push""#;
        assert_eq!(
            parse(&[r#"Basic realm="x""#, full]),
            Some(bearer(Some("s"), "repository:b:pull,push"))
        );
        let bare = r#"Basic realm="x", bearer Realm="https://auth.example/t", scope="""#;
        assert_eq!(parse(&[bare]), Some(bearer(None, "repository:a/b:pull")));
        assert_eq!(parse(&["Negotiate", "BASIC"]), Some(Challenge::Basic));
        assert_eq!(parse(&[r#"Bearer realm="nowhere""#, "=,\""]), None);
    }

    #[test]
    fn a_header_that_breaks_the_grammar_is_read_as_it_was_meant() {
        for basic in [
            "Basic realm=/",
            "Basic realm=Docker Registry",
            "Basic realm=",
            r#"Basic realm="unclosed"#,
            r#"Basic realm="Zugang für alle""#,
            r#"Basic realm="a \" Bearer realm=https://auth.example/t""#,
        ] {
            assert_eq!(parse(&[basic]), Some(Challenge::Basic), "{basic}");
        }
        for header in [
            "Bearer realm=https://auth.example/t,service=s:1,scope=repository:b:pull",
            r#"Bearer realm="https:\/\/auth.example\/t" service = s:1 scope="repository:b:pull","#,
            r#"Basic realm=/, Bearer realm="https://auth.example/t"; service="s:1"; scope=repository:b:pull"#,
        ] {
            let expected = bearer(Some("s:1"), "repository:b:pull");
            assert_eq!(parse(&[header]), Some(expected), "{header}");
        }
    }

    #[test]
    fn a_guess_changes_only_a_scope_that_names_a_repository() {
        assert_eq!(
            bearer(None, "repository:a:metadata_read").guess_for("b"),
            bearer(None, "repository:b:pull")
        );
        assert_eq!(bearer(None, "*").guess_for("b"), bearer(None, "*"));
    }
}
