//! The order `newest`, which needs the build time of every tag from the registry.

use chrono::DateTime;

use super::{better, listed, name, rule, tag};
use crate::decide::tags::candidates;
use crate::decide::{Answer, Fact, Facts, Question};
use crate::image::{Details, Digest, Variant, Variants};
use crate::testing::outage;

const NEWEST: &str = "newest: created, pattern: '^[a-f]{3}$'";

/// The digest that repeats the tag's first letter.
fn digest_of(text: &str) -> Digest {
    format!("sha256:{}", text[..1].repeat(64)).parse().unwrap()
}

fn answer_tag(facts: &mut Facts, text: &str, digest: Fact<Digest>) {
    facts.learn(Question::Digest(name(), tag(text)), Answer::Digest(digest));
}

/// Adds an image with this tag, which was built so many seconds after 1970 or states no time.
fn publish(facts: &mut Facts, text: &str, built_at: Option<i64>) {
    let digest = digest_of(text);
    let variants = Variants {
        images: vec![Variant {
            platform: "linux/amd64".into(),
            digest: digest.clone(),
        }],
        ..Variants::default()
    };
    let details = Details {
        created: built_at.and_then(DateTime::from_timestamp_secs),
        ..Details::default()
    };
    answer_tag(facts, text, Fact::Known(digest.clone()));
    facts.learn(
        Question::Variants(name(), digest.clone()),
        Answer::Variants(Fact::Known(variants.into())),
    );
    facts.learn(
        Question::Details(name(), digest),
        Answer::Details(Fact::Known(details.into())),
    );
}

#[test]
fn newest_waits_for_every_build_time_and_protects_a_tag_that_is_gone() {
    let mut facts = listed("aaa bbb ccc ddd latest");
    let missing = candidates(&rule(NEWEST), &name(), &tag("ccc"), &facts).unwrap_err();
    let questions = ["aaa", "bbb", "ccc", "ddd"].map(|text| Question::Digest(name(), tag(text)));
    assert_eq!(missing.0, questions);

    publish(&mut facts, "aaa", Some(9));
    publish(&mut facts, "bbb", Some(1));
    publish(&mut facts, "ccc", Some(5));
    publish(&mut facts, "ddd", None);
    answer_tag(&mut facts, "ddd", Fact::Unknown(outage("timed out")));
    assert_eq!(
        candidates(&rule(NEWEST), &name(), &tag("ccc"), &facts),
        Ok(Fact::Unknown(outage("timed out")))
    );

    answer_tag(&mut facts, "ddd", Fact::Known(digest_of("ddd")));
    answer_tag(&mut facts, "eee", Fact::Absent);
    assert_eq!(better(NEWEST, "ccc", &facts), "aaa");
    assert_eq!(better(NEWEST, "latest", &facts), "aaa ccc bbb");
    assert_eq!(better(NEWEST, "eee", &facts), "");
    let with_downgrades = format!("{NEWEST}, allowDowngrade: true");
    assert_eq!(better(&with_downgrades, "eee", &facts), "aaa ccc bbb");
}
