//! One default image that is to be pinned: the ways to try, and what counts as success.
//!
//! A *selector* is an entry of Kustomize's `images` that names the image and its tag. It lapses by
//! itself when the chart moves to another tag, so it is preferred. A pin in *values* is for the
//! images that no selector reaches, and for the deployers that have no selectors.

use std::collections::BTreeSet;

use crate::decide::proof::{Copies, Harm};
use crate::image::Reference;
use crate::pass::render::group::{DeployedField, Outcome, Verdict};
use crate::scan::Obstacle;

/// One name and tag that the object's deployments run with no digest.
pub struct DefaultImage {
    pub image: Reference,
    /// Where it stands.
    pub fields: BTreeSet<DeployedField>,
    /// Those among them that a selector would reach.
    pub selectable_fields: BTreeSet<DeployedField>,
    /// Why the last way to pin it did not work.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Selector,
    /// The values that name the image or its tag.
    Values,
    /// The values that name no image.
    NamelessValues,
}

pub const WAY_COUNT: usize = 3;

impl DefaultImage {
    /// The ways to try, in order. A pin in values that a hook needs often serves the other containers
    /// too, so it comes first then.
    pub fn ways(&self) -> [Way; WAY_COUNT] {
        if self.selectable_fields == self.fields {
            [Way::Selector, Way::Values, Way::NamelessValues]
        } else {
            [Way::Values, Way::Selector, Way::NamelessValues]
        }
    }

    pub fn refuse(&mut self, cause: String) {
        let reason = format!(
            "the chart deploys it by default, but {cause}; set it in the values yourself, or set `ignore`"
        );
        self.obstacle = Some(Obstacle::Refused(reason));
    }

    /// `taken_fields` have a digest already, which a default's pin must not overrule.
    pub fn judge(&self, outcome: &Outcome, taken_fields: &BTreeSet<DeployedField>) -> Verdict {
        let effect = &outcome.effect;
        let is_open =
            |field: &DeployedField| self.fields.contains(field) && !taken_fields.contains(field);
        if !effect.images.is_empty() && !outcome.fields.iter().any(is_open) {
            return Verdict::Useless;
        }
        if let Some(harm) = effect
            .harm
            .clone()
            .or_else(|| effect.mixes_images(Copies::None))
        {
            return Verdict::Harmful(harm);
        }
        if !outcome.fields.is_disjoint(taken_fields) {
            return Verdict::Harmful(Harm::OtherDigest);
        }
        if effect.images.is_empty() {
            Verdict::Useless
        } else {
            Verdict::Proven
        }
    }
}
