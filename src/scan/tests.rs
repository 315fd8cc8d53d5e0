//! Tests the scan of one Kubernetes file: its containers, its anchors, and what keeps it from being
//! read. The other formats and the markers are tested in `survey`, together with their linking.

use super::*;

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// A line for each site and problem, which starts with its line number.
fn found(path: &str, text: &str) -> Vec<String> {
    let scanned = scan(path, text.as_bytes());
    let mut lines = Vec::new();
    for site in &scanned.sites {
        lines.push(match &site.subject {
            Subject::Image(image) => format!("{} {image}", site.line),
            Subject::Skipped { reason, .. } => format!("{} skipped: {reason}", site.line),
            Subject::Malformed { reason, .. } => format!("{} malformed: {reason}", site.line),
        });
    }
    for problem in &scanned.problems {
        let line = problem.line.unwrap_or(0);
        lines.push(format!("{line} problem: {}", problem.message));
    }
    lines
}

/// Asserts that [`found`] has a line for each of `wanted`, which starts with that text.
#[track_caller]
fn assert_finds(path: &str, text: &str, wanted: &[&str]) {
    let found = found(path, text);
    let mut pairs = found.iter().zip(wanted);
    let fits = found.len() == wanted.len() && pairs.all(|(line, start)| line.starts_with(start));
    assert!(fits, "found {found:#?}, wanted {wanted:#?} in\n{text}");
}

/// A Pod that has `image` on line 5.
fn pod(image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - image: {image}\n      name: web\n"
    )
}

#[test]
fn containers_are_found_at_any_depth_in_any_document() {
    let text = "---\n---\na: {b: [{initContainers: [{image: a}]}]}\n...\n---\n\
                'containers':\n- \"image\":\n    b:1\n\
                ephemeralContainers:\n- image: >-\n\n    c:2\n";
    assert_finds("a.yaml", text, &["3 a", "8 b:1", "12 c:2"]);
    assert_finds(
        "a.json",
        "{\n\t\"containers\": [{\"image\":\"a\\/b:1\"}]\n}",
        &["2 a/b:1"],
    );
}

#[test]
fn only_yaml_and_json_are_read_whatever_the_case_of_the_extension() {
    for (path, wanted) in [
        ("a/b.YAML", true),
        ("b.yml", true),
        ("b.Json", true),
        ("yaml", false),
        ("a.yaml/b.md", false),
    ] {
        assert_eq!(has_format(path), wanted, "{path}");
        assert_eq!(found(path, &pod("a")).len(), usize::from(wanted), "{path}");
    }
}

#[test]
fn a_stream_may_be_several_json_values() {
    let scanned = scan_stream(
        b"{\"containers\": [{\"image\": \"a\"}]}\n\t{\"containers\": [{\"image\": \"b\"}]}\n",
    );
    let places: Vec<_> = scanned
        .sites
        .iter()
        .map(|site| (&*site.path, site.line))
        .collect();
    assert_eq!(places, [("-", 1), ("-", 2)]);
}

#[test]
fn of_duplicate_keys_the_last_is_the_site() {
    assert_finds("a.yaml", "containers:\n- image: a\n  image: b\n", &["3 b"]);
    assert_finds(
        "a.yaml",
        "spec: {containers: [{image: a}]}\nspec: {containers: [{image: b}]}\n",
        &["2 b"],
    );
}

#[test]
fn values_that_are_not_ours_to_pin_say_why() {
    let templated = "${R}/a:1,a:$TAG,a:$(TAG),'{{ x }}',{{ .Values.image }},a:{{ .Tag }},\
                     !Ref Uri,!Sub [a],<image>,a:<tag>,((image)),a:%TAG%,a:#{Tag}#,\
                     IMAGE_NAME,gcr.io/PROJECT_ID/a:1,a:__TAG__";
    for image in templated.split(',') {
        assert_finds("a.yaml", &pod(image), &["5 skipped: it holds a template"]);
    }
    for (image, reason) in [
        (&*format!("a@{DIGEST}"), "it has a digest but no tag"),
        ("", "no image"),
        ("null", "no image"),
        ("' '", "no image"),
        ("|", "no image"),
        (
            "a:dev\n      imagePullPolicy: Never",
            "`imagePullPolicy: Never`",
        ),
        (r#""a\u003a1""#, "its tag or digest is escaped"),
        ("\"a:1\\\n        0\"", "its tag or digest is escaped"),
    ] {
        assert_finds("a.yaml", &pod(image), &[&format!("5 skipped: {reason}")]);
    }
    assert_finds("a.yaml", &pod("a:1.0-SNAPSHOT"), &["5 a:1.0-SNAPSHOT"]);
    assert_finds("a.yaml", &pod("a:RELEASE"), &["5 a:RELEASE"]);
    for mistake in ["ghcr.io/ACME/app:1", "NGINX:1.27"] {
        let sites = scan("a.yaml", pod(mistake).as_bytes()).sites;
        assert!(matches!(sites[0].subject, Subject::Malformed { .. }));
    }
}

#[test]
fn malformed_references_fail() {
    let long = "a".repeat(5000);
    for image in [
        "<none>@<none>",
        "${R}/a:<none>",
        "a:1@sha256:abc",
        "Nginx",
        "a b",
        "a:*",
        "https://a.example/b",
        &long,
    ] {
        assert_finds("a.yaml", &pod(image), &["5 malformed"]);
    }
}

#[test]
fn look_alikes_are_not_sites() {
    for text in [
        "team: [{image: a.png}]\ncontainers: {image: a}\nnote: 'containers: [{image: a}]'",
        "containers: [a, [{image: a}], {image: {repository: a}}, {env: {image: a}}]",
        "containers: [{image: 'https://a.example/a.png'}, {image: '!*:latest'}, \
         {image: 'a/* | b/*'}]",
        "{apiVersion: kyverno.io/v1, kind: Policy, \
         spec: {validate: {pattern: {containers: [{image: a:1}]}}}}",
        "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Allowed, \
         spec: {containers: [{image: a}]}}",
        "{kind: CustomResourceDefinition, spec: {default: {containers: [{image: a}]}}}",
        "{kind: CompositeResourceDefinition, \
         openAPIV3Schema: {default: {containers: [{image: a}]}}}",
    ] {
        assert_finds("a.yaml", text, &[]);
    }
    let injected = "{apiVersion: kyverno.io/v1, kind: Policy, \
                    mutate: {containers: [{image: '*'}, {image: proxy:1}]}}";
    assert_finds("a.yaml", injected, &["1 proxy:1"]);
}

#[test]
fn an_anchor_is_one_site_unless_it_feeds_something_else() {
    const SHARED: &str = "1 skipped: its YAML anchor is also used";
    for (text, wanted) in [
        (
            "containers: [{image: &i a}, {image: *i}]\ninitContainers: [{image: *i}]",
            "1 a",
        ),
        (
            "initContainers: [&c {image: a}]\ncontainers: [*c, {<<: *c}]",
            "1 a",
        ),
        ("initContainers: &l [{image: a}]\ncontainers: *l", "1 a"),
        ("base: &c {image: a}\ncontainers: [{<<: *c}]", "1 a"),
        (
            "base: &c {image: a}\ncontainers: [{<<: *c, image: b}]",
            "2 b",
        ),
        ("x-image: &i a\ncontainers: [{image: *i}]", "1 a"),
        ("name: &i a\ncontainers: [{image: *i}]", SHARED),
        ("containers: [{image: &i a, name: *i}]", SHARED),
        (
            "containers: [&c {image: &i a, name: *i}, *c, {<<: *c}]",
            SHARED,
        ),
        ("containers: [{image: &i a}]\n*i : key", SHARED),
        ("x-image: &i a\nname: *i\ncontainers: [{image: *i}]", SHARED),
        (
            "x-meta: &m {name: &i a}\nmetadata: *m\ncontainers: [{image: *i}]",
            SHARED,
        ),
        (
            "containers: [&c {image: a}, {<<: *c, imagePullPolicy: Never}]",
            "1 skipped: `imagePullPolicy",
        ),
    ] {
        assert_finds("a.yaml", text, &[wanted]);
    }
}

#[test]
fn aliases_that_would_expand_without_end_are_walked_once() {
    for level in ["[*, *, *]", "{<<: [*, *, *]}", "{a: *, containers: [*, *]}"] {
        // Each `*` becomes an alias of the level before.
        let mut text = String::from("a0: &a0 {image: a}\n");
        for n in 1..100 {
            let value = level.replace('*', &format!("*a{}", n - 1));
            text += &format!("a{n}: &a{n} {value}\n");
        }
        text += "containers: [*a0, *a99]";
        assert_finds("a.yaml", &text, &["1 a"]);
    }
}

#[test]
fn the_deepest_document_allowed_is_walked() {
    let text = format!(
        "{}{{containers: [{{image: a}}]}}{}",
        "{a: ".repeat(253),
        "}".repeat(253)
    );
    assert_finds("a.yaml", &text, &["1 a"]);
    assert_finds(
        "a.yaml",
        &format!("[{text}]"),
        &["1 problem: nested deeper than the limit of 256"],
    );
}

#[test]
fn a_site_knows_its_workload_and_whether_that_can_change() {
    let job = |metadata: &str| {
        format!(
            "{{apiVersion: batch/v1, kind: Job, metadata: {{{metadata}}}, \
             containers: [{{image: a}}]}}"
        )
    };
    let annotated = |annotation: &str| job(&format!("annotations: {{{annotation}}}"));
    for (text, workload, immutable) in [
        ("containers: [{image: a}]".into(), None, false),
        (job("name: up, namespace: shop"), Some("Job shop/up"), true),
        (
            format!("{{kind: List, items: [{}]}}", job("name: up")),
            Some("Job up"),
            true,
        ),
        (job("").replace("Job", "CronJob"), Some("CronJob"), false),
        (
            job("").replace("batch/v1", "batch.volcano.sh/v1alpha1"),
            Some("Job"),
            false,
        ),
        (annotated("helm.sh/hook: pre-upgrade"), Some("Job"), false),
        (
            annotated("argocd.argoproj.io/hook: PreSync"),
            Some("Job"),
            false,
        ),
        (
            annotated("argocd.argoproj.io/sync-options: 'Replace=true, Force=true'"),
            Some("Job"),
            false,
        ),
        (
            annotated("argocd.argoproj.io/sync-options: Replace=true"),
            Some("Job"),
            true,
        ),
        (
            annotated("kustomize.toolkit.fluxcd.io/force: Enabled"),
            Some("Job"),
            false,
        ),
        (
            annotated("kustomize.toolkit.fluxcd.io/force: disabled"),
            Some("Job"),
            true,
        ),
        (
            "[{kind: Pod, spec: &s {containers: [{image: a}]}}, {kind: Job, spec: *s}]".into(),
            Some("Pod"),
            true,
        ),
    ] {
        let sites = scan("a.yaml", text.as_bytes()).sites;
        let seen: Vec<_> = sites
            .iter()
            .map(|site| (site.workload.as_deref(), site.immutable))
            .collect();
        assert_eq!(seen, [(workload, immutable)], "{text}");
    }
}

#[test]
fn sops_files_are_skipped_whole() {
    let text = format!(
        "{}---\n{}sops: {{mac: x}}\n",
        pod("a"),
        pod("ENC[AES256_GCM,data:AA,type:str]")
    );
    assert_finds("a.yaml", &text, &["5 skipped: SOPS", "12 skipped: SOPS"]);
    assert_finds(
        "a.yaml",
        &format!("{}sops: {{enabled: true}}\n", pod("a")),
        &["5 a"],
    );
}

#[test]
fn templates_are_skipped_line_by_line() {
    for (path, text) in [
        (
            "a.yaml",
            "{{- if .Values.on }}\ncontainers:\n  - image: a:1\n  # image: b\n{{- end }}\n",
        ),
        (
            "a.yaml",
            "{% for a in b %}\ncontainers:\n  - {\"image\": a}\n{% endfor %}\n",
        ),
        (
            "a.yaml",
            "a: 1\ncontainers:\n  - image: {{ .Name }}:{{ .Tag }}\n    imagePullPolicy: Always\n",
        ),
        ("a.yaml", "a: 1\nb: 2\ncontainers: [{image: ${IMAGE}}]\n"),
        (
            "a.yaml",
            "a: 1\ncontainers:\n  - image: a:1\n${more}\n\nb: 2\n",
        ),
        (
            "a.yaml",
            "a: [\"b\"{% if c %}, \"d\"{% endif %}]\ncontainers:\n  - image: a:1\n",
        ),
        ("a.yaml", "a: ${jsonencode({\n  b: 1})}\nimage: a:1\n"),
        (
            "chart/templates/a.yaml",
            "a: \"{{ include \"a\" . }}\"\ncontainers:\n  - image: a:1\n",
        ),
    ] {
        assert_finds(path, text, &["3 skipped: this file is a template"]);
    }
    assert_finds(
        "a.yaml",
        "name: {{ .Release.Name }}\ncontainers: [{image: a:1}]\n",
        &["2 a:1"],
    );
}

#[test]
fn a_file_that_does_not_parse_is_a_problem_if_it_might_hide_an_image() {
    assert_finds("a.yaml", "image: [\n", &["1 problem: does not parse"]);
    assert_finds(
        "a.yaml",
        &format!("{}---\na: b: c\n", pod("a")),
        &["8 problem: does not parse"],
    );
    assert_finds(
        "a.yaml",
        "summary: '{{ $value }}'\nimage: a\nb: 1\nc: d: e\n",
        &["4 problem"],
    );
    assert_finds("a.yaml", &format!("{}\0", pod("a")), &["7 problem"]);
    assert_finds(
        "a.json",
        "{\"containers\": [{\"image\": \"a\"}",
        &["1 problem"],
    );
    assert_finds("a.yaml", "other: [\n", &[]);
    assert_finds(
        "devcontainer.json",
        "// a: comment\n{\"image\": \"example.com/devcontainers/base\"}",
        &[],
    );
}

#[test]
fn placeholders_may_nest_and_stand_for_words_and_blocks_in_one_file() {
    for rest in [
        "${SIDECARS}",
        "${SIDECARS} # more\nlabels:\n  ${KEY}: ${A}:${B}",
        "  args: [${A:-${B}}]",
        "  name: ${a ? \"x: ${b}\" : \"y\"}",
        "  env:\n${indent(6, yamlencode({for k, v in env : k => v}))}\n  x: 1",
        "  name: <%= a < b ? \"x\" : \"y\" %>",
        "  name: x-{{ \"a\" if b else {\"c\": 1} }}",
    ] {
        let text = format!("containers:\n- image: ${{REPO}}:${{TAG}}\n{rest}\n");
        assert_finds("a.yaml", &text, &["2 skipped: this file is a template"]);
    }
}

#[test]
fn a_variable_does_not_excuse_a_mistake_beside_it() {
    for (text, line) in [
        ("image: a:1\nb: ${X}: c: d\n", 2),
        ("image: a:${TAG}\n  b: c\n", 2),
        ("image: a:1\nsummary: '{{ $value }}' high\n", 2),
        ("image: a:1\nscript: |\n  ${SHELL} -c true\nb: c: d\n", 4),
    ] {
        assert_finds(
            "a.yaml",
            text,
            &[&format!("{line} problem: does not parse")],
        );
    }
}

#[test]
fn long_comments_are_no_obstacle_but_the_size_limit_is() {
    assert_finds(
        "a.yaml",
        &format!("containers:\n{}- image: a\n", "# note\n".repeat(2000)),
        &["2002 a"],
    );
    assert_finds("a.yaml", &" ".repeat(16 << 20), &[]);
    assert_finds(
        "a.yaml",
        &" ".repeat((16 << 20) + 1),
        &["0 problem: larger than the limit of 16 MiB"],
    );
}

#[test]
fn a_file_with_too_many_sites_is_refused_whole() {
    let with_sites = |count| format!("containers:\n{}", "- image: a\n".repeat(count));
    let at_the_limit = scan("a.yaml", with_sites(MAX_SITES_IN_FILE).as_bytes());
    assert_eq!(at_the_limit.sites.len(), MAX_SITES_IN_FILE);
    assert_finds(
        "a.yaml",
        &with_sites(MAX_SITES_IN_FILE + 1),
        &["0 problem: names images more often than the limit of 100000 times"],
    );
}
