//! Tests how tagpin uses a forge's API: paging, rate limits, lost answers and credentials. What it
//! does with a pull request is tested in [`crate::pulls`].

mod gitea;
mod merging;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::fake_forges::{Fake, Fault, Forge, Kind, STRANGER, State};
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;
use crate::support::gitea::Project;
use crate::support::process::{Process, until};
use crate::support::world::{Ran, World, deployment};

/// The fakes that are asked who the user is once for each listing.
const FAKES: [Kind; 2] = [Kind::GitHub, Kind::GitLab];

/// A manifest whose image has an update, under a policy that publishes by pull request. Each test
/// starts its own forge with [`Self::files`], and passes that repository's config entry to a run.
struct ForgeSetup {
    registry: FakeRegistry,
    /// A Deployment that pins the image with the content `first`.
    manifest: String,
    /// The policy's `pullRequest` settings.
    pull_request: Value,
    is_paused: bool,
    world: World,
}

impl ForgeSetup {
    fn new() -> Self {
        let registry = FakeRegistry::start();
        let first = registry.push("acme/app", "stable", "first");
        let manifest = deployment(&format!("{APP}@{first}"));
        let setup = Self {
            registry,
            manifest,
            pull_request: json!({}),
            is_paused: false,
            world: World::new(),
        };
        setup.release("second");
        setup
    }

    /// Moves the tag to an image with this content, and gives its digest.
    fn release(&self, content: &str) -> String {
        self.registry.push("acme/app", "stable", content)
    }

    fn files(&self) -> [(&str, &str); 1] {
        [("web.yaml", &self.manifest)]
    }

    fn config(&self, repository: &Value) -> String {
        let policy = json!({
            "name": "all",
            "publish": "pullRequest",
            "pullRequest": self.pull_request,
            "pause": self.is_paused,
        });
        let settings = json!({
            "registries": [self.registry.entry()],
            "repositories": [repository],
            "policies": [policy],
        });
        self.world.config(settings)
    }

    fn once(&self, repository: &Value) -> Ran {
        self.world.once(&self.config(repository))
    }

    /// Starts a daemon that makes a pass every second.
    fn start_daemon(&self, mut repository: Value) -> Process {
        repository["schedule"] = "1s".into();
        self.world
            .start(&["run", "--config", &self.config(&repository)])
    }

    /// Releases an image, and waits until a running daemon has proposed it.
    #[track_caller]
    fn release_and_await_proposal(&self, forge: &dyn Forge, content: &str) {
        let digest = self.release(content);
        until(content, || {
            forge
                .open_pulls()
                .iter()
                .any(|pull| pull.body.contains(&digest))
        });
    }
}

/// The end of the API path at which a forge takes comments.
fn comments_path(kind: Kind) -> &'static str {
    match kind {
        Kind::GitLab => "/notes",
        Kind::Azure => "/threads",
        _ => "/comments",
    }
}

/// The end of the API path at which a forge lists and opens pull requests.
fn pulls_path(kind: Kind) -> &'static str {
    match kind {
        Kind::GitLab => "/merge_requests",
        Kind::BitbucketCloud | Kind::Azure => "/pullrequests",
        Kind::BitbucketDataCenter => "/pull-requests",
        Kind::GitHub | Kind::Gitea => "/pulls",
    }
}

#[test]
fn a_refusal_under_500_newer_pull_requests_is_found_and_later_listings_take_one_page() {
    for kind in FAKES {
        let setup = ForgeSetup::new();
        let forge = Fake::start(kind, &setup.world, &setup.files());
        setup.once(&forge.entry()).exits(0);
        forge.close(1);
        forge.add_closed(500);
        assert_eq!(setup.once(&forge.entry()).exits(0).outcomes(), ["held"]);

        let listing = format!("GET {}", pulls_path(kind));
        let pages_so_far = || forge.front().count(&listing);
        // Each listing asks once who the user is, however many pages it reads.
        let listings_so_far = || forge.front().count("GET /user");
        let pages_before = pages_so_far();
        let listings_before = listings_so_far();
        let mut daemon = setup.start_daemon(forge.entry());
        until("three passes have listed", || {
            listings_so_far() > listings_before + 3
        });
        daemon.signal("TERM");
        daemon.exit_code();
        let pages = pages_so_far() - pages_before;
        let listings = listings_so_far() - listings_before;
        assert!(
            pages <= listings + 6,
            "{pages} pages for {listings} listings"
        );
        assert_eq!(forge.open_pulls(), []);
    }
}

#[test]
fn updating_many_takes_one_listing_and_an_idle_pass_compares_no_branch() {
    let mut setup = ForgeSetup::new();
    setup.pull_request = json!({"group": "directory"});
    setup.world.set("RUST_LOG", "debug");
    let files =
        ["a/web.yaml", "b/web.yaml", "c/web.yaml"].map(|path| (path, setup.manifest.as_str()));
    let github = Fake::start(Kind::GitHub, &setup.world, &files);
    let listings = || github.front().count("GET /pulls");
    setup.once(&github.entry()).exits(0);
    let third = setup.release("third");
    let before = listings();
    setup.once(&github.entry()).exits(0);
    assert_eq!(listings() - before, 1);
    let open = github.open_pulls();
    let updated = open.iter().filter(|pull| pull.body.contains(&third));
    assert_eq!(updated.count(), 3);

    let before = listings();
    let daemon = setup.start_daemon(github.entry());
    until("three passes are over", || listings() > before + 3);
    assert_eq!(daemon.log().matches("with its edits").count(), 3);
    github
        .person()
        .commit(&[("a/web.yaml", &format!("# Edited.\n{}", setup.manifest))]);
    let branch = github.pulls().remove(0).branch;
    until("the branch is rebuilt", || {
        github.read(&branch, "a/web.yaml").starts_with("# Edited.")
    });
}

#[test]
fn a_listing_that_cannot_be_finished_opens_nothing() {
    let setup = ForgeSetup::new();
    let forge = Fake::start(Kind::GitHub, &setup.world, &setup.files());
    forge.front().fail("GET /pulls", 99, Fault::Status(502));
    setup
        .once(&forge.entry())
        .exits(1)
        .says("cannot list pull requests");
    assert_eq!(forge.front().writes(), 0);
    forge.front().fail("GET /pulls", 2, Fault::Status(502));
    setup.once(&forge.entry()).exits(0);
}

#[test]
fn a_write_whose_answer_is_lost_is_not_made_twice() {
    for kind in [
        Kind::GitHub,
        Kind::GitLab,
        Kind::Gitea,
        Kind::BitbucketCloud,
        Kind::BitbucketDataCenter,
        Kind::Azure,
    ] {
        let setup = ForgeSetup::new();
        let forge = kind.start(&setup.world, &setup.files());
        let create = format!("POST {}", pulls_path(kind));
        forge.front().fail(&create, 1, Fault::LoseAnswer);
        setup.once(&forge.entry()).exits(0);
        assert_eq!(forge.pulls().len(), 1, "{kind:?}");
        assert_eq!(forge.front().count(&create), 1, "{kind:?}");

        setup.release("first");
        let comment = format!("POST {}", comments_path(kind));
        forge.front().fail(&comment, 1, Fault::LoseAnswer);
        setup.once(&forge.entry()).exits(0);
        let pull = forge.pulls().remove(0);
        assert_eq!(pull.state, State::Closed, "{kind:?}");
        assert_eq!(pull.comments.len(), 1, "{kind:?}");

        setup.release("third");
        forge.front().fail(&create, 1, Fault::Status(502));
        setup.once(&forge.entry()).exits(0);
        assert_eq!(forge.open_pulls().len(), 1, "{kind:?}");
    }
}

#[test]
fn a_missing_permission_is_named_and_no_token_is_logged() {
    for (kind, permission) in [
        (Kind::GitHub, "`Pull requests: write`"),
        (Kind::GitLab, "Developer role"),
    ] {
        let mut setup = ForgeSetup::new();
        setup.world.set("RUST_LOG", "trace");
        let forge = Fake::start(kind, &setup.world, &setup.files());
        forge.front().fail("POST ", 1, Fault::Status(403));
        let ran = setup.once(&forge.entry()).exits(1).says(permission);
        assert!(!ran.text().contains("s3cret"));
    }
}

#[test]
fn an_apps_token_is_renewed_for_git_and_the_api_when_it_ages_or_is_revoked() {
    let setup = ForgeSetup::new();
    let github = Fake::start(Kind::GitHub, &setup.world, &setup.files());
    let issued = || github.front().count("POST /access_tokens");
    let mut repository = github.entry();
    repository["auth"] = github.install_app(TimeDelta::hours(1));
    let daemon = setup.start_daemon(repository.clone());
    setup.release_and_await_proposal(&github, "third");
    assert_eq!(issued(), 1);
    github.revoke_token();
    setup.release_and_await_proposal(&github, "fourth");
    assert_eq!(issued(), 2);
    assert!(!daemon.log().contains("s3cret"));
    drop(daemon);

    github.install_app(TimeDelta::minutes(5));
    setup.release("fifth");
    setup.once(&repository).exits(0);
    assert!(issued() > 3, "a token near its end is not used again");
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn a_workflows_token_which_is_no_users_still_finds_its_own_pull_request() {
    let setup = ForgeSetup::new();
    let github = Fake::start(Kind::GitHub, &setup.world, &setup.files());
    github.install_app(TimeDelta::hours(1));
    setup.once(&github.entry()).exits(0);
    github.close(1);
    assert_eq!(setup.once(&github.entry()).exits(0).outcomes(), ["held"]);
}

#[test]
fn auto_merge_is_declined_where_no_check_would_hold_it_back() {
    for kind in [
        Kind::GitHub,
        Kind::GitLab,
        Kind::Gitea,
        Kind::BitbucketDataCenter,
        Kind::Azure,
    ] {
        let mut setup = ForgeSetup::new();
        setup.pull_request = json!({"autoMerge": true});
        let forge = kind.start(&setup.world, &setup.files());
        setup.once(&forge.entry()).exits(0);
        let pulls = forge.pulls();
        assert_eq!(pulls.len(), 1, "{kind:?}");
        assert_eq!(pulls[0].state, State::Open, "{kind:?}");
        assert!(!pulls[0].auto_merge, "{kind:?}");

        forge.require_check();
        setup.once(&forge.entry()).exits(0);
        let pull = forge.pulls().remove(0);
        let writes = forge.front().writes();
        assert_eq!(pull.state, State::Open, "{kind:?}");
        assert!(pull.auto_merge, "{kind:?}");
        setup.once(&forge.entry()).exits(0);
        assert_eq!(forge.front().writes(), writes, "{kind:?}");
        forge.pass_check(&pull.branch);
        until("it is merged", || forge.pulls()[0].state == State::Merged);
    }
}

#[test]
fn gitlab_is_not_asked_to_merge_on_the_trial_merge_of_an_earlier_head() {
    let mut setup = ForgeSetup::new();
    let gitlab = Fake::start(Kind::GitLab, &setup.world, &setup.files());
    setup.once(&gitlab.entry()).exits(0);
    gitlab.pass_trial_merge(1);
    setup.pull_request = json!({"autoMerge": true});
    setup.release("third");
    setup.once(&gitlab.entry()).exits(0).says("no pipeline");
    assert_eq!(gitlab.pulls()[0].state, State::Open);
    gitlab.pass_trial_merge(1);
    setup.once(&gitlab.entry()).exits(0);
    assert_eq!(gitlab.pulls()[0].state, State::Merged);
}

#[test]
fn giteas_least_scopes_do_everything_beside_an_ssh_key() {
    let mut setup = ForgeSetup::new();
    setup.pull_request =
        json!({"labels": ["images"], "reviewers": [STRANGER, "nobody"], "autoMerge": true});
    let project = Project::new(&setup.world, &setup.files());
    project.api(
        "PUT",
        &format!("/collaborators/{STRANGER}"),
        json!({"permission": "write"}),
    );
    project.api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "required_approvals": 1}),
    );
    let scopes = ["write:repository", "write:issue", "read:user"];
    setup.world.set("TOKEN", project.gitea.new_token(&scopes));
    setup
        .world
        .set("HOSTS", project.gitea.known_host("ed25519"));
    let repository = json!({
        "name": "fleet",
        "url": project.ssh_url,
        "auth": {
            "sshKey": {"file": project.gitea.ssh_key},
            "knownHosts": {"env": "HOSTS"},
            "token": {"env": "TOKEN"},
        },
        "forge": {"kind": "gitea", "api": format!("{}/api/v1", project.gitea.url)},
    });
    setup.once(&repository).exits(0).says("nobody");
    let pull = project.api("GET", "/pulls/1", Value::Null);
    assert_eq!(pull["labels"][0]["name"], "images");
    assert_eq!(pull["requested_reviewers"][0]["login"], STRANGER);

    setup.release("first");
    setup.once(&repository).exits(0);
    let events = project
        .api("GET", "/issues/1/timeline", Value::Null)
        .to_string();
    for kind in [
        "pull_scheduled_merge",
        "pull_cancel_scheduled_merge",
        "close",
        "comment",
    ] {
        assert!(events.contains(&format!("\"type\":\"{kind}\"")), "{kind}");
    }
}
