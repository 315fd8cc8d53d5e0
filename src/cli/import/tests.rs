use serde_json::{Value, json};

use super::*;
use crate::config::{Config, OwnConfig};
use crate::scan;
use crate::survey::{Rules, Survey};

fn files(texts: &[(&str, &str)]) -> Vec<File> {
    texts
        .iter()
        .map(|(path, text)| File {
            path: (*path).into(),
            text: (*text).into(),
            is_named: true,
        })
        .collect()
}

/// The policies, and the whole text, which must be valid as either kind of config.
fn printed(import: &Import) -> (Value, String) {
    let text = import.to_string();
    Config::parse("c.yaml", text.as_bytes(), "/".as_ref()).unwrap();
    assert_eq!(
        OwnConfig::parse(text.as_bytes()).unwrap().policies.len(),
        import.policies.len()
    );
    (import.json()["policies"].take(), text)
}

fn from_argocd(texts: &[(&str, &str)]) -> (Value, String) {
    let scans: Vec<_> = texts
        .iter()
        .map(|(path, text)| scan::scan(path, text.as_bytes()))
        .collect();
    let survey = |policies: &[_]| {
        Survey::new(
            &scans,
            None,
            Rules {
                repository: None,
                policies: &policies.into(),
            },
            |_| true,
        )
    };
    printed(&argocd::import(&files(texts), survey))
}

fn application(name: &str, annotations: &[(&str, &str)], spec: Value) -> String {
    let annotations = annotations.iter().map(|(key, value)| {
        (
            format!("argocd-image-updater.argoproj.io/{key}"),
            json!(value),
        )
    });
    let metadata = json!({"name": name, "labels": {"team": name}, "annotations": Value::Object(annotations.collect())});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}).to_string()
}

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
spec: {suspend: true, sourceRef: {name: fleet}, update: {path: ./prod}, git: {push: {branch: review, refspec: 'a:b'}}}";
    let marked = "tag: 1.0.0 # {\"$imagepolicy\": \"shop:app:tag\"}\nother: a # {\"$imagepolicy\": \"shop:gone\"}";
    let (policies, text) = printed(&flux::import(&files(&[
        (
            "prod/flux.yaml",
            &format!("{}---\n{automation}", flux_objects("1.10")),
        ),
        ("prod/web.yaml", marked),
        ("test/flux.yaml", &flux_objects("*")),
        ("test/web.yaml", marked),
    ])));
    let image = "docker.io/acme/app";
    assert_eq!(
        policies,
        json!([
            {"name": "shop:app", "markedOnly": true, "resolveAs": image, "paths": ["prod/web.yaml"],
             "tags": {"semver": "1.10"}, "publish": "pullRequest"},
            {"name": "shop:app", "markedOnly": true, "resolveAs": image, "paths": ["test/web.yaml"],
             "tags": {"semver": "*"}},
        ])
    );
    for said in [
        "shop:gone in prod/web.yaml",
        "`secretRef` of ImageRepository app",
        "push.refspec",
        "shop:app in test/",
    ] {
        assert!(text.contains(said), "{said} in {text}");
    }
    assert!(!text.contains("`provider`"));
}

#[test]
fn a_flux_policy_without_markers_is_kept_and_a_bad_one_is_listed() {
    let (policies, _) = printed(&flux::import(&files(&[(
        "flux.yaml",
        &flux_objects("1.x"),
    )])));
    assert_eq!(policies[0]["name"], "flux-system:app");
    let (policies, text) = printed(&flux::import(&files(&[(
        "a\nb: c.yaml",
        &flux_objects("one"),
    )])));
    assert!(
        policies == json!([]) && text.contains("is not a range"),
        "{text}"
    );
}

#[test]
fn flux_policies_of_one_name_without_markers_are_all_kept() {
    let clusters = [
        ("dev/flux.yaml", &*flux_objects("*")),
        ("prod/flux.yaml", &*flux_objects("1.x")),
    ];
    let (policies, text) = printed(&flux::import(&files(&clusters)));
    assert_eq!(
        [
            &policies[0]["tags"]["semver"],
            &policies[1]["tags"]["semver"]
        ],
        ["*", "1.x"]
    );
    assert!(
        policies[0]["paths"] == json!(["dev/flux.yaml"]) && text.contains("Set the `paths`"),
        "{text}"
    );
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
spec: {{sourceRef: {{name: flux-system}}, update: {{path: {name}}}, git: {{push: {{branch: {name}}}}}}}"
        )
    };
    let marked = r#"image: a # {"$imagepolicy": "shop:app"}"#;
    let (policies, _) = printed(&flux::import(&files(&[
        ("flux.yaml", &flux_objects("*")),
        ("dev/flux.yaml", &cluster("dev")),
        ("dev/web.yaml", marked),
        ("prod/flux.yaml", &cluster("prod")),
        ("prod/web.yaml", marked),
    ])));
    let expected = json!({"name": "shop:app", "markedOnly": true, "resolveAs": "docker.io/acme/app", "tags": {"semver": "*"}});
    assert_eq!(policies, json!([expected]));
}

#[test]
fn each_strategy_in_annotations_becomes_its_order() {
    for (image, settings, expected) in [
        ("a=acme/app:>=1.2", &[][..], json!({"semver": ">=1.2"})),
        (
            "acme/app:>=1.2",
            &[("ignore-tags", "*-rc?, 1.[3-4].0")],
            json!({"semver": ">=1.2", "exclude": ["^.*-rc.$", r"^1\.[3-4]\.0$"]}),
        ),
        (
            "a=acme/app",
            &[("update-strategy", "digest"), ("a.update-strategy", "name")],
            json!({"alphabetical": "asc"}),
        ),
        (
            "a=acme/app",
            &[
                ("a.update-strategy", "latest"),
                ("a.allow-tags", "regexp:^b"),
            ],
            json!({"newest": "created", "pattern": "^b"}),
        ),
        (
            "a=acme/app",
            &[("a.update-strategy", "newest-build")],
            json!({"newest": "created", "pattern": ".*"}),
        ),
        (
            "a=acme/app",
            &[
                ("update-strategy", "Alphabetical"),
                ("a.update-strategy", ""),
                ("a.allow-tags", "RegExp:^B"),
            ],
            json!({"alphabetical": "asc", "pattern": "^B"}),
        ),
        (
            "a=acme/app",
            &[
                ("a.allow-tags", "Any"),
                ("ignore-tags", "1.*"),
                ("a.ignore-tags", ""),
            ],
            json!({"semver": "*"}),
        ),
        (
            "a=acme/app:stable",
            &[("a.update-strategy", "digest")],
            Value::Null,
        ),
        (
            "a=acme/app:edge",
            &[("a.update-strategy", "digest")],
            json!({"alphabetical": "asc", "pattern": "^edge$", "allowDowngrade": true}),
        ),
    ] {
        let web = application(
            "web",
            &[&[("image-list", image)], settings].concat(),
            json!({"source": {"path": "web"}}),
        );
        let (policies, text) = from_argocd(&[
            ("app.yaml", &web),
            (
                "web/pod.yaml",
                "kind: Pod\nspec: {containers: [{name: a, image: 'acme/app:stable'}]}",
            ),
        ]);
        assert_eq!(policies[0]["tags"], expected, "{image}");
        assert_eq!(policies[0]["paths"], json!(["app.yaml", "web/**"]));
        assert!(
            text.contains("live Application") && !text.contains("finds none"),
            "{text}"
        );
    }
}

#[test]
fn what_image_updater_could_not_use_is_listed_and_not_imported() {
    for (image, setting, said) in [
        (
            "a=acme/app:latest",
            ("a.force-update", "true"),
            "is not a range",
        ),
        ("a=acme/app", ("a.update-strategy", "digest"), "needs a tag"),
        ("a=acme/app", ("a.allow-tags", "^1"), "lacks `regexp:`"),
        ("a=acme/{{name}}", ("a.allow-tags", "any"), "template"),
    ] {
        let (policies, text) = from_argocd(&[(
            "a.yaml",
            &application("web", &[("image-list", image), setting], json!({})),
        )]);
        assert!(policies == json!([]) && text.contains(said), "{text}");
    }
}

#[test]
fn the_narrowest_level_and_the_most_specific_reference_of_an_updater_win() {
    let updater = "apiVersion: argocd-image-updater.argoproj.io/v1alpha1
kind: ImageUpdater
metadata: {name: all}
spec:
  commonUpdateSettings: {updateStrategy: alphabetical, platforms: [linux/arm64]}
  writeBackConfig:
    method: git
    gitConfig: {writeBackTarget: 'helmvalues:../../envs/web.yaml', pullRequest: {labels: [images]}}
  applicationRefs:
    - {namePattern: '*', images: [{alias: any, imageName: acme/any}]}
    - namePattern: 'w*'
      labelSelectors: {matchLabels: {team: web}}
      imagesVerification: {enabled: true}
      images: [{alias: app, imageName: 'localhost:5000/app:~1.2', commonUpdateSettings: {updateStrategy: semver}}]";
    let sources = json!({"sources": [{"path": "charts/web",
        "helm": {"valueFiles": ["prod.yaml", "$values/shared/{{env}}/v.yaml"]}}]});
    let web = application("web", &[("image-list", "acme/old")], sources);
    let (policies, text) = from_argocd(&[("updater.yaml", updater), ("app.yaml", &web)]);
    assert_eq!(
        policies,
        json!([{"name": "web/app", "images": ["localhost:5000/app"], "tags": {"semver": "~1.2"}, "pause": true,
                "paths": ["app.yaml", "envs/web.yaml"],
                "platforms": ["linux/arm64"], "publish": "pullRequest", "pullRequest": {"labels": ["images"]}}])
    );
    assert!(
        text.contains("signedBy") && text.contains("finds none"),
        "{text}"
    );
}

#[test]
fn a_policy_reaches_nothing_that_another_application_deploys() {
    let source =
        |own| json!({"source": {"path": "chart", "helm": {"valueFiles": ["../common.yaml", own]}}});
    let dev = application(
        "dev",
        &[("image-list", "acme/app")],
        source("$values/shared/{{env}}/dev.yaml"),
    );
    let (policies, _) = from_argocd(&[
        ("dev.yaml", &dev),
        ("prod.yaml", &application("prod", &[], source("prod.yaml"))),
    ]);
    assert_eq!(
        policies[0]["paths"],
        json!([
            "chart/.argocd-source-dev.yaml",
            "dev.yaml",
            "shared/**/dev.yaml"
        ])
    );
    assert_eq!(policies[0]["pause"], Value::Null);

    let any = application(
        "any",
        &[("image-list", "acme/app")],
        json!({"source": {"path": "{{path}}"}}),
    );
    let (policies, text) = from_argocd(&[("any.yaml", &any)]);
    assert!(
        policies[0]["pause"] == true && text.contains("A template gives the folder"),
        "{text}"
    );
}
