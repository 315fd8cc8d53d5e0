//! Follows the steps of `docs/migrating.md`, from a repository that Flux or Argo CD Image Updater
//! manages to tagpin's first commit in it.

use serde_json::json;

use crate::support::charts::Chart;
use crate::support::fleet::Fleet;
use crate::support::git_server::Person;
use crate::support::world::{World, deployment};

const FLUX_OBJECTS: &str = "apiVersion: image.toolkit.fluxcd.io/v1beta2
kind: ImageRepository
metadata: {name: app}
spec: {image: ghcr.io/acme/app, interval: 5m}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: app}
spec:
  imageRepositoryRef: {name: app}
  policy: {semver: {range: 5.x}}
";

const FLUX_AUTOMATION: &str = "apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {name: all, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  update: {path: ./apps}
";

/// Commits what `import` prints as the repository's own config, which a shell's `>` empties first.
fn import(fleet: &Fleet, person: &Person, tool: &str) {
    std::fs::write(person.work.join(".tagpin.yaml"), "").unwrap();
    let imported = fleet
        .world
        .tagpin_in(&person.work, &["import", tool])
        .exits(0);
    assert!(!imported.out.contains("finds none"), "{}", imported.out);
    person.commit(&[(".tagpin.yaml", &imported.out)]);
}

/// `TAG@DIGEST`, with the digest that the tag has in the registry.
fn pin_of(fleet: &Fleet, tag: &str) -> String {
    format!("{tag}@{}", fleet.registry.digest("acme/app", tag))
}

/// A repository with these files, a registry with these tags, and a config with no policy.
fn without_policies(files: &[(&str, &str)], tags: &[&str]) -> Fleet {
    let mut fleet = Fleet::new(files);
    fleet.settings["policies"] = json!([]);
    for tag in tags {
        fleet.registry.push("acme/app", tag, "");
    }
    fleet
}

#[test]
fn a_flux_repository_is_held_then_taken_over_then_rid_of_its_objects() {
    let marked = |pin: &str| {
        let label = pin.split('@').next().unwrap();
        format!(
            r#"apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  labels:
    version: {label} # {{"$imagepolicy": "flux-system:app:tag"}}
spec:
  values:
    image:
      repository: ghcr.io/acme/app # {{"$imagepolicy": "flux-system:app:name"}}
      tag: {label} # {{"$imagepolicy": "flux-system:app:tag"}}
    sidecar: ghcr.io/acme/app:{pin} # {{"$imagepolicy": "flux-system:app"}}
"#
        )
    };
    let unmarked = deployment("ghcr.io/acme/app:5.0.0");
    let files = [
        ("flux/images.yaml", FLUX_OBJECTS),
        ("flux/automation.yaml", FLUX_AUTOMATION),
        ("apps/web.yaml", &marked("5.0.0")),
        ("apps/unmarked.yaml", &unmarked),
    ];
    let fleet = without_policies(&files, &["5.0.0", "5.1.4", "6.0.0"]);
    let person = &fleet.remote.person;

    let held = fleet.once().exits(0);
    assert_eq!(held.outcomes(), ["skipped", "held", "held", "held"]);
    assert_eq!(held.json()["sites"][3]["to"]["tag"], "5.1.4");
    assert_eq!(fleet.remote.commits(), 1);

    person.commit(&[(
        "flux/automation.yaml",
        &format!("{FLUX_AUTOMATION}  suspend: true\n"),
    )]);
    fleet.once().exits(0);
    assert_eq!(
        fleet.remote.read("apps/web.yaml"),
        marked(&pin_of(&fleet, "5.1.4"))
    );

    person.checkout("main");
    import(&fleet, person, "flux");
    person.git(&["rm", "-r", "flux"]);
    person.push_staged("main");
    let ran = fleet.once().exits(0);
    assert_eq!(ran.outcomes(), ["skipped", "current", "current", "current"]);

    fleet.registry.push("acme/app", "5.2.0", "");
    fleet.once().exits(0);
    assert_eq!(
        fleet.remote.read("apps/web.yaml"),
        marked(&pin_of(&fleet, "5.2.0"))
    );
    assert_eq!(fleet.remote.read("apps/unmarked.yaml"), unmarked);
    let trailer = format!(
        "Tagpin-Update: ghcr.io/acme/app:{}",
        pin_of(&fleet, "5.2.0")
    );
    let message = fleet.remote.git(&["log", "-1", "--format=%B"]);
    assert!(message.contains(&trailer));
}

#[test]
fn an_image_updater_repository_is_taken_over_in_the_files_that_it_wrote() {
    let applications = "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: staging
  annotations:
    argocd-image-updater.argoproj.io/image-list: app=ghcr.io/acme/app
    argocd-image-updater.argoproj.io/app.ignore-tags: '3.*'
    argocd-image-updater.argoproj.io/write-back-method: git
spec: {source: {path: envs/staging}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: prod}
spec:
  source:
    repoURL: FLEET
    path: charts/app
    helm: {valueFiles: [/envs/prod/values.yaml]}
---
apiVersion: argocd-image-updater.argoproj.io/v1alpha1
kind: ImageUpdater
metadata: {name: prod}
spec:
  writeBackConfig: {method: git, gitConfig: {writeBackTarget: 'helmvalues:/envs/prod/values.yaml'}}
  applicationRefs:
    - namePattern: 'prod*'
      images: [{alias: app, imageName: 'ghcr.io/acme/app:~1.0'}]
";
    let staging = |pin: &str| format!("kustomize:\n  images:\n  - app=ghcr.io/acme/app:{pin}\n");
    let prod = |pin: &str| format!("image:\n  repository: ghcr.io/acme/app\n  tag: {pin}\n");
    let old_staging = staging("1.0.0");
    let other = deployment("ghcr.io/acme/app:1.0.0");
    let files = [
        (
            "envs/staging/.argocd-source-staging.yaml",
            old_staging.as_str(),
        ),
        ("envs/prod/values.yaml", &prod("1.0.0")),
        ("envs/other/web.yaml", &other),
    ];
    let fleet = without_policies(&files, &["1.0.0", "1.0.7", "2.1.0", "3.0.0"]);

    let applications = applications.replace("FLEET", &fleet.remote.url);
    fleet
        .remote
        .commit(&[("argocd/applications.yaml", &applications)]);
    for (path, text) in Chart::new("app").values("{}").files_in("charts/app") {
        fleet.remote.commit(&[(&path, &text)]);
    }

    import(&fleet, &fleet.remote.person, "argocd");
    fleet.once().exits(0);
    assert_eq!(
        fleet
            .remote
            .read("envs/staging/.argocd-source-staging.yaml"),
        staging(&pin_of(&fleet, "2.1.0"))
    );
    assert_eq!(
        fleet.remote.read("envs/prod/values.yaml"),
        prod(&pin_of(&fleet, "1.0.7"))
    );
    assert_eq!(fleet.remote.read("envs/other/web.yaml"), other);
    let ran = fleet.once().exits(0);
    // The chart's template and the unrelated Deployment are skipped.
    assert_eq!(ran.outcomes(), ["skipped", "skipped", "current", "current"]);
}

#[test]
fn a_tree_with_nothing_to_import_says_so() {
    let world = World::new();
    for tool in ["flux", "argocd"] {
        let ran = world
            .tagpin_in(&world.folder(&[]), &["import", tool])
            .exits(0)
            .says("nothing to import");
        assert_eq!(ran.out, "version: 1\npolicies: []\n");
    }
}
