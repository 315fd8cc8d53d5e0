//! Which sites a closed pull request binds, what a stopped withdrawal leaves, and how `maxChanges`
//! bounds the first pins that a person is asked to review.

use std::num::NonZeroUsize;

use super::bench::Bench;
use super::{PROPOSE, one_site};
use crate::outside::forge::State;
use crate::testing::{plan, pod};

const REFUSED: [&str; 1] = ["refused by closing pull request #1"];
const PUSH: &str = "[{name: all}]";
const STAGING: &str = "[{name: staging, publish: pullRequest}]";

/// A bench on which a person has closed the pull request that takes `image` to `b`.
fn with_closed_pull(image: &str) -> Bench {
    let mut bench = Bench::default();
    bench.pass(one_site(image, "b"));
    bench.pull(1).state = State::Closed;
    bench
}

#[test]
fn a_refused_update_binds_every_file_and_every_way_of_publishing() {
    let mut bench = with_closed_pull("app:stable@a");
    let file = pod(&["app:stable@c"]);
    for policies in [PROPOSE, STAGING, PUSH] {
        let other_file = plan(policies, &[("other.yaml", &file)], &["b"]);
        assert_eq!(bench.pass(other_file), REFUSED, "{policies}");
    }
}

#[test]
fn a_first_pin_or_an_older_marker_binds_its_own_site_through_a_rename_and_no_other() {
    for image in ["app:stable", "app:stable@a"] {
        let mut bench = with_closed_pull(image);
        bench.replace_in_body(1, "\"updates\"", "\"unknown\"");
        let file = pod(&[image]);
        for policies in [PROPOSE, STAGING, PUSH] {
            for path in ["web.yaml", "renamed.yaml"] {
                let same_site = plan(policies, &[(path, &file)], &["b"]);
                assert_eq!(bench.pass(same_site), REFUSED, "{policies} {path}");
            }
        }
        let files = [("staging.yaml", &*file), ("web.yaml", &file)];
        let twin = plan(STAGING, &files, &["b", "skipped"]);
        assert_eq!(bench.pass(twin), ["open #2 with [0]"]);
    }
}

#[test]
fn a_refusal_ends_when_a_person_writes_that_digest_where_it_was_refused() {
    let mut bench = with_closed_pull("app:stable@a");
    let old = pod(&["app:stable@a"]);
    let by_hand = pod(&["app:stable@b"]);
    let elsewhere = [("a.yaml", &*by_hand), ("web.yaml", &old)];
    assert_eq!(
        bench.pass(plan(PROPOSE, &elsewhere, &["current", "b"])),
        REFUSED
    );
    let in_place = [("a.yaml", &*old), ("web.yaml", &by_hand)];
    assert_eq!(
        bench.pass(plan(PROPOSE, &in_place, &["b", "current"])),
        ["open #2 with [0]"]
    );
}

#[test]
fn a_withdrawal_that_stopped_is_finished_and_the_next_one_takes_another_branch() {
    for state in [State::Open, State::Closed] {
        let mut bench = Bench::default();
        bench.notices_deletion_late = true;
        bench.pass(one_site("app:stable@a", "b"));
        bench.pass(one_site("app:stable@a", "current"));
        bench.branches.clear();
        bench.pull(1).state = state;
        let lines = bench.pass(one_site("app:stable@a", "b"));
        assert_eq!(lines.last().unwrap(), "open #2 with [0]");
        assert_eq!(bench.pull(1).state, State::Closed);
        assert!(bench.pull(2).branch.ends_with(".2"));
    }
}

#[test]
fn max_changes_bounds_first_pins_by_image_and_keeps_those_that_are_proposed() {
    let file = pod(&["a:1", "b:1", "c:1", "b:1", "d:1"]);
    let plan = |decisions| plan(PROPOSE, &[("all.yaml", &file)], decisions);
    let held = "maxChanges allows first pins of 2 images in a pull request";
    let mut bench = Bench::default();
    bench.max_changes = NonZeroUsize::new(2);
    assert_eq!(
        bench.pass(plan(&["failed", "x", "x", "x", "x"])),
        ["open #1 with [1, 2, 3]".into(), format!("hold [4]: {held}")]
    );
    assert_eq!(
        bench.pass(plan(&["x", "x", "y", "x", "failed"])),
        ["keep #1 with [1, 2, 3]".into(), format!("hold [0]: {held}")]
    );
    assert_eq!(
        bench.pass(plan(&["x", "x", "failed", "x", "failed"])),
        ["keep #1 with [1, 2, 3]".into(), format!("hold [0]: {held}")]
    );
}
