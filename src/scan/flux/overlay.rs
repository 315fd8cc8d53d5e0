//! Completes a Flux object of which a kustomize overlay gives only the fields that it changes.

use super::{Automation, ImagePolicy, ImageRepository};

/// An object that an overlay may change in part.
pub trait Patchable: Clone {
    /// Whether it has the fields that Flux requires. If not, it is taken for a patch.
    fn is_whole(&self) -> bool;

    /// This patch laid over `base`: its own fields, and those of `base` where it has none.
    ///
    /// `self` is not whole, so a field that alone would make it whole always comes from `base`.
    fn over(self, base: Self) -> Self;
}

impl Patchable for ImageRepository {
    fn is_whole(&self) -> bool {
        self.image.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            image: base.image,
            exclusions: self.exclusions.or(base.exclusions),
            suspend: self.suspend.or(base.suspend),
        }
    }
}

impl Patchable for ImagePolicy {
    fn is_whole(&self) -> bool {
        self.repository.is_some() && self.order.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            repository: self.repository.or(base.repository),
            order: self.order.or(base.order),
            pattern: self.pattern.or(base.pattern),
            extract: self.extract.or(base.extract),
            reflection: self.reflection.or(base.reflection),
            suspend: self.suspend.or(base.suspend),
        }
    }
}

impl Patchable for Automation {
    fn is_whole(&self) -> bool {
        self.source.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            source: base.source,
            checkout_branch: self.checkout_branch.or(base.checkout_branch),
            push_branch: self.push_branch.or(base.push_branch),
            folder: self.folder.or(base.folder),
            selector: self.selector.or(base.selector),
            suspend: self.suspend.or(base.suspend),
        }
    }
}
