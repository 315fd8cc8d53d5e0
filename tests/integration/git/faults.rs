//! Tests passes against a git server that resets connections, loses answers, fails or hangs.

use serde_json::json;

use super::GitSetup;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;

#[test]
fn a_passing_fault_at_any_step_costs_no_pass_and_makes_no_second_commit() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    for ask in [Ask::List, Ask::Download, Ask::Push] {
        for fault in [
            Fault::Reset,
            Fault::LoseAnswer,
            Fault::Status(502, String::new()),
        ] {
            let commits = remote.commits();
            let case = format!("{ask:?} {fault:?}");
            remote.fail(ask, 1, fault);
            let config = setup.config(json!({"url": remote.url}));
            setup.release_and_expect_pin(&config, &remote, &case);
            assert_eq!(remote.commits(), commits + 1, "{case}");
        }
    }
}

#[test]
fn a_lasting_fault_is_tried_three_times_and_reported() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    remote.fail(
        Ask::Push,
        usize::MAX,
        Fault::Status(503, "down for repairs".into()),
    );
    let config = setup.config(json!({"url": remote.url}));
    setup.world.once(&config).exits(1).says("down for repairs");
    assert_eq!(remote.pushes(), 3);
    assert_eq!(remote.commits(), 1);
}

#[test]
fn a_process_killed_at_any_step_leaves_a_cache_that_works() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let config = setup.config(json!({"url": remote.url}));
    for (ask, fault) in [
        (Ask::List, Fault::Drip),
        (Ask::Download, Fault::Hang),
        (Ask::Push, Fault::Hang),
    ] {
        let asked = remote.count(ask);
        let case = format!("{ask:?}");
        remote.commit(&[("notes.txt", &case)]);
        setup.release(&case);
        remote.fail(ask, 1, fault);
        let stuck = setup.world.start(&["run", "--once", "--config", &config]);
        until("the request is stuck", || remote.count(ask) > asked);
        drop(stuck);
        setup.release_and_expect_pin(&config, &remote, &case);
    }
}
