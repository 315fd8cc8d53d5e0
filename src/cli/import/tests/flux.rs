//! Tests of the import from Flux.

use serde_json::json;

use super::{Printed, source_files};
use crate::cli::import::flux;

fn import(texts: &[(&str, &str)]) -> Printed {
    Printed::of(&flux::import(&source_files(texts)))
}

/// An ImageRepository and an ImagePolicy, both called `app`, that follow a version range.
fn flux_objects(range: &str) -> String {
    format!(
        "apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
metadata: {{name: app}}
spec: {{image: acme/app, secretRef: {{name: login}}, provider: generic}}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {{name: app}}
spec: {{imageRepositoryRef: {{name: app}}, policy: {{semver: {{range: '{range}'}}}}}}
"
    )
}

#[test]
fn flux_policies_are_named_for_their_markers_and_split_by_cluster() {
    let automation = "apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {name: prod}
spec:
  suspend: true
  sourceRef: {name: fleet}
  update: {path: ./prod}
  git: {push: {branch: review, refspec: 'a:b'}}";
    let marked = r#"tag: 1.0.0 # {"$imagepolicy": "shop:app:tag"}
other: a # {"$imagepolicy": "shop:gone"}"#;
    let Printed { policies, text } = import(&[
        (
            "prod/flux.yaml",
            &format!("{}---\n{automation}", flux_objects("1.10")),
        ),
        ("prod/web.yaml", marked),
        ("test/flux.yaml", &flux_objects("*")),
        ("test/web.yaml", marked),
    ]);
    let image = "docker.io/acme/app";
    assert_eq!(
        policies,
        json!([
            {"name": "shop:app", "markedOnly": true, "resolveAs": image,
             "paths": ["prod/web.yaml"], "tags": {"semver": "1.10"}, "publish": "pullRequest"},
            {"name": "shop:app", "markedOnly": true, "resolveAs": image,
             "paths": ["test/web.yaml"], "tags": {"semver": "*"}},
        ])
    );
    for note in [
        "shop:gone in prod/web.yaml",
        "`secretRef` of ImageRepository app",
        "push.refspec",
        "shop:app in test/",
    ] {
        assert!(text.contains(note), "{note} in {text}");
    }
    assert!(!text.contains("`provider`"));
}

#[test]
fn a_flux_policy_without_markers_is_kept_and_a_bad_one_is_listed() {
    let Printed { policies, .. } = import(&[("flux.yaml", &flux_objects("1.x"))]);
    assert_eq!(policies[0]["name"], "flux-system:app");
    let Printed { policies, text } = import(&[("a\nb: c.yaml", &flux_objects("one"))]);
    assert_eq!(policies, json!([]), "{text}");
    assert!(text.contains("is not a range"), "{text}");
}

#[test]
fn flux_policies_of_one_name_without_markers_are_all_kept() {
    let clusters = [
        ("dev/flux.yaml", &*flux_objects("*")),
        ("prod/flux.yaml", &*flux_objects("1.x")),
    ];
    let Printed { policies, text } = import(&clusters);
    assert_eq!(policies[0]["tags"]["semver"], "*");
    assert_eq!(policies[1]["tags"]["semver"], "1.x");
    assert_eq!(policies[0]["paths"], json!(["dev/flux.yaml"]), "{text}");
    assert!(text.contains("Set the `paths`"), "{text}");
}

#[test]
fn an_automation_is_compared_with_the_source_of_its_own_cluster() {
    let cluster = |name: &str| {
        format!(
            "apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {{name: flux-system}}
spec: {{ref: {{branch: {name}}}}}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {{name: all}}
spec:
  sourceRef: {{name: flux-system}}
  update: {{path: {name}}}
  git: {{push: {{branch: {name}}}}}"
        )
    };
    let marked = r#"image: a # {"$imagepolicy": "shop:app"}"#;
    let Printed { policies, .. } = import(&[
        ("flux.yaml", &flux_objects("*")),
        ("dev/flux.yaml", &cluster("dev")),
        ("dev/web.yaml", marked),
        ("prod/flux.yaml", &cluster("prod")),
        ("prod/web.yaml", marked),
    ]);
    let expected = json!({
        "name": "shop:app",
        "markedOnly": true,
        "resolveAs": "docker.io/acme/app",
        "tags": {"semver": "*"},
    });
    assert_eq!(policies, json!([expected]));
}
