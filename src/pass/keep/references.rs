//! Searches every branch of every configured repository for digests, before their tags are removed.
//!
//! It searches the text of all files, and not their sites. So a digest also counts in a file that is
//! excluded or has a mistake, and in a pull request that a person has opened.

use std::collections::{BTreeSet, HashSet};

use crate::config::Config;
use crate::config::repository::Repository;
use crate::history::ObjectId;
use crate::outside::git::{self, Remote, Store};
use crate::scan::MAX_FILE_BYTES;
use crate::text::decode_text;

/// The search has git caches of its own, since the repositories' passes run beside it.
const CACHE_NAME: &str = "keep-tags";

#[derive(Debug, thiserror::Error)]
#[error("repository {repository} cannot be read: {cause}")]
pub struct SearchError {
    repository: String,
    #[source]
    cause: git::Error,
}

/// Those of the `texts` that some file has.
pub async fn find_in_any_branch(
    config: &Config,
    texts: BTreeSet<String>,
) -> Result<BTreeSet<String>, SearchError> {
    let mut missing = texts.clone();
    let mut searched_urls = HashSet::new();
    for repository in &config.repositories {
        if missing.is_empty() || !searched_urls.insert(repository.url.to_string()) {
            continue;
        }
        let search = still_missing_after(config, repository, missing);
        missing = search.await.map_err(|cause| SearchError {
            repository: repository.name.clone(),
            cause,
        })?;
    }
    Ok(&texts - &missing)
}

async fn still_missing_after(
    config: &Config,
    repository: &Repository,
    missing: BTreeSet<String>,
) -> Result<BTreeSet<String>, git::Error> {
    let remote = Remote::of_source(repository, CACHE_NAME, config);
    let tip = remote.fetch().await?.commit;
    let heads = remote.fetch_all_branches().await?;
    remote
        .with_store(move |store| search_commits(store, tip, &heads, missing))
        .await
}

/// Gives the texts that are still `missing` after the files of `tip` and of the other `heads`.
fn search_commits(
    store: &Store,
    tip: ObjectId,
    heads: &[ObjectId],
    mut missing: BTreeSet<String>,
) -> Result<BTreeSet<String>, git::Error> {
    let mut blobs = HashSet::new();
    store.files(tip, |_, blob| {
        blobs.insert(blob);
    })?;
    for head in heads {
        let changes = store.changes(Some(tip), *head)?;
        blobs.extend(changes.iter().filter_map(|change| change.after));
    }
    for blob in blobs {
        if let Some(bytes) = store.read(blob, MAX_FILE_BYTES)? {
            let file = decode_text(&bytes);
            missing.retain(|text| !file.contains(text.as_str()));
        }
    }
    Ok(missing)
}
