//! Tests a tag that a person changed beside its old digest, where the correction needs a review.

use serde_json::json;

use super::PullSetup;
use crate::support::fake_forges::Kind;
use crate::support::world::deployment;

#[test]
fn an_edited_tag_fails_while_its_correction_waits_for_review() {
    let setup = PullSetup::new(Kind::GitHub, json!({}));
    let old = setup.registry.push("acme/app", "1.0.0", "old");
    let typed = setup.registry.push("acme/app", "1.0.1", "typed");
    for tag in ["1.0.0", "1.0.1"] {
        let text = deployment(&format!("ghcr.io/acme/app:{tag}@{old}"));
        setup.commit("web.yaml", &text);
    }
    for _ in 0..2 {
        let ran = setup.once().exits(1).says("1.0.0 still runs");
        assert_eq!(ran.says("merge pull request #").outcomes(), ["failed"]);
        let pull = setup.forge.open_pulls().remove(0);
        assert!(setup.manifest_in(&pull).contains(&typed));
    }
}
