//! Tests of [`Remote`], and the helpers that they share.
//!
//! `commits` and `cache` use a repository on this machine. `history` and `pushes` use git itself
//! over HTTP, which `server` runs. `timeouts` uses servers that never finish answering.

mod cache;
mod commits;
mod history;
mod pushes;
mod server;
mod timeouts;

use std::path::PathBuf;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Repository};
use tempfile::TempDir;

use crate::config::remote::{Auth, Author};
use crate::history::ObjectId;
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::{Error, PushOutcome, RefUpdate, Remote, Store, scratch};

const MAIN: &str = "refs/heads/main";

/// A remote whose state directory is in `folder`.
fn remote_at(url: &str, folder: &TempDir, auth: Auth) -> Remote {
    Remote::new(RemoteSettings {
        git_login: crate::config::abilities::GitLogin::Password,
        name: "fleet".into(),
        reader: None,
        url: url.parse().unwrap(),
        branch: None,
        auth,
        app: None,
        signing_key: None,
        app_committer: None,
        push_options: Vec::new(),
        state_dir: folder.path().join("state"),
    })
}

/// A bare repository in a temporary folder.
struct TestRepository {
    folder: TempDir,
    bare: PathBuf,
}

impl TestRepository {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let bare = folder.path().join("fleet.git");
        scratch::create(&bare, files, &Author::default(), "Start").unwrap();
        Self { folder, bare }
    }

    fn remote(&self) -> Remote {
        remote_at(self.bare.to_str().unwrap(), &self.folder, Auth::default())
    }

    /// Commits a new file, link or submodule.
    fn add(&self, path: &[u8], mode: FileMode) {
        let repository = Repository::open(&self.bare).unwrap();
        let id = if mode == FileMode::Commit {
            // A submodule names a commit of another repository, which is not here.
            Oid::from_bytes(&[7; 20]).unwrap()
        } else {
            repository.blob(b"a").unwrap()
        };
        let parent = repository.head().unwrap().peel_to_commit().unwrap();
        let tree_id = TreeUpdateBuilder::new()
            .upsert(path, id, mode)
            .create_updated(&repository, &parent.tree().unwrap())
            .unwrap();
        let tree = repository.find_tree(tree_id).unwrap();
        let person = parent.author();
        repository
            .commit(Some("HEAD"), &person, &person, "Add", &tree, &[&parent])
            .unwrap();
    }
}

/// Fetches, and commits new content for one file. The commit is not pushed.
async fn edit(remote: &Remote, path: &str, data: &[u8]) -> Result<RefUpdate, Error> {
    let base = remote.fetch().await?.commit;
    Ok(RefUpdate {
        name: MAIN.into(),
        expected: Some(base),
        new: commit_on(remote, base, path, data).await?,
    })
}

async fn commit_on(
    remote: &Remote,
    parent: ObjectId,
    path: &str,
    data: &[u8],
) -> Result<ObjectId, Error> {
    let path = path.to_owned();
    let data = data.to_vec();
    let commit = move |store: &Store| {
        let blob = store.add_blob(data)?;
        store.commit(parent, &[(&path, blob)], &Author::default(), "Edit")
    };
    remote.with_store(commit).await
}

async fn edit_and_push(remote: &Remote, path: &str, data: &[u8]) -> PushOutcome {
    let update = edit(remote, path, data).await.unwrap();
    remote.push(update).await.unwrap()
}

/// Fetches, and reads a file of the tip.
async fn read(remote: &Remote, path: &'static str) -> Result<Option<Vec<u8>>, Error> {
    let tip = remote.fetch().await?.commit;
    read_at(remote, tip, path).await
}

async fn read_at(
    remote: &Remote,
    commit: ObjectId,
    path: &'static str,
) -> Result<Option<Vec<u8>>, Error> {
    remote
        .with_store(move |store| store.read_path(commit, path))
        .await
}

/// The packs of the remote's first cache, and their indexes: two files for each pack.
fn pack_files(remote: &Remote) -> Vec<PathBuf> {
    let folder = remote.settings.cache_folder().join("0.git/objects/pack");
    let files = std::fs::read_dir(folder).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}
