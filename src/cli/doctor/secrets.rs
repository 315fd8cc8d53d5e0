//! Checks the secrets and keys that the daemon reads only when it needs them.

use std::sync::Arc;

use super::finding::{Finding, Topic};
use crate::config::Config;
use crate::config::Origin;
use crate::config::policy::Policy;
use crate::outside::registry::check_root_file;

/// One that cannot be read is only a warning, since `doctor` is often run where the daemon's
/// secrets are not mounted.
pub fn examine(config: &Config) -> Vec<Finding> {
    let mut warnings = Vec::new();

    if let Some(webhooks) = &config.webhooks
        && let Err(error) = webhooks.secret.read()
    {
        warnings.push(Finding::warning(Topic::Secret, "webhooks.secret", error));
    }

    for (index, receiver) in config.notify.iter().enumerate() {
        if let Err(error) = receiver.url.read() {
            let key = format!("notify[{index}].url");
            warnings.push(Finding::warning(Topic::Secret, &key, error));
        }
        if let Some(secret) = &receiver.secret
            && let Err(error) = secret.read()
        {
            let key = format!("notify[{index}].secret");
            warnings.push(Finding::warning(Topic::Secret, &key, error));
        }
    }

    if let Some(sigstore) = &config.sigstore
        && let Err(error) = check_root_file(&sigstore.trusted_root)
    {
        warnings.push(Finding::warning(
            Topic::Secret,
            "sigstore.trustedRoot",
            error,
        ));
    }

    let is_default = |policy: &Arc<Policy>| policy.origin == Origin::Defaults;
    let default_count = config.policies.partition_point(is_default);
    for (position, policy) in config.policies.iter().enumerate() {
        let Some(signers) = &policy.signed_by else {
            continue;
        };
        for signer in signers.iter() {
            if let Some(Err(error)) = signer.public_key() {
                let key = match position.checked_sub(default_count) {
                    Some(index) => format!("policies[{index}].signedBy"),
                    None => format!("defaults[{position}].signedBy"),
                };
                warnings.push(Finding::warning(Topic::Secret, &key, error));
            }
        }
    }
    warnings
}
