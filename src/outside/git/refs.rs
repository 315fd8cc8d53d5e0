//! The refs that a remote has.

use std::collections::HashMap;
use std::sync::Arc;

use super::settings::RemoteSettings;
use super::{Error, Tip, is_own_ref};
use crate::history::ObjectId;

#[derive(Default)]
pub struct Refs {
    /// The full name of the default branch.
    pub head: Option<String>,
    pub ids: HashMap<String, ObjectId>,
}

impl Refs {
    pub fn tip(&self, settings: &RemoteSettings) -> Result<Tip, Error> {
        let url = settings.url.to_string();
        if self.ids.is_empty() {
            return Err(Error::Empty { url });
        }
        let find = |branch: &str| {
            let commit = *self.ids.get(&format!("refs/heads/{branch}"))?;
            let own = self
                .ids
                .iter()
                .filter(|(name, _)| is_own_ref(name))
                .map(|(name, id)| (name.clone(), *id));
            Some(Tip {
                branch: branch.into(),
                commit,
                refs: Arc::new(own.collect()),
            })
        };
        match &settings.branch {
            Some(branch) => find(branch.as_str()).ok_or(Error::NoBranch {
                url,
                branch: branch.to_string(),
            }),
            None => {
                let default = self
                    .head
                    .as_deref()
                    .and_then(|head| head.strip_prefix("refs/heads/"));
                default.and_then(find).ok_or(Error::NoDefaultBranch { url })
            }
        }
    }
}
