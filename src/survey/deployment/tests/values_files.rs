//! Tests the values files that no object deploys.

use serde_json::json;

use super::*;
use crate::survey::deployment::values_files::of_values_file;
use crate::text::yaml::Address;

fn stacks(fleet: &Fleet) -> Vec<String> {
    let deployments = fleet.deployed_by(Deployer::Unknown);
    deployments.iter().map(|one| stack(one).join(" ")).collect()
}

#[test]
fn a_chart_is_tried_alone_and_with_each_values_file() {
    let fleet = Fleet::of(&[
        ("web/Chart.yaml", CHART),
        ("web/values.yaml", IMAGE),
        ("web/ci/small.yaml", "replicas: 1"),
        ("web/envs/values.yaml", "replicas: 2"),
        ("web/envs/values-prod.yaml", "replicas: 3"),
        ("web/notes.yaml", "replicas: 4"),
        ("web/templates/values-map.yaml", "kind: ConfigMap"),
        ("web/values.sops.yaml", "key: ENC[x]\nsops: {mac: x}"),
    ]);
    let expected = [
        "web/values.yaml web/ci/small.yaml",
        "web/values.yaml web/envs/values-prod.yaml",
        "web/values.yaml web/envs/values.yaml",
        "web/values.yaml",
    ];
    assert_eq!(stacks(&fleet), expected);
    let found = fleet.deployed_by(Deployer::Unknown);
    assert_eq!(chart(&found[1]), "./web");
    assert_eq!(fleet.values(&found[1]), json!([{"replicas": 3}]));
    assert_eq!(fleet.values(&found[3]), json!([]));
    assert!(found.iter().all(|one| one.pin_homes.is_empty()));
}

#[test]
fn subcharts_and_libraries_are_not_tried_alone() {
    let fleet = Fleet::of(&[
        ("Chart.yaml", CHART),
        ("values.yaml", IMAGE),
        ("charts/db/Chart.yaml", CHART),
        ("charts/db/values.yaml", IMAGE),
        ("charts/db/values-big.yaml", IMAGE),
        ("common/Chart.yaml", "name: common\ntype: library\n"),
        ("common/values.yaml", IMAGE),
    ]);
    let expected = [
        "charts/db/values.yaml charts/db/values-big.yaml",
        "charts/db/values.yaml values.yaml",
    ];
    assert_eq!(stacks(&fleet), expected);
}

#[test]
fn a_file_that_an_object_deploys_is_not_tried_again() {
    let kustomization = "helmCharts: [{name: web, valuesFile: charts/web/values-a.yaml, \
                         additionalValuesFiles: [values.yaml]}]";
    let fleet = Fleet::of(&[
        ("kustomization.yaml", kustomization),
        ("values.yaml", IMAGE),
        ("charts/web/Chart.yaml", CHART),
        ("charts/web/values.yaml", IMAGE),
        ("charts/web/values-a.yaml", IMAGE),
    ]);
    assert_eq!(stacks(&fleet), ["charts/web/values.yaml"]);
}

#[test]
fn a_lone_file_lies_over_the_values_beside_it() {
    let mut fleet = Fleet::of(&[
        ("app/values.yaml", IMAGE),
        ("app/values-prod.yaml", "image: {tag: '2'}"),
        ("app/values-small.yaml", "replicas: 1"),
    ]);
    let expected = ["app/values.yaml app/values-prod.yaml", "app/values.yaml"];
    assert_eq!(stacks(&fleet), expected);
    let prod = &fleet.deployed_by(Deployer::Unknown)[0];
    assert!(prod.chart.is_err());
    assert_eq!(&*prod.path, "app/values-prod.yaml");
    let home = PinHome::Values {
        owner: Address::root(0),
        keys: &[],
    };
    assert_eq!(prod.pin_homes, [home]);
    fleet.edit("app/values-prod.yaml", "'2'", "'3'");
    assert_eq!(fleet.values(prod)[1], json!({"image": {"tag": "3"}}));
}

#[test]
fn any_file_can_be_given_a_chart() {
    let fleet = Fleet::of(&[
        ("web/Chart.yaml", CHART),
        ("web/values.yaml", IMAGE),
        ("web/prod.yaml", "replicas: 2"),
    ]);
    let web = in_tree::chart(&fleet, "web");
    let deployment = of_values_file(&fleet, &"web/prod.yaml".into(), web);
    assert_eq!(stack(&deployment), ["web/values.yaml", "web/prod.yaml"]);
    assert_eq!(fleet.values(&deployment), json!([{"replicas": 2}]));
}

#[test]
fn a_tree_with_no_helm_is_not_read() {
    struct Untouchable;
    impl Tree for Untouchable {
        fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
            panic!("{folder} was listed")
        }
        fn read(&self, path: &str) -> Option<Arc<[u8]>> {
            panic!("{path} was read")
        }
    }
    let objects = "apiVersion: argoproj.io/v1alpha1\nkind: Application\n\
                   spec: {source: {repoURL: x, path: web}}\n---\n\
                   apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n\
                   spec: {template: {spec: {source: {repoURL: x, path: '{{path}}'}}}}\n";
    let fleet = Fleet::of(&[("apps.yaml", objects)]);
    assert!(fleet.search_in(&Untouchable).is_empty());
}
