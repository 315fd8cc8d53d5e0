//! Argo Rollouts, Flagger canaries and HelmReleases, with statuses as their manuals describe them.

use serde_json::{Value, json};

use super::{WrittenCluster, assert_health, image, manifest, minute, pod, replica_set, workload};
use crate::testing::digest;

/// The Rollout `web` in this phase, with a ready Pod of this build.
fn rollout(phase: &str, serving: &str) -> WrittenCluster {
    let mut rollout = workload("Rollout", "web", "new", 0);
    rollout["status"]["observedGeneration"] = json!("2");
    rollout["status"]["phase"] = json!(phase);
    WrittenCluster(vec![
        rollout,
        pod("web-1", serving, "ready", 0),
        replica_set("Rollout", "web", "web-1"),
    ])
}

#[test]
fn a_rollout_is_judged_by_its_phase_once_its_generation_is_observed() {
    let text = manifest("Rollout", "new");
    let mut cluster = rollout("Healthy", "new");
    assert_health(&cluster.health_of(&text, 1), "healthy", "Rollout shop/web");
    cluster.0[0]["status"]["observedGeneration"] = json!("1");
    assert_health(&cluster.health_of(&text, 1), "progressing", "has not seen");
    let paused = rollout("Paused", "old");
    assert_health(&paused.health_of(&text, 6000), "progressing", "is paused");
}

#[test]
fn an_aborted_rollout_blames_the_image_only_for_what_was_measured() {
    for (message, serving, state) in [
        (
            "RolloutAborted: Metric \"errors\" assessed Failed",
            "old",
            "blamed",
        ),
        (
            "RolloutAborted: Metric \"errors\" assessed Failed",
            "new",
            "failed",
        ),
        (
            "RolloutAborted: Metric \"errors\" assessed Error",
            "old",
            "failed",
        ),
        (
            "RolloutAborted: ReplicaSet has timed out progressing",
            "old",
            "failed",
        ),
        ("InvalidSpec: no such Service", "old", "failed"),
    ] {
        let mut cluster = rollout("Degraded", serving);
        cluster.0[0]["status"]["message"] = json!(message);
        let health = cluster.health_of(&manifest("Rollout", "new"), 1);
        assert_health(&health, state, message);
    }
}

#[test]
fn a_rollout_runs_the_template_of_the_deployment_that_it_refers_to() {
    let mut cluster = rollout("Healthy", "new");
    cluster.0[0]["spec"] = json!({"workloadRef": {"kind": "Deployment", "name": "web"}});
    let mut deployment = workload("Deployment", "web", "new", 0);
    deployment["spec"]["replicas"] = json!(0);
    cluster.0.push(deployment);
    cluster.0[0]["status"]["workloadObservedGeneration"] = json!("1");
    assert_health(&cluster.health_at(1), "progressing", "has not seen");
    cluster.0[0]["status"]["workloadObservedGeneration"] = json!("2");
    assert_health(&cluster.health_at(1), "healthy", "Rollout shop/web");
}

/// The Deployment `web` got `new` at minute 0. Its canary has had this phase since that minute.
fn canary(phase: &str, since: i64, in_primary: &str) -> WrittenCluster {
    let mut target = workload("Deployment", "web", "new", 0);
    target["spec"]["replicas"] = json!(0);
    let mut new_set = replica_set("Deployment", "web", "web-new");
    new_set["metadata"]["creationTimestamp"] = json!(minute(0));
    let canary = json!({
        "kind": "Canary",
        "metadata": {"name": "web"},
        "spec": {"targetRef": {"kind": "Deployment", "name": "web"}},
        "status": {"phase": phase, "lastTransitionTime": minute(since)},
    });
    WrittenCluster(vec![
        target,
        new_set,
        canary,
        workload("Deployment", "web-primary", in_primary, 0),
        replica_set("Deployment", "web-primary", "web-primary-1"),
        pod("web-primary-1", in_primary, "ready", 0),
    ])
}

#[test]
fn a_canary_is_judged_by_its_primary_and_not_by_the_last_releases_phase() {
    for (phase, since, in_primary, state, words) in [
        ("Succeeded", 5, "new", "healthy", "web-primary"),
        ("Initialized", 5, "new", "healthy", "web-primary"),
        ("Succeeded", -5, "old", "progressing", "has not started"),
        (
            "WaitingPromotion",
            5,
            "old",
            "progressing",
            "WaitingPromotion",
        ),
        ("Finalising", 5, "new", "progressing", "Finalising"),
        ("Failed", -5, "old", "progressing", "an earlier release"),
        ("Failed", 5, "old", "blamed", "Canary shop/web has Failed"),
    ] {
        assert_health(
            &canary(phase, since, in_primary).health_at(6000),
            state,
            words,
        );
    }
    let blame = canary("Failed", 5, "old").health_at(6).blame;
    assert_eq!(blame.unwrap().serving, [digest("old")]);
}

fn helm_release(build: &str) -> Value {
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "store", "namespace": "shop", "generation": 2},
        "spec": {"chart": {"spec": {"chart": "app"}}, "values": {"image": image(build)}},
    })
}

/// The release `store`, whose Deployment runs this build well, with these conditions.
fn released(running: &str, conditions: Value) -> WrittenCluster {
    let mut release = helm_release("new");
    release["status"] = json!({"observedGeneration": 2, "conditions": conditions});
    let mut own = workload("Deployment", "store-app", running, 0);
    own["metadata"]["annotations"] = json!({"meta.helm.sh/release-name": "store"});
    let mut of_other_release = workload("Deployment", "other-app", "old", 0);
    of_other_release["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "other"});
    WrittenCluster(vec![
        release,
        own,
        of_other_release,
        replica_set("Deployment", "store-app", "store-app-1"),
        pod("store-app-1", running, "ready", 0),
    ])
}

fn remediated(message: &str) -> Value {
    json!([
        {"type": "Ready", "status": "False", "reason": "RollbackSucceeded"},
        {"type": "Released", "status": "False", "reason": "UpgradeFailed", "message": message},
        {"type": "Remediated", "status": "True", "reason": "RollbackSucceeded"},
    ])
}

#[test]
fn a_helm_release_is_judged_by_its_own_workloads_and_its_conditions() {
    let text = serde_yaml::to_string(&helm_release("new")).unwrap();
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let testing = json!([{"type": "Ready", "status": "Unknown"}]);
    for (running, conditions, state, words) in [
        ("new", ready.clone(), "healthy", "store-app"),
        ("old", ready, "progressing", "store-app"),
        ("new", testing, "progressing", "HelmRelease shop/store"),
        (
            "old",
            remediated("context deadline exceeded"),
            "blamed",
            "deadline",
        ),
        (
            "old",
            remediated("field is immutable"),
            "failed",
            "immutable",
        ),
    ] {
        assert_health(
            &released(running, conditions).health_of(&text, 1),
            state,
            words,
        );
    }

    // Flux tries again, and this time the Pods show the cause.
    let mut retried = released("new", remediated("context deadline exceeded"));
    retried.0[4] = pod("store-app-1", "new", "ImagePullBackOff", 0);
    assert_health(&retried.health_of(&text, 1), "failed", "deadline");

    let newer = serde_yaml::to_string(&helm_release("newer")).unwrap();
    let cluster = released("old", remediated("context deadline exceeded"));
    assert_health(
        &cluster.health_of(&newer, 1),
        "progressing",
        "perhaps on an earlier release",
    );
}
