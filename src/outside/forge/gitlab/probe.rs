//! Checks for `doctor` that the token's role and scopes let it open merge requests.

use serde::Deserialize;

use super::GitLab;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::probe::RepositoryAccess;
use crate::outside::forge::{Error, Probe};

/// The access level of the Developer role, the lowest that may open a merge request.
const DEVELOPER: u8 = 30;

#[derive(Deserialize)]
struct Project {
    archived: Option<bool>,
    merge_requests_access_level: Option<String>,
    permissions: Option<Memberships>,
}

/// Our user's role in the project itself, and in its group.
#[derive(Deserialize)]
struct Memberships {
    project_access: Option<Membership>,
    group_access: Option<Membership>,
}

#[derive(Deserialize)]
struct Membership {
    access_level: u8,
}

#[derive(Deserialize)]
struct TokenDescription {
    scopes: Vec<String>,
}

impl Project {
    /// Our user's highest access level. `None` does not mean no access: an administrator, or a
    /// member by way of a shared group, has no level here.
    fn access_level(&self) -> Option<u8> {
        let memberships = self.permissions.as_ref()?;
        [&memberships.project_access, &memberships.group_access]
            .into_iter()
            .flatten()
            .map(|membership| membership.access_level)
            .max()
    }
}

/// Implements [`Forge::probe`](crate::outside::forge::Forge::probe).
pub async fn probe(gitlab: &GitLab) -> Result<Probe, Error> {
    let api = &gitlab.api;
    let user = gitlab.our_user().await?;
    let read_project = ApiCall::get("read the project", api.path(""));
    let project: Project = api.fetch(read_project).await?;
    let has_role = project
        .access_level()
        .is_none_or(|level| level >= DEVELOPER);
    let is_read_only = is_token_read_only(gitlab).await;
    let access = RepositoryAccess {
        is_archived: project.archived == Some(true),
        has_pulls_turned_on: project.merge_requests_access_level.as_deref() != Some("disabled"),
        may_write: has_role && !is_read_only,
    };
    access.check(api)?;

    let list = ApiCall::get("list merge requests", api.path("/merge_requests"));
    api.execute(list.with_query("per_page", 1)).await?;
    Ok(Probe {
        user: user.login,
        no_auto_merge: None,
    })
}

/// True only if the token is known to be read-only. Only some kinds of token can describe
/// themselves, so a failure to ask is no error.
async fn is_token_read_only(gitlab: &GitLab) -> bool {
    let call = ApiCall::get("read the token", "/personal_access_tokens/self".into());
    let Ok(token) = gitlab.api.fetch::<TokenDescription>(call).await else {
        return false;
    };
    let has_scope = |wanted: &str| token.scopes.iter().any(|scope| scope == wanted);
    has_scope("read_api") && !has_scope("api")
}
