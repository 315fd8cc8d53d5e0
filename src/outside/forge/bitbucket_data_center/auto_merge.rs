//! Arms and cancels auto-merge on Bitbucket Data Center, which has it from version 8.15.
//!
//! Bitbucket merges at once if no merge check objects. So tagpin asks only while one does, or once
//! the head's builds have all passed.

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::DataCenter;
use crate::history::ObjectId;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::{AutoMerge, Error, Pull};

pub const TURNED_OFF: &str = "auto-merge is off for this repository, or Bitbucket is older than \
                              8.15; turn it on in the repository's settings";
const NO_CHECK: &str = "no merge check holds it back and no build has passed, so Bitbucket would \
                        merge it unchecked; require a build or an approval for the base branch";
const HAS_CONFLICTS: &str = "it conflicts with the base branch; the next pass looks again";
const OLD_HEAD: &str = "Bitbucket has not noticed the last push yet; the next pass asks again";

#[derive(Deserialize)]
struct Setting {
    enabled: bool,
}

#[derive(Deserialize)]
struct Mergeability {
    conflicted: bool,
    /// The objections of the merge checks.
    #[serde(default)]
    vetoes: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BuildCounts {
    successful: u32,
    in_progress: u32,
    failed: u32,
    cancelled: u32,
    unknown: u32,
}

/// A server that does not know the setting does not know `autoMerge` either.
pub async fn is_turned_on(server: &DataCenter) -> Result<bool, Error> {
    let path = server.api.path("/settings/auto-merge");
    let call = ApiCall::get("read the repository's settings", path);
    match server.api.fetch::<Setting>(call).await {
        Ok(setting) => Ok(setting.enabled),
        Err(error) if error.has_status(404) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(server: &DataCenter, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    if !is_turned_on(server).await? {
        return Ok(AutoMerge::Declined(TURNED_OFF.into()));
    }
    let present = server.read(pull).await?;
    if present.from_ref.latest_commit != Some(head.to_string()) {
        return Ok(AutoMerge::NotReadyYet(OLD_HEAD.into()));
    }
    if is_armed(server, pull).await? {
        return Ok(AutoMerge::Armed);
    }
    let path = server.pull_path(pull, "/merge");
    let call = ApiCall::get("read the merge checks", path.clone());
    let mergeability: Mergeability = server.api.fetch(call).await?;
    if mergeability.conflicted {
        return Ok(AutoMerge::Declined(HAS_CONFLICTS.into()));
    }
    if mergeability.vetoes.is_empty() && !have_builds_passed(server, head).await? {
        return Ok(AutoMerge::Declined(NO_CHECK.into()));
    }

    // The version makes the request fail if the branch has moved since it was read.
    let call = ApiCall::idempotent("arm auto-merge", Method::POST, path)
        .with_query("version", present.version)
        .with_body(json!({"autoMerge": true}))
        .needing(Permission::Merge);
    match server.api.execute(call).await {
        Ok(()) => Ok(AutoMerge::Armed),
        Err(error) => AutoMerge::after_error(error),
    }
}

/// Cancels auto-merge, and returns true if it was armed.
pub async fn disarm(server: &DataCenter, pull: &Pull) -> Result<bool, Error> {
    if !is_armed(server, pull).await? {
        return Ok(false);
    }
    let path = server.pull_path(pull, "/auto-merge");
    let call = ApiCall::idempotent("withdraw auto-merge", Method::DELETE, path);
    match server.api.execute(call.needing(Permission::Merge)).await {
        Err(error) if !error.has_status(404) => Err(error),
        _ => Ok(true),
    }
}

async fn is_armed(server: &DataCenter, pull: &Pull) -> Result<bool, Error> {
    let call = ApiCall::get("read auto-merge", server.pull_path(pull, "/auto-merge"));
    match server.api.send(&call).await {
        Ok(response) => Ok(!response.body.is_empty()),
        Err(error) if error.has_status(404) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Whether the commit has a build, and all its builds have passed.
async fn have_builds_passed(server: &DataCenter, commit: ObjectId) -> Result<bool, Error> {
    let path = format!("/build-status/1.0/commits/stats/{commit}");
    let counts: BuildCounts = server.api.fetch(ApiCall::get("read builds", path)).await?;
    let others = [
        counts.in_progress,
        counts.failed,
        counts.cancelled,
        counts.unknown,
    ];
    Ok(counts.successful > 0 && others == [0; 4])
}
