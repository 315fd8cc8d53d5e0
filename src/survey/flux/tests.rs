//! Tests of how a marker finds its ImagePolicy and the automations that cover it.

use super::{Catalog, PolicyLookup};
use crate::scan::flux::Objects;
use crate::text::yaml;

fn file(path: &str, text: &str) -> Objects {
    Objects::read(path, &yaml::parse(text).unwrap())
}

/// A file with one object. `metadata` and `spec` are the insides of flow maps.
fn object(kind: &str, path: &str, metadata: &str, spec: &str) -> Objects {
    let text = format!(
        "apiVersion: image.toolkit.fluxcd.io/v1beta2\nkind: {kind}\n\
         metadata: {{{metadata}}}\nspec: {{{spec}}}"
    );
    file(path, &text)
}

fn policy(path: &str, metadata: &str, spec: &str) -> Objects {
    object("ImagePolicy", path, metadata, spec)
}

fn repository(path: &str, metadata: &str, spec: &str) -> Objects {
    object("ImageRepository", path, metadata, spec)
}

fn app_repository() -> Objects {
    repository("base/r.yaml", "name: app", "image: acme/app")
}

/// The `spec` of a policy that follows a range in the repository `app`.
fn ranged(range: &str) -> String {
    format!("imageRepositoryRef: {{name: app}}, policy: {{semver: {{range: '{range}'}}}}")
}

/// The range of the policy that a marker finds, which must be usable.
#[track_caller]
fn range_at(catalog: &Catalog, path: &str, id: &str) -> String {
    let lookup = catalog.look_up(path, id);
    let PolicyLookup::Found(tracked) = lookup else {
        panic!("{path}: {lookup:?}");
    };
    let tags = tracked.policy.tags.as_ref().unwrap();
    tags.semver.as_ref().unwrap().to_string()
}

/// Why the policy that a marker finds cannot be used, or `None` if it can. The policy must exist.
#[track_caller]
fn error_at(catalog: &Catalog, path: &str, id: &str) -> Option<String> {
    match catalog.look_up(path, id) {
        PolicyLookup::Found(_) => None,
        PolicyLookup::Unusable(error) => Some(error.to_string()),
        PolicyLookup::Absent => panic!("{path}: there is no policy {id}"),
    }
}

#[test]
fn a_policy_and_its_repository_become_one_of_ours() {
    let spec = "imageRepositoryRef: {name: app, namespace: images}, \
        digestReflectionPolicy: IfNotPresent, suspend: true,
        filterTags: {pattern: '-(?P<n>.+)', extract: '$${n}'}, policy: {numerical: {}}";
    let catalog = Catalog::new(&[
        repository("a.yaml", "name: app, namespace: shop", "image: acme/other"),
        repository(
            "b.yaml",
            "name: app, namespace: images",
            "image: acme/app, exclusionList: [^dev]",
        ),
        policy("a.yaml", "name: web, namespace: shop", spec),
    ]);
    let PolicyLookup::Found(tracked) = catalog.look_up("x.yaml", "shop:web") else {
        panic!("{catalog:?}");
    };
    let expected = "{name: 'shop:web', pause: true, digest: freeze,
        tags: {numerical: asc, pattern: '-(?P<n>.+)', extract: '${n}', exclude: [^dev]}}";
    assert_eq!(tracked.image.typed_name(), "acme/app");
    assert_eq!(
        tracked.policy.keys(),
        serde_yaml::from_str::<serde_yaml::Mapping>(expected).unwrap()
    );
    let in_other_namespace = catalog.look_up("x.yaml", "other:web");
    assert!(matches!(in_other_namespace, PolicyLookup::Absent));
}

#[test]
fn each_cluster_gets_its_own_policy_and_a_toss_up_is_refused() {
    let catalog = Catalog::new(&[
        app_repository(),
        policy("clusters/prod/p.yaml", "name: app", &ranged("1.x")),
        policy("clusters/staging/p.yaml", "name: app", &ranged("*")),
        policy("clusters/prod/p.yaml", "name: same", &ranged("2.x")),
        policy("clusters/staging/p.yaml", "name: same", &ranged("2.x")),
    ]);
    assert_eq!(
        range_at(&catalog, "clusters/prod/web/a.yaml", "any:app"),
        "1.x"
    );
    assert_eq!(range_at(&catalog, "apps/staging/a.yaml", "any:app"), "*");
    assert_eq!(range_at(&catalog, "apps/a.yaml", "any:same"), "2.x");
    let error = error_at(&catalog, "apps/a.yaml", "any:app").unwrap();
    assert!(error.contains("clusters/staging/p.yaml"), "{error}");
}

#[test]
fn a_patch_changes_the_policy_of_its_own_overlay_alone() {
    let catalog = Catalog::new(&[
        app_repository(),
        policy("apps/base/p.yaml", "name: app", &ranged("*")),
        policy(
            "apps/prod/patch.yaml",
            "name: app",
            "policy: {semver: {range: 1.x}}",
        ),
    ]);
    for (path, range) in [
        ("apps/prod/a.yaml", "1.x"),
        ("apps/base/a.yaml", "*"),
        ("apps/staging/a.yaml", "*"),
    ] {
        assert_eq!(range_at(&catalog, path, "any:app"), range, "{path}");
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
        let catalog = Catalog::new(&[
            repository("r.yaml", "name: app", &format!("image: {image}")),
            policy("p.yaml", "name: app", &spec),
        ]);
        let error = error_at(&catalog, "a.yaml", "any:app").unwrap();
        assert!(error.contains("p.yaml") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_automation_covers_its_path_namespace_and_selected_policies_until_it_is_suspended() {
    for (meta, spec, is_covered) in [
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
        let metadata = format!("name: all, {meta}");
        let whole_spec = format!("sourceRef: {{name: a}}, {spec}");
        let catalog = Catalog::new(&[
            policy("p.yaml", "name: app, labels: {team: a}", &ranged("*")),
            object("ImageUpdateAutomation", "u.yaml", &metadata, &whole_spec),
        ]);
        let automation = catalog.automation_covering("apps/prod/a.yaml", "shop:app");
        assert_eq!(automation.is_some(), is_covered, "{meta} {spec}");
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
    let partial = "{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy, \
                   metadata: {name: app}, spec: {}}";
    let is_refused_by = |kustomization: &str| {
        let catalog = Catalog::new(&[
            file("base/a.yaml", objects),
            file("prod/partial.yaml", partial),
            file("prod/k.yaml", kustomization),
        ]);
        let error = error_at(&catalog, "base/web.yaml", "any:app");
        error.is_some_and(|error| error.contains("prod/k.yaml patches it"))
    };
    for (patch, is_refused) in [
        ("target: {kind: ImagePolicy}, path: ops.yaml", true),
        (
            "target: {kind: ImagePolicy, name: 'a.*'}, \
             patch: '[{op: add, path: /spec/policy/semver/range}]'",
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
