//! `tagpin drift` finds where a cluster runs something other than what git says.
//!
//! `command` does the input and output. It has `pods` list what the cluster runs, and `pins` index
//! what the checkout pins, with the help of `rendered`, `image_pins` and `container_names`.
//! `judge` compares the two for one container, and asks `digests` whether two digests are the same
//! image. `report` prints the findings.

mod command;
mod container_names;
mod digests;
mod image_pins;
mod judge;
mod pins;
mod pods;
mod rendered;
mod report;
#[cfg(test)]
mod tests;

pub(super) use command::{Args, run};
