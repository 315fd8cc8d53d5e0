//! Image maps in Helm values: how they are named, and where they take a digest.

use super::{IN_TAG, assert_edits, assert_pins};

/// The start of a tree whose image maps take a first digest under the key `digest`.
const IN_KEY: &str =
    ">>> .tagpin.yaml\n{version: 1, policies: [{name: all, digestField: digest}]}\n";

#[test]
fn a_digest_keeps_its_field_and_form() {
    assert_pins(
        r#"
>>> .tagpin.yaml
{version: 1, policies: [{name: only-for-first-digests, digestField: other}]}
>>> values.yaml
a: {image: {repository: a, tag: "1@sha256:«<old>→<a:1>»", digest: ""}}
b: {image: {repository: b, tag: 1.10, digest: sha256:«<old>→<b:1.10>»}}
c: {image: {repository: c, tag: v1, sha: '«<old>→<c:v1>»'}}
d: {image: {repository: d, tag: v1, sha: sha256:«<old>→<d:v1>», digest: ""}}
e: {image: {repository: e, tag: v1, digest: "@sha256:«<old>→<e:v1>»"}}
f: {image: {repository: f, tag: v1@sha256:«<old>→<f:v1>», digest: sha256:<f:v1>}}
g: {image: {repository: ingress-nginx/controller, tag: v1, digest: sha256:«<old>→<ingress-nginx/controller:v1>», digestChroot: sha256:<old>}}
"#,
        &[],
    );
}

#[test]
fn an_empty_digest_key_is_filled_however_it_is_empty() {
    for (empty, filled) in [
        ("", " D"),
        (" ~", " D"),
        (" null", " D"),
        (" ''", " 'D'"),
        ("  # later", " D  # later"),
    ] {
        let filled = filled.replace('D', "sha256:<a:v1>");
        assert_pins(
            &format!(
                "{IN_KEY}>>> a-values.yml\nimage:\n  digest:«{empty}→{filled}»\n  name: a\n  tag: v1\n"
            ),
            &[],
        );
    }
    assert_pins(
        r#">>> .tagpin.yaml
{version: 1, policies: [{name: a, digestField: digest}, {name: b, images: [b], digestField: tag}]}
>>> a.json
{"kind": "HelmRelease", "spec": {"values": {
	"image": {"repository": "a", "tag": "v1", "digest": «null→"sha256:<a:v1>"»},
	"db": {"image": {"repository": "b", "tag": «7→"7@sha256:<b:7>"»}}}}}"#,
        &[],
    );
}

#[test]
fn a_policy_names_the_field_which_is_inserted_if_absent() {
    assert_pins(
        r#"
>>> .tagpin.yaml
version: 1
policies:
  - {name: all, digestField: sha}
  - {name: whole, images: [b], digestPrefix: true}
  - {name: own-key, images: [c], digestField: checksum}
  - {name: appended, images: [d], digestField: tag}
>>> app.yaml
kind: Application
spec:
  source:
    helm:
      values: |
        image:
          repository: a
          tag: v1«→
          sha: <a:v1>»
      parameters:
        - {name: db.image.repository, value: a}
        - {name: db.image.tag, value: v1}
>>> values.yaml
b: {image: {repository: b, tag: v1«→, sha: sha256:<b:v1>», pullPolicy: Always}}
c: {image: {repository: c, tag: v1«→, checksum: sha256:<c:v1>»}}
d: {image: {repository: d, tag: v1«→@sha256:<d:v1>», sha: ""}}
taken: {image: {repository: a, tag: v1, sha: 1a2b3c4}}
images:
  - tag: v1   # größe«→
    sha: <a:v1>»
    repository: a
  - repository: a
    tag: v2«→
    sha: <a:v2>»
"#,
        &[
            "app.yaml:11 skipped: `sha` cannot be inserted",
            "`sha` holds something else",
        ],
    );
}

#[test]
fn the_name_is_joined_from_its_parts() {
    assert_pins(
        "
>>> .tagpin.yaml
version: 1
policies:
  - {name: all, digestField: tag}
  - {name: hidden, images: [team/x], resolveAs: r.example/team/x}
  - {name: by-full-name, images: [r.example/team/x], digestField: digest}
>>> a.values.yaml
a: {image: {registry: quay.io/, repository: a, tag: v1«→@sha256:<quay.io/a:v1>»}}
b: {repository: acme/b, name: worker, tag: v1«→@sha256:<acme/b:v1>»}
c: {initImage: {registry: quay.io, name: c, tag: v1«→@sha256:<quay.io/c:v1>»}}
d: {registry: quay.io, image: d:v1«→@sha256:<quay.io/d:v1>»}
e: {containers: [{image: e, tag: v1«→@sha256:<e:v1>»}, {image: f«→:latest@sha256:<f:latest>»}]}
x: {image: {repository: team/x, tag: v1«→, digest: sha256:<r.example/team/x:v1>»}}
joined: {image: {repository: quay.io/acme, name: g, tag: v1}}
twice: {image: {registry: docker.io, repository: quay.io/h, tag: v1}}
suffixed: {image: {repository: i, tag: v1, distroless: true}}
>>> values/global.yaml
global: {imageRegistry: m.example}
image: {registry: docker.io, repository: acme/a, tag: v1«→@sha256:<m.example/acme/a:v1>»}
initImage: busybox:1«→@sha256:<busybox:1>»
",
        &["`name` may be a part", "resolveAs", "`distroless`"],
    );
}

#[test]
fn look_alikes_are_no_sites_and_the_rest_say_why() {
    assert_pins(
        r#"
>>> config.yaml
image: {repository: a, tag: v1}
>>> values.yaml
git: {repository: acme/app, tag: v1}
code: {repository: acme/app, tag: v1, branch: main}
remote: {repository: "git@example.com:acme/app.git", tag: v1}
outputs: [{name: stdout, tag: logs}]
team: [{image: img/a.png}, {image: "data:image/png;base64,AA"}, {image: "Rocky Linux: 9"}, {image: true}, {image: ""}]
defaults: {image: {pullPolicy: Always}}
a: {image: {repository: a, tag: null}}
b: {image: {repository: b, digest: sha256:<old>}}
c: {image: {repository: c@sha256, tag: <old>}}
d: {image: {repository: d, tag: "{{ .Chart.AppVersion }}"}}
e: {image: {repository: "${REGISTRY}/e", tag: v1}}
f: {image: acme/f}
g: {image: acme/g, imageTag: v1}
h: {image: {repository: h, tag: v1, digest: "", useDigest: false}}
i: {image: {repository: i, tag: <none>}}
j: {image: {repository: j, tag: v1, digest: sha256:abc}}
k: {image: "k:1@sha256:abc"}
"#,
        &[
            "config.yaml:1 skipped: `tag` looks like",
            "no tag",
            "digest but no tag",
            "digest but no tag",
            "template",
            "template",
            "no tag",
            "tagpin: image=acme/g",
            "useDigest",
            "failed",
            "failed",
            "failed",
        ],
    );
}

#[test]
fn a_map_that_may_be_no_image_is_skipped_until_a_policy_or_marker_says_so() {
    assert_pins(
        "
>>> .tagpin.yaml
version: 1
policies:
  - {name: all, digestField: tag}
  - {name: e, images: [acme/e], resolveAs: acme/e}
>>> release.yaml
kind: HelmRelease
spec:
  values:
    a: {name: a, tag: '1.27'}
    b:
      name: b
      tag: v1«→@sha256:<acme/b:v1>» # tagpin: image=acme/b
>>> values.yaml
a: {name: acme/a, tag: stable}
b: {name: b, tag: stable, pullPolicy: Always}
c: {repository: acme/c, tag: v1, url: r.example}
d: {image: acme/d, tag: v1«→@sha256:<acme/d:v1>», url: 'https://d.example'}
e: {name: acme/e, tag: v1«→@sha256:<acme/e:v1>», digest: ''}
f: {repository: acme/e, tag: v1«→@sha256:<acme/e:v1>», url: r.example}
g: {repository: acme/g, name: worker, tag: v1«→@sha256:<acme/g:v1>»}
chart: {name: redis, tag: 1.2.3}
code: {repository: acme/app, tag: release/1, url: 'https://example.com'}
>>> values-prod.yaml
g: {name: worker, tag: v2«→@sha256:<acme/g:v2>»}
",
        &[
            "release.yaml:4 skipped: this `name` and `tag`",
            "[\"docker.io/acme/a\"], resolveAs",
            "`name` and",
            "`url` may",
        ],
    );
}

#[test]
fn an_override_takes_its_name_and_digest_field_from_the_values_beside_it() {
    assert_pins(
        r#"
>>> .tagpin.yaml
version: 1
policies:
  - {name: all, digestField: tag, render: none}
  - {name: offered, images: [c], digestField: digest}
>>> chart/Chart.yaml
name: chart
>>> chart/values.yaml
plain: {image: {registry: quay.io, repository: a, tag: ""}}
held: {image: {repository: b, tag: v2, sha: <b:v2>}}
offered: {image: {repository: c, tag: "", digest: ""}}
bare: {repository: d, tag: v2«→@sha256:<d:v2>»}
>>> chart/values-prod.yaml
plain: {image: {tag: v1«→@sha256:<quay.io/a:v1>»}}
held: {image: {tag: v1«→, sha: <b:v1>»}}
offered: {image: {tag: v1«→, digest: sha256:<c:v1>»}}
bare: {tag: v1«→@sha256:<d:v1>»}
logs: {tag: kube}
new: {image: {tag: v1}}
>>> chart/values-test.yaml
global: {imageRegistry: m.example}
plain: {image: {tag: v1«→@sha256:<m.example/a:v1>»}}
held: {image: {repository: other, tag: v1«→, sha: <m.example/other:v1>»}}
>>> chart/.argocd-source-app.yaml
helm: {parameters: [{name: plain.image.tag, value: v3«→@sha256:<quay.io/a:v3>»}]}
>>> elsewhere/values-prod.yaml
plain: {image: {tag: v1}}
"#,
        &[
            "values-prod.yaml:6 skipped: only a tag",
            "no tag",
            "no tag",
            "elsewhere/values-prod.yaml:1 skipped: only",
        ],
    );
}

#[test]
fn an_anchor_is_edited_only_if_every_use_is_the_same_image() {
    const SHARED: &str = "its YAML anchor is also used";
    for (values, reports) in [
        (
            "a: {image: &i {repository: a, tag: v1«→@sha256:<a:v1>»}}\nb: {image: *i}\nc: {image: {<<: *i}}",
            &[][..],
        ),
        (
            "a: {image: {repository: a, tag: &t v1«→@sha256:<a:v1>»}}\nb: {image: {repository: a, tag: *t}}",
            &[],
        ),
        (
            "a: {image: {repository: a, tag: &t v1}}\nb: {image: {repository: b, tag: *t}}",
            &[SHARED],
        ),
        (
            "a: {image: {repository: a, tag: &t v1}}\nlabels: {version: *t}",
            &[SHARED],
        ),
        (
            "a: {image: &i {repository: a, tag: v1}}\nb: {image: {<<: *i, repository: b}}",
            &[SHARED],
        ),
        (
            "a: {image: &i {repository: a, tag: v1, digest: ''}}\nb: {image: {<<: *i, tag: v2}}",
            &[SHARED, SHARED],
        ),
        (
            "a: {image: {name: a, tag: &t v1, digest: ''}}\nb: {image: {name: a, tag: *t, digest: ''}}",
            &[SHARED],
        ),
    ] {
        let policy = if values.contains("digest") {
            IN_KEY
        } else {
            IN_TAG
        };
        assert_pins(&format!("{policy}>>> values.yaml\n{values}\n"), reports);
    }
}

#[test]
fn tag_and_digest_change_together_and_gain_quotes_where_needed() {
    assert_edits(
        r#"
>>> .tagpin.yaml
version: 1
policies:
  - {name: all, digestField: digest}
  - {name: appended, images: [b], paths: [values.yaml], digestField: tag}
>>> app.yaml
kind: ApplicationSet
spec:
  template:
    spec:
      sources:
        - helm:
            values: "image:\n  repository: a\n  tag: «v1→'1.20'»\n  digest: «~→sha256:<a:1.20>»\n"
            parameters:
              - {name: image.name, value: b}
              - {name: image.tag, value: «v1→"1.20"»}
              - {name: image.digest, value: "«→sha256:<b:1.20>»"}
              - {name: job.image, value: "c:«v1→1.20@sha256:<c:1.20>»"}
        - helm: {values: "{{- if .x }}\nimage: a:1\n{{- end }}"}
>>> values.yaml
a: {image: {repository: a, tag: «v1→"1.20"», digest: sha256:«<old>→<a:1.20>»}}
b: {image: {repository: b, tag: «007→1.20@sha256:<b:1.20>»}}
"#,
        Some("1.20"),
        &[
            "the YAML in this string is a template",
            "looks like an image",
        ],
    );
}
