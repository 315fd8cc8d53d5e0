mod history;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use git2::Repository;
use git2::build::TreeUpdateBuilder;
use tempfile::TempDir;

use super::*;
use crate::config::Secret;
use crate::config::remote::{Auth, Author, KnownHosts};
use crate::outside::git::scratch;

fn remote_at(url: &str, folder: &TempDir, auth: Auth) -> Remote {
    let state_dir = folder.path().join("state");
    Remote::new(RemoteSettings {
        name: "fleet".into(),
        url: url.parse().unwrap(),
        branch: None,
        auth,
        app: None,
        signing_key: None,
        state_dir,
    })
}

struct Fleet {
    folder: TempDir,
    bare: PathBuf,
}

impl Fleet {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let bare = folder.path().join("fleet.git");
        scratch::create(&bare, files, &Author::default(), "Start").unwrap();
        Self { folder, bare }
    }

    fn remote(&self) -> Remote {
        remote_at(self.bare.to_str().unwrap(), &self.folder, Auth::default())
    }

    fn add(&self, path: &[u8], mode: git2::FileMode) {
        let repository = Repository::open(&self.bare).unwrap();
        let parent = repository.head().unwrap().peel_to_commit().unwrap();
        let mut update = TreeUpdateBuilder::new();
        // A submodule names a commit of another repository, which is not here.
        let elsewhere = git2::Oid::from_bytes(&[7; 20]).unwrap();
        update.upsert(
            path,
            if mode == git2::FileMode::Commit {
                elsewhere
            } else {
                repository.blob(b"a").unwrap()
            },
            mode,
        );
        let tree = repository
            .find_tree(
                update
                    .create_updated(&repository, &parent.tree().unwrap())
                    .unwrap(),
            )
            .unwrap();
        repository
            .commit(
                Some("HEAD"),
                &parent.author(),
                &parent.author(),
                "Add",
                &tree,
                &[&parent],
            )
            .unwrap();
    }
}

async fn edit(remote: &Remote, path: &str, data: &[u8]) -> Result<RefUpdate, Error> {
    let (base, path, data) = (remote.fetch().await?.commit, path.to_owned(), data.to_vec());
    let commit = move |store: &Store| {
        store.commit(
            base,
            &[(&path, store.add_blob(data)?)],
            &Author::default(),
            "Edit",
        )
    };
    let new = remote.with_store(commit).await?;
    Ok(RefUpdate {
        name: "refs/heads/main".into(),
        expected: Some(base),
        new,
    })
}

async fn read(remote: &Remote, path: &'static str) -> Result<Option<Vec<u8>>, Error> {
    let tip = remote.fetch().await?.commit;
    remote
        .with_store(move |store| store.read_path(tip, path))
        .await
}

#[tokio::test]
async fn of_two_pushes_from_one_base_the_second_loses() {
    let fleet = Fleet::new(&[("a/b", "old\n")]);
    let (first, second) = (fleet.remote(), fleet.remote());
    let (winner, loser) = (
        edit(&first, "a/b", b"1\n").await.unwrap(),
        edit(&second, "a/b", b"2\n").await.unwrap(),
    );
    assert_eq!(first.push(winner.clone()).await.unwrap(), Pushed::Done);
    assert_eq!(second.push(loser).await.unwrap(), Pushed::LostRace);
    assert_eq!(
        first.push(winner.clone()).await.unwrap(),
        Pushed::Done,
        "sending it again is harmless"
    );
    let shown = scratch::show_tip(&fleet.bare).unwrap();
    assert_eq!((shown.id, shown.message.as_str()), (winner.new, "Edit\n"));
    assert!(
        shown.diff.ends_with("+++ b/a/b\n@@ -1 +1 @@\n-old\n+1\n"),
        "{}",
        shown.diff
    );
}

#[tokio::test]
async fn files_of_any_size_come_back_as_they_were_committed() {
    let fleet = Fleet::new(&[("a", "old")]);
    let remote = fleet.remote();
    for size in [0, 15, 16, 2047, 2048, 65_535, 65_536, 200_000] {
        let data: Vec<u8> = (0..size).map(|n| 255 - (n % 7) as u8).collect();
        remote
            .push(edit(&remote, "a", &data).await.unwrap())
            .await
            .unwrap();
        assert_eq!(read(&remote, "a").await.unwrap(), Some(data));
    }
}

#[tokio::test]
async fn only_regular_files_are_listed_read_or_changed() {
    let fleet = Fleet::new(&[("a/b", "12345")]);
    fleet.add(b"link", git2::FileMode::Link);
    fleet.add(b"caf\xe9", git2::FileMode::BlobExecutable);
    let remote = fleet.remote();
    let tip = remote.fetch().await.unwrap().commit;
    let listed = remote.with_store(move |store| {
        let mut files = Vec::new();
        store.files(tip, |path, blob| {
            files.push((path.to_owned(), store.read(blob, 4).unwrap()))
        })?;
        Ok(files)
    });
    assert_eq!(
        listed.await.unwrap(),
        [
            ("a/b".into(), None),
            (r"caf\xe9".into(), Some(b"a".to_vec()))
        ]
    );
    assert!(read(&remote, "link").await.is_err());
    for path in ["a", "a/b/c", "gone"] {
        assert_eq!(read(&remote, path).await.unwrap(), None);
    }
    for path in ["link", "a", "gone", "a/b/c"] {
        assert!(edit(&remote, path, b"x").await.is_err(), "{path}");
    }
    assert_eq!(
        edit(&remote, "a/b", b"12345").await.unwrap().new,
        tip,
        "no empty commit"
    );
    remote
        .push(edit(&remote, r"caf\xe9", b"b").await.unwrap())
        .await
        .unwrap();
    let diff = scratch::show_tip(&fleet.bare).unwrap().diff;
    assert!(
        diff.contains(" 100755\n") && diff.contains("\n+b"),
        "{diff}"
    );
}

#[tokio::test]
async fn a_submodule_beside_an_edited_file_is_pushed_as_it_was() {
    let fleet = Fleet::new(&[("a/b", "old")]);
    fleet.add(b"a/module", git2::FileMode::Commit);
    let module = || {
        let repository = Repository::open(&fleet.bare).unwrap();
        let entry = repository
            .head()
            .unwrap()
            .peel_to_tree()
            .unwrap()
            .get_path(Path::new("a/module"))
            .unwrap();
        (entry.id(), entry.filemode())
    };
    let (before, remote) = (module(), fleet.remote());
    assert_eq!(
        remote
            .push(edit(&remote, "a/b", b"new").await.unwrap())
            .await
            .unwrap(),
        Pushed::Done
    );
    assert_eq!((module(), before.1), (before, 0o160_000));
    assert_eq!(read(&remote, "a/b").await.unwrap().unwrap(), b"new");
}

#[tokio::test]
async fn the_cache_does_not_grow_without_end() {
    let fleet = Fleet::new(&[("a", "")]);
    let remote = fleet.remote();
    for round in 0..100u8 {
        edit(&remote, "a", &[round]).await.unwrap();
    }
    let packs = std::fs::read_dir(
        remote
            .shared
            .settings
            .cache_folder()
            .join("0.git/objects/pack"),
    )
    .unwrap();
    assert!(packs.count() <= 130);
}

#[tokio::test]
async fn a_large_cache_keeps_its_objects_when_its_packs_are_merged() {
    let fleet = Fleet::new(&[("a", "")]);
    let remote = fleet.remote();
    edit(&remote, "a", &vec![0; 1 << 20]).await.unwrap();
    // None is pushed, so they are in the cache alone.
    let mut commits = Vec::new();
    for round in 0..100u8 {
        commits.push((edit(&remote, "a", &[round]).await.unwrap().new, round));
    }
    let packs = std::fs::read_dir(
        remote
            .shared
            .settings
            .cache_folder()
            .join("0.git/objects/pack"),
    )
    .unwrap();
    assert!(packs.count() <= 130);
    for (commit, round) in commits {
        assert_eq!(
            remote
                .with_store(move |store| store.read_path(commit, "a"))
                .await
                .unwrap(),
            Some(vec![round])
        );
    }

    let interrupted = remote.shared.settings.cache_folder().join("0.git/merging");
    std::fs::create_dir(&interrupted).unwrap();
    remote.fetch().await.unwrap();
    assert!(
        !interrupted.exists(),
        "a cache whose merge was cut short is not used"
    );
}

#[tokio::test]
async fn many_commits_between_two_fetches_share_packs() {
    let fleet = Fleet::new(&[("a", "")]);
    let remote = fleet.remote();
    let mut commits = Vec::new();
    remote.fetch().await.unwrap();
    for round in 0..100u8 {
        let commit =
            move |store: &Store| store.root_commit("a", vec![round], &Author::default(), "Add");
        commits.push(remote.with_store(commit).await.unwrap());
    }
    let packs = std::fs::read_dir(
        remote
            .shared
            .settings
            .cache_folder()
            .join("0.git/objects/pack"),
    )
    .unwrap();
    assert!(packs.count() <= 2 * 81);
    assert!(
        remote
            .with_store(move |store| Ok(commits.iter().all(|commit| store.has(*commit))))
            .await
            .unwrap()
    );
}

#[tokio::test]
async fn a_cache_deleted_between_commit_and_push_is_reported_as_damaged() {
    let fleet = Fleet::new(&[("a", "")]);
    let remote = fleet.remote();
    let update = edit(&remote, "a", b"1").await.unwrap();
    std::fs::remove_dir_all(&remote.shared.settings.state_dir).unwrap();
    assert!(remote.push(update).await.unwrap_err().is_damaged_cache());
    assert_eq!(
        remote
            .push(edit(&remote, "a", b"1").await.unwrap())
            .await
            .unwrap(),
        Pushed::Done
    );
}

/// A server that drips `start` and then zeros to its first client for ever, and tells the next that it is empty.
fn dripping(start: &'static str) -> (u16, std::thread::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || {
        let accept = || {
            let (mut stream, _) = listener.accept().unwrap();
            let _ = stream.read(&mut [0; 4096]);
            stream
        };
        let mut first = accept();
        let mut sent = first.write_all(start.as_bytes());
        while sent.is_ok() {
            std::thread::sleep(Duration::from_millis(20));
            sent = first.write_all(b"0");
        }
        accept()
            .write_all(format!("{LISTING}001e# service=git-upload-pack\n00000000").as_bytes())
            .unwrap();
    });
    (port, server)
}

const LISTING: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n\r\n";
const HASTY: Limits = Limits {
    listing: Duration::from_secs(2),
    transfer: Duration::from_secs(2),
};

#[tokio::test]
async fn a_dripping_http_server_is_hung_up_on_and_the_next_call_works() {
    let (port, server) = dripping(
        "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n\r\nfff0",
    );
    let folder = TempDir::new().unwrap();
    let mut remote = remote_at(
        &format!("http://127.0.0.1:{port}/a"),
        &folder,
        Auth::default(),
    );
    let patient = std::mem::replace(&mut remote.limits, HASTY);
    assert!(matches!(remote.fetch().await, Err(Error::TimedOut { .. })));
    remote.limits = patient;
    assert!(matches!(remote.fetch().await, Err(Error::Empty { .. })));
    server.join().unwrap();
}

#[tokio::test]
async fn a_silent_ssh_server_is_given_up() {
    let (silent, folder) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        TempDir::new().unwrap(),
    );
    let (key, hosts) = (folder.path().join("key"), folder.path().join("hosts"));
    std::fs::write(&key, "-----BEGIN PRIVATE KEY-----\nunused").unwrap();
    std::fs::write(&hosts, "").unwrap();
    let auth = Auth {
        ssh_key: Some(Secret::File(key)),
        known_hosts: Some(KnownHosts::Path(hosts)),
        ..Auth::default()
    };
    let mut remote = remote_at(
        &format!("ssh://{}/a", silent.local_addr().unwrap()),
        &folder,
        auth,
    );
    remote.limits = HASTY;
    assert!(matches!(remote.fetch().await, Err(Error::TimedOut { .. })));
}
