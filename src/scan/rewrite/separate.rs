//! Makes some of a file's edits, once [`apply`](super::apply) has proven all of them together.
//!
//! Where each edit only replaces text of its own site, the file with some of them is known without
//! a scan: each site reads either as it does in the original, or as it does in the proven result.

use std::collections::HashMap;

use super::{Edit, Version};
use crate::scan::default_pins::PinFile;
use crate::scan::site::WriteTarget;
use crate::scan::{Site, SiteId};
use crate::text::{Splice, Text};

/// The changes that each of a file's edits makes in the original text.
pub struct SeparateEdits(Vec<Vec<Splice>>);

impl SeparateEdits {
    /// Scans the file once. `None` if an edit may bear on more than its own site, as a new key or
    /// line does.
    pub fn find(path: &str, bytes: &[u8], edits: &[Edit]) -> Option<Self> {
        if PinFile::if_marked(Text::decode(bytes).as_str()).is_some() {
            return None;
        }
        let role = edits.iter().find_map(|edit| edit.site.role.as_ref());
        let version = Version::new(path, bytes.into(), role);
        let sites = version.scan.sites.iter();
        let by_id: HashMap<SiteId, &Site> = sites.map(|site| (site.id(), &**site)).collect();
        let mut by_edit = Vec::with_capacity(edits.len());
        for edit in edits {
            by_edit.push(replacements(edit, by_id.get(&edit.site.id())?)?);
        }
        Some(Self(by_edit))
    }

    /// The `original` file with the first `count` edits made. `None` if two of them overlap.
    pub fn apply_first(&self, count: usize, original: &[u8]) -> Option<Vec<u8>> {
        Text::decode(original).spliced(self.0.get(..count)?.concat())
    }
}

/// The edit's changes at the site as it is `present` in the text, if they add no key.
fn replacements(edit: &Edit, present: &Site) -> Option<Vec<Splice>> {
    let splices = edit.site.splices(present, edit.to)?;
    let only_replaces = match edit.site.place {
        WriteTarget::WholeReference(_) => true,
        WriteTarget::Split(_) | WriteTarget::Chart(_) => {
            splices.iter().all(|splice| !splice.span.is_empty())
        }
        WriteTarget::Default(_) | WriteTarget::Lock(_) | WriteTarget::ReadOnly => false,
    };
    only_replaces.then_some(splices)
}
