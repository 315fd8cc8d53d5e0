//! Where a policy is written, which decides its place in the order and what it may do.

use std::sync::Arc;

/// Where a policy comes from. The loaders of the two kinds of config file fill it in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Origin {
    /// Tagpin made the policy, from a marker, a Flux object or other policies.
    #[default]
    Derived,
    /// The operator's `defaults`.
    Defaults,
    /// The `.tagpin.yaml` at the root of the repository.
    Root { file: Arc<str> },
    /// The `.tagpin.yaml` of a folder.
    Folder {
        file: Arc<str>,
        /// The policy's name with its folder, as in `ours in teams/a`.
        label: Arc<str>,
    },
    /// The operator's `policies`.
    Operator,
    /// Tagpin made the policy, to switch off a key of a folder's that would weaken the operator's.
    Limit(Arc<Overruled>),
    /// Tagpin made the policy, to pause a folder whose settings cannot be used.
    Mistake {
        /// The file, the line and what is wrong there.
        description: Arc<str>,
    },
}

/// A key in a `.tagpin.yaml` that has no effect at some site, because of the operator's `policies`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overruled {
    pub file: Arc<str>,
    /// The name of the policy in that file.
    pub policy: String,
    pub key: String,
    /// The name of the operator's policy.
    pub by_policy: String,
    /// The key in the operator's policy that does it.
    pub by_key: String,
}

impl Origin {
    /// The `.tagpin.yaml` that has the policy, if one does.
    pub fn file(&self) -> Option<&Arc<str>> {
        match self {
            Self::Root { file } | Self::Folder { file, .. } => Some(file),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Where a person would look for the policy. `None` if it is written nowhere.
    pub fn place(&self) -> Option<&str> {
        match self {
            Self::Defaults => Some("the config's defaults"),
            Self::Operator | Self::Limit(_) => Some("the config's policies"),
            Self::Root { file } | Self::Folder { file, .. } => Some(file),
            Self::Derived | Self::Mistake { .. } => None,
        }
    }
}
