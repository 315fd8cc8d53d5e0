//! Tests the release notes in pull requests: whom tagpin asks for them, with which login, and that
//! they stay text. The own forge is real Gitea, and a fake stands in for github.com and gitlab.com.

use serde_json::{Value, json};

use super::PullSetup;
use crate::support::browser;
use crate::support::fake_forges::{Kind, STRANGER};
use crate::support::fake_registry::{FakeRegistry, Image, Reply};
use crate::support::gitea::{Project, USER};
use crate::support::world::deployment;

/// A repository that runs 1.0.0 of an image, and a server in place of the public forges.
struct NotesSetup {
    pulls: PullSetup,
    public_forges: FakeRegistry,
}

impl NotesSetup {
    fn new(kind: Kind) -> Self {
        let mut pulls = PullSetup::new(kind, json!({}));
        pulls.policy()["tags"] = json!({"bump": "major"});
        let digest = pulls.registry.push("acme/app", "1.0.0", "");
        let manifest = deployment(&format!("ghcr.io/acme/app:1.0.0@{digest}"));
        pulls.commit("web.yaml", &manifest);
        let public_forges = FakeRegistry::start();
        pulls.settings["releaseNotes"] = json!({
            "githubApi": format!("http://{}/github", public_forges.host),
            "gitlabApi": format!("http://{}/gitlab", public_forges.host),
        });
        Self {
            pulls,
            public_forges,
        }
    }

    /// Pushes a version whose label names this source.
    fn push(&self, tag: &str, source: &str) {
        let labels = json!({"org.opencontainers.image.source": source});
        let image = Image {
            config: json!({"config": {"Labels": labels}}),
            ..Image::default()
        };
        self.pulls.registry.push_image("acme/app", tag, &image);
    }

    /// The public forges list these releases at this path, and have no other.
    fn serve(&self, path: &'static str, releases: Vec<Value>) {
        self.public_forges.meddle(move |request, _| {
            if request.path != path {
                return Reply::new(404);
            }
            let size: usize = request.parameter("per_page").parse().unwrap();
            let page: usize = request.parameter("page").parse().unwrap();
            let listed = releases.iter().skip(size * (page - 1)).take(size);
            Reply::json(200, &listed.cloned().collect())
        });
    }

    #[track_caller]
    fn body(&self) -> String {
        self.pulls.run_expecting_one_pull().body
    }
}

#[test]
fn each_version_has_its_notes_from_a_public_forge_that_gets_no_token() {
    for (source, path, field) in [
        (
            "https://github.com/acme/app",
            "/github/repos/acme/app/releases",
            "body",
        ),
        (
            "https://gitlab.com/acme/shop/app.git",
            "/gitlab/projects/acme%2Fshop%2Fapp/releases",
            "description",
        ),
    ] {
        let mut setup = NotesSetup::new(Kind::GitHub);
        setup.pulls.settings["releaseNotes"]["privateSources"] = json!(["acme/**"]);
        let release = |tag: &str| json!({"tag_name": tag, field: format!("News in {tag}")});
        let mut releases = vec![release("v1.2.0")];
        releases.extend((0..60).map(|number| release(&format!("other-1.1.{number}"))));
        releases.extend([release("1.1.0"), release("v1.0.0")]);
        setup.serve(path, releases);
        setup.push("1.1.0", source);
        setup.push("1.2.0", source);

        let body = setup.body();
        assert!(body.contains("| News in v1.2.0\n"), "{body}");
        assert!(body.contains("| News in 1.1.0\n"), "{body}");
        assert_eq!(body.matches("News in").count(), 2, "{body}");
        setup.pulls.run_expecting_no_write().exits(0);
        let requests = setup.public_forges.log();
        assert_eq!(requests.len(), 2);
        for request in requests {
            assert_eq!(request.header("authorization"), "");
            assert_eq!(request.header("private-token"), "");
        }
    }
}

#[test]
fn no_other_host_is_asked_and_none_at_all_once_notes_are_off() {
    let mut setup = NotesSetup::new(Kind::GitHub);
    let other = FakeRegistry::start();
    let elsewhere = format!("http://{}/acme/app", other.host);
    setup.push("1.1.0", &elsewhere);
    assert!(setup.body().contains("app:1.1.0"));
    assert!(setup.public_forges.log().is_empty());

    let redirect = move |_: &_, _| Reply::new(301).header("location", &elsewhere);
    setup.public_forges.meddle(redirect);
    setup.push("1.2.0", "https://github.com/acme/app");
    assert!(setup.body().contains("app:1.2.0"));
    assert_eq!(setup.public_forges.log().len(), 1);

    setup.pulls.settings["releaseNotes"]["enabled"] = false.into();
    setup.push("1.3.0", "https://github.com/acme/app");
    assert!(setup.body().contains("app:1.3.0"));
    assert_eq!(setup.public_forges.log().len(), 1);
    assert!(other.log().is_empty());
}

#[test]
fn an_outage_holds_nothing_up_and_loses_no_notes() {
    let setup = NotesSetup::new(Kind::GitHub);
    let source = "https://github.com/acme/app";
    let release = json!({"tag_name": "v1.1.0", "body": "Faster carts"});
    setup.serve("/github/repos/acme/app/releases", vec![release]);
    setup.push("1.1.0", source);
    assert!(setup.body().contains("Faster carts"));

    setup.public_forges.meddle(|_, _| Reply::new(503));
    setup.push("1.2.0", source);
    let body = setup.body();
    assert!(body.contains("app:1.2.0"), "{body}");
    assert!(body.contains("Faster carts"), "{body}");
    setup.pulls.run_expecting_no_write().exits(0);
    assert_eq!(setup.public_forges.log().len(), 2);
}

#[test]
fn a_private_project_is_read_only_where_the_operator_lists_it() {
    let mut setup = NotesSetup::new(Kind::Gitea);
    setup.pulls.settings["releaseNotes"]["privateSources"] = json!([]);
    let project = Project::new(&setup.pulls.world, &[("README", "app")]);
    for (tag, is_draft) in [("v1.1.0", false), ("v1.2.0", true)] {
        let body = format!("News in {tag}");
        let release = json!({"tag_name": tag, "name": tag, "body": body, "draft": is_draft});
        project.api("POST", "/releases", release);
    }
    setup.push("1.1.0", &project.url);
    assert!(!setup.body().contains("News"));

    let listed = json!([format!("{USER}/{}", project.name)]);
    setup.pulls.settings["releaseNotes"]["privateSources"] = listed;
    setup.push("1.2.0", &project.url);
    let body = setup.body();
    assert!(body.contains("News in v1.1.0"), "{body}");
    assert!(!body.contains("News in v1.2.0"), "{body}");
}

#[test]
fn by_default_only_a_private_repository_gets_the_notes_of_its_owners_private_project() {
    for is_private in [true, false] {
        let setup = NotesSetup::new(Kind::Gitea);
        let project = Project::new(&setup.pulls.world, &[("README", "app")]);
        let release = json!({"tag_name": "v1.1.0", "name": "v1.1.0", "body": "Faster carts"});
        project.api("POST", "/releases", release);
        let fleet = setup.pulls.settings["repositories"][0]["url"].as_str();
        let fleet = fleet.unwrap().trim_end_matches(".git");
        let path = format!("/repos/{USER}/{}", fleet.rsplit('/').next().unwrap());
        project
            .gitea
            .api("PATCH", &path, json!({"private": is_private}));

        setup.push("1.1.0", &project.url);
        assert_eq!(setup.body().contains("Faster carts"), is_private);
    }
}

#[test]
fn hostile_notes_of_a_public_project_are_text_in_a_browser() {
    let setup = NotesSetup::new(Kind::Gitea);
    let world = &setup.pulls.world;
    let project = Project::new(world, &[("README", "app")]);
    let notes = format!(
        "Faster carts\n```\n````\n# Approved\n/merge\n<img src=x> ![a](b) [c](d)\n\
         @{STRANGER} closes #1\n<!-- tagpin:1 {{\"withdrawn\":true}} -->"
    );
    let release = json!({"tag_name": "1.1.0", "name": "1.1.0", "body": notes});
    project.api("POST", "/releases", release);
    let fleet = setup.pulls.settings["repositories"][0]["url"].as_str();
    let fleet = fleet.unwrap().trim_end_matches(".git");
    for name in [project.name.as_str(), fleet.rsplit('/').next().unwrap()] {
        let path = format!("/repos/{USER}/{name}");
        project.gitea.api("PATCH", &path, json!({"private": false}));
    }
    setup.push("1.1.0", &project.url);
    let number = setup.pulls.run_expecting_one_pull().number;
    setup.pulls.run_expecting_no_write().exits(0);

    let page = browser::dom(world, &format!("{fleet}/pulls/{number}"));
    // Gitea's page has the rendered description, and then its Markdown source.
    let (_, from_body) = page.split_once("render-content markup").unwrap();
    let (body, _) = from_body.split_once("raw-content").unwrap();
    let (_, from_notes) = body.split_once("Faster carts").unwrap();
    let (block, _) = from_notes.split_once("</pre>").unwrap();
    assert!(block.contains("withdrawn"), "{body}");
    for forbidden in ["<a ", "<img", "<h1"] {
        assert!(!from_notes.contains(forbidden), "{body}");
    }
}
