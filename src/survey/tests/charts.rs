//! Helm values that are merged with others farther off than their own folder, or that a template
//! in the tree reads.

use super::assert_pins;

#[test]
fn a_charts_digest_is_kept_from_the_repositories_that_its_users_set() {
    assert_pins(
        "
>>> app/Chart.yaml
dependencies: [{name: tap, alias: query, repository: 'file://../lib/tap/'}]
>>> app/charts/db/Chart.yaml
name: db
>>> app/charts/db/values.yaml
image: {repository: mock, tag: v1}
tool: {image: {repository: tool, tag: v1«→@sha256:<tool:v1>»}}
>>> app/env/values-prod.yaml
image: {repository: m.example/other}
query: {image: {repository: real}}
>>> app/values.yaml
db: {image: {repository: real}}
image: {repository: app, tag: v1}
>>> lib/tap/Chart.yaml
name: tap
>>> lib/tap/values.yaml
image: {repository: mock, tag: v1}
",
        &[
            "app/charts/db/values.yaml:1 skipped: app/values.yaml sets another repository",
            "no tag",
            "no tag",
            "no tag",
            "app/values.yaml:2 skipped: app/env/values-prod.yaml sets another",
            "lib/tap/values.yaml:1 skipped: app/env/values-prod.yaml sets another",
        ],
    );
}

#[test]
fn values_in_a_folder_of_a_chart_have_its_registry_and_its_digest_field() {
    assert_pins(
        "
>>> Chart.yaml
name: app
>>> ci/values-ui.yaml
image: {repository: ui, tag: v2«→, sha: <r.example/ui:v2>»}
>>> deps/db/values.yaml
image: {repository: acme/db, tag: v1«→@sha256:<acme/db:v1>»}
>>> values.yaml
global: {imageRegistry: r.example}
image: {repository: ui, tag: v1, sha: <r.example/ui:v1>}
",
        &[],
    );
}

#[test]
fn the_values_of_one_release_are_merged_wherever_they_stand() {
    assert_pins(
        "
>>> app.yaml
kind: Application
metadata: {name: web}
spec:
  source:
    helm:
      valuesObject: {image: {repository: a, tag: v1}}
      parameters: [{name: image.repository, value: other}]
>>> base/release.yaml
kind: HelmRelease
metadata: {name: web}
spec:
  values:
    image: {repository: a, tag: v1, digest: ''}
    db: {image: {repository: b, tag: v1, digest: sha256:<b:v1>}}
---
kind: HelmRelease
metadata: {name: web, namespace: other}
spec: {values: {image: {repository: a, tag: v1, digest: '«→sha256:<a:v1>»'}}}
>>> prod/patch.yaml
kind: HelmRelease
metadata: {name: web}
spec:
  values:
    image: {tag: v2}
    db:
      image:
        tag: v2 # tagpin: image=b«→
        digest: sha256:<b:v2>»
",
        &[
            "app.yaml sets another repository",
            "no tag",
            "would beat the tag that prod/patch.yaml sets",
            "only a tag",
        ],
    );
}

#[test]
fn a_tag_gains_no_digest_where_a_template_needs_it_bare() {
    assert_pins(
        r#"
>>> chart/Chart.yaml
name: app
>>> chart/templates/_helpers.tpl
app.kubernetes.io/version: {{ .Values.a.image.tag | quote }}
app.kubernetes.io/version: {{ (split "@" .Values.c.image.tag)._0 }}
{{ .Values.init.image.repository }}:{{ $.Values.b.image.tag }}
{{ .Values.c.image.repository }}:{{ .Values.c.image.tag }}
>>> chart/values-prod.yaml
a: {image: {tag: v2}}
>>> chart/values.yaml
a: {image: {repository: a, tag: v1}}
b: {image: {repository: b, tag: v1}}
c: {image: {repository: c, tag: v1«→@sha256:<c:v1>»}}
>>> values.yaml
a: {image: {repository: a, tag: v1«→@sha256:<a:v1>»}}
"#,
        &[
            "_helpers.tpl puts this tag in a label",
            "in a label",
            "to another repository",
        ],
    );
}

#[test]
fn a_name_is_not_guessed_where_the_chart_may_add_to_it() {
    assert_pins(
        "
>>> .tagpin.yaml
{version: 1, policies: [{name: api, images: [r.example/acme], resolveAs: r.example/acme/new-api}]}
>>> values.yaml
registry: r.example/acme
a: {image: {repository: r.example/acme, name: new-api, tag: v1«→@sha256:<r.example/acme/new-api:v1>»}}
b: {image: {repository: r.example/acme, name: api, tag: v1}}
c: {image: {name: agent, tag: v1}}
d: {image: {name: acme/d, tag: v1«→@sha256:<acme/d:v1>»}}
",
        &[
            "values.yaml:3 skipped: `name` may be a part of the image's name; add `# tagpin: image=",
            "`registry` may",
        ],
    );
}

#[test]
fn what_no_registry_has_is_left_alone() {
    assert_pins(
        "
>>> pod.yaml
kind: Pod
spec: {containers: [{image: auto}, {image: 'ko://example.com/acme/cmd'}]}
>>> values.yaml
a: {image: {repository: a, tag: v1, pullPolicy: Never}}
b: {image: b:1, imagePullPolicy: Never}
c: {image: {repository: c:1}}
vmImage: Canonical:UbuntuServer:18.04-LTS:latest
",
        &[
            "Istio",
            "ko builds",
            "Never",
            "Never",
            "its tag is in the name",
        ],
    );
}
