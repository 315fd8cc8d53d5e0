//! The cache stays small, and is replaced when it is lost.

use std::fs;

use super::*;

#[tokio::test]
async fn the_cache_does_not_grow_without_end() {
    let repository = TestRepository::new(&[("a", "")]);
    let remote = repository.remote();
    for round in 0..100u8 {
        edit(&remote, "a", &[round]).await.unwrap();
    }
    assert!(pack_files(&remote).len() <= 130);
}

#[tokio::test]
async fn a_large_cache_keeps_its_objects_when_its_packs_are_merged() {
    let repository = TestRepository::new(&[("a", "")]);
    let remote = repository.remote();
    edit(&remote, "a", &vec![0; 1 << 20]).await.unwrap();
    // None of these is pushed, so they are in the cache alone.
    let mut commits = Vec::new();
    for round in 0..100u8 {
        let update = edit(&remote, "a", &[round]).await.unwrap();
        commits.push((update.new, round));
    }
    assert!(pack_files(&remote).len() <= 130);
    for (commit, round) in commits {
        let content = read_at(&remote, commit, "a").await.unwrap();
        assert_eq!(content, Some(vec![round]));
    }

    let interrupted = remote.settings.cache_folder().join("0.git/merging");
    fs::create_dir(&interrupted).unwrap();
    remote.fetch().await.unwrap();
    assert!(
        !interrupted.exists(),
        "a cache whose merge was cut short is not used"
    );
}

#[tokio::test]
async fn many_commits_between_two_fetches_share_packs() {
    let repository = TestRepository::new(&[("a", "")]);
    let remote = repository.remote();
    remote.fetch().await.unwrap();
    let mut commits = Vec::new();
    for round in 0..100u8 {
        let commit =
            move |store: &Store| store.root_commit("a", vec![round], &Author::default(), "Add");
        commits.push(remote.with_store(commit).await.unwrap());
    }
    assert!(pack_files(&remote).len() <= 2 * 9);
    let has_all = move |store: &Store| Ok(commits.iter().all(|commit| store.has(*commit)));
    assert!(remote.with_store(has_all).await.unwrap());
}

#[tokio::test]
async fn a_cache_deleted_between_commit_and_push_is_reported_as_damaged() {
    let repository = TestRepository::new(&[("a", "")]);
    let remote = repository.remote();
    let update = edit(&remote, "a", b"1").await.unwrap();
    fs::remove_dir_all(&remote.settings.state_dir).unwrap();
    assert!(remote.push(update).await.unwrap_err().is_damaged_cache());
    assert_eq!(edit_and_push(&remote, "a", b"1").await, PushOutcome::Done);
}
