//! A push over HTTP reads and sends only what is new, and never drops a commit unless it is forced.

use super::server::{BULK_BYTES, GitServer};
use super::*;
use crate::outside::git::error::InternalError;

#[tokio::test]
async fn many_edits_of_a_large_file_are_read_once_and_sent_as_deltas() {
    const EDITS: usize = 120;
    let server = GitServer::start().await;
    let remote = server.remote();
    let base = remote.fetch().await.unwrap().commit;
    let mut content = read(&remote, "bulk").await.unwrap().unwrap();
    let mut head = base;
    for edit in 0..EDITS {
        content[edit * 1000] = b'!';
        head = commit_on(&remote, head, "bulk", &content).await.unwrap();
    }

    let measure = move |store: &Store| {
        store.pack_of(&store.new_commits(head, &[Some(base)])?)?;
        Ok(store.bytes_read())
    };
    let bytes_read = remote.with_store(measure).await.unwrap();
    assert!(bytes_read < (EDITS + 1) * content.len(), "{bytes_read}");

    server.take_traffic();
    let update = RefUpdate {
        name: MAIN.into(),
        expected: Some(base),
        new: head,
    };
    assert_eq!(remote.push(update).await.unwrap(), PushOutcome::Done);
    // Three versions are sent whole, so that no chain of deltas is too long.
    let traffic = server.take_traffic();
    assert!(traffic < 6 * BULK_BYTES, "{traffic}");
    let on_server = read(&server.repository.remote(), "bulk").await.unwrap();
    assert_eq!(on_server, Some(content));
}

#[tokio::test]
async fn a_push_reads_no_tree_of_another_branch() {
    let server = GitServer::start().await;
    let remote = server.remote();
    let update = edit(&remote, "a", b"1").await.unwrap();

    // The cache gets the other branch's commit alone, so reading its tree would fail.
    let other = "refs/heads/tagpin/main/other";
    server.add_commits(other, 1);
    let origin = Repository::open(&server.repository.bare).unwrap();
    let objects = origin.odb().unwrap();
    let commit = objects.read(origin.refname_to_id(other).unwrap()).unwrap();
    let cache = Repository::open(remote.settings.cache_folder().join("0.git")).unwrap();
    let cached = cache.odb().unwrap();
    cached.write(commit.kind(), commit.data()).unwrap();

    let pushed = remote.replace("refs/heads/tagpin/main/app", None, Some(update.new));
    assert_eq!(pushed.await.unwrap(), PushOutcome::Done);
}

#[tokio::test]
async fn a_push_that_would_drop_a_commit_is_not_sent() {
    let server = GitServer::start().await;
    let remote = server.remote();
    let sibling = edit(&remote, "a", b"1").await.unwrap();
    assert_eq!(edit_and_push(&remote, "a", b"2").await, PushOutcome::Done);
    let tip = remote.fetch().await.unwrap().commit;

    let stale = remote.push(sibling.clone()).await;
    assert_eq!(stale.unwrap(), PushOutcome::LostRace);
    let dropping = RefUpdate {
        expected: Some(tip),
        ..sibling
    };
    assert!(matches!(
        remote.push(dropping).await,
        Err(Error::Internal(InternalError::NotFastForward { .. }))
    ));
    assert_eq!(remote.fetch().await.unwrap().commit, tip);
}

#[tokio::test]
async fn a_branch_on_an_earlier_tip_is_sent_without_the_history_below() {
    let server = GitServer::start().await;
    let remote = server.remote();
    server.add_commits(MAIN, 50);
    let tip = remote.fetch().await.unwrap();
    remote.deepen(&tip, 100).await.unwrap();
    let head = commit_on(&remote, tip.commit, "a", b"1").await.unwrap();
    server.add_commits(MAIN, 1);
    remote.fetch().await.unwrap();

    server.take_traffic();
    let pushed = remote.replace("refs/heads/tagpin/main/app", None, Some(head));
    assert_eq!(pushed.await.unwrap(), PushOutcome::Done);
    let traffic = server.take_traffic();
    assert!(traffic < 2000, "{traffic}");
}
