//! A fake of any forge but Gitea, in front of a repository that git itself serves.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::model::{Approval, GitHubApp, Model, PullRecord, QueueState, TAGPIN_USER, TOKEN};
use super::rest::ApiReply;
use super::{APP_ID, Forge, Front, Kind, Outsider, Pull, STRANGER, State};
use super::{azure, bitbucket_cloud, bitbucket_data_center, github, gitlab};
use crate::support::git_server::{Person, Remote};
use crate::support::process::succeed;
use crate::support::raw_http::RawRequest;
use crate::support::world::World;

/// A running fake forge. Besides [`Forge`], it lets a test do what real Gitea cannot,
/// such as install a GitHub App.
pub struct Fake {
    pub remote: Arc<Remote>,
    kind: Kind,
    front: Front,
    model: Arc<Mutex<Model>>,
    /// The folder that holds tagpin's token and the App's private key.
    secrets: PathBuf,
}

impl Fake {
    pub fn start(kind: Kind, world: &World, files: &[(&str, &str)]) -> Self {
        let mut remote = Remote::new(world, files).with_token(TOKEN);
        match kind {
            Kind::BitbucketCloud => remote.set_user("x-bitbucket-api-token-auth"),
            Kind::BitbucketDataCenter => remote = remote.with_bearer_token(TOKEN),
            _ => {}
        }
        let remote = Arc::new(remote);
        // A forge's repository has an owner in its path, and some have further folders.
        for folder in ["acme", "scm", "org", "_git"] {
            std::os::unix::fs::symlink(".", remote.bare.with_file_name(folder)).unwrap();
        }
        let model = Arc::new(Mutex::new(Model::new(kind, remote.clone())));
        let front = Front::start({
            let model = Arc::clone(&model);
            move |request| answer(kind, &model, request)
        });
        Self {
            remote,
            kind,
            front,
            model,
            secrets: world.folder(&[("token", TOKEN)]),
        }
    }

    /// Makes tagpin's user a GitHub App, and gives the repository's `auth` for it. Each new token
    /// revokes the one before.
    pub fn install_app(&self, token_life: TimeDelta) -> Value {
        let key = self.secrets.join("app.pem");
        let key_path = key.to_str().unwrap();
        let openssl = |args: &[&str]| succeed(Command::new("openssl").args(args));
        openssl(&["genrsa", "-traditional", "-out", key_path, "2048"]);
        let public_key = openssl(&["rsa", "-pubout", "-in", key_path]);

        let mut model = self.model();
        model.user = format!("{TAGPIN_USER}[bot]");
        model.app = Some(GitHubApp {
            public_key: public_key.into(),
            token_life,
            tokens_issued: 0,
        });
        json!({"githubApp": {"appId": APP_ID, "privateKey": {"file": key}}})
    }

    pub fn set_object_fault(&self, fault: super::ObjectFault) {
        self.model().object_fault = Some(fault);
    }

    /// Makes both the API and git refuse tagpin's present token.
    pub fn revoke_token(&self) {
        self.model().token = "revoked".into();
        self.remote.set_token("revoked");
    }

    /// Passes a merged-results pipeline for the present head. GitLab goes on showing that pipeline
    /// after a push.
    pub fn pass_trial_merge(&self, number: u64) {
        let mut model = self.model();
        let record = model.edit(number);
        record.trial_merged_head = Some(record.head.clone());
    }

    /// Turns on GitHub's merge queue, or GitLab's merge train. It never gets round to merging.
    pub fn enable_queue(&self) {
        self.model().has_queue = true;
    }

    pub fn is_queued(&self, number: u64) -> bool {
        self.model().records[number as usize - 1].queue_state == QueueState::Queued
    }

    /// Sets GitLab's "Squash commits when merging" to "Require".
    pub fn require_squash(&self) {
        self.model().requires_squash = true;
    }

    /// Adds a rule to a GitHub ruleset for `main`.
    pub fn add_rule(&self, rule: Value) {
        self.model().rules.push(rule);
    }

    pub fn make_public(&self) {
        self.model().is_public = true;
    }

    /// Closes a pull request as a third person, who is not [`STRANGER`].
    pub fn close_as_another(&self, number: u64) {
        let mut model = self.model();
        model.close(number);
        model.edit(number).closed_by = Some("another");
    }

    /// The model, once it has caught up with what was pushed.
    fn model(&self) -> MutexGuard<'_, Model> {
        let mut model = self.model.lock().unwrap();
        model.catch_up();
        model
    }
}

fn answer(kind: Kind, model: &Mutex<Model>, request: &RawRequest) -> ApiReply {
    let mut model = model.lock().unwrap();
    model.catch_up();
    match kind {
        Kind::GitHub => github::answer(&mut model, request),
        Kind::GitLab => gitlab::answer(&mut model, request),
        Kind::BitbucketCloud => bitbucket_cloud::answer(&mut model, request),
        Kind::BitbucketDataCenter => bitbucket_data_center::answer(&mut model, request),
        Kind::Azure => azure::answer(&mut model, request),
        Kind::Gitea => panic!("Gitea has no fake"),
    }
}

impl Forge for Fake {
    fn entry(&self) -> Value {
        let (kind, api_path, clone_path) = match self.kind {
            Kind::GitHub => ("github", "/api/v3", "/acme/fleet.git"),
            Kind::GitLab => ("gitlab", "/api/v4", "/acme/fleet.git"),
            Kind::BitbucketCloud => ("bitbucketCloud", "/2.0", "/acme/fleet.git"),
            Kind::BitbucketDataCenter => ("bitbucketDataCenter", "/rest", "/scm/acme/fleet.git"),
            Kind::Azure => ("azureDevOps", "/org", "/org/acme/_git/fleet"),
            Kind::Gitea => panic!("Gitea has no fake"),
        };
        let mut auth = json!({"token": {"file": self.secrets.join("token")}});
        if self.kind == Kind::BitbucketCloud {
            auth["username"] = bitbucket_cloud::EMAIL.into();
        }
        json!({
            "name": "fleet",
            "url": self.remote.url.replace("/fleet.git", clone_path),
            "auth": auth,
            "forge": {"kind": kind, "api": format!("{}{api_path}", self.front.url)},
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
        let mut model = self.model();
        model.close(number);
        model.edit(number).closed_by = Some(STRANGER);
    }

    fn replace_body(&self, number: u64, body: &str) {
        self.model().edit(number).pull.body = body.into();
    }

    fn reopen(&self, number: u64) {
        let mut model = self.model();
        let pull = &mut model.edit(number).pull;
        if self.kind == Kind::BitbucketCloud {
            pull.comments.push("tagpin reopen".into());
        } else {
            pull.state = State::Open;
        }
    }

    fn cancel_auto_merge(&self, number: u64) {
        self.model().cancel_auto_merge(number, STRANGER);
    }

    fn approve(&self, number: u64) {
        self.model().edit(number).approval = Some(Approval::Standing);
    }

    fn dismiss_approval(&self, number: u64) {
        self.model().edit(number).approval = Some(Approval::Dismissed);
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
        let record = PullRecord {
            pull,
            author,
            is_from_fork,
            base: "main".into(),
            ..PullRecord::default()
        };
        let opened = model
            .open(record)
            .expect("the branch exists and has no open pull request");
        opened.pull.number
    }

    fn add_closed(&self, count: usize) {
        let mut model = self.model();
        for index in 0..count {
            let pull = Pull {
                branch: format!("tagpin/main/old-{index}"),
                state: State::Closed,
                ..Pull::default()
            };
            let author = model.user.clone();
            model.add(PullRecord {
                pull,
                author,
                base: "main".into(),
                ..PullRecord::default()
            });
        }
    }

    fn require_check(&self) {
        self.model().requires_check = true;
    }

    fn require_check_on_latest_base(&self) {
        self.require_check();
        self.model().requires_latest_base = true;
    }

    fn pass_check(&self, branch: &str) {
        let mut model = self.model();
        let head = model.branches().remove(branch).unwrap();
        model.passed_commits.insert(head);
        model.catch_up();
    }
}
