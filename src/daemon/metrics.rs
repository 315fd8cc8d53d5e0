//! Metrics, read from the board at each scrape. Every label is a name from the config or one of a few words.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::board::Board;
use super::desk::Record;
use super::lock;
use super::status::OUTCOMES;

const DOCKER_HUB: &str = "docker.io";

/// Counts by key.
pub struct Tally<K>(Mutex<BTreeMap<K, u64>>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord + Clone> Tally<K> {
    pub fn count(&self, key: K) {
        *lock(&self.0).entry(key).or_default() += 1;
    }

    pub fn counts(&self) -> BTreeMap<K, u64> {
        lock(&self.0).clone()
    }
}

pub fn render(board: Arc<Board>) -> Result<String, fmt::Error> {
    let (mut registry, mut text) = (Registry::with_prefix("tagpin"), String::new());
    registry.register_collector(Box::new(Scrape(board)));
    text::encode(&mut text, &registry)?;
    Ok(text)
}

struct Scrape(Arc<Board>);

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut out = Exposition(encoder);
        self.repositories(&mut out)?;
        self.registries(&mut out)?;
        self.service(&mut out)
    }
}

impl Scrape {
    fn repositories(&self, out: &mut Exposition) -> fmt::Result {
        let desks = self.0.state().desks.clone();
        let records: Vec<_> = desks
            .iter()
            .map(|(name, desk)| (("repository", name.as_str()), desk.record()))
            .collect();
        let each = |read: fn(&Record) -> u64| {
            records
                .iter()
                .map(move |(label, record)| (vec![*label], read(record)))
        };
        let last_success = each(|record| seconds(record.last_success));
        out.gauge(
            "last_success_timestamp_seconds",
            "When a pass last fetched and pushed all it had to.",
            last_success,
        )?;
        out.gauge(
            "next_pass_timestamp_seconds",
            "When the next pass is due.",
            each(|record| seconds(record.next_pass)),
        )?;
        let sites = records.iter().flat_map(|(label, record)| {
            OUTCOMES.map(|outcome| {
                (
                    vec![*label, ("outcome", outcome.word())],
                    record.report.count(outcome) as u64,
                )
            })
        });
        out.gauge(
            "sites",
            "Image references, by the last pass's outcome.",
            sites,
        )?;
        let problems = each(|Record { report, .. }| {
            (report.repository_problems().count() + report.plan.problems.len()) as u64
        });
        out.gauge(
            "problems",
            "Problems with the repository, its forge or its files.",
            problems,
        )?;
        let pulls = each(|record| record.report.pull_requests.len() as u64);
        out.gauge("open_pull_requests", "Our open pull requests.", pulls)?;
        out.counter(
            "commits",
            "Commits pushed to the branch.",
            each(|record| record.commits),
        )?;
        let passes = records.iter().flat_map(|(label, record)| {
            let counts = [("success", record.successes), ("failure", record.failures)];
            counts.map(|(result, count)| (vec![*label, ("result", result)], count))
        });
        out.counter("passes", "Passes that have ended.", passes)?;
        let durations = desks
            .iter()
            .map(|(name, desk)| (vec![("repository", name.as_str())], desk.durations.clone()));
        out.family(
            "pass_duration_seconds",
            "How long passes took.",
            MetricType::Histogram,
            durations,
        )
    }

    fn registries(&self, out: &mut Exposition) -> fmt::Result {
        let registries = self.0.state().registries.clone();
        let hosts = registries
            .map(|(registries, _)| registries.statistics())
            .unwrap_or_default();
        let requests = hosts.iter().flat_map(|each| {
            each.requests.iter().map(|(result, count)| {
                (
                    vec![("host", each.host.as_str()), ("result", *result)],
                    *count,
                )
            })
        });
        out.counter("registry_requests", "Requests to registries.", requests)?;
        // Requests are counted under the host that was asked, which may be a mirror that passes the header on.
        let config = self.0.config();
        let of_hub = config
            .registries
            .iter()
            .filter(|entry| entry.host.literal().is_none_or(|host| host == DOCKER_HUB));
        let hubs: Vec<_> = of_hub
            .filter_map(|entry| Some(entry.endpoint.as_ref()?.api.authority()))
            .chain([DOCKER_HUB])
            .collect();
        let remaining = hosts
            .iter()
            .filter(|each| hubs.contains(&&*each.host))
            .filter_map(|hub| hub.remaining_pulls)
            .min();
        let remaining = remaining.map(|pulls| (Vec::new(), pulls));
        out.gauge(
            "docker_hub_pulls_remaining",
            "The pulls that Docker Hub last said are left.",
            remaining,
        )
    }

    fn service(&self, out: &mut Exposition) -> fmt::Result {
        let webhooks = self.0.webhooks.counts().into_iter();
        let webhooks = webhooks
            .map(|((hook, result), count)| (vec![("hook", hook), ("result", result)], count));
        out.counter("webhooks", "Webhooks received.", webhooks)?;
        let notifications = self.0.notifier.counts();
        let notifications = notifications.iter().map(|(name, result, count)| {
            (
                vec![("receiver", name.as_str()), ("result", *result)],
                *count,
            )
        });
        out.counter(
            "notifications",
            "Notifications, by what became of them.",
            notifications,
        )?;
        let state = self.0.state();
        let flag = |is_set: bool| [(Vec::new(), u64::from(is_set))];
        out.gauge(
            "leader",
            "1 if this replica makes the passes.",
            flag(state.role.makes_passes()),
        )?;
        out.gauge(
            "config_valid",
            "0 while the config file is invalid.",
            flag(state.config_error.is_none()),
        )?;
        out.gauge(
            "build_info",
            "The release.",
            [(vec![("version", env!("CARGO_PKG_VERSION"))], 1)],
        )
    }
}

fn seconds(time: Option<DateTime<Utc>>) -> u64 {
    time.and_then(|time| time.timestamp().try_into().ok())
        .unwrap_or_default()
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

struct Exposition<'a>(DescriptorEncoder<'a>);

impl Exposition<'_> {
    fn gauge<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, u64)>,
    ) -> fmt::Result {
        let series = series
            .into_iter()
            .map(|(labels, value)| (labels, ConstGauge::new(value)));
        self.family(name, help, MetricType::Gauge, series)
    }

    fn counter<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, u64)>,
    ) -> fmt::Result {
        let series = series
            .into_iter()
            .map(|(labels, value)| (labels, ConstCounter::new(value)));
        self.family(name, help, MetricType::Counter, series)
    }

    fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        mut series: impl Iterator<Item = (Labels<'a>, impl EncodeMetric)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
    }
}
