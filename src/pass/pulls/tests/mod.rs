//! Tests of the parts of `pulls` that do no I/O.
//!
//! `bench` stands in for a forge, on which `actions` tests what is done with each pull request,
//! `people` what closing one refuses, and `formats` what is stored.
//! `steps` tests the order of the writes.

mod actions;
mod bench;
mod formats;
mod people;
mod steps;

use crate::decide::Plan;
use crate::history::ObjectId;
use crate::testing::{plan, pod};

/// Policies under which every site goes by pull request.
const PROPOSE: &str = "[{name: prod, publish: pullRequest}]";

/// A plan whose only site has this image and this decision, and goes by pull request.
fn one_site(image: &str, decision: &str) -> Plan {
    plan(PROPOSE, &[("web.yaml", &pod(&[image]))], &[decision])
}

fn commit_id(digit: u8) -> ObjectId {
    digit.to_string().repeat(40).parse().unwrap()
}
