//! What a pull request's description says, and that outside text cannot escape from it.

use proptest::prelude::*;
use serde_json::json;

use super::layout::footer;
use super::markdown::{code, prose, row};
use super::*;
use crate::decide::comparison::Comparison;
use crate::decide::comparison::tests::{details, of, of_indexes};
use crate::decide::{Plan, Verdict};
use crate::image::Pin;
use crate::report::commit;
use crate::scan::default_pins::Upkeep;
use crate::testing::{digest, plan, pod};

const POLICY: &str = "[{name: prod}]";
const AMPLE_ROOM: usize = 65_536;

/// The description of the plan's updates, if each image compares like this.
fn described(plan: &Plan, comparison: &Comparison, room: usize) -> String {
    let mut images = ImageUpdate::all(plan.entries());
    for image in &mut images {
        image.comparison = Some(comparison.clone());
    }
    describe(&images, room)
}

/// An update that runs as root, loses a platform and changes its environment.
fn risky() -> Comparison {
    let source = ("source", "https://github.com/acme/app");
    let old = details(
        json!({"User": "app", "Env": ["KEY=s3cret"]}),
        &[source, ("revision", "aaaaaaa")],
        "ab",
    );
    let new = details(
        json!({"Env": ["KEY=t0ken"]}),
        &[source, ("revision", "bbbbbbb"), ("version", "2.0")],
        "acd",
    );
    of_indexes(
        &[("linux/amd64", &old), ("linux/arm64", &old)],
        &[("linux/amd64", &new)],
    )
}

#[test]
fn one_image_is_shown_in_full_with_its_dangers_first() {
    let plan = plan(POLICY, &[("prod/web.yaml", &pod(&["app:1@a"]))], &["2@b"]);
    let pin = plan.entries()[0].decision.to.clone().unwrap();
    let reason = "has been in staging/** since 2026-01-02 03:04 UTC".into();
    let of_another_pin = Verdict {
        pin: Pin {
            digest: digest("c"),
            ..pin.clone()
        },
        gate: "minAge",
        passed: false,
        reason: "young".into(),
    };
    let mut entry = plan.entries()[0].clone();
    entry.decision.verdicts = vec![
        of_another_pin,
        Verdict {
            pin,
            gate: "promote",
            passed: true,
            reason,
        },
    ];
    let plan = plan.part(vec![entry]);
    let expected = "\
> [!WARNING]
> - `app:2` **now runs as root**.
> - `app:2` **is no longer built for** `linux/arm64`.

### `app:2`

This is a **major** update from `1`.

|  | Before | After |
|:--|:--|:--|
| Tag | `1` | `2` |
| Digest | `ca978112ca1b` | `3e23e8160039` |
| Version |  | `2.0` |
| Revision | `aaaaaaa` | `bbbbbbb` · [changes on github.com](https://github.com/acme/app/compare/aaaaaaa...bbbbbbb) |
| Compressed size | 2.0 MB | 3.0 MB (+1.0 MB) · 1 of 3 layers shared |
| **Platforms** |  | **lost** `linux/arm64` |
| **User** | `app` | _not set, so root_ |
| **Environment** |  | changed `KEY` |

**Goes to:** `Pod web` in `prod/web.yaml`

**Gates:** ✓ `promote` has been in `staging/**` since 2026-01-02 03:04 UTC

";
    assert_eq!(
        described(&plan, &risky(), AMPLE_ROOM),
        expected.to_owned() + &footer(1)
    );
}

#[test]
fn a_rebuild_and_a_failed_comparison_are_mentioned() {
    let plan = plan(POLICY, &[("web.yaml", &pod(&["app:1@a"]))], &["b"]);
    let same = details(json!({}), &[], "a");
    assert!(described(&plan, &of(&same, &same), AMPLE_ROOM).contains("Same content, rebuilt"));
    let unread = Comparison {
        gaps: vec!["ghcr.io answered 503".into()],
        ..Comparison::default()
    };
    assert!(
        described(&plan, &unread, AMPLE_ROOM).contains("**Not compared:** `ghcr.io` answered 503.")
    );
}

#[test]
fn as_room_shrinks_details_go_before_rows_and_warnings_stay() {
    let images: Vec<String> = (0..30).map(|number| format!("app-{number}:1@a")).collect();
    let images: Vec<&str> = images.iter().map(String::as_str).collect();
    let plan = plan(POLICY, &[("web.yaml", &pod(&images))], &["b"; 30]);
    let first_warning = "> [!WARNING]\n> - `app-0:1` **now runs as root**";

    for (room, expected_rows, expected_details, omits_something) in [
        (AMPLE_ROOM, 30..=30, 30..=30, false),
        (15_000, 30..=30, 1..=29, true),
        (2_000, 1..=29, 0..=0, true),
    ] {
        let text = described(&plan, &risky(), room);
        assert!(text.len() <= room, "{text}");
        assert!(text.starts_with(first_warning), "{text}");
        let rows = text.matches("\n| `app-").count();
        assert!(expected_rows.contains(&rows), "{text}");
        let details = text.matches("</details>").count();
        assert!(expected_details.contains(&details), "{text}");
        assert_eq!(text.contains("There is no room"), omits_something, "{text}");
    }
}

#[test]
fn among_many_the_dangerous_come_first_and_rebuilds_last() {
    let plan = plan(
        POLICY,
        &[("web.yaml", &pod(&["a:1@a", "b:1@a", "c:1@a"]))],
        &["b"; 3],
    );
    let old = details(json!({}), &[], "a");
    let new = details(json!({}), &[], "b");
    let comparisons = [of(&old, &old), of(&old, &new), risky()];
    let mut images = ImageUpdate::all(plan.entries());
    for (image, comparison) in images.iter_mut().zip(comparisons) {
        image.comparison = Some(comparison);
    }
    let text = describe(&images, AMPLE_ROOM);
    let names: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.get(..1))
        .collect();
    assert_eq!(names, ["c", "b", "a"]);
}

#[test]
fn outside_text_stays_inside_its_code_span_cell_and_line() {
    assert_eq!(code("a`b``c`"), "``` a`b``c` ```");
    assert_eq!(code("x\n/merge\u{202e}"), r"`x\n/merge\u{202e}`");
    assert_eq!(row(&[&code("a|b")]), "| `a\\|b` |\n");
    assert!(!code("<!-- tagpin:1 {} -->").contains("<!--"));
    for acting in ["#1", "!1", "@{557058:a}", "@<a>", "@\"ann\""] {
        assert!(!code(&format!("see {acting}")).contains(acting), "{acting}");
    }
    assert_eq!(
        prose("ask @all, see `a/b` or\n/merge www.x.example :tada: <b>"),
        "ask `@all`, see `a/b` or `/merge` `www.x.example` `:tada`: `<b>`"
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded(128))]

    #[test]
    fn no_text_escapes_from_code_or_overfills_a_notice(
        text in r"([`@<\[/|#\\ \n\r\x00é]|a|<!--){0,600}",
        room in 400..=NOTICE_ROOM,
    ) {
        let span = code(&text);
        let fence = &span[..span.len() - span.trim_start_matches('`').len()];
        let inside = span.strip_prefix(fence).unwrap().strip_suffix(fence).unwrap();
        prop_assert!(!inside.contains(fence));
        prop_assert!(!inside.ends_with('`'));
        prop_assert!(!inside.contains(['\n', '\r']));
        let reasons = (0..5).map(|number| format!("{number} {text}")).collect();
        for notice in [withdrawal_notice(&reasons, room), cannot_update_notice(&text, room)] {
            prop_assert!(notice.len() <= room);
            prop_assert_eq!(notice.lines().count(), 1);
            prop_assert!(!notice.contains("<!--"));
        }
    }
}

#[test]
fn a_pin_that_is_removed_or_renewed_is_not_compared_with_itself() {
    let values = format!(
        "image: # tagpin: added\n  tag: \"1@{}\" # tagpin: default=app:1 chart=1.0.0\n",
        digest("a")
    );
    let plan = plan(POLICY, &[("values.yaml", &values)], &["a"]);
    for (upkeep, title, words) in [
        (Upkeep::Remove, "Remove the pin of app:1", "pin removed"),
        (
            Upkeep::Renew("1.1.0".into()),
            "Renew the pin of app:1",
            "pin kept for chart",
        ),
    ] {
        let mut entry = plan.entries()[0].clone();
        entry.site = entry.site.with_upkeep(upkeep).into();
        assert_eq!(commit::subject(&[&entry]), title);
        let text = described(&plan.part(vec![entry]), &risky(), AMPLE_ROOM);
        assert!(text.contains(words), "{text}");
        assert!(
            !text.contains("Before") && text.contains("refuse"),
            "{text}"
        );
    }
}
