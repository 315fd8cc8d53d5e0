//! Reads a pull request's branch: what we wrote there, and whether anybody else has.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::marker::fingerprint;
use crate::history::{ObjectId, trailers};
use crate::image::{Digest, Name, Pin};
use crate::outside::git::{self, Remote, Store};
use crate::scan::{self, FileScan, MAX_FILE_BYTES};

/// Most branches are one commit on their base.
const DEPTHS: [u32; 4] = [2, 16, 128, 4096];
/// How many commits may lie on top of ours before we stop looking for them.
const MOST_ON_TOP: u32 = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub head: ObjectId,
    /// The commit that it was built on, if it holds nothing but our work.
    pub built_on: Option<ObjectId>,
    /// The commit right under ours, whoever else has worked on the branch. `None` if ours were not found.
    pub beneath: Option<ObjectId>,
    /// What the trailers of its commits name.
    pub pins: HashSet<(Name, Pin)>,
}

/// By name, without `refs/heads/`.
pub type Branches = HashMap<String, Branch>;

/// The trailer for a branch that gives these files this content.
///
/// The last commit that we build names its base and a checksum of all that changed since. A branch that still ends
/// so holds nothing of a person's, whatever name they commit under, and no history of the base is needed to tell.
pub fn seal<'a>(base: ObjectId, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> String {
    let files: BTreeMap<&str, Digest> = files
        .into_iter()
        .map(|(path, bytes)| (path, Digest::of(bytes)))
        .collect();
    format!("{}: {base} {}", trailers::BASE, fingerprint(&files, 16))
}

/// Fetches each branch as deep as our commits go, and reads it. The files of an `intact` head are not summed again.
pub async fn read_all(
    remote: &Remote,
    mut heads: Vec<(String, ObjectId)>,
    committer: String,
    intact: &Arc<HashSet<ObjectId>>,
) -> Result<Branches, git::Error> {
    let (mut branches, committer) = (Branches::new(), Arc::<str>::from(committer));
    for depth in DEPTHS {
        if heads.is_empty() {
            break;
        }
        let refs: Vec<_> = heads
            .iter()
            .map(|(name, head)| (format!("refs/heads/{name}"), *head))
            .collect();
        remote.fetch_refs(&refs, depth).await?;
        let (committer, intact, unread) = (
            Arc::clone(&committer),
            Arc::clone(intact),
            std::mem::take(&mut heads),
        );
        let work = remote.with_store(move |store| {
            unread
                .into_iter()
                .map(|(name, head)| {
                    Ok((name, read(store, head, &committer, intact.contains(&head))?))
                })
                .collect()
        });
        let read: Vec<(String, (Branch, bool))> = work.await?;
        for (name, (branch, is_whole)) in read {
            heads.extend((!is_whole).then(|| (name.clone(), branch.head)));
            branches.insert(name, branch);
        }
    }
    Ok(branches)
}

/// Also says whether the cache held enough of it.
fn read(
    store: &Store,
    head: ObjectId,
    committer: &str,
    was_intact: bool,
) -> Result<(Branch, bool), git::Error> {
    let mut branch = Branch {
        head,
        built_on: None,
        beneath: None,
        pins: HashSet::new(),
    };
    let (mut next, mut on_top, mut is_ours) = (Some(head), 0, true);
    let mut sealed: Option<(ObjectId, String)> = None;
    while let Some(commit) = next.filter(|_| on_top < MOST_ON_TOP) {
        let Some(info) = store.info(commit)? else {
            return Ok((branch, false));
        };
        if let Some((base, trailer)) = sealed.as_ref().filter(|(base, _)| *base == commit) {
            let is_intact = is_ours
                && (was_intact || present_seal(store, *base, head)?.as_ref() == Some(trailer));
            branch.beneath = Some(commit);
            branch.built_on = is_intact.then_some(*base);
            break;
        }
        let pins: Vec<_> = trailers::updates(&info.message).collect();
        if sealed.is_some() && pins.is_empty() {
            branch.beneath = Some(commit);
            break;
        }
        sealed = sealed.or_else(|| {
            let value = trailers::values(&info.message, trailers::BASE).last()?;
            Some((
                value.split(' ').next()?.parse().ok()?,
                format!("{}: {value}", trailers::BASE),
            ))
        });
        is_ours &= sealed.is_some() && info.committer == committer && info.parents.len() == 1;
        on_top += u32::from(sealed.is_none());
        branch.pins.extend(pins);
        next = info.parents.first().copied();
    }
    Ok((branch, true))
}

fn present_seal(
    store: &Store,
    base: ObjectId,
    head: ObjectId,
) -> Result<Option<String>, git::Error> {
    let mut files = Vec::new();
    for change in store.changes(Some(base), head)? {
        let Some(blob) = change.after.filter(|_| change.before.is_some()) else {
            return Ok(None);
        };
        let Some(bytes) = store.read(blob, MAX_FILE_BYTES)? else {
            return Ok(None);
        };
        files.push((change.path, bytes));
    }
    Ok(Some(seal(
        base,
        files
            .iter()
            .map(|(path, bytes)| (&**path, bytes.as_slice())),
    )))
}

/// Scans the files that the branch changes, as they were before it did.
pub async fn scan_former_files(
    remote: &Remote,
    branch: &Branch,
) -> Result<Vec<FileScan>, git::Error> {
    let Some(beneath) = branch.beneath else {
        return Ok(Vec::new());
    };
    let head = branch.head;
    let work = remote.with_store(move |store| {
        let mut scans = Vec::new();
        for change in store.changes(Some(beneath), head)? {
            if let Some(blob) = change.before
                && let Some(bytes) = store.read(blob, MAX_FILE_BYTES)?
            {
                scans.push(scan::scan(&change.path, &bytes));
            }
        }
        Ok(scans)
    });
    work.await
}
