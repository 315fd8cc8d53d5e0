//! Charts in the tree with their dependencies, and the defaults that these add up to.

use serde_json::json;

use super::*;

/// A tree with the chart `name` in a folder of that name.
fn chart_with(name: &str, dependencies: Value, more: &[(&str, &str)]) -> Files {
    let about = json!({
        "apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies,
    });
    let mut chart = chart_files(name, "1.0.0", more);
    chart.insert("Chart.yaml", about.to_string().into_bytes());
    let moved = |(path, content)| (format!("{name}/{path}").into(), content);
    Files(chart.0.into_iter().map(moved).collect())
}

async fn images(tree: &Files) -> Vec<String> {
    let helm = door();
    images_of(&helm, &in_tree(&helm, tree, "app").await.unwrap()).await
}

async fn server_with_db() -> Server {
    let server = Server::start().await;
    for version in ["2.0.0", "2.1.0", "2.2.0", "3.0.0"] {
        server.publish("db", version, &packed("db", version, &[]));
    }
    server
}

#[tokio::test]
async fn dependencies_come_from_folders_registries_and_repositories() {
    let server = server_with_db().await;
    let of_app = json!([
        {"name": "lib", "version": "1.x", "repository": "file://../lib"},
        {"name": "db", "version": "3.x", "repository": server.oci_url(), "alias": "one"},
        {"name": "db", "version": "3.x", "repository": server.oci_url(), "alias": "two"},
    ]);
    let of_lib = json!([{"name": "db", "version": "2.x", "repository": server.http_url()}]);
    let mut tree = chart_with("app", of_app, &[("values.yaml", "lib: {tag: mine}")]);
    tree.0.extend(chart_with("lib", of_lib, &[]).0);
    let expected = [
        "web:1.0.0",
        "web:2.2.0",
        "web:3.0.0",
        "web:3.0.0",
        "web:mine",
    ];
    assert_eq!(images(&tree).await, expected);
}

#[tokio::test]
async fn a_lock_or_a_vendored_chart_counts_only_if_it_fits() {
    let server = server_with_db().await;
    let db = |version| json!([{"name": "db", "version": version, "repository": server.http_url()}]);
    for (locked, vendored, expected) in [
        (Some("2.1.0"), None, "web:2.1.0"),
        (Some("3.0.0"), None, "web:2.2.0"),
        (None, Some("2.0.5"), "web:2.0.5"),
        (Some("2.1.0"), Some("1.0.5"), "web:2.1.0"),
    ] {
        let mut tree = chart_with("app", db("2.x"), &[]);
        if let Some(version) = locked {
            let lock = json!({"dependencies": db(version)});
            tree.insert("app/Chart.lock", lock.to_string().into_bytes());
        }
        if let Some(version) = vendored {
            tree.insert("app/charts/db.tgz", packed("db", version, &[]));
        }
        assert_eq!(images(&tree).await, ["web:1.0.0", expected]);
    }
}

#[tokio::test]
async fn an_old_chart_lists_its_dependencies_in_a_file_of_their_own() {
    let server = server_with_db().await;
    let db = json!({"name": "db", "version": "2.0.0", "repository": server.http_url()});
    let requirements = json!({"dependencies": [db]}).to_string();
    let about = "apiVersion: v1\nname: app\nversion: 1.0.0\n";
    let tree = files(&[
        ("app/Chart.yaml", about),
        ("app/requirements.yaml", &requirements),
    ]);
    assert_eq!(images(&tree).await, ["web:2.0.0"]);
}

#[tokio::test]
async fn a_dependency_that_cannot_be_followed_is_named() {
    for (repository, reason) in [
        ("@stable", "the alias @stable"),
        ("alias:stable", "the alias alias:stable"),
        ("file://../../lib", "outside the repository"),
        ("file:///lib", "outside the repository"),
        ("file://../lib", "./lib is refused: it has no Chart.yaml"),
        ("file://.", "in a circle"),
    ] {
        let tree = chart_with(
            "app",
            json!([{"name": "lib", "repository": repository}]),
            &[],
        );
        assert_says(in_tree(&door(), &tree, "app").await, reason);
    }
}

#[tokio::test]
async fn defaults_hold_the_values_of_subcharts_under_those_of_their_parent() {
    let about = "name: db\nversion: 2.0.0\nappVersion: '16.10'\n";
    let db = [("Chart.yaml", about), ("values.yaml", "{tag: a, port: 1}")];
    let dependencies = json!([
        {"name": "db", "version": "2.x", "alias": "one"},
        {"name": "db", "version": "2.x", "alias": "two"},
    ]);
    let more = [
        ("values.yaml", "{one: {tag: b}, own: yes}"),
        ("charts/x/Chart.yaml", "name: unlisted\nversion: 3.0.0\n"),
        ("charts/x/values.yaml", "tag: c"),
    ];
    let mut tree = chart_with("app", dependencies, &more);
    tree.insert("app/charts/db.tgz", packed("db", "2.0.0", &db));

    let helm = door();
    let chart = in_tree(&helm, &tree, "app").await.unwrap();
    let defaults = helm.defaults(&chart).await.unwrap();
    let expected = json!({
        "own": true,
        "one": {"tag": "b", "port": 1},
        "two": {"tag": "a", "port": 1},
        "unlisted": {"tag": "c"},
    });
    assert_eq!(defaults.values, expected);
    assert_eq!(defaults.versions, ["1.0.0", "16.10", "2.0.0", "3.0.0"]);
    assert_eq!(helm.programs_run(), 0);
}
