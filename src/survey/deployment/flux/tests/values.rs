//! What Helm is given for a HelmRelease, and where that is written.

use serde_json::{Value, json};

use super::{RELEASE, SOURCE, deployments};
use crate::survey::deployment::{Deployment, Gap, Release, Values, ValuesPart};
use crate::survey::inclusion::tests::tree_of;
use crate::survey::{Files, Tree};

/// The release in `text`, put together from those files alone that the recipe says it reads.
fn release_in(deployment: &Deployment, text: &str) -> Release {
    let tree = tree_of(text);
    let mut files = Files::default();
    for path in deployment.recipe.files() {
        files.0.extend(tree.read(&path).map(|bytes| (path, bytes)));
    }
    deployment.recipe.release(&files).unwrap()
}

fn values_in(deployment: &Deployment, text: &str) -> Value {
    match release_in(deployment, text).values.pop() {
        Some(Values::Given(values)) => values,
        other => panic!("{other:?}"),
    }
}

fn stack(deployment: &Deployment) -> Vec<String> {
    let places = deployment.stack.iter();
    let lines = places.map(|place| match &place.part {
        ValuesPart::File => place.path.to_string(),
        ValuesPart::Inline(workload) => format!("{} {}", place.path, workload.as_ref().unwrap()),
        ValuesPart::ConfigMap { workload, key } => format!("{} {workload} {key}", place.path),
    });
    lines.collect()
}

#[test]
fn patches_and_variables_are_read_again_from_an_edited_tree() {
    let text = format!(
        "
>>> apps/kustomization.yaml
resources: [web.yaml]
patches: [{{path: patch.yaml, target: {{kind: HelmRelease}}}}]
>>> apps/patch.yaml
{{kind: HelmRelease, metadata: {{name: any}}, spec: {{values: {{b: OLD, list: [2], gone: null}}}}}}
>>> apps/web.yaml{RELEASE}
  values:
    a: OLD
    list: [1]
    gone: 1
    replicas: ${{REPLICAS}}
    texts: ['${{TAG}}', '${{NONE:=x}}', 'www.${{DOMAIN}}', '$${{KEPT}} $HOME']
>>> cluster/apps.yaml
kind: Kustomization
metadata: {{name: apps}}
spec: {{path: apps, postBuild: {{substitute: {{REPLICAS: '2', TAG: OLD}}}}}}
>>> top.yaml
kind: Kustomization
metadata: {{name: top}}
spec:
  path: cluster
  patches:
    - target: {{kind: Kustomization}}
      patch: |
        spec:
          patches:
            - patch: '{{kind: HelmRelease, metadata: {{name: web}}, spec: {{values: {{c: OLD}}}}}}'
"
    );
    let [deployment] = &deployments(&text)[..] else {
        panic!("not one deployment");
    };
    assert_eq!(
        stack(deployment),
        [
            "apps/web.yaml HelmRelease web",
            "apps/patch.yaml HelmRelease any",
            "top.yaml HelmRelease web"
        ]
    );
    assert_eq!(
        values_in(deployment, &text.replace("OLD", "new")),
        json!({
            "a": "new", "b": "new", "c": "new", "list": [2], "replicas": 2,
            "texts": ["new", "x", "www.unknown.invalid", "${KEPT} $HOME"],
        })
    );
}

#[test]
fn values_come_from_config_maps_in_order_and_never_from_secrets() {
    let text = format!(
        "
>>> base/kustomization.yaml
resources: [web.yaml]
configMapGenerator:
  - {{name: made, files: [values.yaml=base.yaml], literals: [count=3]}}
  - {{name: locked, files: [values.yaml=locked.yaml]}}
>>> base/base.yaml
a: replaced
>>> base/locked.yaml
{{a: 'ENC[x]', sops: {{mac: 'ENC[y]'}}}}
>>> base/web.yaml
{{kind: ConfigMap, metadata: {{name: plain}}, data: {{mine: '{{a: plain, b: plain, c: plain}}'}}}}
---{RELEASE}
  valuesFrom:
    - {{kind: ConfigMap, name: plain, valuesKey: mine}}
    - {{kind: ConfigMap, name: made}}
    - {{kind: ConfigMap, name: made, valuesKey: count, targetPath: 'pod.a\\.b[1]'}}
    - {{kind: ConfigMap, name: made, valuesKey: count, targetPath: c}}
    - {{kind: ConfigMap, name: maybe, optional: true}}
    - {{kind: ConfigMap, name: absent}}
    - {{kind: ConfigMap, name: locked}}
    - {{kind: Secret, name: keys}}
  values: {{c: inline, pod: {{a.b: [0, 0]}}}}
>>> prod/kustomization.yaml
resources: [../base]
configMapGenerator: [{{name: made, behavior: merge, files: [values.yaml=prod.yaml]}}]
>>> prod/prod.yaml
b: prod
"
    );
    let deployment = &deployments(&text)[0];
    assert_eq!(
        stack(deployment),
        [
            "base/web.yaml ConfigMap plain mine",
            "prod/prod.yaml",
            "base/web.yaml HelmRelease web"
        ]
    );
    assert_eq!(
        values_in(deployment, &text),
        json!({"a": "plain", "b": "prod", "c": "inline", "pod": {"a.b": [0, 3]}})
    );
    assert_eq!(
        deployment.gaps,
        [
            Gap::Elsewhere("the ConfigMap absent".into()),
            Gap::Secret("base/locked.yaml".into()),
            Gap::Secret("keys".into())
        ]
    );
}

#[test]
fn values_files_take_the_place_of_the_charts_own() {
    let text = "
>>> all.yaml
{kind: GitRepository, metadata: {name: git}, spec: {url: 'https://git.example/fleet'}}
---
kind: HelmRelease
metadata: {name: web}
spec:
  chart:
    spec: {chart: web, sourceRef: {kind: GitRepository, name: git}, valuesFiles: [./env/prod.yaml]}
>>> env/prod.yaml
a: 1
>>> web/Chart.yaml
version: 0.1.0
>>> web/values.yaml
b: 1
";
    let deployment = &deployments(text)[0];
    assert_eq!(
        stack(deployment),
        ["env/prod.yaml", "all.yaml HelmRelease web"]
    );
    let release = release_in(deployment, text);
    assert!(release.ignores_chart_values);
    assert_eq!(release.values[0], Values::Given(json!({"a": 1})));
}

#[test]
fn a_release_is_named_and_post_rendered_as_flux_does() {
    let release = |spec: &str| {
        let text = format!(">>> web.yaml\n{SOURCE}\n---{RELEASE}\n  {spec}");
        release_in(&deployments(&text)[0], &text)
    };
    let targeted = release("targetNamespace: shop");
    assert_eq!([targeted.name, targeted.namespace], ["shop-web", "shop"]);
    let long = release("releaseName: a-very-lengthy-target-namespace-with-a-nice-object-name");
    assert_eq!(
        long.name,
        "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3"
    );
    let rendered = release("postRenderers: [{kustomize: {images: [{name: a}]}}]");
    assert_eq!(
        rendered.post_renderers,
        [json!({"images": [{"name": "a"}], "patches": []})]
    );
    assert!(!rendered.post_renders_hooks);
}
