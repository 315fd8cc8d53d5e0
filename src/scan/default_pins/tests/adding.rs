//! Tests where new pins go, how they are written, and when they are refused.

use std::collections::HashSet;
use std::process::Command;

use super::*;

/// Checks that the pins add exactly the marked lines, keep their ids, and can be removed again.
#[track_caller]
fn assert_adds(pins: &[Site], expected: &str) {
    let (before, after) = without_and_with(expected);
    assert_eq!(apply(&before, pins).as_deref(), Ok(&*after));

    let ids: HashSet<_> = pins.iter().map(Site::id).collect();
    assert_eq!(ids.len(), pins.len());
    let mut written = pins_of(&after, &Upkeep::Remove);
    written.retain(|site| ids.contains(&site.id()));
    assert_eq!(written.len(), pins.len());
    assert_eq!(apply(&after, &written).as_deref(), Ok(&*before));
}

fn new_pin(site: &Site) -> &NewPin {
    match site.default_pin() {
        Some(DefaultPin::New(pin)) => pin,
        _ => panic!("not a new pin"),
    }
}

#[test]
fn a_release_takes_values_and_a_post_renderer() {
    let pins = [
        value_pin(release_values(), "image/tag"),
        value_pin(release_values(), "hook/image/sha"),
        selector("acme/web:1.4"),
        selector("acme/web:1.10"),
        selector("busybox"),
    ];
    let spec = r#"spec:
  values:
    hook:
      enabled: true
+      image: ADDED
+        sha: "¶" # tagpin: default=acme/web:1.4 chart=1.0.0
+    image: ADDED
+      TAG_PIN
+  postRenderers: ADDED
+    - kustomize: ADDED
+        images: ADDED
+          - {name: "acme/web:1.4", newTag: "1.4", digest: "§"} # tagpin: default=acme/web:1.4
+          - {name: "acme/web:1.10", newTag: "1.10", digest: "§"} # tagpin: default=acme/web:1.10
+          - {name: "busybox$", newTag: "latest", digest: "§"} # tagpin: default=busybox:latest
"#;
    assert_adds(&pins, &format!("{RELEASE}{spec}"));
}

#[test]
fn selectors_join_tagpins_own_post_renderer_only_if_that_is_the_last() {
    let own = r#"spec:
  postRenderers:
  - kustomize: ADDED
      images: ADDED
      - {name: "a:1", newTag: "1", digest: "§"} # tagpin: default=a:1
"#;
    let line = r#"+      - {name: "b:1", newTag: "1", digest: "§"} # tagpin: default=b:1"#;
    assert_adds(&[selector("b:1")], &format!("{RELEASE}{own}{line}\n"));
    let theirs = "  - kustomize:\n      images: []\n+  - kustomize: ADDED\n+      images: ADDED\n";
    let expected = format!("{RELEASE}{own}{theirs}{line}\n");
    assert_adds(&[selector("b:1")], &expected);
}

#[test]
fn each_source_of_an_application_takes_its_own_parameters() {
    let home = |source| PinHome::Parameters {
        owner: spec().under(&["sources"]).item(source),
        keys: &["helm", "parameters"],
    };
    let pins = [
        value_pin(home(0), "image/tag"),
        value_pin(home(1), "image/tag"),
        value_pin(home(1), "a.b,c/tag"),
    ];
    let spec = r#"spec:
  sources:
    - repoURL: one
+      helm: ADDED
+        parameters: ADDED
+          - {name: image.tag, value: "1.4@§"} # tagpin: default=acme/web:1.4 chart=1.0.0
    # The second.
    - helm:
        parameters:
          - name: x
            value: y
+          - {name: image.tag, value: "1.4@§"} # tagpin: default=acme/web:1.4 chart=1.0.0
+          - {name: 'a\.b\,c.tag', value: "1.4@§"} # tagpin: default=acme/web:1.4 chart=1.0.0
      repoURL: two
"#;
    assert_adds(&pins, &format!("{RELEASE}{spec}"));
}

#[test]
fn new_lines_fit_the_layout_of_a_values_file() {
    for expected in [
        "+image: ADDED\n+  TAG_PIN\n",
        "# Nothing yet.\n+image: ADDED\n+  TAG_PIN\n\n",
        "---\n+image: ADDED\n+  TAG_PIN\n",
        "a:\n    b: 1\n+image: ADDED\n+    TAG_PIN\n",
        "image: # theirs\n  # pullPolicy: Always\n+  TAG_PIN\n\n# About b.\nb: 1\n",
        "a:\n  b: 1\n  # c: 2\n+image: ADDED\n+  TAG_PIN\n# d:\n  # e: 3\n",
        "a: |+\n  text\n\n\n+image: ADDED\n+  TAG_PIN\n# The end.\n",
        "a: |\n  text\n  # more text\n+image: ADDED\n+  TAG_PIN\n\n",
        "a:\n- 1\n-\n+image: ADDED\n+  TAG_PIN\n...\n",
        "a: \"one\n  two\"\n+image: ADDED\n+  TAG_PIN\n---\nb: 1\n",
        "base: &base {x: 1}\nimage: &unused\n  <<: *base\n+  TAG_PIN\n",
        "a: 1\n+image: ADDED\n+  TAG_PIN\n# About b.\nb: |\n  no line end",
    ] {
        assert_adds(&[value_pin(values_file(), "image/tag")], expected);
    }
}

#[test]
fn values_in_a_literal_string_take_pins() {
    for values in [
        "|\n    a: 1\n+    image: ADDED\n+      TAG_PIN\n\n  other: 1\n",
        "|-\n    image:\n      a: |\n        x\n      b: 1\n+      TAG_PIN\n",
        "|+\n    a: 1\n+    image: ADDED\n+      TAG_PIN\n\n",
        "|\n+    image: ADDED\n+      TAG_PIN\n  other: 1\n",
        "|\n     # Nothing yet.\n+     image: ADDED\n+       TAG_PIN\n",
    ] {
        let pin = value_pin(release_values(), "image/tag");
        assert_adds(&[pin], &format!("{RELEASE}spec:\n  values: {values}"));
    }
}

#[test]
fn keys_that_yaml_would_misread_are_quoted() {
    let expected = "+\"on\": ADDED\n+  \"1.10\": ADDED\n+    \"a: b\": ADDED\n+      TAG_PIN\n";
    assert_adds(&[value_pin(values_file(), "on/1.10/a: b/tag")], expected);
}

#[test]
fn a_place_that_cannot_take_a_line_safely_is_refused() {
    use RefusalCause::*;
    let pin = value_pin(release_values(), "image/tag");
    for (text, line, cause) in [
        ("spec:\n  values: {}\n", 2, Flow),
        ("{\"spec\": {}}", 1, Flow),
        ("spec:\n  values: &v\n    a: 1\nb: *v\n", 2, Shared),
        ("a: &a\n  b: 1\nspec:\n  values: *a\n", 4, Shared),
        ("a: &a\n  values:\n    b: 1\nspec:\n  <<: *a\n", 4, Shared),
        ("spec:\n  values: >\n    a: 1\n", 2, StringStyle),
        ("spec:\n  values: 'a: 1'\n", 2, StringStyle),
        ("spec:\n  values: null\n", 2, NotA("map")),
        ("spec:\n  values:\n    image: web\n", 3, NotA("map")),
        ("spec:\n  values: |\n    a: b: c\n", 2, Unparsable),
        ("spec:\n  a: b: c\n", 2, Unparsable),
        ("spec:\n  a: 1\nsops: {mac: x}\n", 1, Signed),
        ("spec:\n  a: b\u{2028}c\n", 2, OddLineEnd),
        ("other: 1\n", 1, HomeMissing),
        (
            "spec:\n  values:\n    image:\n      tag:\n",
            4,
            KeyExists("tag".into()),
        ),
    ] {
        let path = PATH.into();
        let refusal = Refusal { path, line, cause };
        let checked = can_add(PATH, text.as_bytes(), new_pin(&pin));
        assert_eq!(checked, Err(refusal.clone()), "{text}");
        assert_eq!(apply(text, std::slice::from_ref(&pin)), Err(refusal.into()));
    }
    let refusal = can_add("a.json", b"{}", new_pin(&pin)).unwrap_err();
    assert_eq!(refusal.cause, Json);
}

#[test]
fn text_from_a_chart_cannot_leave_its_line() {
    let is_unsafe = |site: Site| {
        let cause = cause_of(apply("a: 1\n", &[site]));
        !cause.to_string().contains('\n') && matches!(cause, RefusalCause::UnsafeText { .. })
    };
    for key in [
        "a\nb: 1",
        "a\"",
        "a #",
        "tagpin: ignore",
        "${x}",
        "{{x}}",
        "<<",
        "",
        "é",
    ] {
        assert!(is_unsafe(value_pin(values_file(), key)), "{key}");
    }
    for version in ["1 pause", "1\n", "1,ignore", ""] {
        let mut spot = new_pin(&value_pin(values_file(), "tag")).spot.clone();
        spot.as_mut().unwrap().chart_version = version.into();
        assert!(is_unsafe(site_for("acme/web:1.4", values_file(), spot)));
    }
}

#[test]
fn two_pins_cannot_share_a_key_but_one_may_be_given_twice() {
    let tag = value_pin(values_file(), "tag");
    let twice = apply("", &[tag.clone(), tag.clone()]);
    assert_eq!(twice, Ok(filled("TAG_PIN\n")));
    let nested = value_pin(values_file(), "tag/sha");
    let cause = cause_of(apply("", &[tag, nested]));
    assert_eq!(cause, RefusalCause::Contested("tag".into()));
}

#[test]
fn the_key_of_an_earlier_pin_is_free_only_if_that_pin_is_removed() {
    let text = filled("image: ADDED\n  TAG_PIN\nb: 1\n");
    let pin = value_pin(values_file(), "image/tag");
    let taken = value_pin(values_file(), "b");
    let checks = [&pin, &taken].map(|one| can_add(PATH, text.as_bytes(), new_pin(one)));
    assert!(matches!(checks[..], [Ok(()), Err(_)]));

    let mut edits = vec![pin];
    assert_eq!(
        cause_of(apply(&text, &edits)),
        RefusalCause::KeyOfPin("tag".into())
    );
    edits.extend(pins_of(&text, &Upkeep::Remove));
    assert_eq!(
        apply(&text, &edits),
        Ok(filled("b: 1\nimage: ADDED\n  TAG_PIN\n"))
    );
}

#[test]
fn kustomize_pins_each_selected_tag_and_no_other() {
    let home = || PinHome::Images(Address::root(0));
    let pins = ["acme/web:1.10", "busybox"].map(|image| site_for(image, home(), None));
    let kustomization = apply("resources:\n- pod.yaml\n", &pins).unwrap();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: \
        [{image: 'acme/web:1.10'}, {image: 'acme/web:1.11'}, {image: busybox}]}}";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
    std::fs::write(folder.path().join("pod.yaml"), pod).unwrap();

    let mut command = Command::new("kustomize");
    let output = command.arg("build").arg(folder.path()).output().unwrap();
    let built = String::from_utf8(output.stdout).unwrap();
    for image in ["acme/web:1.10@§\n", "acme/web:1.11\n", "busybox:latest@§\n"] {
        assert!(built.contains(&filled(image)), "{image} in {built}");
    }
}
