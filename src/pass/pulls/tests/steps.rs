use super::id;
use crate::pass::pulls::marker::{Body, Record};
use crate::pass::pulls::steps::Step::*;
use crate::pass::pulls::steps::{Aim, Content, steps};

/// A pull request, and an aim that it meets.
fn settled(auto_merge: bool) -> (Body, Aim) {
    let (shown, gates, requested) = (
        String::from("edits"),
        String::from("verdicts"),
        Some(String::from("labels")),
    );
    let content = Content {
        head: Some(id(1)),
        shown: shown.clone(),
        gates: gates.clone(),
        has_all_verdicts: true,
        requested: requested.clone(),
        knows_more: false,
    };
    let record = Record {
        shown,
        gates,
        requested,
        auto_merge,
        armed: auto_merge.then(|| id(1)),
        ..Record::default()
    };
    (
        Body {
            record,
            ..Body::default()
        },
        Aim {
            content: Some(content),
            notice: None,
            auto_merge,
        },
    )
}

fn after(
    auto_merge: bool,
    change: impl FnOnce(&mut Record, &mut Content),
) -> Vec<super::super::steps::Step> {
    let (mut body, mut aim) = settled(auto_merge);
    change(&mut body.record, aim.content.as_mut().unwrap());
    steps(Some(&body), &aim)
}

#[test]
fn with_nothing_new_nothing_is_written() {
    assert_eq!(after(false, |_, _| {}), []);
    assert_eq!(after(true, |_, _| {}), []);
    assert_eq!(
        after(true, |_, content| (
            content.gates,
            content.has_all_verdicts
        ) = ("lost".into(), false)),
        []
    );
}

#[test]
fn each_part_is_compared_alone_so_that_a_crash_anywhere_heals() {
    assert_eq!(steps(None, &settled(false).1), [Describe, Request, Save]);
    assert_eq!(after(false, |_, content| content.head = None), [Push, Save]);
    assert_eq!(
        after(false, |record, _| record.shown = "older".into()),
        [Describe, Save]
    );
    assert_eq!(
        after(false, |record, _| record.gates = "older".into()),
        [Describe, Save]
    );
    assert_eq!(
        after(false, |_, content| content.knows_more = true),
        [Describe, Save]
    );
    assert_eq!(
        after(false, |record, _| record.requested = None),
        [Request, Save]
    );
    assert_eq!(after(false, |record, _| record.withdrawn = true), [Save]);
    assert_eq!(after(true, |record, _| record.armed = None), [Arm, Save]);
}

#[test]
fn auto_merge_is_recorded_before_it_is_armed_and_disarmed_before_a_push() {
    assert_eq!(
        after(true, |record, _| (record.auto_merge, record.armed) =
            (false, None)),
        [Save, Arm, Save]
    );
    assert_eq!(
        after(true, |_, content| content.head = None),
        [Disarm, Push, Arm, Save]
    );
    assert_eq!(
        after(false, |_, new| (new.head, new.shown) =
            (None, "newer".into())),
        [Disarm, Push, Describe, Save]
    );
    assert_eq!(
        steps(Some(&settled(true).0), &Aim::default()),
        [Disarm, Save]
    );
}

#[test]
fn a_notice_is_written_once_and_removed_when_it_no_longer_holds() {
    let (mut body, aim) = settled(false);
    let stuck = Aim {
        notice: Some("stuck".into()),
        ..Aim::default()
    };
    assert_eq!(steps(Some(&body), &stuck), [Save]);
    body.notice.clone_from(&stuck.notice);
    assert_eq!(steps(Some(&body), &stuck), []);
    assert_eq!(steps(Some(&body), &aim), [Save]);
}
