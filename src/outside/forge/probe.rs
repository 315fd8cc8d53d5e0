//! What `doctor` learns by probing a forge, and the check that every forge's probe makes.

use super::Error;
use super::api::Api;
use super::call::Permission;
use super::error::Cause;

/// What `doctor` learns of a forge that works.
#[derive(Debug)]
pub struct Probe {
    /// The user that the credential belongs to.
    pub user: String,
    /// Why `autoMerge` cannot work here, if the forge says so.
    pub no_auto_merge: Option<String>,
}

/// The facts that decide whether we can open pull requests in a repository.
pub struct RepositoryAccess {
    pub is_archived: bool,
    pub has_pulls_turned_on: bool,
    pub may_write: bool,
}

impl RepositoryAccess {
    /// Fails unless the repository takes pull requests from us.
    pub fn check(&self, api: &Api) -> Result<(), Error> {
        let cause = if self.is_archived {
            Cause::Archived
        } else if !self.has_pulls_turned_on {
            Cause::PullsTurnedOff
        } else if !self.may_write {
            api.denied("it may only read".into(), Permission::Write)
        } else {
            return Ok(());
        };
        Err(api.error("open pull requests", cause))
    }
}
