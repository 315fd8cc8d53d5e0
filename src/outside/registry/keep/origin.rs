//! Chooses the server that gets an image's keep-tags: its own registry, and never a mirror.

use url::Url;

use crate::config::loopback::is_loopback;
use crate::config::registry::Registry;
use crate::image::Name;
use crate::outside::registry::Registries;
use crate::outside::registry::error::Error;
use crate::outside::registry::repository::Repository;

impl Registries {
    /// The repository in the image's own registry. An entry for a mirror is passed over, so that
    /// the mirror's login goes nowhere else.
    pub(super) fn origin(&self, name: &Name) -> Result<Repository, Error> {
        self.repository_under_entry(self.origin_entry_for(name), name.host(), name.path())
    }

    /// The index of the `registries` entry that applies to an image's keep-tags.
    pub fn origin_entry_for(&self, name: &Name) -> Option<usize> {
        let mut entries = self.entries.iter().map(|entry| &entry.config);
        entries.position(|entry| entry.host.matches(name) && !is_mirror(entry, name))
    }
}

/// An `endpoint` is a mirror, unless it is a plain loopback address for a registry elsewhere. That
/// is taken for a tunnel to the registry itself, as it is for a `cloud` login.
fn is_mirror(entry: &Registry, name: &Name) -> bool {
    let Some(endpoint) = &entry.endpoint else {
        return false;
    };
    if !endpoint.namespace.is_empty() {
        return true;
    }
    if endpoint.api.authority() == name.host() {
        return false;
    }
    let own_url = Url::parse(&format!("https://{}", name.host()));
    let is_registry_local = own_url.is_ok_and(|url| is_loopback(&url));
    is_registry_local || !is_loopback(&endpoint.api)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::registry::Options;

    #[test]
    fn a_mirror_gets_no_keep_tag_and_its_login_goes_nowhere_else() {
        for (host, endpoint, expected_host, expected_entry) in [
            ("r.example", "https://mirror.example", "r.example", 1),
            ("r.example", "http://127.0.0.1:5000/v2/hub", "r.example", 1),
            (
                "127.0.0.1:4000",
                "http://127.0.0.1:5000",
                "127.0.0.1:4000",
                1,
            ),
            ("r.example", "https://r.example", "r.example", 0),
            ("r.example", "http://127.0.0.1:5000", "127.0.0.1:5000", 0),
        ] {
            let entries = format!("[{{host: '*', endpoint: '{endpoint}'}}, {{host: '{host}'}}]");
            let entries: Vec<Registry> = serde_yaml::from_str(&entries).unwrap();
            let registries = Registries::new(&entries, Options::default());
            let name = format!("{host}/acme/app").parse().unwrap();
            let origin = registries.origin(&name).unwrap();
            assert_eq!(origin.host.name(), expected_host, "{endpoint}");
            assert_eq!(origin.path, "acme/app");
            assert_eq!(registries.origin_entry_for(&name), Some(expected_entry));
        }
    }
}
