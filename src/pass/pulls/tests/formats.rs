//! What later releases must read as this one wrote it, and what outside text does to it.

use proptest::prelude::*;

use super::*;
use crate::pass::pulls::marker::Body;

/// Never change this file: pull requests with such a body are out there.
const VERSION_1: &str = include_str!("body-v1.md");
const VERSION_1_BRANCH: &str = "tagpin/main/app-stable-3b45c36212";

#[test]
fn a_pull_request_of_version_1_is_still_found_kept_and_refused() {
    let plan =
        |path, policies, decision| plan(policies, &[(path, &pod(&["app:stable@a"]))], &[decision]);
    let mut bench = Bench::default();
    bench.pass(plan("web.yaml", PROPOSE, "b"));
    assert_eq!(bench.pulls[0].branch, VERSION_1_BRANCH);
    bench.pull(1).body = VERSION_1.into();
    assert_eq!(
        bench.pass(plan("web.yaml", PROPOSE, "failed")),
        ["keep #1 with [0]"]
    );
    (bench.pull(1).body, bench.pull(1).state) = (VERSION_1.into(), State::Closed);
    let regrouped = "[{name: other, publish: pullRequest}]";
    assert_eq!(
        bench.pass(plan("web.yaml", regrouped, "b")),
        ["refused by closing pull request #1"]
    );
}

#[test]
fn a_body_of_version_1_is_read_whole_and_written_back_the_same() {
    let body = Body::parse(VERSION_1);
    assert!(body.notice.is_some() && !body.unreadable && body.record.auto_merge);
    assert_eq!(
        (&*body.tail, body.record.armed, body.record.unread),
        ("A reviewer's note.", Some(id(1)), 1)
    );
    assert_eq!(body.joined(), VERSION_1.trim_end());
}

#[test]
fn the_seal_of_version_1_is_still_made() {
    assert_eq!(
        branch::seal(id(1), [("web.yaml", b"text".as_slice())]),
        format!("Tagpin-Base: {} 5153422b185ee535", id(1))
    );
}

#[test]
fn only_a_marker_that_starts_a_line_counts() {
    let body = Body::parse("text <!-- tagpin:1 {\"withdrawn\":true} -->");
    assert_eq!((body.record, body.unreadable), (Default::default(), false));
    assert!(Body::parse("<!-- tagpin:1 {\"pins\":").unreadable);
}

proptest! {
    #![proptest_config(crate::testing::seeded(64))]

    #[test]
    fn any_directory_gives_a_valid_branch_of_its_own_and_a_plain_title(name in r"[a-zA-Zé @#.~^:*\[{`<-]{1,90}(\.lock)?") {
        let policies = "[{name: p, publish: pullRequest, pullRequest: {group: directory}}]";
        let (file, paths) = (pod(&["app:1@a"]), [format!("{name}/a.yaml"), format!("{name}_/a.yaml")]);
        let plan = plan(policies, &[(&paths[0], &file), (&paths[1], &file)], &["b", "b"]);
        let [first, second] = [0, 1].map(|index| Group::of(&plan.entries()[index]));
        prop_assert_ne!(&first, &second);
        let plain = regex::Regex::new(r"^[a-z0-9]+(-[a-z0-9]+)+(\.2)?$").unwrap();
        for branch in first.branches("release/1.x").take(2) {
            let last = branch.strip_prefix("tagpin/release/1.x/").unwrap();
            prop_assert!(plain.is_match(last), "{branch}");
            prop_assert_eq!(Group::of_branch("release/1.x", &branch), Some(first.clone()));
            prop_assert_eq!(Group::of_branch("release", &branch), None);
        }
        prop_assert!(!group::title(&[&plan.entries()[0]]).contains(['@', '#', '`', '<', '[']), "the title has markup");
    }
}
