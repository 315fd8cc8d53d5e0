//! Tests of the import from Flux.

use serde_json::{Value, json};

use super::{Printed, source_files};
use crate::cli::import::flux;
use crate::config::Config;

fn import(texts: &[(&str, &str)]) -> Printed {
    Printed::of(&flux::import(&source_files(texts)))
}

/// An ImageRepository and an ImagePolicy, both called `app`, that follow a version range.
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
spec:
  suspend: true
  sourceRef: {name: fleet}
  update: {path: ./prod}
  git: {push: {branch: review, refspec: 'a:b'}}";
    let marked = r#"tag: 1.0.0 # {"$imagepolicy": "shop:app:tag"}
other: a # {"$imagepolicy": "shop:gone"}"#;
    let Printed { policies, text } = import(&[
        (
            "prod/flux.yaml",
            &format!("{}---\n{automation}", flux_objects("1.10")),
        ),
        ("prod/web.yaml", marked),
        ("test/flux.yaml", &flux_objects("*")),
        ("test/web.yaml", marked),
    ]);
    let image = "docker.io/acme/app";
    assert_eq!(
        policies,
        json!([
            {"name": "shop:app", "markedOnly": true, "resolveAs": image,
             "paths": ["prod/web.yaml"], "tags": {"semver": "1.10"}, "publish": "pullRequest"},
            {"name": "shop:app", "markedOnly": true, "resolveAs": image,
             "paths": ["test/web.yaml"], "tags": {"semver": "*"}},
        ])
    );
    for note in [
        "shop:gone in prod/web.yaml",
        "`secretRef` of ImageRepository app",
        "push.refspec",
        "shop:app in test/",
    ] {
        assert!(text.contains(note), "{note} in {text}");
    }
    assert!(!text.contains("`provider`"));
}

#[test]
fn a_flux_policy_without_markers_is_kept_and_a_bad_one_is_listed() {
    let Printed { policies, .. } = import(&[("flux.yaml", &flux_objects("1.x"))]);
    assert_eq!(policies[0]["name"], "flux-system:app");
    let Printed { policies, text } = import(&[("a\nb: c.yaml", &flux_objects("one"))]);
    assert_eq!(policies, json!([]), "{text}");
    assert!(text.contains("is not a range"), "{text}");
}

#[test]
fn flux_policies_of_one_name_without_markers_are_all_kept() {
    let clusters = [
        ("dev/flux.yaml", &*flux_objects("*")),
        ("prod/flux.yaml", &*flux_objects("1.x")),
    ];
    let Printed { policies, text } = import(&clusters);
    assert_eq!(policies[0]["tags"]["semver"], "*");
    assert_eq!(policies[1]["tags"]["semver"], "1.x");
    assert_eq!(policies[0]["paths"], json!(["dev/flux.yaml"]), "{text}");
    assert!(text.contains("Set the `paths`"), "{text}");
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
spec:
  sourceRef: {{name: flux-system}}
  update: {{path: {name}}}
  git: {{push: {{branch: {name}}}}}"
        )
    };
    let marked = r#"image: a # {"$imagepolicy": "shop:app"}"#;
    let Printed { policies, .. } = import(&[
        ("flux.yaml", &flux_objects("*")),
        ("dev/flux.yaml", &cluster("dev")),
        ("dev/web.yaml", marked),
        ("prod/flux.yaml", &cluster("prod")),
        ("prod/web.yaml", marked),
    ]);
    let expected = json!({
        "name": "shop:app",
        "markedOnly": true,
        "resolveAs": "docker.io/acme/app",
        "tags": {"semver": "*"},
    });
    assert_eq!(policies, json!([expected]));
}

/// The keys that are imported from an automation with this `git`, and the whole text. The printed
/// keys must be valid in a repository's entry.
fn repository_keys(git: &str) -> (Value, String) {
    let automation = format!(
        "apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {{name: all}}
spec: {{git: {git}}}"
    );
    let files = source_files(&[("a.yaml", &automation), ("b.yaml", &automation)]);
    let import = flux::import(&files);
    let text = Printed::of(&import).text;
    let mut sets = import.to_json()["repositoryKeys"].take();
    assert_eq!(sets.as_array().unwrap().len(), 1);

    let (_, block) = text.split_once("in b.yaml:\n").unwrap();
    let (block, _) = block.split_once("#\n").unwrap();
    let entry = "version: 1\nrepositories:\n- name: a\n  url: https://git.example/a/b\n";
    let config = format!("{entry}{}", block.replace("#   ", "  "));
    Config::parse("c.yaml", config.as_bytes(), "/".as_ref()).unwrap();
    (sets[0]["keys"].take(), text)
}

#[test]
fn the_author_signing_key_and_push_options_are_carried_over() {
    let (keys, text) = repository_keys(
        "{commit: {author: {name: Flux, email: f@x}, signingKey: {secretRef: {name: gpg}}},
          push: {options: {ci.skip: '', ci.variable: A=b, merge_request.create: ''}}}",
    );
    let expected = json!({
        "commit": {
            "author": "Flux <f@x>",
            "signingKey": {"file": "/secrets/gpg/git.asc"},
            "signingPassphrase": {"file": "/secrets/gpg/passphrase"},
        },
        "pushOptions": ["ci.skip", "ci.variable=A=b", "merge_request.create"],
    });
    assert_eq!(keys, expected);
    assert!(
        text.starts_with("# == For the repository's entry"),
        "{text}"
    );
}

#[test]
fn what_cannot_be_carried_over_of_a_commit_or_a_push_is_noted() {
    let (keys, text) = repository_keys(
        r#"{commit: {author: {email: f@x}, signingKey: {type: ssh, secretRef: {name: key}}},
           push: {branch: review, options: {merge_request.create: '', bad: "a\nb", ci.skip: }}}"#,
    );
    let expected = json!({
        "commit": {"author": "f@x <f@x>", "signingKey": {"file": "/secrets/key/identity"}},
        "pushOptions": ["ci.skip"],
    });
    assert_eq!(keys, expected);
    for note in ["`ssh-keygen -p`", "`merge_request.create` of", "`bad` of"] {
        assert!(text.contains(note), "{note} in {text}");
    }
}
