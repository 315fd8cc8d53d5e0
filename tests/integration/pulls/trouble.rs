//! Tests on every forge that crashes, rate limits and long lists do no harm.

use serde_json::json;

use super::contract::{on_every_forge, run_until_auto_merge_is_on};
use super::{PullSetup, pinned};
use crate::support::fake_forges::{Fault, Kind, STRANGER};
use crate::support::process::until;

on_every_forge! {
    a_crash_before_or_after_any_write_heals,
    a_short_rate_limit_is_waited_out_and_a_long_one_ends_the_asking,
    a_refusal_is_found_on_a_later_page,
    a_daemon_notices_what_people_do_between_its_listings,
}

/// Runs a pass, and kills it at this moment of its writes. Returns false if it ends before then.
fn crash_at(setup: &PullSetup, moment: usize) -> bool {
    let front = setup.forge.front();
    front.freeze_after(Some(moment));
    let config = setup.world.config(setup.settings.clone());
    let mut pass = setup.world.start(&["run", "--once", "--config", &config]);
    until("the pass ends or waits for a write", || {
        front.has_frozen() || pass.has_ended()
    });
    drop(pass);
    let has_crashed = front.has_frozen();
    front.freeze_after(None);
    has_crashed
}

/// Each round opens, updates and withdraws a pull request, and crashes one moment later in each.
fn a_crash_before_or_after_any_write_heals(kind: Kind) {
    let labels = Vec::from_iter(kind.has_labels().then_some("images"));
    let auto_merge = kind != Kind::BitbucketCloud;
    let reviewer = kind.reviewers()[0];
    let options = json!({"labels": labels, "reviewers": [reviewer], "autoMerge": auto_merge});
    let setup = PullSetup::new(kind, options);
    setup.forge.require_check();

    let mut crashes = 0;
    for moment in 0.. {
        let crashes_before = crashes;
        for build in ["b", "c"] {
            let digest = setup.push_image(build);
            crashes += usize::from(crash_at(&setup, moment));
            if auto_merge {
                run_until_auto_merge_is_on(&setup);
            } else {
                setup.once().exits(0);
            }
            let open = setup.forge.open_pulls();
            assert_eq!(open.len(), 1, "moment {moment}");
            assert_eq!(setup.manifest_in(&open[0]), pinned(&digest));
            assert!(open[0].body.contains(&digest), "moment {moment}");
            assert_eq!(open[0].labels, labels, "moment {moment}");
            assert_eq!(open[0].reviewers, [STRANGER], "moment {moment}");
        }
        setup.push_image("a");
        crashes += usize::from(crash_at(&setup, moment));
        setup.once().exits(0);
        assert_eq!(setup.forge.open_pulls(), [], "moment {moment}");
        assert_eq!(setup.forge.pulls().len(), moment + 1);
        if crashes == crashes_before {
            break;
        }
    }
    assert!(crashes >= 10, "{crashes}");
}

fn a_short_rate_limit_is_waited_out_and_a_long_one_ends_the_asking(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    setup.push_image("b");
    let front = setup.forge.front();
    let any_request = " ";
    front.fail(any_request, 99, Fault::RateLimit(600));
    setup.once().exits(1).says("rate limit");
    assert_eq!(front.count(any_request), 1);

    front.fail(any_request, 0, Fault::RateLimit(600));
    front.fail("POST ", 1, Fault::RateLimit(1));
    setup.run_expecting_one_pull();
}

fn a_refusal_is_found_on_a_later_page(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let more_than_a_page = if kind == Kind::Gitea { 51 } else { 101 };
    // Bitbucket Cloud is asked for the oldest first.
    if kind == Kind::BitbucketCloud {
        setup.forge.add_closed(more_than_a_page);
    }
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.close(pull.number);
    setup.forge.add_closed(more_than_a_page);
    assert_eq!(setup.run_expecting_no_write().outcomes(), ["held"]);
}

/// A daemon's later listings ask only for what has changed, and each forge does that in its own way.
fn a_daemon_notices_what_people_do_between_its_listings(kind: Kind) {
    let mut setup = PullSetup::new(kind, json!({}));
    setup.settings["repositories"][0]["schedule"] = "1s".into();
    let config = setup.world.config(setup.settings.clone());
    let _daemon = setup.world.start(&["run", "--config", &config]);
    let propose = |build: &str| {
        let digest = setup.push_image(build);
        until(build, || {
            let open = setup.forge.open_pulls();
            open.iter().any(|pull| pull.body.contains(&digest))
        });
        setup.forge.open_pulls().remove(0)
    };
    let refused = propose("b");
    setup.forge.close(refused.number);
    let merged = propose("c");
    setup.forge.merge(merged.number);
    let last = propose("d");
    assert_eq!([refused.number, merged.number, last.number], [1, 2, 3]);
}
