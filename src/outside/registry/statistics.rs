//! Counts of the requests to each host, for metrics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::locked;
use crate::outside::http::{self, Response};

/// Anybody who can commit can name a host, and each is a metric's label. The rest are counted as `other`.
const MOST_HOSTS: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostStatistics {
    pub host: String,
    /// Since the start, by result: `ok`, `redirect`, `unauthorized`, `not_found`, `rate_limited`, `error` or
    /// `unreachable`. Requests for tokens count too, and so does the 401 that begins a login.
    pub requests: Vec<(&'static str, u64)>,
    /// The last `ratelimit-remaining` that the host sent.
    pub remaining_pulls: Option<u64>,
}

#[derive(Default)]
pub struct Statistics(Mutex<BTreeMap<String, Arc<Tally>>>);

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    requests: BTreeMap<&'static str, u64>,
    remaining_pulls: Option<u64>,
}

impl Statistics {
    pub fn tally_for(&self, host: &str) -> Arc<Tally> {
        let mut hosts = locked(&self.0);
        let label = if hosts.len() < MOST_HOSTS || hosts.contains_key(host) {
            host
        } else {
            "other"
        };
        Arc::clone(hosts.entry(label.into()).or_default())
    }

    pub fn read(&self) -> Vec<HostStatistics> {
        let read = |(host, tally): (&String, &Arc<Tally>)| {
            let counts = locked(&tally.0);
            let requests = counts
                .requests
                .iter()
                .map(|(result, count)| (*result, *count))
                .collect();
            HostStatistics {
                host: host.clone(),
                requests,
                remaining_pulls: counts.remaining_pulls,
            }
        };
        locked(&self.0).iter().map(read).collect()
    }
}

impl Tally {
    pub fn count(&self, outcome: &Result<Response, http::Error>) {
        let result = match outcome.as_ref().map(|response| response.status.as_u16()) {
            Ok(200..=299) => "ok",
            Ok(300..=399) => "redirect",
            Ok(401 | 403) => "unauthorized",
            Ok(404) => "not_found",
            Ok(429) => "rate_limited",
            Ok(_) | Err(http::Error::TooLarge(_)) => "error",
            Err(_) => "unreachable",
        };
        // Docker Hub writes `76;w=21600`.
        let stated = outcome
            .as_ref()
            .ok()
            .and_then(|response| response.header("ratelimit-remaining"));
        let remaining = stated.and_then(|stated| stated.split(';').next()?.trim().parse().ok());
        let mut counts = locked(&self.0);
        *counts.requests.entry(result).or_default() += 1;
        counts.remaining_pulls = remaining.or(counts.remaining_pulls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, remaining: &str) -> Result<Response, http::Error> {
        let headers = [(
            "ratelimit-remaining".parse().unwrap(),
            remaining.parse().unwrap(),
        )]
        .into_iter()
        .collect();
        Ok(Response {
            url: "https://a.example".parse().unwrap(),
            status: status.try_into().unwrap(),
            headers,
            body: vec![],
        })
    }

    #[test]
    fn results_are_counted_and_the_last_stated_allowance_is_kept() {
        let statistics = Statistics::default();
        let failure = Err(http::Error::Connection(String::new()));
        for outcome in [
            response(200, "76;w=21600"),
            response(200, "75;w=21600"),
            response(429, "soon"),
            failure,
        ] {
            statistics.tally_for("docker.io").count(&outcome);
        }
        let requests = vec![("ok", 2), ("rate_limited", 1), ("unreachable", 1)];
        assert_eq!(
            statistics.read(),
            [HostStatistics {
                host: "docker.io".into(),
                requests,
                remaining_pulls: Some(75)
            }]
        );
    }

    #[test]
    fn hosts_past_the_limit_share_one_label() {
        let statistics = Statistics::default();
        (0..MOST_HOSTS + 5).for_each(|n| {
            statistics
                .tally_for(&format!("{n}.example"))
                .count(&response(200, ""))
        });
        let read = statistics.read();
        assert_eq!(read.len(), MOST_HOSTS + 1);
        assert_eq!(
            (read[MOST_HOSTS].host.as_str(), &read[MOST_HOSTS].requests),
            ("other", &vec![("ok", 5)])
        );
    }
}
