//! Finds the tracked branch among the refs that a remote lists.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::history::ObjectId;
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::{Error, Tip, is_own_ref};

/// The refs that a remote had at one moment.
pub struct RefListing {
    /// The full name of the default branch, if the remote names one.
    pub default_branch: Option<String>,
    /// Where each ref points, by its full name.
    pub ids: HashMap<String, ObjectId>,
}

impl RefListing {
    /// The tip of the configured branch, or else of the default one.
    pub fn tip(&self, settings: &RemoteSettings) -> Result<Tip, Error> {
        let url = settings.url.to_string();
        if self.ids.is_empty() {
            return Err(Error::Empty { url });
        }
        match &settings.branch {
            Some(branch) => self.tip_of(branch.as_str()).ok_or(Error::NoBranch {
                url,
                branch: branch.to_string(),
            }),
            None => self.default_tip().ok_or(Error::NoDefaultBranch { url }),
        }
    }

    fn default_tip(&self) -> Option<Tip> {
        let full_name = self.default_branch.as_deref()?;
        self.tip_of(full_name.strip_prefix("refs/heads/")?)
    }

    fn tip_of(&self, branch: &str) -> Option<Tip> {
        let commit = *self.ids.get(&format!("refs/heads/{branch}"))?;
        Some(Tip {
            branch: branch.into(),
            commit,
            refs: Arc::new(self.own_refs()),
        })
    }

    fn own_refs(&self) -> BTreeMap<String, ObjectId> {
        self.ids
            .iter()
            .filter(|(name, _)| is_own_ref(name))
            .map(|(name, id)| (name.clone(), *id))
            .collect()
    }
}
