//! Tests pinning in Helm values and Kustomize overlays, where an image is put together from several
//! files. Helm and Kustomize themselves render what `pin` has written, and `run` must write the
//! same as `pin`.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::git_server::git;
use crate::support::world::{Ran, STALE, binary};

/// A chart's template, in which each image joins its parts as one family of public charts does.
const TEMPLATE: &str = r#"apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
{{- with .Values.appended.image }}
    - image: {{ $.Values.global.imageRegistry | default .registry }}/{{ .repository }}:{{ .tag }}
{{- end }}
{{- range list .Values.held.image .Values.empty.image .Values.inserted.image }}
    - image: {{ .repository }}:{{ .tag }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- range list .Values.hex.image .Values.unclear.image }}
    - image: {{ .repository }}:{{ .tag }}{{ with .sha }}@sha256:{{ . }}{{ end }}
{{- end }}
    - image: {{ .Values.initImage }}
"#;

/// What `program`, which must succeed, prints when it is run in `folder`.
fn rendered(fleet: &Fleet, folder: &Path, program: &str, args: &[&str]) -> String {
    let output = fleet
        .world
        .command(program)
        .args(args)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Compares what was rendered before and after pinning. Asserts that only digests differ and that
/// each is its own tag's, and returns the images that have none.
#[track_caller]
fn left_unpinned(fleet: &Fleet, before: &str, after: &str) -> Vec<String> {
    // The groups are the image without its digest, its repository, its tag, and the digest.
    let image = Regex::new(r"image: ((?:[a-z.]+\.[a-z]+/)?(\S+?):([\w.-]+))(?:@(\S+))?\n").unwrap();
    let mut unpinned = Vec::new();
    for found in image.captures_iter(after) {
        let Some(digest) = found.get(4) else {
            unpinned.push(found[1].to_owned());
            continue;
        };
        let expected = fleet.registry.digest(&found[2], &found[3]);
        assert_eq!(digest.as_str(), expected, "{}", &found[0]);
    }
    let without_digests = |text| image.replace_all(text, "image: $1\n");
    assert_eq!(without_digests(after), without_digests(before));
    unpinned
}

#[test]
fn helm_renders_each_tag_with_its_own_digest_in_every_environment() {
    let values = format!(
        r#"global: {{imageRegistry: ""}}
appended:
  image: {{registry: quay.io, repository: acme/appended, tag: v2}}
held:
  image: {{repository: acme/held, tag: v2, digest: "{STALE}"}}
empty:
  image: {{repository: acme/empty, tag: v2, digest: ""}}
inserted:
  image:
    repository: acme/inserted
    tag: v2
hex:
  image: {{repository: acme/hex, tag: v2, sha: ""}}
unclear:
  image: {{repository: acme/unclear, tag: v2, sha: ""}}
initImage: acme/init:v2
"#
    );
    let keys = ["appended", "held", "empty", "inserted", "hex", "unclear"];
    let overrides = keys
        .map(|key| format!("{key}:\n  image:\n    tag: v1\n"))
        .concat();
    let mut fleet = Fleet::new(&[
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        ),
        ("chart/templates/pod.yaml", TEMPLATE),
        ("chart/values.yaml", &values),
        (
            "chart/values-prod.yaml",
            &format!("global: {{imageRegistry: mirror.example}}\n{overrides}"),
        ),
        (
            "site/values.yaml",
            "empty:\n  image: {repository: acme/empty, tag: v3, digest: ''}\n",
        ),
    ]);
    fleet.settings["policies"] = json!([
        {"name": "hex", "images": ["acme/hex"], "digestField": "sha"},
        {"name": "inserted", "images": ["acme/inserted"], "digestField": "digest"},
    ]);
    let work = &fleet.remote.work;
    let environments = [
        "chart/values.yaml",
        "chart/values-prod.yaml",
        "site/values.yaml",
    ];
    let render = || {
        environments.map(|file| rendered(&fleet, work, "helm", &["template", "chart", "-f", file]))
    };

    let before = render();
    let ran = fleet.world.pin(work, &fleet.config()).exits(0);
    ran.says("nothing in this repository deploys this file");
    let left: Vec<_> = before
        .iter()
        .zip(render())
        .map(|(before, after)| left_unpinned(&fleet, before, &after))
        .collect();
    assert_eq!(left, [&[][..], &[], &["acme/empty:v3"]]);
}

#[test]
fn kustomize_builds_each_tag_with_its_own_digest_in_every_overlay() {
    let images = [
        "web",
        "acme/plain:v1",
        "acme/retagged:v1",
        "acme/split:v1",
        "acme/moved:v1",
        "acme/patched:v1",
    ];
    let mut pod =
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: app\nspec:\n  containers:\n".to_owned();
    for (n, image) in images.iter().enumerate() {
        pod += &format!("    - name: c{n}\n      image: {image}\n");
    }
    let prod = format!(
        "resources: [../base]
images:
  - {{name: web, newName: ghcr.io/acme/web, newTag: '1.20'}}
  - {{name: acme/retagged, newTag: v2}}
  - {{name: acme/split, newTag: v2, digest: '{STALE}'}}
  - {{name: acme/moved, newName: acme/elsewhere}}
patches:
  - target: {{kind: Pod}}
    patch: |
      - {{op: replace, path: /spec/containers/5/image, value: 'acme/patched:v2'}}
"
    );
    let fleet = Fleet::new(&[
        ("base/pod.yaml", &pod),
        ("base/kustomization.yaml", "resources: [pod.yaml]\n"),
        (
            "dev/kustomization.yaml",
            "resources: [../base]\nimages: [{name: web, newName: 'acme/web:dev'}]\n",
        ),
        ("prod/kustomization.yaml", &prod),
    ]);
    let work = &fleet.remote.work;
    let build =
        || ["dev", "prod"].map(|overlay| rendered(&fleet, work, "kustomize", &["build", overlay]));

    let before = build();
    fleet.world.pin(work, &fleet.config()).exits(0);
    let left: Vec<_> = before
        .iter()
        .zip(build())
        .map(|(before, after)| left_unpinned(&fleet, before, &after))
        .collect();
    assert_eq!(left, [["acme/moved:v1"], ["acme/elsewhere:v1"]]);
}

#[test]
fn run_commits_what_pin_writes_and_a_marker_needs_no_policy() {
    let files = [
        ("main.tf", "image = \"acme/api:1\" # tagpin: track\n"),
        ("values-prod.yaml", "image:\n  tag: v1\n"),
        (
            "values.yaml",
            "image:\n  repository: acme/app\n  tag: v2\n  digest: \"\"\n",
        ),
    ];
    let mut fleet = Fleet::new(&files);
    fleet.settings["policies"] =
        json!([{"name": "charts", "formats": ["helm"], "digestField": "digest"}]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["update"; 3]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["current"; 3]);

    let copy = fleet.world.folder(&files);
    let work = &fleet.remote.work;
    fleet.world.pin(&copy, &fleet.config()).exits(0);
    fleet
        .remote
        .person
        .git(&["pull", "--ff-only", &fleet.remote.url, "HEAD"]);
    for (path, _) in files {
        assert_eq!(
            fs::read_to_string(work.join(path)).unwrap(),
            fs::read_to_string(copy.join(path)).unwrap()
        );
    }
}

/// Helm values whose `image` is overridden in `values-prod.yaml`. That file sorts first, and its
/// tag last.
fn with_override(prod_image: &str) -> Fleet {
    let base = "image: {repository: acme/app, tag: v1, digest: ''}\n";
    let mut fleet = Fleet::new(&[
        ("values-prod.yaml", &format!("image: {prod_image}\n")),
        ("values.yaml", base),
    ]);
    fleet.settings["policies"] = json!([{"name": "all", "digestField": "digest"}]);
    fleet
}

#[test]
fn values_take_no_digest_that_would_beat_an_override() {
    let all = json!({"name": "all", "digestField": "digest"});
    let prod = |key: &str, value| {
        json!([
            all,
            {"name": "prod", "paths": ["values-prod.yaml"], key: value},
        ])
    };
    let only_base = json!([{"name": "base", "paths": ["values.yaml"], "digestField": "digest"}]);
    for (prod_image, policies, outcomes) in [
        ("{tag: v2}", prod("pause", json!(true)), ["held", "held"]),
        (
            "{tag: v2}",
            prod("ignore", json!(true)),
            ["skipped", "held"],
        ),
        (
            "{tag: v2}",
            prod("publish", json!("pullRequest")),
            ["failed", "held"],
        ),
        ("{tag: v2}", only_base.clone(), ["skipped", "held"]),
        (
            &format!("{{tag: v2@{STALE}}}"),
            json!([all]),
            ["update", "held"],
        ),
        ("{tag: v2, digest: ''}", only_base, ["skipped", "update"]),
    ] {
        let mut fleet = with_override(prod_image);
        fleet.settings["policies"] = policies;
        let ran = fleet.once();
        assert_eq!(
            ran.outcomes(),
            outcomes,
            "{prod_image} under {}",
            fleet.settings["policies"]
        );
        assert_eq!(
            fleet.remote.read("values.yaml").contains("sha256:"),
            outcomes[1] == "update"
        );
    }

    let mut fleet = with_override("{tag: v2}");
    fleet.repository()["exclude"] = json!(["values-prod.yaml"]);
    fleet
        .run(&[])
        .exits(0)
        .says("would override the tag that values-prod.yaml sets");
}

#[test]
fn max_changes_gives_an_override_and_the_values_beneath_one_slot() {
    let mut fleet = with_override("{tag: v2}");
    fleet.repository()["maxChanges"] = json!(1);
    assert_eq!(fleet.once().exits(0).outcomes(), ["update", "update"]);
}

/// As [`with_override`], with a comment that fills `values-prod.yaml` up to `size` bytes.
fn with_override_of_size(size: usize) -> Fleet {
    let start = "{tag: v2} # ";
    let comment = "x".repeat(size - "image: \n".len() - start.len());
    with_override(&format!("{start}{comment}"))
}

#[test]
fn values_are_not_pushed_when_their_override_cannot_be_rewritten() {
    // A digest would take the override past the size limit.
    let fleet = with_override_of_size(16 << 20);
    let tip = fleet.remote.tip();
    assert_eq!(fleet.once().exits(1).outcomes(), ["failed", "held"]);
    assert_eq!(fleet.remote.tip(), tip);
}

#[test]
fn pin_leaves_values_as_they_were_when_their_override_cannot_be_saved() {
    let fleet = with_override_of_size(64 << 10);
    let mut shell = fleet.world.command("sh");
    shell
        .current_dir(&fleet.remote.work)
        .args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"])
        .args([
            &binary(),
            "pin",
            "--format",
            "json",
            "--config",
            &fleet.config(),
        ]);
    let ran = Ran::from(shell.output().unwrap()).exits(1);
    assert_eq!(ran.outcomes(), ["failed", "held"]);
    assert_eq!(git(&fleet.remote.work, &["status", "--porcelain"]), "");
}

#[test]
fn an_operators_image_moves_only_within_the_version_that_its_resource_states() {
    let resources = "apiVersion: postgresql.cnpg.io/v1
kind: ImageCatalog
spec:
  images:
    - {major: 15, image: 'acme/db:15.6'}
---
apiVersion: monitoring.coreos.com/v1
kind: ThanosRuler
spec: {image: 'acme/db:16.2', version: '16.2'}
";
    let mut fleet = Fleet::new(&[("db.yaml", resources)]);
    for tag in ["15.6", "15.8", "16.2", "17.4"] {
        fleet.registry.push("acme/db", tag, tag);
    }
    fleet.settings["policies"] = json!([{"name": "all", "tags": {"bump": "major"}}]);
    let work = &fleet.remote.work;

    let ran = fleet.world.pin(work, &fleet.config()).exits(0);

    ran.says("its operator goes by `version: 16.2`");
    let pinned = |tag| format!("db:{tag}@{}", fleet.registry.digest("acme/db", tag));
    let expected = resources
        .replace("db:15.6", &pinned("15.8"))
        .replace("db:16.2", &pinned("16.2"));
    assert_eq!(fs::read_to_string(work.join("db.yaml")).unwrap(), expected);
}

#[test]
fn run_pins_a_custom_resource_once_the_operator_names_its_field() {
    let queue = "apiVersion: acme.example/v1\nkind: Queue\nspec:\n  image: acme/queue:v1\n";
    let mut fleet = Fleet::new(&[("queue.yaml", queue)]);
    fleet.settings["policies"] = json!([{"name": "all"}]);
    let ran = fleet.once().exits(0).says("imageFields");
    assert_eq!(ran.outcomes(), ["skipped"]);

    fleet.settings["imageFields"] = json!([{"kind": "Queue", "paths": ["spec.image"]}]);
    for build in ["first", "second"] {
        fleet.registry.push("acme/queue", "v1", build);
        fleet.once().exits(0);
        let pinned = format!(":v1@{}", fleet.registry.digest("acme/queue", "v1"));
        assert_eq!(
            fleet.remote.read("queue.yaml"),
            queue.replace(":v1", &pinned)
        );
    }
}
