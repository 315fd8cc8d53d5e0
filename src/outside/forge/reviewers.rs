//! Asks for reviews in the way that GitHub and Gitea share, and words the warning of every forge.

use reqwest::Method;
use serde_json::json;

use super::Error;
use super::api::Api;
use super::call::ApiCall;

/// Posts each reviewer to `path` separately, since one unknown name fails a whole request. Returns
/// a warning for each reviewer that the forge refused.
pub async fn request_one_by_one(
    api: &Api,
    path: String,
    reviewers: &[String],
) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    for reviewer in reviewers {
        let name = reviewer.trim_start_matches('@');
        let fields = match name.split_once('/') {
            Some((_organization, team)) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [name]}),
        };
        let call = ApiCall::idempotent("ask for a review", Method::POST, path.clone());
        if let Err(error) = api.execute(call.with_body(fields)).await {
            let Some(reason) = error.refusal() else {
                return Err(error);
            };
            warnings.push(warning(reviewer, reason));
        }
    }
    Ok(warnings)
}

/// The warning that `reviewer` could not be asked.
pub fn warning(reviewer: &str, reason: &str) -> String {
    format!(
        "cannot ask {reviewer:?} for a review ({reason}); check the name in `reviewers`, and \
         their access"
    )
}
