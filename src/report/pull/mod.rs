//! The text of a pull request, in Markdown.
//!
//! `layout` arranges the description within the room that the forge allows. Each updated `image`
//! has a `summary` for the table of all images, and `details` that include a `comparison_table`.
//! A `chart` has other details, on what its upgrade changes in the cluster.
//! `versions` names the size of an update, and `release_notes` quotes the publisher.
//! `packages` lists what changed in the images' SBOMs.
//! `notice` has the lines that tagpin puts above the description, and `markdown` quotes all text
//! that comes from outside. `dialect` rewrites the result for a forge that shows no HTML.

mod chart;
mod comparison_table;
mod details;
mod dialect;
mod image;
mod layout;
mod markdown;
mod notice;
mod packages;
mod release_notes;
mod summary;
#[cfg(test)]
mod tests;
mod versions;

pub use dialect::for_forge;
pub use image::ImageUpdate;
pub use layout::describe;
pub use notice::{
    NOTICE_ROOM, NOTICE_START, approved_notice, cannot_update_notice, withdrawal_notice,
};
pub use release_notes::{ReleaseNotes, quoted_earlier};
