//! Puts an image's name together from the keys of an image map, and notes what makes it uncertain.

use super::keys::{KeyValue, Keys, NAME_KEYS, NAME_PART_KEYS};
use super::route::Route;
use super::values::Scope;

/// The parts of an image's name, as one set of values gives them. The survey lays the parts of an
/// override over those of the values beneath it, and then asks for the name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NameParts {
    /// `global.imageRegistry`, which overrides `registry`.
    global_registry: Option<String>,
    /// An empty registry overrides that of the values beneath.
    registry: Option<String>,
    pub repository: Option<String>,
    /// A key that may be a part of the name as well.
    unclear_key: Option<&'static str>,
    /// What a second name key says, which the chart may put after the repository.
    pub last_part: Option<Box<str>>,
}

impl NameParts {
    /// `names` are the map's entries that may hold the name, the likeliest first.
    pub(super) fn read(keys: &Keys, names: &[KeyValue], route: Route, scope: &Scope) -> Self {
        let repository = names.first().map(KeyValue::text);
        let second_name = second_name(names, repository.as_deref(), route);
        let mut naming = Self {
            global_registry: scope.global_registry.clone(),
            registry: registry(keys, scope),
            repository,
            unclear_key: None,
            last_part: second_name.map(|entry| entry.text().into()),
        };
        naming.unclear_key = match second_name {
            Some(entry) => NAME_KEYS.into_iter().find(|key| *key == entry.name),
            None => naming.find_unclear_key(keys, route, scope),
        };
        naming
    }

    /// The first key, other than a second name, that the chart may build into the name.
    fn find_unclear_key(&self, keys: &Keys, route: Route, scope: &Scope) -> Option<&'static str> {
        let is_name_part =
            |key: &&str| keys.is_filled(key) && (route.names_image() || *key == "hub");
        if let Some(key) = NAME_PART_KEYS.into_iter().find(is_name_part) {
            return Some(key);
        }
        if self.repository.is_some() && keys.have_unclear_url(route) {
            return Some("url");
        }
        // The map's own registry differs from the default, and charts disagree on which one wins.
        if scope.default_registry.is_some() && self.registry != scope.default_registry {
            return Some("global.image.registry");
        }
        let repository = self.repository.as_deref()?;
        let has_registry = self.registry.is_some() || self.global_registry.is_some();
        if has_registry || repository.contains('/') {
            return None;
        }
        // A digest that is there already has settled which image is meant.
        let holds_digest = |entry: &KeyValue| entry.text().contains("sha256:");
        if keys.entries.iter().any(holds_digest) {
            return None;
        }
        scope.possible_registry_key
    }

    /// These parts, with those of `base` where they have none, as Helm merges values.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            global_registry: own_or_base(&self.global_registry, &base.global_registry),
            registry: own_or_base(&self.registry, &base.registry),
            repository: own_or_base(&self.repository, &base.repository),
            unclear_key: self.unclear_key.or(base.unclear_key),
            last_part: own_or_base(&self.last_part, &base.last_part),
        }
    }

    /// The name, or the best guess at it if there is a [`Self::doubt`]. `None` with no repository.
    pub fn name(&self) -> Option<String> {
        let repository = self.repository.as_deref()?;
        match self.effective_registry() {
            Some(registry) if !has_host(repository) => {
                Some(format!("{}/{repository}", registry.trim_end_matches('/')))
            }
            _ => Some(repository.into()),
        }
    }

    /// Why [`Self::name`] may not be the name that the chart builds. `None` if it is certain.
    pub fn doubt(&self) -> Option<String> {
        if let Some(key) = self.unclear_key {
            return Some(format!("`{key}` may be a part of the image's name"));
        }
        let repository = self.repository.as_deref()?;
        if self.effective_registry().is_some() && has_host(repository) {
            return Some("a registry is set, but the repository names one too".into());
        }
        None
    }

    fn effective_registry(&self) -> Option<&str> {
        let registry = self.global_registry.as_deref().or(self.registry.as_deref());
        registry.filter(|registry| !registry.is_empty())
    }
}

/// A further name key that adds something to the repository. Some charts join `repository` and
/// `name`; in others, one stands in for the other.
fn second_name<'d>(
    names: &[KeyValue<'d>],
    repository: Option<&str>,
    route: Route,
) -> Option<KeyValue<'d>> {
    let repository = repository?;
    names.iter().skip(1).copied().find(|entry| {
        let is_repeated = repository.ends_with(&format!("/{}", entry.text()));
        !is_repeated && (entry.name != "name" || route.names_image())
    })
}

/// The map's own `registry`, or `global.image.registry` if that is empty or missing.
fn registry(keys: &Keys, scope: &Scope) -> Option<String> {
    match keys.scalar("registry").map(|entry| entry.text()) {
        Some(own) if !own.is_empty() => Some(own),
        empty_or_missing => scope.default_registry.clone().or(empty_or_missing),
    }
}

fn own_or_base<T: Clone>(own: &Option<T>, base: &Option<T>) -> Option<T> {
    own.as_ref().or(base.as_ref()).cloned()
}

fn has_host(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']))
}
