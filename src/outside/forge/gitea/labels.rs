//! Adds labels on Gitea, which silently drops any label that the repository does not have.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::{Error, Pull};

const NEW_LABEL_COLOUR: &str = "#ededed";

#[derive(Deserialize)]
struct Label {
    name: String,
}

/// Attaches the labels, creates those that Gitea dropped, and attaches those again.
pub async fn add(gitea: &Gitea, pull: &Pull, labels: &[String]) -> Result<(), Error> {
    if labels.is_empty() {
        return Ok(());
    }
    let mut dropped = attach(gitea, pull, labels).await?;
    if dropped.is_empty() {
        return Ok(());
    }
    dropped.sort();
    dropped.dedup();
    create_missing(gitea, &dropped).await?;

    let dropped_again = attach(gitea, pull, &dropped).await?;
    match dropped_again.into_iter().next() {
        Some(label) => Err(gitea.api.error("add labels", Cause::LabelDropped { label })),
        None => Ok(()),
    }
}

/// Attaches the labels to the pull request, and returns those that Gitea dropped.
async fn attach(gitea: &Gitea, pull: &Pull, labels: &[String]) -> Result<Vec<String>, Error> {
    let path = gitea.issue_path(pull, "/labels");
    let call = ApiCall::idempotent("add labels", Method::POST, path)
        .with_body(json!({"labels": labels}))
        .needing(Permission::Discuss);
    // Gitea writes an empty list as `null`.
    let attached: Option<Vec<Label>> = gitea.api.fetch(call).await?;
    let attached = attached.unwrap_or_default();
    let dropped = labels.iter().filter(|name| !contains(&attached, name));
    Ok(dropped.cloned().collect())
}

/// Creates each label that the repository lacks. Gitea allows two labels of one name, so it would
/// not refuse to create one that is already there.
async fn create_missing(gitea: &Gitea, names: &[String]) -> Result<(), Error> {
    let path = gitea.api.path("/labels");
    let list = ApiCall::get("list labels", path.clone()).needing(Permission::Discuss);
    let existing: Vec<Label> = gitea.api.fetch_all(list).await?;
    for name in names {
        if contains(&existing, name) {
            continue;
        }
        let create = ApiCall::post_once("create a label", path.clone())
            .with_body(json!({"name": name, "color": NEW_LABEL_COLOUR}))
            .needing(Permission::Discuss);
        // If no answer came, attaching the label will show whether it was created.
        if let Err(error) = gitea.api.execute(create).await
            && !error.is_unanswered()
        {
            return Err(error);
        }
    }
    Ok(())
}

fn contains(labels: &[Label], name: &str) -> bool {
    labels.iter().any(|label| label.name == name)
}
