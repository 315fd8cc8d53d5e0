use super::*;
use crate::scan::flux::Objects;
use crate::text::yaml;

/// Each object is its path, its kind, its `metadata` and its `spec`.
fn catalog(objects: &[(&str, &str, &str, &str)]) -> Catalog {
    let read = |(path, kind, meta, spec): &(&str, &str, &str, &str)| {
        let text = format!(
            "apiVersion: image.toolkit.fluxcd.io/v1beta2\nkind: Image{kind}\nmetadata: {{{meta}}}\nspec: {{{spec}}}"
        );
        Objects::read(path, &yaml::parse(&text).unwrap())
    };
    Catalog::new(&objects.iter().map(read).collect::<Vec<_>>())
}

const REPOSITORY: (&str, &str, &str, &str) =
    ("base/r.yaml", "Repository", "name: app", "image: acme/app");

fn ranged(range: &str) -> String {
    format!("imageRepositoryRef: {{name: app}}, policy: {{semver: {{range: '{range}'}}}}")
}

fn range_at(catalog: &Catalog, path: &str, id: &str) -> Option<Result<String, String>> {
    let range = |tracked: &Tracked| {
        tracked
            .policy
            .tags
            .as_ref()
            .unwrap()
            .semver
            .as_ref()
            .unwrap()
            .to_string()
    };
    catalog.policy(path, id).map(|found| found.map(range))
}

#[test]
fn a_policy_and_its_repository_become_one_of_ours() {
    let spec =
        "imageRepositoryRef: {name: app, namespace: images}, digestReflectionPolicy: IfNotPresent, suspend: true,
        filterTags: {pattern: '-(?P<n>.+)', extract: '$${n}'}, policy: {numerical: {}}";
    let catalog = catalog(&[
        (
            "a.yaml",
            "Repository",
            "name: app, namespace: shop",
            "image: acme/other",
        ),
        (
            "b.yaml",
            "Repository",
            "name: app, namespace: images",
            "image: acme/app, exclusionList: [^dev]",
        ),
        ("a.yaml", "Policy", "name: web, namespace: shop", spec),
    ]);
    let tracked = catalog.policy("x.yaml", "shop:web").unwrap().unwrap();
    let expected = "{name: 'shop:web', pause: true, digest: freeze,
        tags: {numerical: asc, pattern: '-(?P<n>.+)', extract: '${n}', exclude: [^dev]}}";
    assert_eq!(tracked.image.typed_name(), "acme/app");
    assert_eq!(
        tracked.policy.keys(),
        serde_yaml::from_str::<serde_yaml::Mapping>(expected).unwrap()
    );
    assert!(catalog.policy("x.yaml", "other:web").is_none());
}

#[test]
fn each_cluster_gets_its_own_policy_and_a_toss_up_is_refused() {
    let catalog = catalog(&[
        REPOSITORY,
        (
            "clusters/prod/p.yaml",
            "Policy",
            "name: app",
            &ranged("1.x"),
        ),
        (
            "clusters/staging/p.yaml",
            "Policy",
            "name: app",
            &ranged("*"),
        ),
        (
            "clusters/prod/p.yaml",
            "Policy",
            "name: same",
            &ranged("2.x"),
        ),
        (
            "clusters/staging/p.yaml",
            "Policy",
            "name: same",
            &ranged("2.x"),
        ),
    ]);
    assert_eq!(
        range_at(&catalog, "clusters/prod/web/a.yaml", "any:app"),
        Some(Ok("1.x".into()))
    );
    assert_eq!(
        range_at(&catalog, "apps/staging/a.yaml", "any:app"),
        Some(Ok("*".into()))
    );
    assert_eq!(
        range_at(&catalog, "apps/a.yaml", "any:same"),
        Some(Ok("2.x".into()))
    );
    assert!(
        range_at(&catalog, "apps/a.yaml", "any:app")
            .unwrap()
            .unwrap_err()
            .contains("clusters/staging/p.yaml")
    );
}

#[test]
fn a_patch_changes_the_policy_of_its_own_overlay_alone() {
    let catalog = catalog(&[
        REPOSITORY,
        ("apps/base/p.yaml", "Policy", "name: app", &ranged("*")),
        (
            "apps/prod/patch.yaml",
            "Policy",
            "name: app",
            "policy: {semver: {range: 1.x}}",
        ),
    ]);
    for (path, range) in [
        ("apps/prod/a.yaml", "1.x"),
        ("apps/base/a.yaml", "*"),
        ("apps/staging/a.yaml", "*"),
    ] {
        assert_eq!(
            range_at(&catalog, path, "any:app"),
            Some(Ok(range.into())),
            "{path}"
        );
    }
}

#[test]
fn a_policy_that_cannot_be_used_says_where_and_why() {
    for (image, spec, cause) in [
        ("acme/app", ranged("one"), "is not a range"),
        (
            "acme/app",
            ranged("*") + ", filterTags: {pattern: '('}",
            "not a regular expression",
        ),
        (
            "acme/app",
            ranged("*") + ", filterTags: {pattern: a, extract: $b}",
            "no group",
        ),
        (
            "acme/app",
            ranged("*").replace("app", "gone"),
            "no ImageRepository gone",
        ),
        (
            "acme/app",
            "imageRepositoryRef: {name: app}".into(),
            "no order",
        ),
        ("acme/app:1", ranged("*"), "no scheme or tag"),
        ("'${REGISTRY}/app'", ranged("*"), "variable"),
    ] {
        let repository = (
            "r.yaml",
            "Repository",
            "name: app",
            &*format!("image: {image}"),
        );
        let catalog = catalog(&[repository, ("p.yaml", "Policy", "name: app", &spec)]);
        let error = range_at(&catalog, "a.yaml", "any:app")
            .unwrap()
            .unwrap_err();
        assert!(error.contains("p.yaml") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_automation_covers_its_path_namespace_and_selected_policies_until_it_is_suspended() {
    for (meta, spec, expected) in [
        ("namespace: shop", "", true),
        ("", "update: {path: ./}", true),
        ("namespace: other", "", false),
        ("", "suspend: true", false),
        ("", "update: {path: ./apps/prod/}", true),
        ("", "update: {path: 'apps/${CLUSTER}'}", true),
        ("", "update: {path: apps/pro}", false),
        ("", "policySelector: {matchLabels: {team: a}}", true),
        ("", "policySelector: {matchLabels: {team: b}}", false),
        (
            "",
            "policySelector: {matchExpressions: [{key: team, operator: NotIn, values: [a]}]}",
            false,
        ),
        (
            "",
            "policySelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}",
            true,
        ),
    ] {
        let catalog = catalog(&[
            (
                "p.yaml",
                "Policy",
                "name: app, labels: {team: a}",
                &ranged("*"),
            ),
            (
                "u.yaml",
                "UpdateAutomation",
                &format!("name: all, {meta}"),
                &format!("sourceRef: {{name: a}}, {spec}"),
            ),
        ]);
        assert_eq!(
            catalog
                .automation_covering("apps/prod/a.yaml", "shop:app")
                .is_some(),
            expected,
            "{meta} {spec}"
        );
    }
}

#[test]
fn a_policy_whose_choice_a_kustomization_may_change_is_refused() {
    let objects = "apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
metadata: {name: app}
spec: {image: acme/app}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: app, annotations: {auto: 'off'}}
spec: {imageRepositoryRef: {name: app}, policy: {semver: {range: '*'}}}";
    let partial = "{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy, metadata: {name: app}, spec: {}}";
    let is_refused_by = |kustomization: &str| {
        let files = [
            ("base/a.yaml", objects),
            ("prod/partial.yaml", partial),
            ("prod/k.yaml", kustomization),
        ];
        let catalog = Catalog::new(
            &files.map(|(path, text)| Objects::read(path, &yaml::parse(text).unwrap())),
        );
        let found = range_at(&catalog, "base/web.yaml", "any:app").unwrap();
        found.is_err_and(|error| error.contains("prod/k.yaml patches it"))
    };
    for (patch, is_refused) in [
        ("target: {kind: ImagePolicy}, path: ops.yaml", true),
        (
            "target: {kind: ImagePolicy, name: 'a.*'}, patch: '[{op: add, path: /spec/policy/semver/range}]'",
            true,
        ),
        (
            "patch: '{kind: ImagePolicy, metadata: {name: app}, spec: {filterTags: {}}}'",
            true,
        ),
        (
            "target: {kind: ImagePolicy, annotationSelector: 'auto == off'}, path: ops.yaml",
            true,
        ),
        (
            "target: {kind: ImagePolicy, annotationSelector: 'auto != off'}, path: ops.yaml",
            false,
        ),
        (
            "target: {kind: ImagePolicy, name: ap}, path: ops.yaml",
            false,
        ),
        (
            "target: {kind: ImagePolicy}, patch: '[{op: add, path: /spec/interval}]'",
            false,
        ),
        ("target: {kind: ImagePolicy}, path: ./partial.yaml", false),
        ("target: {kind: Deployment}, path: ops.yaml", false),
        (
            "target: {kind: 'ImagePolicy|ImageRepository'}, path: ops.yaml",
            true,
        ),
        (
            "target: {name: app}, patch: '[{op: add, path: /spec/policy/semver/range}]'",
            true,
        ),
        (
            "target: {name: app}, patch: '{kind: ImagePolicy, spec: {filterTags: {}}}'",
            true,
        ),
        (
            "target: {name: app}, patch: '{kind: HelmRelease, spec: {values: {policy: a}}}'",
            false,
        ),
        ("target: {name: app}, path: ops.yaml", false),
        (
            r#"patch: "kind: A\n---\n{kind: ImagePolicy, metadata: {name: app}, spec: {policy: {}}}""#,
            true,
        ),
    ] {
        assert_eq!(
            is_refused_by(&format!("patches: [{{{patch}}}]")),
            is_refused,
            "{patch}"
        );
    }
    let inline = "{kind: ImagePolicy, metadata: {name: app}, spec: {policy: {}}}";
    assert!(is_refused_by(&format!(
        "patchesStrategicMerge: ['{inline}']"
    )));
    assert!(!is_refused_by("patchesStrategicMerge: [partial.yaml]"));
}
