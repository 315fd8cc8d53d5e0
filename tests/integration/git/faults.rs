//! A server that misbehaves.

use serde_json::json;

use super::Lab;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;

#[test]
fn a_passing_fault_at_any_step_costs_no_pass_and_makes_no_second_commit() {
    let lab = Lab::new();
    let remote = lab.remote();
    for ask in [Ask::List, Ask::Download, Ask::Push] {
        for fault in [
            Fault::Reset,
            Fault::LoseAnswer,
            Fault::Status(502, String::new()),
        ] {
            let (commits, case) = (remote.commits(), format!("{ask:?} {fault:?}"));
            remote.fail(ask, 1, fault);
            lab.follows(&lab.config(json!({"url": remote.url})), &remote, &case);
            assert_eq!(remote.commits(), commits + 1, "{case}");
        }
    }
}

#[test]
fn a_lasting_fault_is_tried_three_times_and_reported() {
    let lab = Lab::new();
    let remote = lab.remote();
    remote.fail(
        Ask::Push,
        usize::MAX,
        Fault::Status(503, "down for repairs".into()),
    );
    lab.world
        .once(&lab.config(json!({"url": remote.url})))
        .exits(1)
        .says("down for repairs");
    assert_eq!((remote.pushes(), remote.commits()), (3, 1));
}

#[test]
fn a_process_killed_at_any_step_leaves_a_cache_that_works() {
    let lab = Lab::new();
    let remote = lab.remote();
    let config = lab.config(json!({"url": remote.url}));
    for (ask, fault) in [
        (Ask::List, Fault::Drip),
        (Ask::Download, Fault::Hang),
        (Ask::Push, Fault::Hang),
    ] {
        let (asked, case) = (remote.count(ask), format!("{ask:?}"));
        remote.commit(&[("notes.txt", &case)]);
        lab.release(&case);
        remote.fail(ask, 1, fault);
        let stuck = lab.world.start(&["run", "--once", "--config", &config]);
        until("the request is stuck", || remote.count(ask) > asked);
        drop(stuck);
        lab.follows(&config, &remote, &case);
    }
}
