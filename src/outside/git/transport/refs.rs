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
    /// Where each branch and each of tagpin's own refs points, by its full name.
    pub ids: HashMap<String, ObjectId>,
    /// The others are only counted, since a forge may list a million tags and pull requests.
    other_count: usize,
}

impl RefListing {
    /// A listing with no refs yet.
    pub fn new(default_branch: Option<String>) -> Self {
        Self {
            default_branch,
            ids: HashMap::new(),
            other_count: 0,
        }
    }

    pub fn add(&mut self, name: &str, id: ObjectId) {
        if name.starts_with("refs/heads/") || is_own_ref(name) {
            self.ids.insert(name.into(), id);
        } else {
            self.other_count += 1;
        }
    }

    /// The tip of the configured branch, or else of the default one.
    pub fn tip(&self, settings: &RemoteSettings) -> Result<Tip, Error> {
        let url = settings.url.to_string();
        if self.ids.is_empty() && self.other_count == 0 {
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

    /// The branch whose name keeps `branch` from being made. Git stores a branch as a file, so
    /// `tagpin` and `tagpin/app` cannot both exist.
    pub fn branch_in_the_way_of(&self, branch: &str) -> Option<&str> {
        self.ids
            .keys()
            .filter_map(|name| name.strip_prefix("refs/heads/"))
            .filter(|other| is_below(branch, other) || is_below(other, branch))
            .min()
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

fn is_below(name: &str, folder: &str) -> bool {
    name.strip_prefix(folder)
        .is_some_and(|rest| rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_in_the_way_of_those_above_and_below_it() {
        for (existing, expected) in [
            ("refs/heads/tagpin", Some("tagpin")),
            ("refs/heads/tagpin/main", Some("tagpin/main")),
            ("refs/heads/tagpin/main/app/x", Some("tagpin/main/app/x")),
            ("refs/heads/tagpin/main/app", None),
            ("refs/heads/tagpin/main/apple", None),
            ("refs/heads/tag", None),
            ("refs/tags/tagpin", None),
        ] {
            let mut listing = RefListing::new(None);
            listing.add(existing, ObjectId([1; 20]));
            let found = listing.branch_in_the_way_of("tagpin/main/app");
            assert_eq!(found, expected, "{existing}");
        }
    }
}
