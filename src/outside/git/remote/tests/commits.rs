//! Reading, committing and pushing, with a repository on this machine.

use std::path::Path;

use super::*;
use crate::outside::git::checkout;

#[tokio::test]
async fn of_two_pushes_from_one_base_the_second_loses() {
    let repository = TestRepository::new(&[("a/b", "old\n")]);
    let first = repository.remote();
    let second = repository.remote();
    let winner = edit(&first, "a/b", b"1\n").await.unwrap();
    let loser = edit(&second, "a/b", b"2\n").await.unwrap();

    assert_eq!(first.push(winner.clone()).await.unwrap(), PushOutcome::Done);
    assert_eq!(second.push(loser).await.unwrap(), PushOutcome::LostRace);
    let sent_again = first.push(winner.clone()).await.unwrap();
    assert_eq!(
        sent_again,
        PushOutcome::Done,
        "sending it again is harmless"
    );

    let shown = scratch::show_tip(&repository.bare).unwrap();
    assert_eq!(shown.id, winner.new);
    assert_eq!(shown.message, "Edit\n");
    let hunk = "+++ b/a/b\n@@ -1 +1 @@\n-old\n+1\n";
    assert!(shown.diff.ends_with(hunk), "{}", shown.diff);
}

#[tokio::test]
async fn files_of_any_size_come_back_as_they_were_committed() {
    let repository = TestRepository::new(&[("a", "old")]);
    let remote = repository.remote();
    for size in [0, 15, 16, 2047, 2048, 65_535, 65_536, 200_000] {
        let data: Vec<u8> = (0..size).map(|n| 255 - (n % 7) as u8).collect();
        edit_and_push(&remote, "a", &data).await;
        assert_eq!(read(&remote, "a").await.unwrap(), Some(data));
    }
}

#[tokio::test]
async fn only_regular_files_are_listed_read_or_changed() {
    let repository = TestRepository::new(&[("a/b", "12345")]);
    repository.add(b"link", FileMode::Link);
    repository.add(b"caf\xe9", FileMode::BlobExecutable);
    let remote = repository.remote();
    let tip = remote.fetch().await.unwrap().commit;

    let listed = remote.with_store(move |store| {
        let mut files = Vec::new();
        store.files(tip, |path, blob| {
            let content_if_small = store.read(blob, 4).unwrap();
            files.push((path.to_owned(), content_if_small));
        })?;
        Ok(files)
    });
    let expected = [
        ("a/b".into(), None),
        (r"caf\xe9".into(), Some(b"a".to_vec())),
    ];
    assert_eq!(listed.await.unwrap(), expected);

    assert!(read(&remote, "link").await.is_err());
    for path in ["a", "a/b/c", "gone"] {
        assert_eq!(read(&remote, path).await.unwrap(), None);
    }

    for path in ["link", "a", "gone", "a/b/c"] {
        assert!(edit(&remote, path, b"x").await.is_err(), "{path}");
    }
    let unchanged = edit(&remote, "a/b", b"12345").await.unwrap();
    assert_eq!(unchanged.new, tip, "no empty commit");

    edit_and_push(&remote, r"caf\xe9", b"b").await;
    let diff = scratch::show_tip(&repository.bare).unwrap().diff;
    assert!(diff.contains(" 100755\n"), "{diff}");
    assert!(diff.contains("\n+b"), "{diff}");
}

/// The id and mode that the tip has at `path`.
fn id_and_mode(repository: &TestRepository, path: &str) -> (Oid, i32) {
    let repository = Repository::open(&repository.bare).unwrap();
    let tree = repository.head().unwrap().peel_to_tree().unwrap();
    let entry = tree.get_path(Path::new(path)).unwrap();
    (entry.id(), entry.filemode())
}

#[tokio::test]
async fn a_submodule_beside_an_edited_file_is_pushed_as_it_was() {
    let repository = TestRepository::new(&[("a/b", "old")]);
    repository.add(b"a/module", FileMode::Commit);
    let (id, mode) = id_and_mode(&repository, "a/module");
    assert_eq!(mode, 0o160_000);

    let remote = repository.remote();
    assert_eq!(
        edit_and_push(&remote, "a/b", b"new").await,
        PushOutcome::Done
    );
    assert_eq!(id_and_mode(&repository, "a/module"), (id, mode));
    assert_eq!(read(&remote, "a/b").await.unwrap().unwrap(), b"new");
}

/// What changed between two revisions, as `added path`, `deleted path` or `edited path`.
fn changes(root: &Path, from: Option<&str>, to: &str) -> Vec<String> {
    let from = from.map(|revision| checkout::resolve(root, revision).unwrap());
    let to = checkout::resolve(root, to).unwrap();
    let mut described = Vec::new();
    for change in checkout::with_store(root, |store| store.changes(from, to)).unwrap() {
        let verb = match (change.before, change.after) {
            (None, Some(_)) => "added",
            (Some(_), None) => "deleted",
            _ => "edited",
        };
        described.push(format!("{verb} {}", change.path));
    }
    described
}

#[test]
fn a_checkout_shows_which_regular_files_each_commit_changed() {
    let repository = TestRepository::new(&[("a/b/c", "1"), ("same/d", "2")]);
    repository.add(b"a/link", FileMode::Link);
    repository.add(b"a/new", FileMode::Blob);
    let root = &repository.bare;
    scratch::revert_tip(root, &Author::default()).unwrap();

    assert_eq!(changes(root, None, "HEAD"), ["added a/b/c", "added same/d"]);
    assert_eq!(changes(root, Some("HEAD~3"), "HEAD~1"), ["added a/new"]);
    assert_eq!(changes(root, Some("HEAD~1"), "HEAD"), ["deleted a/new"]);
    let error = checkout::resolve(root, "gone").unwrap_err();
    assert!(error.to_string().contains("has no commit \"gone\""));
}
