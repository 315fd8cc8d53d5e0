//! Flux's image objects, as they are written in a tree. `survey::flux` joins them into the policies
//! that Flux markers name.
//!
//! `objects` reads the ImageRepositories, ImagePolicies and ImageUpdateAutomations of one file, and
//! `overlay` completes an object that changes another in part. `metadata` identifies an object, and
//! chooses among those of one name. `patches` finds the kustomize patches that make a policy
//! unusable, with the selectors of `labels`.

pub mod labels;
pub mod metadata;
pub mod objects;
mod overlay;
pub mod patches;

pub use metadata::{ObjectMeta, ObjectsByName};
pub use objects::{Automation, ImagePolicy, ImageRepository, Objects};
pub use overlay::Patchable;
