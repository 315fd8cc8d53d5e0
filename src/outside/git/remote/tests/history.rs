//! Other refs and deeper history, from git itself over HTTP.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::extract::{Path as Route, RawQuery};
use axum::routing::{get, post};

use aws_lc_rs::digest;

use super::*;
use crate::outside::git::{FileChange, checkout};

const STATE: &str = "refs/tagpin/state";
const BRANCH: &str = "refs/heads/tagpin/main/app";
/// The size of a file that does not compress and never changes.
const BULK: usize = 100_000;

fn git(bare: &Path, args: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("git");
    command
        .current_dir(bare)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "receive.autogc=false"]).args(args);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().stdout
}

struct Served {
    fleet: Fleet,
    url: String,
    bytes: Arc<AtomicUsize>,
}

impl Served {
    async fn new() -> Self {
        let hash = |n: usize| hex::encode(digest::digest(&digest::SHA256, &n.to_be_bytes()));
        let fleet = Fleet::new(&[
            ("a", ""),
            ("bulk", &String::from_iter((0..BULK / 32).map(hash))),
        ]);
        let bytes = Arc::new(AtomicUsize::new(0));
        let (bare, counter) = (fleet.bare.clone(), bytes.clone());
        let run = move |program: &str, kind: &str, more: &[&str], start: String, input: &[u8]| {
            let output = git(
                &bare,
                &[&[&program[4..], "--stateless-rpc"], more, &["."]].concat(),
                input,
            );
            counter.fetch_add(input.len() + output.len(), Ordering::Relaxed);
            (
                [("content-type", format!("application/x-{program}-{kind}"))],
                [start.into_bytes(), output].concat(),
            )
        };
        let exchange = run.clone();
        let list = async move |RawQuery(query): RawQuery| {
            let query = query.unwrap();
            let start = format!("{:04x}# {query}\n0000", query.len() + 7);
            run(
                query.trim_start_matches("service="),
                "advertisement",
                &["--advertise-refs"],
                start,
                b"",
            )
        };
        let exchange = async move |Route(program): Route<String>, body: Bytes| {
            exchange(&program, "result", &[], String::new(), &body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .route("/info/refs", get(list))
            .route("/{program}", post(exchange));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { fleet, url, bytes }
    }

    fn remote(&self) -> Remote {
        remote_at(&self.url, &self.fleet.folder, Auth::default())
    }

    /// Adds commits that each change `a`, starting the ref at `main` if it is new.
    fn grow(&self, name: &str, count: usize) {
        let repository = Repository::open(&self.fleet.bare).unwrap();
        let from = repository
            .refname_to_id(name)
            .or_else(|_| repository.refname_to_id("HEAD"))
            .unwrap();
        let commits = (0..count).map(|index| {
            let start = if index == 0 {
                format!("from {from}\n")
            } else {
                String::new()
            };
            let file = format!("M 100644 inline a\ndata <<E\n{name} {from} {index}\nE\n");
            format!(
                "commit {name}\ncommitter P <p@x> {} +0000\ndata <<E\nGrow\nE\n{start}{file}",
                2_000_000_000 + index
            )
        });
        git(
            &self.fleet.bare,
            &["fast-import", "--quiet"],
            String::from_iter(commits).as_bytes(),
        );
    }

    /// The bytes sent either way since this was last asked.
    fn traffic(&self) -> usize {
        self.bytes.swap(0, Ordering::Relaxed)
    }
}

/// How many first-parent commits the cache has, with every tree.
async fn reach(remote: &Remote, tip: ObjectId) -> usize {
    let walk = remote.with_store(move |store| {
        let (mut next, mut count) = (Some(tip), 0);
        while let Some((commit, info)) =
            next.and_then(|commit| Some((commit, store.info(commit).unwrap()?)))
        {
            store.read_path(commit, "a")?;
            (next, count) = (info.parents.first().copied(), count + 1);
        }
        Ok(count)
    });
    walk.await.unwrap()
}

async fn state(remote: &Remote, text: &'static str) -> ObjectId {
    remote
        .with_store(|store| {
            store.root_commit("state.json", text.into(), &Author::default(), "State")
        })
        .await
        .unwrap()
}

#[tokio::test]
async fn history_is_downloaded_once_and_later_gaps_are_closed_cheaply() {
    let served = Served::new().await;
    served.grow("refs/heads/main", 1200);
    let remote = served.remote();
    let tip = remote.fetch().await.unwrap();
    assert_eq!(reach(&remote, tip.commit).await, 1);
    remote.deepen(&tip, 1001).await.unwrap();
    assert_eq!(reach(&remote, tip.commit).await, 1001);
    served.traffic();
    remote.deepen(&tip, 1001).await.unwrap();
    assert_eq!(served.traffic(), 0);

    for _ in 0..3 {
        served.grow("refs/heads/main", 7);
        remote.fetch().await.unwrap();
    }
    let tip = remote.fetch().await.unwrap();
    served.grow("refs/heads/main", 2);
    remote.deepen(&tip, 1001).await.unwrap();
    assert_eq!(reach(&remote, tip.commit).await, 1022);
    assert_eq!(
        remote
            .push(edit(&remote, "a", b"ours").await.unwrap())
            .await
            .unwrap(),
        Pushed::Done
    );
    let traffic = served.traffic();
    assert!(traffic < BULK / 2, "{traffic}");

    remote.deepen(&tip, 5000).await.unwrap();
    assert_eq!(reach(&remote, tip.commit).await, 1222);
}

#[tokio::test]
async fn a_commit_that_the_cache_has_lost_is_damage_and_not_the_start_of_history() {
    let served = Served::new().await;
    let remote = served.remote();
    let folder = remote
        .shared
        .settings
        .cache_folder()
        .join("0.git/objects/pack");
    let packs = || {
        Vec::from_iter(
            std::fs::read_dir(&folder)
                .unwrap()
                .map(|file| file.unwrap().path()),
        )
    };
    let mut listings = Vec::new();
    for round in 0..6 {
        remote
            .push(edit(&remote, "a", &[round]).await.unwrap())
            .await
            .unwrap();
        listings.push(packs());
    }
    let lost = listings[2]
        .iter()
        .filter(|file| !listings[1].contains(file));
    lost.for_each(|file| std::fs::remove_file(file).unwrap());

    let tip = remote.fetch().await.unwrap();
    assert!(
        remote
            .deepen(&tip, 100)
            .await
            .unwrap_err()
            .is_damaged_cache()
    );
    remote
        .deepen(&remote.fetch().await.unwrap(), 100)
        .await
        .unwrap();
    assert_eq!(reach(&remote, tip.commit).await, 7);
}

#[tokio::test]
async fn other_refs_cost_only_what_they_add_and_can_be_built_on() {
    let served = Served::new().await;
    served.grow("refs/heads/main", 40);
    served.grow(BRANCH, 2);
    served.grow("refs/heads/other", 1);
    served.grow("refs/heads/main", 40);
    let remote = served.remote();
    let tip = remote.fetch().await.unwrap();
    let refs = Vec::from_iter((*tip.refs).clone());
    let [(name, head)] = refs.clone().try_into().unwrap();
    served.traffic();
    for depth in [1, 3, 30] {
        remote.fetch_refs(&refs, depth).await.unwrap();
        assert_eq!(reach(&remote, head).await, depth as usize);
    }
    let more = move |store: &Store| {
        store.commit(
            head,
            &[("a", store.add_blob(b"more".into())?)],
            &Author::default(),
            "More",
        )
    };
    let new = remote.with_store(more).await.unwrap();
    assert_eq!(
        remote
            .push(RefUpdate {
                name,
                expected: Some(head),
                new
            })
            .await
            .unwrap(),
        Pushed::Done
    );
    served.grow("refs/heads/main", 1);
    let rebuilt = edit(&remote, "a", b"rebuilt").await.unwrap().new;
    assert_eq!(
        remote
            .replace(BRANCH, Some(new), Some(rebuilt))
            .await
            .unwrap(),
        Pushed::Done
    );
    let traffic = served.traffic();
    assert!(traffic < BULK / 2, "{traffic}");

    remote.fetch_refs(&refs, 30).await.unwrap();
    assert_eq!(served.traffic(), 0);
    let gone = [(STATE.into(), "1".repeat(40).parse().unwrap())];
    assert!(matches!(
        remote.fetch_refs(&gone, 1).await,
        Err(Error::Moved { .. })
    ));
}

#[tokio::test]
async fn only_our_own_refs_are_replaced_and_only_from_where_they_were_seen() {
    let (served, local) = (Served::new().await, Fleet::new(&[("a", "")]));
    for (remote, reader) in [
        (served.remote(), served.remote()),
        (local.remote(), local.remote()),
    ] {
        let main = remote.fetch().await.unwrap().commit;
        let (first, second) = (state(&remote, "1").await, state(&remote, "2").await);
        for name in [
            "refs/heads/main",
            "refs/heads/tagpinned",
            "refs/tagpin/../heads/main",
            "refs/tagpin/a:refs/heads/main",
        ] {
            assert!(
                remote.replace(name, Some(main), Some(first)).await.is_err(),
                "{name}"
            );
        }
        for (expected, new, outcome) in [
            (None, Some(first), Pushed::Done),
            (None, Some(second), Pushed::LostRace),
            (Some(second), None, Pushed::LostRace),
            (Some(first), Some(second), Pushed::Done),
        ] {
            assert_eq!(remote.replace(STATE, expected, new).await.unwrap(), outcome);
        }
        let refs = Vec::from_iter((*reader.fetch().await.unwrap().refs).clone());
        reader.fetch_refs(&refs, 1).await.unwrap();
        assert_eq!(
            reader
                .with_store(move |store| store.read_path(refs[0].1, "state.json"))
                .await
                .unwrap()
                .unwrap(),
            b"2"
        );
        assert_eq!(
            remote.replace(STATE, Some(second), None).await.unwrap(),
            Pushed::Done
        );
        assert!(reader.fetch().await.unwrap().refs.is_empty());
    }
}

#[test]
fn a_checkout_shows_which_regular_files_each_commit_changed() {
    let fleet = Fleet::new(&[("a/b/c", "1"), ("same/d", "2")]);
    fleet.add(b"a/link", git2::FileMode::Link);
    fleet.add(b"a/new", git2::FileMode::Blob);
    scratch::revert_tip(&fleet.bare, &Author::default()).unwrap();
    let at = |revision| checkout::resolve(&fleet.bare, revision).unwrap();
    let changes = |from: Option<_>, to| {
        let changes =
            checkout::with_store(&fleet.bare, |store| store.changes(from.map(at), at(to))).unwrap();
        Vec::from_iter(changes.iter().map(
            |FileChange {
                 path,
                 before,
                 after,
             }| (path.to_string(), before.is_some(), after.is_some()),
        ))
    };
    assert_eq!(
        changes(None, "HEAD"),
        [
            ("a/b/c".into(), false, true),
            ("same/d".into(), false, true)
        ]
    );
    assert_eq!(
        changes(Some("HEAD~3"), "HEAD~1"),
        [("a/new".into(), false, true)]
    );
    assert_eq!(
        changes(Some("HEAD~1"), "HEAD"),
        [("a/new".into(), true, false)]
    );
    assert!(
        checkout::resolve(&fleet.bare, "gone")
            .unwrap_err()
            .to_string()
            .contains("has no commit \"gone\"")
    );
}
