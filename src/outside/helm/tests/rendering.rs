//! What each field of a release does to the output.

use serde_json::json;

use super::*;
use crate::survey::deployment::Parameter;

fn hook(name: &str, event: &str) -> String {
    let head = format!("name: {name}\n  annotations: {{helm.sh/hook: {event}}}");
    POD.replace("name: {{ .Release.Name }}-{{ .Chart.Name }}", &head)
}

async fn printed(text: &str, more: &[(&str, &str)], release: &Release) -> String {
    let template = printing(text);
    let more = [more, &[("templates/out.yaml", &template)]].concat();
    printed_in(&render(&door(), &more, release).await.unwrap())
}

#[tokio::test]
async fn layers_and_parameters_apply_in_order() {
    let parameter = |name: &str, value: &str, is_string| Parameter {
        name: name.into(),
        value: value.into(),
        is_string,
    };
    let release = Release {
        values: vec![
            Values::Given(json!({"b": "first", "c": "first", "d": "first"})),
            Values::Given(Value::Null),
            Values::Given(json!({"c": "second\u{7f}", "gone": null})),
        ],
        parameters: vec![parameter("d", "1", false), parameter("e", "--help", true)],
        ..release()
    };
    let values = [("values.yaml", "{a: own, b: own, gone: own}")];
    let text = "{{ .Release.Namespace }} {{ .Values | toJson | b64enc }}";
    let printed = printed(text, &values, &release).await;
    let (namespace, encoded) = printed.split_once(' ').unwrap();
    let json = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap();
    let expected = json!({"a": "own", "b": "first", "c": "second\u{7f}", "d": 1, "e": "--help"});
    assert_eq!(namespace, "prod");
    assert_eq!(serde_json::from_slice::<Value>(&json).unwrap(), expected);
}

#[tokio::test]
async fn files_in_a_remote_chart_can_replace_its_values() {
    let template = printing("{{ .Values | toJson }}");
    let more = [
        ("values.yaml", "a: 1"),
        ("env/prod.yaml", "b: 2"),
        ("templates/out.yaml", &template),
    ];
    let server = Server::start().await;
    server.publish("web", "1.0.0", &packed("web", "1.0.0", &more));
    let helm = door();
    let chart = fetch(&helm, &remote(&server.oci_url(), "1.0.0"))
        .await
        .unwrap();
    let file = |path: &str, may_be_missing| Values::InChart {
        path: path.into(),
        may_be_missing,
    };
    let mut release = Release {
        values: vec![file("./env/prod.yaml", false), file("absent.yaml", true)],
        ..release()
    };
    for (ignores_chart_values, expected) in [(false, r#"{"a":1,"b":2}"#), (true, r#"{"b":2}"#)] {
        release.ignores_chart_values = ignores_chart_values;
        let output = helm.render(&chart, &release, 0).await.unwrap();
        assert_eq!(printed_in(&output), expected);
    }
    release.values = vec![file("../values.yaml", false)];
    assert_says(helm.render(&chart, &release, 0).await, "no values file ../");
}

#[tokio::test]
async fn a_chart_sees_the_usual_apis_and_those_of_its_release() {
    let apis = [
        "apps/v1/Deployment",
        "monitoring.coreos.com/v1",
        "acme.example/v1",
        "route.openshift.io/v1",
    ];
    let questions = apis.map(|api| format!("{{{{ .Capabilities.APIVersions.Has {api:?} }}}} "));
    let release = Release {
        api_versions: vec!["acme.example/v1".into()],
        ..release()
    };
    let answers = printed(&questions.concat(), &[], &release).await;
    assert_eq!(answers, "true true true false ");
}

#[tokio::test]
async fn the_kubernetes_version_is_the_releases_or_one_that_the_chart_allows() {
    let about =
        "apiVersion: v2\nname: web\nversion: 1.0.0\nkubeVersion: '>= 1.19.0-0 < 1.25.0-0'\n";
    let more = [("Chart.yaml", about)];
    let text = "{{ .Capabilities.KubeVersion.Minor }}";
    let mut release = release();
    assert_eq!(printed(text, &more, &release).await, "24");
    release.kube_version = Some("1.20.0".into());
    assert_eq!(printed(text, &more, &release).await, "20");
    release.kube_version = Some("1.30.0".into());
    assert_says(
        render(&door(), &more, &release).await,
        "requires kubeVersion",
    );
}

#[tokio::test]
async fn post_renderers_run_in_order_and_see_hooks_only_if_told_to() {
    let migration = hook("migrate", "pre-upgrade");
    let test = hook("test", "test");
    let more = [
        ("templates/a.yaml", &*migration),
        ("templates/b.yaml", &test),
    ];
    let patch = "- {op: replace, path: /spec/containers/0/image, value: 'app:1'}";
    let mut release = Release {
        post_renderers: vec![
            json!({"patches": [{"target": {"kind": "Pod"}, "patch": patch}]}),
            json!({"images": [{"name": "app", "newTag": "2"}]}),
        ],
        ..release()
    };
    let helm = door();
    let output = render(&helm, &more, &release).await.unwrap();
    assert_eq!(images_in(&output), ["app:2", "web:1.0.0"]);

    release.post_renders_hooks = true;
    let output = render(&helm, &more, &release).await.unwrap();
    assert_eq!(images_in(&output), ["app:2", "app:2"]);
}

#[tokio::test]
async fn a_post_renderer_can_patch_the_spec_of_a_definition() {
    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
                      metadata:\n  name: a\nspec:\n  group: long-schema\n";
    let patch = json!({
        "target": {"name": "a"},
        "patch": "- {op: test, path: /spec/group, value: long-schema}",
    });
    let release = Release {
        post_renderers: vec![json!({"patches": [patch]})],
        ..release()
    };
    let output = render(&door(), &[("templates/a.yaml", definition)], &release).await;
    let output = output.unwrap();
    assert!(output.contains("CustomResourceDefinition") && !output.contains("long-schema"));
}

#[tokio::test]
async fn helmignore_hides_files_of_a_chart_in_the_tree() {
    let more = [
        (".helmignore", "*.bak\n"),
        ("templates/a.bak", "{{ fail 1 }}"),
    ];
    let output = render(&door(), &more, &release()).await.unwrap();
    assert_eq!(images_in(&output), ["web:1.0.0"]);
}

#[tokio::test]
async fn a_refusal_is_one_short_line_that_ends_in_its_cause() {
    let template = r#"{{ fail (printf "%s\n\x1b give a licence key" (repeat 999 "long ")) }}"#;
    let outcome = render(&door(), &[("templates/a.yaml", template)], &release()).await;
    let error = assert_says(outcome, "web/templates/a.yaml");
    let message = error.to_string();
    assert!(error.is_refusal());
    assert!(message.ends_with("long give a licence key"), "{message}");
    assert!(message.len() < 400 && !message.contains(char::is_control));
}

#[tokio::test]
async fn a_missing_program_is_named_with_the_way_out() {
    let mut helm = door();
    helm.runner.search_path = "relative".into();
    let outcome = render(&helm, &[], &release()).await;
    let error = assert_says(outcome, "`helm` is not on PATH");
    assert!(error.to_string().contains("render: none") && !error.is_refusal());
    let outcome = helm.kustomize(&Files::default(), "").await;
    assert_says(outcome, "`kustomize` is not on PATH");
}
