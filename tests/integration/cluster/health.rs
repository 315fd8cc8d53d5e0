//! Tests promotion and rollback by what a real apiserver and the real controllers say. No kubelet
//! runs, so each test writes the status of its Pods.

use serde_json::{Value, json};

use crate::service::raw_http::Recorder;
use crate::support::fake_forges::Kind;
use crate::support::fake_registry::Reply;
use crate::support::fleet::Fleet;
use crate::support::git_server::Remote;
use crate::support::kube::Namespace;
use crate::support::process::{free_port, until};

const STAGING: &str = "staging/web.yaml";
const PROD: &str = "prod/web.yaml";
const WORKER: &str = "staging/worker.yaml";

/// Staging follows the registry and rolls back, and production follows it once it is healthy.
/// tagpin's account has only the rights that the manual names.
pub struct Stages {
    pub fleet: Fleet,
    namespace: Namespace,
    pub first: String,
}

fn manifest(namespace: &str, name: &str, digest: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, namespace: {namespace}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers:
        - name: main
          image: ghcr.io/acme/{name}:stable@{digest}
"
    )
}

/// The status of a Pod whose container is `ready`, or waits for this reason.
fn pod_status(state: &str) -> Value {
    let now = chrono::Utc::now().format("%FT%TZ").to_string();
    let is_ready = state == "ready";
    let state = match state {
        "ready" => json!({"running": {"startedAt": now}}),
        reason => json!({"waiting": {"reason": reason}}),
    };
    let container = json!({
        "name": "main", "image": "app", "imageID": "", "restartCount": 0,
        "ready": is_ready, "state": state,
    });
    let readiness = if is_ready { "True" } else { "False" };
    let condition = json!({"type": "Ready", "status": readiness, "lastTransitionTime": now});
    json!({"phase": "Running", "conditions": [condition], "containerStatuses": [container]})
}

impl Stages {
    pub fn new() -> Self {
        let namespace = Namespace::with_controllers();
        let mut fleet = Fleet::new(&[("README", "")]);
        let first = fleet.registry.push("acme/web", "stable", "first");
        fleet.remote.commit(&[
            (STAGING, &manifest(&namespace.name, "web", &first)),
            (PROD, &manifest("prod", "web", &first)),
        ]);
        let resources = "pods,deployments,replicasets,statefulsets,daemonsets";
        let kubeconfig = namespace.account("tagpin", "list", resources);
        let health = json!({"cluster": "lab", "rollback": true, "timeout": "0s"});
        let promote = json!({"from": ["staging/**"], "healthy": true});
        fleet.settings["clusters"] = json!([{"name": "lab", "kubeconfig": kubeconfig}]);
        fleet.settings["policies"] = json!([
            {"name": "staging", "paths": ["staging/**"], "health": health},
            {"name": "prod", "paths": ["prod/**"], "promote": promote},
        ]);
        let stages = Self {
            fleet,
            namespace,
            first,
        };
        stages.deploy("ready");
        stages
    }

    /// Pushes a build, and makes the pass that writes it to staging.
    pub fn release(&self, content: &str) -> String {
        let digest = self.fleet.registry.push("acme/web", "stable", content);
        self.fleet.once().exits(0);
        assert!(self.fleet.remote.read(STAGING).contains(&digest));
        digest
    }

    pub fn deploy(&self, state: &str) {
        self.apply(&self.fleet.remote.read(STAGING), state);
    }

    /// Applies a Deployment as Flux would, and puts the Pod of its image into this state.
    fn apply(&self, manifest: &str, state: &str) {
        self.apply_with_status(manifest, pod_status(state));
        if state == "ready" {
            let wait = ["rollout", "status", "deployment/web", "--timeout=120s"];
            self.namespace.kubectl(&wait);
        }
    }

    fn apply_with_status(&self, manifest: &str, status: Value) {
        let namespace = &self.namespace;
        namespace.submit(&["apply"], manifest).exits(0);
        let mut name = None;
        until("the controllers make a Pod", || {
            let pods = namespace.get("pods");
            let pod = pods["items"].as_array().unwrap().iter().find(|pod| {
                manifest.contains(pod["spec"]["containers"][0]["image"].as_str().unwrap())
            });
            name = pod.map(|pod| format!("pod/{}", pod["metadata"]["name"].as_str().unwrap()));
            name.is_some()
        });
        let patch = json!({"status": status}).to_string();
        let options = ["--subresource=status", "--type=merge", "--patch", &patch];
        namespace.kubectl(&[&["patch", name.as_deref().unwrap()], &options[..]].concat());
        until("the controller has seen the Deployment", || {
            let deployment = namespace.get("deployment/web");
            deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        });
    }

    /// Makes a pass, after which the files must have these digests. Gives staging's entry.
    #[track_caller]
    pub fn expect(&self, staging: &str, prod: &str) -> Value {
        let report = self.fleet.once().json();
        for (path, digest) in [(STAGING, staging), (PROD, prod)] {
            let text = self.fleet.remote.read(path);
            assert!(
                text.contains(digest),
                "{path} has\n{text}\nafter {report:#}"
            );
        }
        report["sites"][1].clone()
    }
}

#[track_caller]
fn assert_says(site: &Value, words: &str) {
    assert!(site["reason"].as_str().unwrap().contains(words), "{site:#}");
}

#[test]
fn a_digest_is_promoted_once_it_runs_and_not_while_it_cannot_be_pulled() {
    let stages = Stages::new();
    let second = stages.release("second");
    assert_eq!(
        stages.expect(&second, &stages.first)["health"]["state"],
        "progressing"
    );
    stages.deploy("ImagePullBackOff");
    stages.expect(&second, &stages.first);
    stages.deploy("ready");
    let health = &stages.expect(&second, &second)["health"];
    assert_eq!(health["state"], "healthy");
    assert!(health["since"].is_string());
}

#[test]
fn a_first_crash_after_a_long_run_starts_the_timeout() {
    let stages = Stages::new();
    let second = stages.release("second");
    // A Pod cannot be made in the past, so its second crash is an hour ahead.
    let now = chrono::Utc::now();
    let hour = |number| json!(now + chrono::TimeDelta::hours(number));
    let exit = |start, end| json!({"terminated": {"exitCode": 1, "startedAt": hour(start), "finishedAt": hour(end)}});
    let mut status = pod_status("CrashLoopBackOff");
    status["conditions"][0]["lastTransitionTime"] = hour(1);
    let container = &mut status["containerStatuses"][0];
    container["restartCount"] = json!(1);
    container["lastState"] = exit(0, 0);
    container["state"] = exit(0, 1);
    stages.apply_with_status(&stages.fleet.remote.read(STAGING), status);

    let health = &stages.expect(&second, &stages.first)["health"];
    assert_eq!(health["state"], "progressing");
    assert_says(health, "exited with code 1");
}

#[test]
fn a_crash_is_reverted_once_and_told_and_then_held() {
    let mut stages = Stages::new();
    stages.release("bad");
    stages.deploy("CrashLoopBackOff");
    let recorder = Recorder::start();
    let receivers = ["json", "slack"].map(|kind| {
        let url = format!("{}/{kind}", recorder.url);
        stages.fleet.world.set(kind, url);
        json!({"kind": kind, "url": {"env": kind}})
    });
    stages.fleet.settings["notify"] = json!(receivers);
    let first = &stages.first;
    stages.expect(first, first);
    let change = &recorder.at("/json")[0].json()["changes"][0];
    assert_eq!(change["to"]["digest"], json!(first));
    let cause = change["rollbackCause"].as_str().unwrap();
    assert!(cause.contains("CrashLoopBackOff"), "{cause}");
    let chat = recorder.at("/slack")[0].json()["text"].to_string();
    assert!(
        chat.contains("Rollback: `ghcr.io/acme/web:stable`"),
        "{chat}"
    );
    assert!(chat.contains(&format!("since `{cause}`")), "{chat}");

    let message = stages
        .fleet
        .remote
        .git(&["log", "-1", "--format=%B", "main"]);
    for words in [
        "Roll back ghcr.io/acme/web",
        "CrashLoopBackOff",
        "Tagpin-Rollback: ",
    ] {
        assert!(message.contains(words), "{message}");
    }

    let commits = stages.fleet.remote.commits();
    stages.deploy("CrashLoopBackOff");
    let site = stages.expect(first, first);
    assert_eq!(site["hold"]["kind"], "rollback");
    assert_says(&site, "a person or a rollback put this image here");
    assert_eq!(stages.fleet.remote.commits(), commits);
    stages.release("fixed");
}

#[test]
fn a_pause_a_vanished_digest_and_a_refusing_cluster_each_stop_a_rollback() {
    let mut stages = Stages::new();
    let first = stages.first.clone();
    let bad = stages.release("bad");
    stages.deploy("CrashLoopBackOff");

    stages.fleet.settings["policies"][0]["pause"] = json!(true);
    assert_says(&stages.expect(&bad, &first), "is paused");
    stages.fleet.settings["policies"][0]["pause"] = json!(false);

    stages.fleet.registry.delete("acme/web", &first);
    assert_says(&stages.expect(&bad, &first), "does not have");
    stages.fleet.registry.push("acme/web", "old", "first");

    let config = stages.fleet.config();
    stages
        .fleet
        .world
        .tagpin(&["doctor", "--config", &config])
        .says("runs 1 site");
    let blind = stages
        .namespace
        .account("blind", "list", "deployments,replicasets");
    stages.fleet.settings["clusters"][0]["kubeconfig"] = json!(blind);
    assert_eq!(stages.expect(&bad, &first)["health"]["state"], "unknown");
    stages
        .fleet
        .once()
        .exits(1)
        .says("cluster lab: cannot list pods");
    let config = stages.fleet.config();
    let doctor = stages.fleet.world.tagpin(&["doctor", "--config", &config]);
    doctor.exits(1).says("grant the RBAC verb `list` on `pods`");
}

#[test]
fn a_rollback_takes_the_rest_of_its_set_along() {
    let mut stages = Stages::new();
    stages.fleet.settings["policies"][0]["together"] = json!("sameTag");
    let fleet = &stages.fleet;
    let worker = fleet.registry.push("acme/worker", "stable", "first worker");
    fleet
        .remote
        .commit(&[(WORKER, &manifest(&stages.namespace.name, "worker", &worker))]);
    let newer_worker = fleet
        .registry
        .push("acme/worker", "stable", "second worker");
    stages.release("bad");
    assert!(fleet.remote.read(WORKER).contains(&newer_worker));

    let commits = fleet.remote.commits();
    stages.deploy("CrashLoopBackOff");
    for _ in 0..2 {
        stages.expect(&stages.first, &stages.first);
        assert!(fleet.remote.read(WORKER).contains(&worker));
        assert_eq!(fleet.remote.commits(), commits + 1);
    }
}

#[test]
fn a_rollback_is_proposed_where_updates_are_and_holds_once_it_is_merged() {
    let mut stages = Stages::new();
    let old = stages.fleet.remote.read(STAGING);
    let forge = Kind::GitHub.start(&stages.fleet.world, &[(STAGING, &old)]);
    stages.fleet.settings["repositories"] = json!([forge.entry()]);
    let bad = stages.fleet.registry.push("acme/web", "stable", "bad");
    stages.fleet.once().exits(0);
    let new = old.replace(&stages.first, &bad);
    stages.apply(&new, "CrashLoopBackOff");

    stages.fleet.settings["policies"][0]["publish"] = json!("pullRequest");
    stages.fleet.once().exits(0);
    let pull = forge.open_pulls().remove(0);
    assert!(pull.title.starts_with("Roll back"), "{}", pull.title);
    assert!(pull.body.contains("CrashLoopBackOff"), "{}", pull.body);

    let assert_stays = |stages: &Stages, state: &str| {
        let report = stages.fleet.once().json();
        assert_eq!(report["sites"][0]["health"]["state"], state, "{report:#}");
        let open = Vec::from_iter(forge.open_pulls().iter().map(|open| open.number));
        assert_eq!(open, [pull.number], "{report:#}");
    };
    let clusters = stages.fleet.settings["clusters"].clone();
    let blind = stages.namespace.account("blind", "list", "deployments");
    stages.fleet.settings["clusters"][0]["kubeconfig"] = json!(blind);
    assert_stays(&stages, "unknown");
    stages.fleet.settings["clusters"] = clusters;
    stages.fleet.registry.meddle(|_, _| Reply::new(403));
    assert_stays(&stages, "failed");
    stages.fleet.registry.behave();
    stages.apply(&new, "ContainerCreating");
    assert_stays(&stages, "progressing");
    stages.apply(&new, "CrashLoopBackOff");
    assert_stays(&stages, "failed");

    forge.merge(pull.number);
    let report = stages.fleet.once().exits(0).json();
    assert_eq!(report["sites"][0]["hold"]["kind"], "rollback", "{report:#}");
    assert!(forge.open_pulls().is_empty());
}

#[test]
fn a_proposed_rollback_ends_if_the_image_recovers_or_a_person_closes_that_very_proposal() {
    let mut stages = Stages::new();
    let old = stages.fleet.remote.read(STAGING);
    let forge = Kind::GitHub.start(&stages.fleet.world, &[(STAGING, &old)]);
    stages.fleet.settings["repositories"] = json!([forge.entry()]);
    stages.fleet.settings["policies"][0]["publish"] = json!("pullRequest");
    let propose = |content| {
        let digest = stages.fleet.registry.push("acme/web", "stable", content);
        stages.fleet.once().exits(0);
        old.replace(&stages.first, &digest)
    };
    // A person refuses an image, and then deploys it after all.
    let good = propose("good");
    forge.close(forge.open_pulls()[0].number);
    forge.person().commit(&[(STAGING, &good)]);
    stages.apply(&good, "ready");
    let bad = propose("bad");
    forge.merge(forge.open_pulls()[0].number);

    stages.apply(&bad, "CrashLoopBackOff");
    stages.fleet.once().exits(0);
    let number = forge.open_pulls()[0].number;
    forge.close(number);
    stages.fleet.once().says("refused by closing");
    assert!(forge.open_pulls().is_empty());

    forge.reopen(number);
    stages.apply(&bad, "ready");
    stages.fleet.once().exits(0);
    assert!(forge.open_pulls().is_empty());
}

#[test]
fn a_source_in_another_repository_must_be_healthy_too() {
    let mut stages = Stages::new();
    let production = Remote::new(
        &stages.fleet.world,
        &[(PROD, &stages.fleet.remote.read(PROD))],
    );
    let settings = &mut stages.fleet.settings;
    let repositories = settings["repositories"].as_array_mut().unwrap();
    repositories.push(json!({"name": "production", "url": production.url}));
    settings["policies"][1]["repositories"] = json!(["production"]);
    settings["policies"][1]["promote"]["repository"] = json!("fleet");
    let second = stages.release("second");
    stages
        .fleet
        .once()
        .exits(0)
        .says("does not have this digest yet");
    assert!(production.read(PROD).contains(&stages.first));
    stages.deploy("ready");
    stages.fleet.once().exits(0);
    assert!(production.read(PROD).contains(&second));
}

#[test]
fn the_daemon_acts_on_health_between_scheduled_passes() {
    let mut stages = Stages::new();
    let address = format!("127.0.0.1:{}", free_port());
    stages.fleet.settings["listen"] = json!(address);
    stages.fleet.repository()["schedule"] = json!("24h");
    let fleet = &stages.fleet;
    let bad = fleet.registry.push("acme/web", "stable", "bad");
    let _daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    until("staging is updated", || {
        fleet.remote.read(STAGING).contains(&bad)
    });
    stages.deploy("CrashLoopBackOff");
    until("the rollback is counted", || {
        let mut curl = fleet.world.command("curl");
        let output = curl
            .arg(format!("http://{address}/metrics"))
            .output()
            .unwrap();
        let metrics = String::from_utf8_lossy(&output.stdout);
        metrics.contains("tagpin_rollbacks_total{repository=\"fleet\"} 1")
    });
    assert!(fleet.remote.read(STAGING).contains(&stages.first));
}

#[test]
fn the_page_puts_a_crash_first_although_its_site_is_current() {
    let mut stages = Stages::new();
    stages.fleet.settings["policies"][0]["health"]["rollback"] = json!(false);
    stages.release("bad");
    stages.deploy("CrashLoopBackOff");
    let address = format!("127.0.0.1:{}", free_port());
    stages.fleet.settings["listen"] = json!(address);
    let fleet = &stages.fleet;
    let _daemon = fleet.world.start(&["run", "--config", &fleet.config()]);
    let mut page = String::new();
    until("the page says so", || {
        let output = fleet.world.command("curl").arg(&address).output().unwrap();
        page = String::from_utf8_lossy(&output.stdout).into();
        page.contains("1 unhealthy site")
    });
    for words in [
        "state health failed",
        "CrashLoopBackOff",
        "tagpin rollback ghcr.io/acme/web staging/web.yaml:11",
    ] {
        assert!(page.contains(words), "{page}");
    }
}
