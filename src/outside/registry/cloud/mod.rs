//! Logging in to a cloud's registry with the identity that the cloud gives this Pod or machine.

mod aws;
mod azure;
mod exchange;
mod google;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use exchange::Exchange;

use super::credentials::Login;
use super::error::Fault;
use super::renewal::Fetched;
use super::transport::Transport;
use crate::config::registry::{Cloud, Registry};
use crate::outside::http;

/// For a token whose end is not stated, or is past by our clock. A refusal renews it sooner.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);

pub struct Identity {
    pub cloud: Cloud,
    /// The registry's host at the cloud.
    pub host: String,
    pub client: Arc<http::Client>,
}

/// The cloud's host whose login goes with a question about an image at `named`, if any login does.
///
/// A loopback endpoint is a tunnel to the image's own host; the config allows no other that the cloud does not own.
pub fn host_for<'a>(entry: &Registry, named: &'a str, asked: &'a str) -> Option<&'a str> {
    let is_tunnel = entry
        .endpoint
        .as_ref()
        .is_some_and(|endpoint| crate::config::loopback::is_loopback(&endpoint.api));
    Some(if is_tunnel { named } else { asked })
        .filter(|host| entry.cloud.is_some_and(|cloud| cloud.owns(host)))
}

impl Identity {
    pub async fn fetch(&self, registry: &Transport) -> Result<Fetched, Fault> {
        let exchange = Exchange::new(self);
        let fetched = match self.cloud {
            Cloud::Aws => aws::log_in(&exchange, &self.host).await,
            Cloud::Gcp => google::log_in(&exchange).await,
            Cloud::Azure => azure::log_in(&exchange, &self.host, registry).await,
        }?;
        Ok(Fetched {
            login: Login {
                cloud: Some(self.cloud),
                ..fetched.login
            },
            ..fetched
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn life_of(seconds: Option<f64>) -> Duration {
    let stated = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    stated
        .filter(|life| !life.is_zero())
        .unwrap_or(ASSUMED_LIFE)
}

fn life_until(epoch_seconds: Option<f64>) -> Duration {
    life_of(epoch_seconds.map(|end| end - Utc::now().timestamp_millis() as f64 / 1000.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clouds_login_goes_only_to_its_own_hosts_or_a_tunnel_to_one() {
        for (endpoint, named, asked, wanted) in [
            ("null", "eu.gcr.io", "eu.gcr.io", Some("eu.gcr.io")),
            ("null", "ghcr.io", "ghcr.io", None),
            (
                "'https://us-docker.pkg.dev/v2/cache'",
                "docker.io",
                "us-docker.pkg.dev",
                Some("us-docker.pkg.dev"),
            ),
            ("'https://m.example'", "gcr.io", "m.example", None),
            (
                "'http://localhost:1'",
                "gcr.io",
                "localhost:1",
                Some("gcr.io"),
            ),
            ("'http://localhost:1'", "ghcr.io", "localhost:1", None),
        ] {
            let entry =
                serde_yaml::from_str(&format!("{{host: '*', cloud: gcp, endpoint: {endpoint}}}"))
                    .unwrap();
            assert_eq!(
                host_for(&entry, named, asked),
                wanted,
                "{named} at {endpoint}"
            );
        }
    }

    #[test]
    fn a_life_that_cannot_be_right_is_assumed() {
        assert_eq!(life_of(Some(1.5)), Duration::from_millis(1500));
        assert_eq!(
            [None, Some(0.0), Some(-1.0), Some(1e300)].map(life_of),
            [ASSUMED_LIFE; 4]
        );
        assert_eq!(life_until(Some(1.0)), ASSUMED_LIFE);
    }
}
