//! Adds what Argo Rollouts, Flagger and Flux say about a workload.
//!
//! Each of them may give a release up and remove its Pods, so that the cluster is healthy on the
//! old digest while git has the new one. Their verdict then stands in for the Pods.

use super::listings::Unlisted;
use super::search::Search;
use super::workload::Workload;
use super::{Blame, Health, HealthState, Object, Resource};
use crate::image::Digest;
use crate::survey::{Selection, WorkloadKind};

/// Flagger serves from a copy of the workload, whose name ends like this.
const PRIMARY_SUFFIX: &str = "-primary";
/// Helm's error has one of these if it applied a release whose workloads did not become ready.
const WORDS_OF_UNREADY_RELEASE: [&str; 5] = [
    "deadline exceeded",
    "timed out",
    "timeout",
    "not ready",
    "stalled",
];

/// Judges a workload, or whatever runs its template in its place.
pub(super) fn judge<'a>(
    search: &Search<'a>,
    workload: Workload<'a>,
    has_given_up: bool,
) -> Result<Health, Unlisted> {
    let primary_name = format!("{}{PRIMARY_SUFFIX}", workload.object.name());
    if let Some(primary) = search.find(workload.kind, workload.namespace(), &primary_name)? {
        let canaries = search.list(Resource::Canaries, workload.namespace())?;
        let releases_it = |canary: &&Object| {
            let target = canary.spec.target_ref.as_ref();
            target.is_some_and(|target| target.is(workload.kind.name(), workload.object.name()))
        };
        if let Some(canary) = canaries.iter().find(releases_it) {
            return judge_canary(search, canary, workload, primary);
        }
    }
    let workload = rollout_in_place_of(search, workload)?.unwrap_or(workload);
    let health = workload.judge(search, has_given_up)?;
    if health.state == HealthState::Failed && is_rejected_rollout(workload.object) {
        return blamed_unless_excused(search, workload, health);
    }
    Ok(health)
}

/// The Rollout that takes its template from this Deployment, which is then scaled to zero.
fn rollout_in_place_of<'a>(
    search: &Search<'a>,
    workload: Workload<'a>,
) -> Result<Option<Workload<'a>>, Unlisted> {
    if workload.kind != WorkloadKind::Deployment || workload.wanted_pods() > 0 {
        return Ok(None);
    }
    let kind = WorkloadKind::Rollout;
    let rollouts = search.list(Resource::Workloads(kind), workload.namespace())?;
    let rollout = rollouts.iter().find(|rollout| {
        let source = rollout.spec.workload_ref.as_ref();
        source.is_some_and(|source| source.is("Deployment", workload.object.name()))
    });
    Ok(rollout.map(|object| Workload {
        kind,
        object,
        template: workload.object,
    }))
}

/// Whether an analysis or a person aborted the Rollout. A deadline also passes while a pull fails,
/// and an analysis that ends in an error has measured nothing.
fn is_rejected_rollout(rollout: &Object) -> bool {
    let message = &rollout.status.message;
    let is_aborted = rollout.status.abort || message.starts_with("RolloutAborted");
    is_aborted && !message.contains("timed out") && !message.contains("assessed Error")
}

/// Blames the image for a release that was given up, unless the Pods that are left show another
/// cause.
fn blamed_unless_excused<'a>(
    search: &Search<'a>,
    workload: Workload<'a>,
    mut health: Health,
) -> Result<Health, Unlisted> {
    let pods = workload.pods(search)?;
    let has_other_cause = pods.fault().is_none() && pods.obstacle().is_some();
    // If no Pod has another digest, it was a change of settings that failed.
    if !has_other_cause && !pods.all_run_well() {
        health.blame = Some(pods.blame());
    }
    Ok(health)
}

fn judge_canary<'a>(
    search: &Search<'a>,
    canary: &Object,
    target: Workload<'a>,
    primary: Workload<'a>,
) -> Result<Health, Unlisted> {
    let phase = canary.status.phase.as_str();
    let name = format!("Canary {}/{}", target.namespace(), canary.name());
    if !target.object.has_digest(search.digest) {
        return target.judge(search, false);
    }
    // The primary has the digest only if its analysis passed, so `Failed` is about something else.
    if primary.object.has_digest(search.digest) {
        if matches!(phase, "Succeeded" | "Initialized" | "Failed") {
            return primary.judge(search, false);
        }
        return Ok(Health::progressing(format!("{name} is {phase}")));
    }
    if matches!(phase, "Succeeded" | "Initialized" | "") {
        return Ok(Health::progressing(format!(
            "{name} has not started on this image yet"
        )));
    }
    if phase != "Failed" {
        return Ok(Health::progressing(format!("{name} is {phase}")));
    }

    // Until Flagger notices a new template, the phase is still that of the last release.
    let failed_at = canary.status.last_transition_time;
    let revision = |set: &&Object| -> Option<u64> {
        let text = set.metadata.annotations.revision.as_ref()?;
        text.parse().ok()
    };
    let latest = target
        .replica_sets(search)?
        .into_iter()
        .max_by_key(revision);
    let changed_at = latest.and_then(|set| set.metadata.creation_timestamp);
    if changed_at.is_none() || failed_at < changed_at || !target.object.is_observed() {
        let reason = format!("{name} has Failed, perhaps on an earlier release");
        return Ok(Health::progressing(reason));
    }
    let mut health = Health::new(HealthState::Failed, format!("{name} has Failed"));
    health.since = failed_at;
    let pods = target.pods(search)?;
    if pods.fault().is_some() || pods.obstacle().is_none() {
        let mut blame = Blame::default();
        for container in primary.object.containers() {
            blame.serving.extend(container.digest());
        }
        health.blame = Some(blame);
    }
    Ok(health)
}

/// The HelmRelease of a release that Flux deploys, if this cluster has it.
pub(super) fn helm_release<'a>(
    search: &Search<'a>,
    selection: &Selection,
) -> Result<Option<&'a Object>, Unlisted> {
    let Selection::Release {
        flux_object: Some((namespace, name)),
        ..
    } = selection
    else {
        return Ok(None);
    };
    let releases = search.list(Resource::HelmReleases, namespace)?;
    Ok(releases.iter().find(|release| release.name() == name))
}

/// Whether the HelmRelease has the digest, and Flux has failed to release it.
pub(super) fn has_failed(search: &Search, release: &Object) -> bool {
    // Some charts take the digest without `sha256:`.
    let hex = search
        .digest
        .as_str()
        .rsplit(':')
        .next()
        .unwrap_or_default();
    let settings = [&release.spec.values, &release.spec.post_renderers];
    let has_digest = settings.iter().any(|one| one.to_string().contains(hex));
    has_digest && release.is_observed() && failure_message(release).is_some()
}

fn failure_message(release: &Object) -> Option<&str> {
    if release.true_condition("Ready").is_some() {
        return None;
    }
    let mut conditions = release.status.conditions.iter();
    let failure = conditions.find(|condition| {
        let is_failure =
            ["InstallFailed", "UpgradeFailed", "TestFailed"].contains(&&*condition.reason);
        is_failure && condition.status == "False"
    })?;
    Some(&failure.message)
}

/// The health of a release whose workloads have this `health`, and these digests in their
/// templates.
pub(super) fn with_helm_release(
    search: &Search,
    health: Health,
    release: &Object,
    in_templates: Vec<Digest>,
) -> Health {
    let name = format!(
        "HelmRelease {}/{}",
        release.metadata.namespace,
        release.name()
    );
    if health.state == HealthState::Failed {
        return health;
    }
    let Some(message) = failure_message(release) else {
        let is_ready = release.is_observed() && release.true_condition("Ready").is_some();
        if health.state == HealthState::Healthy && !is_ready {
            return Health::progressing(format!("{name} is not ready"));
        }
        return health;
    };
    if !has_failed(search, release) {
        return Health::progressing(format!(
            "{name} has failed, perhaps on an earlier release: {message}"
        ));
    }
    let remediation = release.true_condition("Remediated");
    let reason = format!("{name} has failed: {message}");
    let mut failed = Health::new(HealthState::Failed, reason);
    // While the workloads still have the digest, it is their Pods that tell who is to blame.
    if let Some(remediation) = remediation
        && !in_templates.contains(search.digest)
    {
        failed.since = remediation.last_transition_time;
        let mut words = WORDS_OF_UNREADY_RELEASE.iter();
        let was_unready = words.any(|words| message.contains(words));
        let tests = release.condition("TestSuccess");
        let failed_tests = tests.is_some_and(|tests| tests.status == "False");
        failed.blame = (was_unready || failed_tests).then_some(Blame {
            serving: in_templates,
            crashing: Vec::new(),
        });
    }
    failed
}
