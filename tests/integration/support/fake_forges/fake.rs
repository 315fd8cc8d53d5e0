//! A fake of GitHub or GitLab, in front of a repository that git itself serves.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::model::{App, Model, Record, TOKEN, US};
use super::{APP_ID, Forge, Front, Kind, Outsider, Pull, STRANGER, State, github, gitlab};
use crate::support::git_server::{Person, Remote};
use crate::support::process::succeed;
use crate::support::world::World;

pub struct Fake {
    pub remote: Arc<Remote>,
    kind: Kind,
    front: Front,
    model: Arc<Mutex<Model>>,
    secrets: PathBuf,
}

impl Fake {
    pub fn start(kind: Kind, world: &World, files: &[(&str, &str)]) -> Self {
        let remote = Arc::new(Remote::new(world, files).with_token(TOKEN));
        // A forge's repository has an owner in its path.
        std::os::unix::fs::symlink(".", remote.bare.with_file_name("acme")).unwrap();
        let model = Arc::new(Mutex::new(Model::new(remote.clone())));
        let served = model.clone();
        let front = Front::start(move |request| {
            let mut model = served.lock().unwrap();
            model.catch_up();
            if kind == Kind::GitHub {
                github::answer(&mut model, request)
            } else {
                gitlab::answer(&mut model, request)
            }
        });
        Self {
            remote,
            kind,
            front,
            model,
            secrets: world.folder(&[("token", TOKEN)]),
        }
    }

    /// Makes tagpin's user a GitHub App, and gives its `auth`. Each new token ends the one before.
    pub fn install_app(&self, token_life: TimeDelta) -> Value {
        let key = self.secrets.join("app.pem");
        succeed(
            Command::new("openssl")
                .args(["genrsa", "-traditional", "-out"])
                .arg(&key)
                .arg("2048"),
        );
        let public_key = succeed(
            Command::new("openssl")
                .args(["rsa", "-pubout", "-in"])
                .arg(&key),
        )
        .into();
        let mut model = self.model();
        (model.user, model.app) = (
            format!("{US}[bot]"),
            Some(App {
                public_key,
                token_life,
                tokens_issued: 0,
            }),
        );
        json!({"githubApp": {"appId": APP_ID, "privateKey": {"file": key}}})
    }

    pub fn revoke_token(&self) {
        self.model().token = "revoked".into();
        self.remote.set_token("revoked");
    }

    /// Passes a merged-results pipeline for the present head. GitLab goes on showing it after a push.
    pub fn pass_trial_merge(&self, number: u64) {
        let mut model = self.model();
        let record = model.edit(number);
        record.tried = Some(record.head.clone());
    }

    /// Buries what there is under this many newer pull requests of tagpin's user, all closed.
    pub fn add_closed(&self, count: usize) {
        let mut model = self.model();
        for index in 0..count {
            let pull = Pull {
                branch: format!("tagpin/main/old-{index}"),
                state: State::Closed,
                ..Pull::default()
            };
            let author = model.user.clone();
            model.add(Record {
                pull,
                author,
                base: "main".into(),
                ..Record::default()
            });
        }
    }

    fn model(&self) -> MutexGuard<'_, Model> {
        let mut model = self.model.lock().unwrap();
        model.catch_up();
        model
    }
}

impl Forge for Fake {
    fn entry(&self) -> Value {
        let (kind, version) = if self.kind == Kind::GitHub {
            ("github", 3)
        } else {
            ("gitlab", 4)
        };
        json!({
            "name": "fleet",
            "url": self.remote.url.replace("/fleet.git", "/acme/fleet.git"),
            "auth": {"token": {"file": self.secrets.join("token")}},
            "forge": {"kind": kind, "api": format!("{}/api/v{version}", self.front.url)},
        })
    }

    fn person(&self) -> &Person {
        &self.remote
    }

    fn front(&self) -> &Front {
        &self.front
    }

    fn pulls(&self) -> Vec<Pull> {
        self.model()
            .records
            .iter()
            .map(|record| record.pull.clone())
            .collect()
    }

    fn close(&self, number: u64) {
        self.model().close(number);
    }

    fn reopen(&self, number: u64) {
        self.model().edit(number).pull.state = State::Open;
    }

    fn cancel_auto_merge(&self, number: u64) {
        self.model().edit(number).pull.auto_merge = false;
    }

    fn merge(&self, number: u64) {
        self.model().merge(number);
    }

    fn open_as(&self, who: Outsider, branch: &str, body: &str) -> u64 {
        let mut model = self.model();
        let is_from_fork = who == Outsider::Fork;
        let author = if is_from_fork {
            model.user.clone()
        } else {
            STRANGER.into()
        };
        let pull = Pull {
            branch: branch.into(),
            title: "By hand".into(),
            body: body.into(),
            ..Pull::default()
        };
        let opened = model.open(Record {
            pull,
            author,
            is_from_fork,
            base: "main".into(),
            ..Record::default()
        });
        opened
            .ok()
            .expect("the branch exists and has no open pull request")
            .pull
            .number
    }

    fn require_check(&self) {
        self.model().requires_check = true;
    }

    fn pass_check(&self, branch: &str) {
        let mut model = self.model();
        let head = model.branches().remove(branch).unwrap();
        model.passed.insert(head);
        model.catch_up();
    }
}
