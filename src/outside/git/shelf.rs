//! Holds a remote's cache between calls, and replaces it when it fails or outgrows its bounds.

use super::cache::Cache;
use super::settings::RemoteSettings;
use super::{Error, setup, upkeep};

#[derive(Default)]
pub struct Shelf {
    cache: Option<Cache>,
    /// Whether the state directory has just let us down, so that the next cache is a temporary one.
    pub avoid_state_dir: bool,
}

impl Shelf {
    /// Runs `work` on the cache, which is claimed if need be, and dropped if it turns out to be damaged.
    pub fn using<T>(
        &mut self,
        settings: &RemoteSettings,
        work: impl FnOnce(&Cache) -> Result<T, Error>,
    ) -> Result<T, Error> {
        setup::ready()?;
        let cache = match self.cache.take().filter(Cache::is_ours) {
            Some(cache) => cache,
            None if std::mem::take(&mut self.avoid_state_dir) => Cache::temporary()?,
            None => Cache::claim(&settings.cache_folder())?,
        };
        let result = work(&cache);
        match &result {
            Err(error) if error.is_damaged_cache() => {
                tracing::warn!(repository = settings.name, %error, "rebuilding the git cache");
                self.avoid_state_dir = matches!(error, Error::UnwritableCache(_));
                cache.discard();
            }
            _ => self.cache = Some(cache),
        }
        result
    }

    /// Tidies the cache, or starts afresh if it has grown too large.
    pub fn trim(&mut self, settings: &RemoteSettings) -> Result<(), Error> {
        let is_overgrown = self.using(settings, |cache| Ok(!upkeep::tidy(cache)))?;
        if let Some(cache) = self.cache.take_if(|_| is_overgrown) {
            cache.discard();
        }
        Ok(())
    }
}
