//! Tests the edits of pins that are there already, and of the sites beside them.

use super::*;
use crate::scan::split::DigestTarget;

#[test]
fn a_new_digest_keeps_its_form_and_only_renewal_changes_the_version() {
    let keys = ["tag", "sha", "digest", "suffix", "reference"];
    let text = apply("", &keys.map(|key| value_pin(values_file(), key))).unwrap();
    let new = Digest::of(b"second");
    let kept = text.replace(digest().hex(), new.hex());
    let renewed = kept.replace("=1.0.0", "=2.0.0-rc.1");
    for (upkeep, expected) in [
        (Upkeep::Keep, kept),
        (Upkeep::Renew("2.0.0-rc.1".into()), renewed),
    ] {
        let edited = apply_digest(text.as_bytes(), &pins_of(&text, &upkeep), &new);
        assert_eq!(edited, Ok(expected.into_bytes()));
    }
}

#[test]
fn an_edit_that_does_not_fit_the_line_is_refused() {
    let text = filled("TAG_PIN\n");
    let unsafe_version = pins_of(&text, &Upkeep::Renew("2 ignore".into()));
    let cause = cause_of(apply(&text, &unsafe_version));
    assert!(matches!(cause, RefusalCause::UnsafeText { .. }));

    let kept = pins_of(&text, &Upkeep::Keep);
    let to = Pin {
        tag: "2".parse().unwrap(),
        digest: digest(),
    };
    let result = rewrite::apply(
        PATH,
        text.as_bytes(),
        &[Edit {
            site: &kept[0],
            to: &to,
        }],
    );
    assert!(matches!(result, Err(Error::Refused(_))));

    let removed = pins_of(&text, &Upkeep::Remove);
    for changed in [
        text.replace("=1.0.0", "=2.0.0"),
        text.replace("\"1.4", "\"1.5"),
    ] {
        assert!(matches!(
            apply(&changed, &removed),
            Err(Error::Stale { .. })
        ));
    }
    let result = apply(&text, &[kept, removed].concat());
    assert!(matches!(result, Err(Error::Conflict { .. })));
}

#[test]
fn a_removal_leaves_every_line_of_a_persons() {
    for expected in [
        "a: ADDED\n  theirs: 1\n+  image: ADDED\n+    TAG_PIN\n",
        "+image: ADDED\n  # Their note.\n+  TAG_PIN\nb: 1\n",
        "image: &theirs ADDED\n+  TAG_PIN\n",
        "list: ADDED\n- a: ADDED\n+    TAG_PIN\n  theirs: 1\n",
        "+a: ADDED\n+  emptied: ADDED\n+  TAG_PIN\nb: ADDED\n",
    ] {
        let (without, with) = without_and_with(expected);
        assert_eq!(apply(&with, &pins_of(&with, &Upkeep::Remove)), Ok(without));
    }
}

#[test]
fn a_key_is_inserted_beside_a_persons_tag_only_once_the_pin_has_left_it() {
    let pin = "  sha: \"¶\" # tagpin: default=acme/web:1.4 chart=1.0.0\n";
    let theirs = "  repository: acme/web\n  tag: '2'\n";
    for text in [
        format!("image:\n{theirs}{pin}"),
        format!("image:\n{pin}{theirs}"),
    ] {
        let text = filled(&text);
        let mut edits = sites_of(&text);
        edits.retain(|site| site.default_pin().is_none());
        edits[0].digest_target = Some(DigestTarget::Key("sha".into(), Form::Hex));
        assert_eq!(
            cause_of(apply(&text, &edits)),
            RefusalCause::KeyOfPin("sha".into())
        );

        edits.extend(pins_of(&text, &Upkeep::Remove));
        let expected = filled(&format!("image:\n{theirs}  sha: ¶\n"));
        assert_eq!(apply(&text, &edits), Ok(expected));
    }
}

#[test]
fn a_line_stays_the_persons_when_it_gets_a_digest_again() {
    let line = |tag: &str, comment: &str| {
        filled(&format!(
            "image:\n  repository: acme/web\n  tag: '{tag}'{comment}\n"
        ))
    };
    let marker = " # tagpin: default=acme/web:1.4 chart=1.0.0";
    for (before, after) in [
        (line("1.4", marker), line("1.4@§", "")),
        (line("1.5", marker), line("1.5@§", marker)),
    ] {
        let mut sites = sites_of(&before);
        sites[0].digest_target = Some(DigestTarget::Tag);
        assert_eq!(apply(&before, &sites), Ok(after));
    }
}
