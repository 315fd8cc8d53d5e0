//! Reads the branches of pull requests: what tagpin wrote there, and whether anybody else has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::base_trailer::BaseTrailer;
use super::group::Group;
use crate::history::{ObjectId, trailers};
use crate::image::{Name, Pin};
use crate::outside::git::{self, Remote, Store, Tip};

/// How deep a branch is fetched at each try. Most branches are one commit on their base.
const FETCH_DEPTHS: [u32; 4] = [2, 16, 128, 4096];
/// How many commits may lie on top of ours before we stop looking for ours.
const MAX_COMMITS_ON_TOP: u32 = 100;

/// A branch that tagpin has made, as the remote lists it.
pub struct BranchRef {
    /// Without `refs/heads/`.
    pub name: String,
    pub group: Group,
    pub head: ObjectId,
}

/// What the commits of a pull request's branch show. The pass uses it to tell whether it may
/// rebuild or delete the branch, and whether to believe the pull request's marker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub head: ObjectId,
    /// When the head was committed.
    pub committed: DateTime<Utc>,
    /// The commit that the branch was built on. `None` unless it holds nothing but our work.
    pub intact_base: Option<ObjectId>,
    /// The commit right under ours, whoever else has worked on the branch. `None` if ours were not
    /// found.
    pub below_our_commits: Option<ObjectId>,
    /// The updates that the trailers of its commits name.
    pub pins: HashSet<(Name, Pin)>,
}

/// Branches by their names, without `refs/heads/`.
pub type Branches = HashMap<String, Branch>;

/// A branch, as far as the git cache holds its commits.
struct BranchReading {
    branch: Branch,
    /// True if the cache lacked a commit that was needed.
    needs_deeper_fetch: bool,
}

impl Branch {
    /// Whether the branch holds nothing but our work.
    pub fn is_intact(&self) -> bool {
        self.intact_base.is_some()
    }
}

/// The branches that tagpin has made from this base branch.
pub fn own_branches(base: &Tip) -> impl Iterator<Item = BranchRef> {
    base.refs.iter().filter_map(|(name, head)| {
        let name = name.strip_prefix("refs/heads/")?;
        let group = Group::of_branch(&base.branch, name)?;
        Some(BranchRef {
            name: name.to_owned(),
            group,
            head: *head,
        })
    })
}

/// Fetches each branch as deep as our commits go, and reads it. `committer` is the name under which
/// tagpin commits. The checksum of a branch at one of the `intact_heads` is not checked again.
pub async fn read_all(
    remote: &Remote,
    mut unread: Vec<BranchRef>,
    committer: &str,
    intact_heads: &Arc<HashSet<ObjectId>>,
) -> Result<Branches, git::Error> {
    let mut branches = Branches::new();
    for depth in FETCH_DEPTHS {
        if unread.is_empty() {
            break;
        }
        let refs: Vec<_> = unread
            .iter()
            .map(|branch| (format!("refs/heads/{}", branch.name), branch.head))
            .collect();
        remote.fetch_refs(&refs, depth).await?;

        let fetched = std::mem::take(&mut unread);
        let readings = read_fetched(remote, &fetched, committer, intact_heads).await?;
        for (branch_ref, reading) in fetched.into_iter().zip(readings) {
            branches.insert(branch_ref.name.clone(), reading.branch);
            if reading.needs_deeper_fetch {
                unread.push(branch_ref);
            }
        }
    }
    Ok(branches)
}

/// Reads each of these branches from the git cache, in their order.
async fn read_fetched(
    remote: &Remote,
    fetched: &[BranchRef],
    committer: &str,
    intact_heads: &Arc<HashSet<ObjectId>>,
) -> Result<Vec<BranchReading>, git::Error> {
    let heads: Vec<ObjectId> = fetched.iter().map(|branch| branch.head).collect();
    let committer = committer.to_owned();
    let intact_heads = Arc::clone(intact_heads);
    let reading = remote.with_store(move |store| {
        let read_one = |head| read(store, head, &committer, intact_heads.contains(&head));
        heads.into_iter().map(read_one).collect()
    });
    reading.await
}

/// Walks down from `head`, past any commits of a person's and then past ours.
fn read(
    store: &Store,
    head: ObjectId,
    committer: &str,
    is_known_intact: bool,
) -> Result<BranchReading, git::Error> {
    let mut branch = Branch {
        head,
        committed: DateTime::default(),
        intact_base: None,
        below_our_commits: None,
        pins: HashSet::new(),
    };
    // This is `None` until the walk reaches the last commit that tagpin built.
    let mut base_trailer: Option<BaseTrailer> = None;
    let mut commits_on_top = 0;
    let mut are_all_ours = true;
    let mut next = Some(head);
    while let Some(commit) = next
        && commits_on_top < MAX_COMMITS_ON_TOP
    {
        let Some(info) = store.info(commit)? else {
            return Ok(BranchReading {
                branch,
                needs_deeper_fetch: true,
            });
        };
        if commit == head {
            branch.committed = info.time;
        }
        if let Some(trailer) = &base_trailer
            && trailer.base == commit
        {
            branch.below_our_commits = Some(commit);
            if are_all_ours && (is_known_intact || trailer.matches(store, head)?) {
                branch.intact_base = Some(commit);
            }
            break;
        }
        let pins: Vec<_> = trailers::updates(&info.message).collect();
        if base_trailer.is_some() && pins.is_empty() {
            // Our commits end on another commit than their trailer names, as after a rebase.
            branch.below_our_commits = Some(commit);
            break;
        }

        if base_trailer.is_none() {
            base_trailer = BaseTrailer::parse(&info.message);
        }
        let is_on_top_of_ours = base_trailer.is_none();
        if is_on_top_of_ours {
            commits_on_top += 1;
        }
        let is_committed_by_us = info.committer == committer || info.is_by_github_app();
        if is_on_top_of_ours || !is_committed_by_us || info.parents.len() != 1 {
            are_all_ours = false;
        }
        branch.pins.extend(pins);
        next = info.parents.first().copied();
    }
    Ok(BranchReading {
        branch,
        needs_deeper_fetch: false,
    })
}
