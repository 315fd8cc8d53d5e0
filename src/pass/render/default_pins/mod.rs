//! Works out the pins of the images that charts deploy by default.
//!
//! Every trial starts from the values without any such pin. `written` judges the pins that are
//! there, and `new` finds a pin for each `image` that is left, unless `persons` shows that a person
//! has written it.

mod image;
mod new;
mod persons;
mod written;

pub use new::{find_new_pins, site_in};
pub use persons::persons_images;
pub use written::WrittenPins;

use super::group::Group;
use crate::survey::deployment::Deployment;

/// Whether two deployments take their pins in the same lines, as those of one object do.
pub fn share_homes(one: &Deployment, other: &Deployment) -> bool {
    one.path == other.path && one.pin_homes == other.pin_homes
}

/// The one version of the chart that the pins of this deployment serve. `None` if a range lets that
/// change with no commit, or if the deployments of its object have several.
fn only_version<'a>(group: &Group<'a>, position: usize) -> Option<&'a str> {
    let deployments = group.deployments;
    let version = deployments[position].exact_version()?;
    let mut of_object = deployments
        .iter()
        .filter(|other| other.chart.is_ok() && share_homes(other, &deployments[position]));
    of_object
        .all(|other| other.exact_version() == Some(version))
        .then_some(version)
}
