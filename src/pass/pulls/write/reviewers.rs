//! Finds whom to ask for a review: those that the policy names, and the owners of the changed files.

use super::PullWriter;
use crate::config::abilities::CodeOwnersFile;
use crate::config::pulls::{CODE_OWNERS, PullRequest};
use crate::outside::git;
use crate::pass::pulls::description::changed_paths;
use crate::pass::pulls::proposal::Proposal;
use crate::scan::code_owners::CodeOwners;
use crate::text::one_line;

impl PullWriter<'_> {
    pub(super) async fn reviewers(
        &self,
        options: &PullRequest,
        proposal: &Proposal<'_>,
    ) -> Result<Vec<String>, git::Error> {
        let mut reviewers = options.reviewers.clone().unwrap_or_default();
        if !reviewers.iter().any(|name| name == CODE_OWNERS) {
            return Ok(reviewers);
        }
        reviewers.retain(|name| name != CODE_OWNERS);

        let reading = self.code_owners.get_or_try_init(|| self.read_code_owners());
        let owners = reading.await?.of(changed_paths(proposal));
        for other in &owners.others {
            tracing::warn!(
                "{} in CODEOWNERS is not asked for a review; name the owner as `@user` or \
                 `@organisation/team`",
                one_line(other)
            );
        }
        for account in owners.accounts {
            if !reviewers.contains(&account) {
                reviewers.push(account);
            }
        }
        Ok(reviewers)
    }

    /// Reads the file from the base branch, as the forges do. With no file, nobody owns anything.
    async fn read_code_owners(&self) -> Result<CodeOwners, git::Error> {
        let Some(forge) = &self.connection.repository.forge else {
            return Ok(CodeOwners::default());
        };
        let Some(CodeOwnersFile { locations, dialect }) = forge.kind.abilities().code_owners else {
            return Ok(CodeOwners::default());
        };
        let commit = self.base.commit;
        let reading = self.connection.remote.with_store(move |store| {
            for path in locations {
                if let Some(bytes) = store.read_path(commit, path)? {
                    return Ok(Some((path, CodeOwners::parse(dialect, &bytes))));
                }
            }
            Ok(None)
        });
        let Some((path, file)) = reading.await? else {
            tracing::warn!(
                "`reviewers` names CODEOWNERS, but there is no such file; add one of: {}",
                locations.join(", ")
            );
            return Ok(CodeOwners::default());
        };
        for line in &file.invalid_lines {
            tracing::warn!(
                "{path}:{line}: this pattern is not valid, so it is left out; correct it"
            );
        }
        Ok(file)
    }
}
