//! Rare spellings and neighbours, which an edit must leave working.

use super::{assert_pins, assert_pins_in_tag, survey};
use crate::image::{Digest, Pin};
use crate::scan::Subject;
use crate::scan::rewrite::{self, Edit};

#[test]
fn a_name_keeps_its_host_and_port_as_they_were_typed() {
    let tree = "
>>> kustomization.yaml
images:
  - {name: index.docker.io/acme/a, newTag: v1«→@sha256:<acme/a:v1>»}
  - {name: 'r.example:5000/b', newTag: v1«→@DIGEST»}
  - {name: c, newName: 'r.example:5000/c'}
";
    assert_pins(
        &tree.replace("DIGEST", Digest::of(b"r.example:5000/b:v1").as_str()),
        &["gives no tag"],
    );
}

#[test]
fn two_pinned_tags_of_one_image_each_get_their_own_digest() {
    assert_pins(
        ">>> Dockerfile\nFROM a:1@sha256:«<old>→<a:1>» AS one\nFROM a:1-slim@sha256:«<old>→<a:1-slim>»\n",
        &[],
    );
}

#[test]
fn a_placeholder_that_parses_as_maps_stays_beside_an_edit() {
    assert_pins(
        ">>> a.yaml\nname: {{ .Values.name }}\ncontainers: [{image: a:1«→@sha256:<a:1>»}]\n",
        &[],
    );
}

#[test]
fn a_pointer_to_a_large_file_is_no_site_and_no_problem() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:<old>\nsize 12\n";
    for path in [
        "values.yaml",
        "kustomization.yaml",
        "compose.yaml",
        "Dockerfile",
        "task.json",
    ] {
        assert_pins(&format!(">>> {path}\n{pointer}"), &[]);
    }
}

#[test]
fn a_blank_that_yaml_does_not_know_is_a_part_of_the_value() {
    for values in [
        "{name: a, tag: v1§, digest: ''}",
        "{name: a, tag: §v1}",
        "{name: a, tag: v1, digest: §}",
        "a:1§",
    ] {
        for blank in ["\u{a0}", "\u{3000}"] {
            assert_pins(
                &format!(
                    ">>> values.yaml\nimage: {}\nlast: 1\n",
                    values.replace('§', blank)
                ),
                &["failed"],
            );
        }
    }
}

#[test]
fn a_blank_that_yaml_does_not_know_is_reported_beside_a_key() {
    for (path, text) in [
        ("a.yaml", "containers:\n- image:§a:1"),
        ("a.yaml", "containers:\n- image§: a:1"),
        ("a.yaml", "containers:\n§ image: a:1"),
        ("a.yaml", "a: 1\ninitContainers§: [{image: a:1}]"),
        ("values.yaml", "a:\n  initImage:§a:1"),
    ] {
        for (blank, code) in [("\u{a0}", "U+00A0"), ("\u{200b}", "U+200B")] {
            assert_pins(
                &format!(">>> {path}\n{}\n", text.replace('§', blank)),
                &[&format!(":2 skipped: {code}")],
            );
        }
    }
    assert_pins(
        ">>> a.yaml\ntitle: une\u{a0}image\nnote: |\n  image\u{a0}: une photo\n",
        &[],
    );
}

#[test]
fn a_value_that_is_typed_as_no_string_is_left_alone() {
    for tag in ["!!int 1", "!!float 1.10", "!!bool true"] {
        assert_pins(
            &format!(">>> values.yaml\nimage:\n  repository: a\n  tag: {tag}\n"),
            &["skipped"],
        );
    }
}

#[test]
fn a_marker_that_does_nothing_does_not_block_an_edit_on_its_line() {
    assert_pins(
        ">>> Dockerfile\nARG #tagpin: A=a:1«→@sha256:<a:1>»\nFROM $A\n",
        &["is not understood"],
    );
    let pod = r#"containers: [{image: a:1«→@sha256:<a:1>»}] # {"$imagepolicy": "apps:a:digest"}"#;
    assert_pins(&format!(">>> pod.yaml\n{pod}\n"), &["a digest with no tag"]);
}

#[test]
fn a_marker_takes_no_anchor_alias_or_function_for_a_tag() {
    for value in [
        "&b",
        "*a",
        "!Ref Version",
        "!Ref 'Version'",
        "!!int 1",
        "!Version",
    ] {
        assert_pins(
            &format!(">>> a.yaml\nfirst: &a v1\nsecond: {value} # tagpin: image=a\n"),
            &["skipped"],
        );
    }
    assert_pins(
        ">>> a.yaml\nversion: !!str 1«→@sha256:<a:1>» # tagpin: image=a\n",
        &[],
    );
}

#[test]
fn a_tag_that_is_a_hash_is_no_digest_field() {
    let hash = "ab".repeat(32);
    let base =
        format!(">>> values.yaml\nimage: {{repository: a, tag: {hash}«→@sha256:<a:{hash}>»}}\n");
    assert_pins_in_tag(
        &format!("{base}>>> values-prod.yaml\nimage: {{tag: v1«→@sha256:<a:v1>»}}\n"),
        &[],
    );
}

#[test]
fn a_skipped_line_does_not_block_an_edit_below_it_however_lines_end_or_fold() {
    assert_pins(
        ">>> a.yaml\nimage:\r5«→@sha256:<a:5>» #tagpin:image=a\n{{",
        &[],
    );
    assert_pins(
        ">>> a.yaml\nimage: a:1\rb: b:1«→@sha256:<b:1>» # tagpin: track\r{{",
        &["a.yaml:1 skipped: this file"],
    );
    let folded = "kind: HelmChart\nspec:\n  valuesContent: >\n    [\n    image: a:1«→@sha256:<a:1>» # tagpin: track\n";
    assert_pins(
        &format!(">>> a.yaml\n{folded}"),
        &["the YAML in this string"],
    );
}

#[test]
fn a_marked_site_may_lie_within_a_value_that_is_skipped() {
    assert_pins(
        ">>> values.yml\nimage:\n repository: a\n  p«→@sha256:<s:p>»#tagpin:image=s\n",
        &["has no tag"],
    );
}

#[test]
fn a_container_with_no_tag_in_an_object_within_values_is_pinned() {
    let pod = "- kind: Pod\n  metadata: {name: x}\n  spec: {containers: [{image: b«→:latest@sha256:<b:latest>»}]}";
    assert_pins(&format!(">>> values.yaml\nextraDeploy:\n{pod}\n"), &[]);
}

#[test]
fn a_marked_bare_tag_under_image_is_still_a_tag_once_it_has_a_digest() {
    for tag in ["r", "2", "V1.2"] {
        assert_pins(
            &format!(">>> values.yaml\nimage: {tag}«→@sha256:<s:{tag}>» # tagpin: image=s\n"),
            &[],
        );
    }
}

#[test]
fn how_a_tag_ends_does_not_move_the_start_of_its_comment() {
    assert_pins(
        ">>> t\n\"\"w:1.\"#tagpin:\"#tagpin:track\n",
        &["is not understood"],
    );
}

#[test]
fn a_hash_under_a_key_that_needs_quotes_is_no_digest_for_an_override_to_replace() {
    let hash = "ab".repeat(32);
    for key in ["''", "s*"] {
        let odd = format!(">>> values.yaml\nimage: {{repository: a, {key}: {hash}}}\n");
        assert_pins_in_tag(
            &format!("{odd}>>> values-b.yaml\nimage:\n  tag: v2«→@sha256:<a:v2>»\n"),
            &["has no tag"],
        );
    }
}

#[test]
fn a_marker_on_any_line_of_a_continued_word_means_that_word() {
    assert_pins(
        ">>> Dockerfile\nCOPY --from=\\\nt:2 # tagpin: track\n",
        &["split across lines"],
    );
}

#[test]
fn a_marker_beside_what_may_be_a_name_means_the_tag_of_its_map() {
    assert_pins_in_tag(
        ">>> values.yaml\nname: a # tagpin: image=a\ntag: v1«→@sha256:<a:v1>»\n",
        &[],
    );
}

#[test]
fn a_container_that_another_format_claims_once_it_has_a_tag_is_pinned() {
    assert_pins(
        ">>> values.yaml\ncontainerDefinitions: [{name: a, image: t«→:latest@sha256:<t:latest>»}]\n",
        &[],
    );
    assert_pins(
        ">>> Pulumi.dev.yaml\nconfig:\n  containers: [{name: a, image: w«→:latest@sha256:<w:latest>»}]\n",
        &[],
    );
}

#[test]
fn a_name_with_no_room_for_a_pin_is_malformed() {
    assert_pins(
        &format!(">>> Dockerfile\nFROM {}.example/a\n", "a".repeat(1000)),
        &["far too long"],
    );
}

#[test]
fn no_key_is_added_to_a_map_in_which_another_parser_may_see_it() {
    let policy = ">>> .tagpin.yaml\n{version: 1, policies: [{name: a, digestField: sum}]}\n";
    let values = ">>> values.yaml\nl:\n  - tag: v3\n    repository: c\n\u{2028}    sum:\n";
    assert_pins(&format!("{policy}{values}"), &["cannot be inserted"]);
}

#[test]
fn an_edit_that_a_marker_puts_into_half_a_string_is_refused() {
    let text = "image:\n tag: \"\r2#tagpin:image=s\"";
    let survey = survey(&format!(">>> values.yml\n{text}"));
    let (site, _) = survey
        .sites
        .iter()
        .find(|(site, _)| matches!(site.subject, Subject::Image(_)))
        .unwrap();
    let to = Pin {
        tag: "2".parse().unwrap(),
        digest: Digest::of(b"new"),
    };
    let refused = rewrite::apply("values.yml", text.as_bytes(), &[Edit { site, to: &to }]);
    assert_eq!(
        refused,
        Err(rewrite::Error::Unverified {
            path: "values.yml".into()
        })
    );
}

#[test]
fn what_kubernetes_reads_against_the_rules_of_yaml_is_pinned() {
    assert_pins(
        "
>>> a.yaml
containers:
  - {command: [tar, xf, -, -C, /x], args: [-f, -], image: a:1«→@sha256:<a:1>»}
  - name: \"größe\"# größe
    args: [\"it\\'s \\\\'\"]#c
    script: |#c
      echo
    image: b:1«→@sha256:<b:1>»
---
\u{feff}kind: Pod
containers: [{image: c:1«→@sha256:<c:1>»}]
>>> b.yaml
args: [-]
image: \"\\q\"
",
        &["b.yaml problem"],
    );
}

#[test]
fn another_programs_template_in_a_string_excuses_no_mistake() {
    for string in [
        "|-\n      {{ .Data.x }}\n\n      key: {{ .y }}",
        "'down: {{ $labels.job }}'",
    ] {
        assert_pins(
            &format!(">>> a.yaml\nlist:\n  - note: {string}\n    image: a:1\n   slipped: 1\n"),
            &["problem"],
        );
    }
    assert_pins(
        ">>> a.yaml\nlist:\n  - note: |\n      x\n    {{- if .on }}\n    image: a:1\n",
        &["a template"],
    );
}

#[test]
fn settings_under_both_names_are_not_passed_over_in_silence() {
    assert_pins(
        ">>> .tagpin.yml\nversion: 1\n>>> .tagpin.yaml\nversion: 1\n>>> Dockerfile\nFROM a:1\n",
        &["merge the two files"],
    );
}
