//! Recognises the site that a rendered image comes from, by its name and tag.

use std::sync::Arc;

use crate::image::{Reference, Tag};
use crate::scan::Site;
use crate::scan::site::WriteTarget;

/// A site in one of the files that a source reads.
#[derive(Debug, Clone)]
pub struct SourceSite {
    pub site: Arc<Site>,
    /// Its position among the survey's sites. `None` if it is out of scope.
    pub position: Option<usize>,
    /// The name of the policy that ignores it.
    pub ignored_by: Option<String>,
}

impl SourceSite {
    /// Whether the site has this image's tag, and no other image's name.
    pub fn may_give(&self, image: &Reference) -> bool {
        self.tag() == Some(image.tag_or_latest()) && self.may_have_name_of(image)
    }

    /// Whether the site's `ignore` is meant for this image. A site that only names an image covers
    /// the tag that a chart or an overlay gives it.
    pub fn ignores(&self, image: &Reference) -> bool {
        if self.ignored_by.is_none() {
            return false;
        }
        let names_no_tag = self.written().is_some_and(|one| one.tag().is_none());
        self.may_give(image) || (names_no_tag && self.may_have_name_of(image))
    }

    /// The reference at the site. The text of a skipped site may be one too.
    fn written(&self) -> Option<Reference> {
        let subject = &self.site.subject;
        match (subject.image(), &self.site.place) {
            (Some(image), _) => Some(image.clone()),
            (None, WriteTarget::Split(_)) => None,
            (None, _) => subject.text()?.parse().ok(),
        }
    }

    fn tag(&self) -> Option<Tag> {
        match &self.site.place {
            WriteTarget::Split(split) => Some(split.tag().clone()),
            _ => Some(self.written()?.tag_or_latest()),
        }
    }

    /// A lone tag may be any image's. A chart may put a registry before the name that is written,
    /// and `resolveAs` changes a site's name but not what is deployed.
    fn may_have_name_of(&self, image: &Reference) -> bool {
        let Some(settled) = self.written() else {
            return true;
        };
        let scanned = self.site.scanned.as_ref();
        let as_scanned = scanned.and_then(|site| site.subject.image());
        let is_same_name = |written: &Reference| {
            let start = image.typed_name().strip_suffix(written.typed_name());
            written.name() == image.name() || start.is_some_and(|start| start.ends_with('/'))
        };
        is_same_name(&settled) || as_scanned.is_some_and(is_same_name)
    }
}
