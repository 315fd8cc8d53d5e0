//! Gives a pin the same key path before its line is added and whenever that line is scanned.
//!
//! A value is known by its keys and its image's name. A selector is known by its list, its image's
//! name and its tag, since one list may select several tags of an image. No edit changes that tag.

use super::line::{Kind, PinLine};
use super::{NewPin, PinHome, spelling};
use crate::image::Reference;
use crate::text::yaml::{Address, KeyPath, Step};

pub const POST_RENDERERS: &str = "postRenderers";

/// The keys of a Kubernetes object under which pins can stand.
pub const OBJECT_KEYS: [&str; 4] = ["spec", "data", "stringData", "items"];

/// Whether these steps from the top of a document are those of a place within a Kubernetes object.
pub fn leads_into_object(steps: &[Step]) -> bool {
    match steps.first() {
        Some(Step::Key(key)) => OBJECT_KEYS.contains(&key.as_str()),
        Some(Step::Index(_)) => true,
        None => false,
    }
}

pub fn of_new(pin: &NewPin, image: &Reference) -> KeyPath {
    let mut address = pin.home.address();
    let keys = pin.spot.as_ref().map_or(&[][..], |spot| &spot.keys);
    let kind = match pin.home {
        PinHome::PostRenderer(_) | PinHome::Images(_) => Kind::Selector,
        PinHome::Parameters { .. } => Kind::Parameter(spelling::parameter_name(keys)),
        PinHome::Values { .. } => {
            address.steps.extend(keys.iter().cloned().map(Step::Key));
            Kind::Value
        }
    };
    key_path(address.document, &address.steps, &kind, image)
}

/// `address` is that of the line's key or item.
pub fn of_written(pin: &PinLine, address: &Address) -> KeyPath {
    let steps = match (&pin.kind, address.steps.as_slice()) {
        (Kind::Value, steps) => steps,
        // Which of the post-renderers holds a selector does not count.
        (Kind::Selector, [list @ .., Step::Index(_), _kustomize, _images, _item])
            if list.last() == Some(&Step::Key(POST_RENDERERS.into())) =>
        {
            list
        }
        (_, [list @ .., _item]) => list,
        (_, []) => &[],
    };
    key_path(address.document, steps, &pin.kind, &pin.image)
}

fn key_path(document: usize, steps: &[Step], kind: &Kind, image: &Reference) -> KeyPath {
    // Where no workload tells the documents of a file apart, their position has to.
    let document = (!leads_into_object(steps)).then_some(document);
    let tag = image.tag_or_latest();
    let detail = match kind {
        Kind::Value => None,
        Kind::Parameter(name) => Some((name.as_str(), "")),
        Kind::Selector => Some((image.typed_name(), tag.as_str())),
    };
    KeyPath::of_traits(&(document, steps, image.name(), detail))
}
