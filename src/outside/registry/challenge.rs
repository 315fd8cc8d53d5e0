//! What a registry's `WWW-Authenticate` asks for.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    Bearer(Grant),
}

/// Where to get a token, and for what.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Grant {
    pub realm: Url,
    pub service: Option<String>,
    pub scope: String,
}

impl Challenge {
    /// The best challenge in a response to a request about `repository`.
    pub fn parse(headers: &HeaderMap, repository: &str) -> Option<Self> {
        let values = headers
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok());
        let mut basic = None;
        for challenge in
            values.flat_map(|value| http_auth::ChallengeParser::new(value).map_while(Result::ok))
        {
            let parameter = |wanted: &str| {
                let found = challenge
                    .params
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                found
                    .map(|(_, value)| value.to_unescaped())
                    .filter(|value| !value.is_empty())
            };
            let realm = parameter("realm").and_then(|realm| realm.parse().ok());
            if let (true, Some(realm)) = (challenge.scheme.eq_ignore_ascii_case("bearer"), realm) {
                let scope = parameter("scope").unwrap_or_else(|| pull_scope(repository));
                return Some(Self::Bearer(Grant {
                    realm,
                    service: parameter("service"),
                    scope,
                }));
            }
            if challenge.scheme.eq_ignore_ascii_case("basic") {
                basic = Some(Self::Basic);
            }
        }
        basic
    }

    /// What the same host will most likely ask for another repository. Some have one scope for all: Gitea's is `*`.
    pub fn guess_for(&self, repository: &str) -> Self {
        match self {
            Self::Bearer(grant)
                if grant.scope.is_empty() || grant.scope.contains("repository:") =>
            {
                Self::Bearer(Grant {
                    scope: pull_scope(repository),
                    ..grant.clone()
                })
            }
            _ => self.clone(),
        }
    }
}

/// A bare login is about no repository, and has no scope.
fn pull_scope(repository: &str) -> String {
    if repository.is_empty() {
        String::new()
    } else {
        format!("repository:{repository}:pull")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(values: &[&str]) -> Option<Challenge> {
        Challenge::parse(
            &values
                .iter()
                .map(|value| (WWW_AUTHENTICATE, value.parse().unwrap()))
                .collect(),
            "a/b",
        )
    }

    fn bearer(service: Option<&str>, scope: &str) -> Challenge {
        let realm = "https://auth.example/t".parse().unwrap();
        Challenge::Bearer(Grant {
            realm,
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
    fn a_guess_changes_only_a_scope_that_names_a_repository() {
        assert_eq!(
            bearer(None, "repository:a:metadata_read").guess_for("b"),
            bearer(None, "repository:b:pull")
        );
        assert_eq!(bearer(None, "*").guess_for("b"), bearer(None, "*"));
    }
}
