//! The metrics at `/metrics`, which are read from the daemon's state at each scrape.
//!
//! Every label is a name from the config or one of a few words, so the series stay few.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::registry::Registry;

use super::document::OUTCOMES;
use super::metric_writer::{MetricWriter, Series};
use crate::config::Config;
use crate::daemon::repository::{RepositoryState, RepositoryStatus};
use crate::daemon::state::DaemonState;
use crate::decide::health::HealthState;
use crate::outside::registry::HostStatistics;

const DOCKER_HUB: &str = "docker.io";

/// Each repository's status, by the repository's name.
type Statuses<'a> = BTreeMap<&'a str, RepositoryStatus>;

/// The body of one scrape.
pub fn render(daemon: Arc<DaemonState>) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("tagpin");
    registry.register_collector(Box::new(DaemonCollector(daemon)));
    let mut body = String::new();
    text::encode(&mut body, &registry)?;
    Ok(body)
}

/// Gives the Prometheus library every metric of the daemon.
struct DaemonCollector(Arc<DaemonState>);

impl fmt::Debug for DaemonCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DaemonCollector")
    }
}

impl Collector for DaemonCollector {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let daemon = &self.0;
        let out = &mut MetricWriter(encoder);
        let repositories = daemon.lock().repositories.clone();
        let statuses: Statuses = repositories
            .iter()
            .map(|(name, repository)| (name.as_str(), repository.status()))
            .collect();
        write_pass_times(out, &statuses)?;
        write_last_reports(out, &statuses)?;
        write_oldest_pull_requests(out, &statuses)?;
        write_holds(out, &statuses)?;
        write_health(out, &statuses)?;
        write_pass_totals(out, &statuses)?;
        write_pass_durations(out, &repositories)?;
        write_registries(out, daemon)?;
        write_webhooks(out, daemon)?;
        write_notifications(out, daemon)?;
        write_replica(out, daemon)
    }
}

/// One series for each repository, with the value that `read` finds in its status.
fn per_repository<'a>(
    statuses: &Statuses<'a>,
    read: impl Fn(&RepositoryStatus) -> u64,
) -> Vec<Series<'a>> {
    statuses
        .iter()
        .map(|(name, status)| Series::new(read(status)).label("repository", name))
        .collect()
}

fn write_pass_times(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    out.gauge(
        "last_success_timestamp_seconds",
        "When a pass last fetched and pushed with no error.",
        &per_repository(statuses, |status| unix_seconds(status.last_success)),
    )?;
    out.gauge(
        "next_pass_timestamp_seconds",
        "When the next pass is due.",
        &per_repository(statuses, |status| unix_seconds(status.next_pass)),
    )
}

/// Zero if there is no time.
fn unix_seconds(time: Option<DateTime<Utc>>) -> u64 {
    let Some(time) = time else {
        return 0;
    };
    time.timestamp().try_into().unwrap_or_default()
}

fn write_last_reports(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    let mut sites = Vec::new();
    for (name, status) in statuses {
        for outcome in OUTCOMES {
            let count = status.report.count(outcome) as u64;
            let series = Series::new(count).label("repository", name);
            sites.push(series.label("outcome", outcome.word()));
        }
    }
    out.gauge(
        "sites",
        "Image references, by the last pass's outcome.",
        &sites,
    )?;
    out.gauge(
        "problems",
        "Problems with the repository, its forge or its files.",
        &per_repository(statuses, problem_count),
    )?;
    out.gauge(
        "open_pull_requests",
        "The open pull requests of tagpin.",
        &per_repository(statuses, |status| status.report.pull_requests.len() as u64),
    )
}

/// A repository with no open pull request has no series, so that an alert on the age cannot fire.
fn write_oldest_pull_requests(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    let mut oldest = Vec::new();
    for (name, status) in statuses {
        let pulls = status.report.pull_requests.iter();
        let opened = pulls.filter_map(|pull| pull.opened).min();
        if opened.is_some() {
            oldest.push(Series::new(unix_seconds(opened)).label("repository", name));
        }
    }
    out.gauge(
        "oldest_pull_request_timestamp_seconds",
        "When the oldest of tagpin's open pull requests was opened.",
        &oldest,
    )
}

fn write_holds(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    let mut counts = Vec::new();
    let mut oldest = Vec::new();
    for (name, status) in statuses {
        for (kind, total) in &status.holds {
            let count = Series::new(total.sites).label("repository", name);
            counts.push(count.label("kind", kind));
            if total.oldest.is_some() {
                let since = Series::new(unix_seconds(total.oldest)).label("repository", name);
                oldest.push(since.label("kind", kind));
            }
        }
    }
    out.gauge("holds", "Held sites, by what holds them.", &counts)?;
    out.gauge(
        "oldest_hold_timestamp_seconds",
        "The start of the oldest hold that does not end by itself.",
        &oldest,
    )
}

fn write_health(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    let mut sites = Vec::new();
    for (name, status) in statuses {
        let entries = status.report.plan.entries().iter();
        let healths = entries.filter_map(|entry| entry.decision.health.as_ref());
        for state in HealthState::ALL {
            let count = healths.clone().filter(|one| one.state == state).count();
            let series = Series::new(count as u64).label("repository", name);
            sites.push(series.label("state", state.word()));
        }
    }
    out.gauge("health", "Sites under `health`, by their state.", &sites)?;
    let rollbacks = per_repository(statuses, |status| status.rollback_count);
    out.counter("rollbacks", "Sites rolled back automatically.", &rollbacks)
}

fn problem_count(status: &RepositoryStatus) -> u64 {
    let of_repository = status.report.repository_problems().count();
    let of_files = status.report.plan.problems.len();
    (of_repository + of_files) as u64
}

fn write_pass_totals(out: &mut MetricWriter, statuses: &Statuses) -> fmt::Result {
    let commits = per_repository(statuses, |status| status.commit_count);
    out.counter("commits", "Commits pushed to the branch.", &commits)?;

    let mut passes = Vec::new();
    for (name, status) in statuses {
        let successful = Series::new(status.successful_passes).label("repository", name);
        passes.push(successful.label("result", "success"));
        let failed = Series::new(status.failed_passes).label("repository", name);
        passes.push(failed.label("result", "failure"));
    }
    out.counter("passes", "Passes that have ended.", &passes)
}

fn write_pass_durations(
    out: &mut MetricWriter,
    repositories: &BTreeMap<String, Arc<RepositoryState>>,
) -> fmt::Result {
    let mut durations = Vec::new();
    for (name, repository) in repositories {
        let histogram = repository.pass_durations.clone();
        durations.push(Series::new(histogram).label("repository", name));
    }
    out.histogram("pass_duration_seconds", "How long passes took.", &durations)
}

fn write_registries(out: &mut MetricWriter, daemon: &DaemonState) -> fmt::Result {
    let hosts = match &daemon.lock().registries {
        Some(registries) => registries.clients.statistics(),
        None => Vec::new(),
    };
    let mut requests = Vec::new();
    for statistics in &hosts {
        for (result, count) in &statistics.requests {
            let series = Series::new(*count).label("host", &statistics.host);
            requests.push(series.label("result", result));
        }
    }
    out.counter("registry_requests", "Requests to registries.", &requests)?;

    let remaining = docker_hub_pulls_remaining(&hosts, &daemon.config());
    out.gauge(
        "docker_hub_pulls_remaining",
        "The pulls that Docker Hub last said are left.",
        remaining.map(Series::new).as_slice(),
    )
}

/// The lowest count that Docker Hub or a mirror of it has reported. `None` if none has.
///
/// Mirrors are included because requests are counted under the host that was asked, and a mirror
/// may pass Docker Hub's header on.
fn docker_hub_pulls_remaining(hosts: &[HostStatistics], config: &Config) -> Option<u64> {
    let mut hub_and_mirrors = vec![DOCKER_HUB];
    for registry in &config.registries {
        let may_be_hub = registry
            .host
            .literal()
            .is_none_or(|host| host == DOCKER_HUB);
        if may_be_hub && let Some(endpoint) = &registry.endpoint {
            hub_and_mirrors.push(endpoint.api.authority());
        }
    }
    hosts
        .iter()
        .filter(|statistics| hub_and_mirrors.contains(&statistics.host.as_str()))
        .filter_map(|statistics| statistics.remaining_pulls)
        .min()
}

fn write_webhooks(out: &mut MetricWriter, daemon: &DaemonState) -> fmt::Result {
    let mut webhooks = Vec::new();
    for (labels, count) in daemon.webhook_counts.read() {
        let series = Series::new(count).label("hook", labels.hook);
        webhooks.push(series.label("result", labels.result));
    }
    out.counter("webhooks", "Webhooks received.", &webhooks)
}

fn write_notifications(out: &mut MetricWriter, daemon: &DaemonState) -> fmt::Result {
    let totals = daemon.notifier.totals();
    let mut notifications = Vec::new();
    for total in &totals {
        let series = Series::new(total.count).label("receiver", &total.receiver);
        notifications.push(series.label("result", total.result));
    }
    out.counter(
        "notifications",
        "Notifications, by what became of them.",
        &notifications,
    )
}

fn write_replica(out: &mut MetricWriter, daemon: &DaemonState) -> fmt::Result {
    let state = daemon.lock();
    let leads = Series::new(u64::from(state.role.makes_passes()));
    out.gauge("leader", "1 if this replica makes the passes.", &[leads])?;
    let is_valid = Series::new(u64::from(state.config_error.is_none()));
    out.gauge(
        "config_valid",
        "0 while the config file is invalid.",
        &[is_valid],
    )?;
    let release = Series::new(1).label("version", env!("CARGO_PKG_VERSION"));
    out.gauge("build_info", "The release.", &[release])
}
