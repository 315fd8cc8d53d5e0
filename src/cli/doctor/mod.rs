//! Tries everything that the config names, and changes none of it.

mod command;
mod finding;
mod policies;
mod registries;
mod repository;
mod secrets;

pub(super) use command::{Args, run};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream;

pub use self::finding::Findings;
use crate::config::Config;
use crate::outside::registry::Registries;

const AT_ONCE: usize = 8;

pub async fn examine(config: &Arc<Config>, registries: &Registries) -> Findings {
    let visits = config
        .repositories
        .iter()
        .map(|entry| repository::visit(config, entry));
    let mut visits: Vec<_> = stream::iter(visits).buffered(AT_ONCE).collect().await;
    let mut findings: Vec<_> = visits
        .iter_mut()
        .flat_map(|visit| std::mem::take(&mut visit.findings))
        .collect();
    findings.extend(registries::examine(config, registries, &visits).await);
    findings.extend(policies::examine(config, &visits));
    findings.extend(secrets::examine(config));
    Findings(findings)
}
