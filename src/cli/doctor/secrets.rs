//! The secrets and keys that are read only when they are needed.

use super::finding::Finding;
use crate::config::Config;

/// One that cannot be read is a warning, since `doctor` is often run where the daemon's secrets are not mounted.
pub fn examine(config: &Config) -> Vec<Finding> {
    let mut faults = Vec::new();
    if let Some(webhooks) = &config.webhooks {
        faults.push((
            "webhooks.secret".to_owned(),
            webhooks.secret.read().err().map(|error| error.to_string()),
        ));
    }
    for (index, receiver) in config.notify.iter().enumerate() {
        let secret = receiver
            .secret
            .as_ref()
            .and_then(|secret| secret.read().err());
        faults.push((
            format!("notify[{index}].url"),
            receiver.url.read().err().map(|error| error.to_string()),
        ));
        faults.push((
            format!("notify[{index}].secret"),
            secret.map(|error| error.to_string()),
        ));
    }
    for (index, policy) in config.policies.iter().enumerate() {
        let signers = policy.signed_by.iter().flat_map(|signers| signers.iter());
        faults.extend(
            signers.map(|signer| (format!("policies[{index}].signedBy"), signer.read().err())),
        );
    }
    faults
        .into_iter()
        .filter_map(|(key, fault)| Some(Finding::warning("secret", &key, fault?)))
        .collect()
}
