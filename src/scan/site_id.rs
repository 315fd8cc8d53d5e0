//! The identity of a site, which outlasts edits to its file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::site::WriteTarget;
use super::{Site, Subject};
use crate::config::Format;
use crate::image::Reference;
use crate::text::yaml::KeyPath;

/// Says which site is meant, in any commit: its file, its object, and the keys that lead to it.
///
/// It stays the same when the site gets another image, and when lines or other containers come and
/// go. No two sites of a tree share one. For a site whose id has changed, as by a rename, see
/// `survey::follow`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteId {
    pub file: Arc<str>,
    /// The Kubernetes object or other workload, such as `Deployment shop/web`.
    pub object: Option<Arc<str>>,
    /// The keys that lead to the site. In a file that is not YAML or JSON, all sites have the same.
    pub key_path: KeyPath,
    /// How many earlier sites have the same file, object and key path, as the stages of a
    /// Dockerfile and the unnamed items of a list do.
    pub occurrence: u32,
}

impl Site {
    /// A site of the past, of which only the id and the image are known. It cannot be written.
    pub fn of_the_past(id: SiteId, image: Reference) -> Self {
        Self {
            path: id.file,
            line: 0,
            format: Format::Kubernetes,
            workload: id.object,
            immutable: false,
            rival: None,
            selected_by: None,
            is_mention: false,
            stated_version: None,
            subject: Subject::Image(image),
            needs: None,
            marker: None,
            key_path: id.key_path,
            occurrence: id.occurrence,
            place: WriteTarget::ReadOnly,
            digest_target: None,
            obstacle: None,
            replaces_default_pin: false,
            role: None,
            scanned: None,
        }
    }

    pub fn id(&self) -> SiteId {
        SiteId {
            file: Arc::clone(&self.path),
            object: self.workload.clone(),
            key_path: self.key_path,
            occurrence: self.occurrence,
        }
    }
}
