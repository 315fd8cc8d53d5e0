//! Tells whether an ImageUpdateAutomation pushes to another branch than the one that it reads.
//! Such updates wait for a review, so the imported policy opens pull requests.

use crate::cli::import::source::SourceObject;
use crate::scan::flux::{Automation, ObjectMeta, ObjectsByName};

/// The branch of each GitRepository. Names are not unique, since every cluster has a GitRepository
/// called `flux-system`.
pub struct SourceBranches<'a>(ObjectsByName<&'a str>);

impl<'a> SourceBranches<'a> {
    pub fn new(objects: &[SourceObject<'a>]) -> Self {
        let mut branches = Vec::new();
        for object in objects {
            if object.kind() == Some("GitRepository")
                && let Some(meta) = ObjectMeta::read(&object.file.path, object.node)
                && let Some(branch) = object.node.text_at(&["spec", "ref", "branch"])
            {
                branches.push((meta, branch));
            }
        }
        Self(ObjectsByName::new(branches))
    }

    /// `meta` is the automation's own.
    pub fn pushes_to_other_branch(&self, meta: &ObjectMeta, automation: &Automation) -> bool {
        let Some(push_branch) = automation.push_branch.as_deref() else {
            return false;
        };
        let checkout_branch = automation.checkout_branch.as_deref();
        match checkout_branch.or_else(|| self.branch_of_source(meta, automation)) {
            Some(base_branch) => push_branch != base_branch,
            // Nothing here names the branch that is read, so it is taken to be a usual one.
            None => !matches!(push_branch, "main" | "master"),
        }
    }

    /// The branch of the automation's GitRepository. Of several with that name, the one nearest to
    /// the automation's file is meant.
    fn branch_of_source(&self, meta: &ObjectMeta, automation: &Automation) -> Option<&'a str> {
        let source_name = automation.source.as_deref()?;
        let nearest = self.0.nearest(&meta.path, None, source_name);
        let (_, branch) = nearest.first()?;
        Some(branch)
    }
}
