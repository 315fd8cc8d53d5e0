use std::sync::Arc;

use serde_json::{Value, json};

use super::Pins;
use super::judge::judge;
use super::pods::Running;
use crate::decide::{Answer, Fact, Facts, MissingFacts, Question};
use crate::image::{Digest, Variant, Variants};
use crate::scan;
use crate::survey::{Rules, Survey};

/// `a` and `b` are indexes, with the children `1`, `2` and `3`, `4`. `c` is `a` with other attestations.
fn children(digest: char) -> Option<&'static [char]> {
    Some(match digest {
        'a' | 'c' => &['1', '2'],
        'b' => &['3', '4'],
        '1' => &['1'],
        '2' => &['2'],
        '3' => &['3'],
        '4' => &['4'],
        _ => return None,
    })
}

fn digest(digit: char) -> Digest {
    format!("sha256:{}", digit.to_string().repeat(64))
        .parse()
        .unwrap()
}

/// Spells out `app:1@a`.
fn whole(image: &str) -> String {
    match image.split_once('@') {
        Some((name, digit)) => format!("{name}@{}", digest(digit.parse().unwrap())),
        None => image.into(),
    }
}

/// Each tag points at the digest that is its last character.
fn answer(question: &Question) -> Answer {
    let held = |digest: &Digest| digest.hex().chars().next().and_then(children);
    let platform = |digit: char| {
        if matches!(digit, '1' | '3') {
            "linux/amd64"
        } else {
            "linux/arm64"
        }
    };
    match question {
        Question::Digest(_, tag) => Answer::Digest(match tag.as_str() {
            "gone" => Fact::Absent,
            "down" => Fact::Unknown(crate::testing::outage("503")),
            tag => Fact::Known(digest(tag.chars().last().unwrap())),
        }),
        Question::Presence(_, digest) => {
            Answer::Presence(held(digest).map_or(Fact::Absent, |_| Fact::Known(())))
        }
        Question::Variants(_, of) => Answer::Variants(held(of).map_or(Fact::Absent, |digits| {
            let images = digits.iter().map(|&digit| Variant {
                platform: platform(digit).into(),
                digest: digest(digit),
            });
            Fact::Known(Arc::new(Variants {
                images: images.collect(),
                ..Variants::default()
            }))
        })),
        other => panic!("{other:?} has no bearing on drift"),
    }
}

fn manifest(namespace: &str, name: &str, image: &str) -> (&'static str, Value) {
    let spec =
        json!({"template": {"spec": {"containers": [{"name": "web", "image": whole(image)}]}}});
    let metadata = json!({"namespace": namespace, "name": name});
    (
        "web.json",
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    )
}

fn pod(index: usize, image: &str, image_id: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-h4", "uid": "", "controller": true});
    json!({
        "metadata": {
            "namespace": "shop", "name": format!("web-{index}"),
            "labels": {"pod-template-hash": "h4"}, "ownerReferences": [owner],
        },
        "spec": {"containers": [{"name": "web", "image": whole(image)}]},
        "status": {"containerStatuses": [{"name": "web", "imageID": whole(image_id)}]},
    })
}

fn running(pods: impl IntoIterator<Item = Value>) -> Running {
    let mut running = Running::default();
    pods.into_iter()
        .for_each(|pod| running.add(serde_json::from_value(pod).unwrap()));
    running
}

/// The kinds found for these Pods of Deployment shop/web, and how many questions that took.
fn judged(files: &[(&str, Value)], pods: &[(&str, &str)]) -> (String, usize) {
    let scans: Vec<_> = files
        .iter()
        .map(|(path, file)| scan::scan(path, format!("{file:#}").as_bytes()))
        .collect();
    let mut pins = Pins::new(&Default::default());
    let survey = Survey::new(
        &scans,
        None,
        Rules {
            repository: None,
            policies: &Default::default(),
        },
        |_| true,
    );
    pins.add(survey, |wanted| {
        files
            .iter()
            .find(|(path, _)| *path == wanted)
            .map(|(_, file)| format!("{file:#}").into())
    });
    let running = running(
        pods.iter()
            .enumerate()
            .map(|(index, (image, id))| pod(index, image, id)),
    );
    let (container, replicas) = running.containers.first_key_value().unwrap();
    let (mut facts, mut asked) = (Facts::default(), 0);
    loop {
        match judge(container, replicas, &pins, &facts) {
            Ok(found) => {
                return (
                    found
                        .iter()
                        .map(|it| format!("{:?}", it.kind))
                        .collect::<Vec<_>>()
                        .join(" "),
                    asked,
                );
            }
            Err(MissingFacts(questions)) => {
                asked += questions.len();
                questions
                    .into_iter()
                    .for_each(|question| facts.learn(question.clone(), answer(&question)));
            }
        }
    }
}

#[test]
fn a_pod_that_runs_what_git_pins_costs_no_request() {
    assert_eq!(
        judged(
            &[manifest("shop", "web", "app:1@a")],
            &[("app:1@a", "app@a")]
        ),
        (String::new(), 0)
    );
}

#[test]
fn an_index_and_its_children_are_one_image() {
    for (pinned, image_id, expected) in [
        ("app:1@a", "app@1", ""),
        ("app:1@1", "app@a", ""),
        ("app:1@a", "app@c", ""),
        ("app:1@a", "docker-pullable://docker.io/library/app@2", ""),
        ("app:1@a", "app@b", "Differs"),
        ("app:1@a", "app@3", "Differs"),
        ("app:1@a", "app@f", "Differs"),
        ("app:1@e", "app@f", "Differs"),
        ("app@a", "app@b", "Differs"),
    ] {
        assert_eq!(
            judged(&[manifest("shop", "web", pinned)], &[(pinned, image_id)]).0,
            expected,
            "{image_id}"
        );
    }
}

#[test]
fn an_id_that_no_registry_knows_is_unknown() {
    let local = digest('b');
    for id in [
        local.as_str(),
        local.hex(),
        &format!("docker://{local}"),
        "import-2024-01-01@f",
        "<none>",
    ] {
        assert_eq!(
            judged(&[manifest("shop", "web", "app:1@a")], &[("app:1@a", id)]).0,
            "Unknown",
            "{id}"
        );
    }
    assert_eq!(
        judged(
            &[manifest("shop", "web", "app:1@a")],
            &[("app:1@a", "mirror.example/app@b")]
        )
        .0,
        "Differs"
    );
}

#[test]
fn an_unpinned_pod_is_compared_with_its_tag() {
    for (image, image_id, expected) in [
        ("app:a", "app@a", ""),
        ("app:a", "app@2", ""),
        ("app:b", "app@a", "Moved"),
        ("app:b", "app@f", "Moved"),
        ("app:gone", "app@a", "Moved"),
        ("app:down", "app@a", "Failed"),
        ("app:b@a", "app@a", ""),
    ] {
        assert_eq!(
            judged(&[], &[(image, image_id)]).0,
            expected,
            "{image} {image_id}"
        );
    }
}

#[test]
fn replicas_are_split_only_when_they_run_different_builds() {
    for (pods, expected) in [
        ([("app:1@a", "app@a"), ("app:1@b", "app@b")], "Split"),
        ([("app:1@a", "app@1"), ("app:1@b", "app@4")], "Split"),
        ([("app:1@a", "app@1"), ("app:1@a", "app@2")], ""),
        ([("app:a", "app@1"), ("app:a", "app@2")], ""),
        ([("app:a", "app@a"), ("app:a", "app@2")], ""),
        ([("app:b", "app@1"), ("app:b", "app@3")], "Moved Split"),
        ([("app:b", "app@1"), ("app:b", "app@4")], "Moved Split"),
        (
            [("app:b", "app@1"), ("app:b", "app@2")],
            "Moved Moved Unknown",
        ),
        ([("app:1@a", "app@a"), ("app:1@a", "0123")], "Unknown"),
        ([("app:1@a", "app@a"), ("old:1@b", "old@b")], "Split"),
        (
            [
                ("app:1@a", "app@1"),
                ("mirror.example/app:1@a", "mirror.example/app@2"),
            ],
            "",
        ),
    ] {
        assert_eq!(judged(&[], &pods).0, expected, "{pods:?}");
    }
}

#[test]
fn a_pod_is_matched_with_the_closest_sites() {
    let overlay = (
        "kustomization.yaml",
        json!({"images": [{"name": "app", "newTag": whole("2@b")}]}),
    );
    let (own, staging) = (
        manifest("shop", "web", "app:1@a"),
        manifest("staging", "web", "app:2@b"),
    );
    let other = manifest("shop", "other", "app:1@a");
    for (files, image, expected) in [
        (vec![own.clone(), staging.clone()], "app:2@b", "Differs"),
        (vec![other.clone(), staging.clone()], "app:2@b", ""),
        (vec![own, overlay.clone()], "app:2@b", ""),
        (
            vec![manifest("shop", "web", "app"), overlay],
            "app:1@a",
            "Differs",
        ),
        (vec![manifest("shop", "web", "app:a"), staging], "app:a", ""),
        (vec![other.clone()], "app:0@b", "Differs"),
        (vec![other], "app:b", ""),
        (
            vec![(
                "compose.yaml",
                json!({"services": {"web": {"image": whole("app:1@a")}}}),
            )],
            "app:1@b",
            "",
        ),
    ] {
        let image_id = format!("app@{}", image.chars().last().unwrap());
        assert_eq!(
            judged(&files, &[(image, &image_id)]).0,
            expected,
            "{image} in {files:?}"
        );
    }
}

#[test]
fn another_image_than_the_manifests_differs_unless_it_is_a_mirror_or_git_explains_it() {
    let own = manifest("shop", "web", "app:1@a");
    let renames = |entry| ("kustomization.yaml", json!({"images": [entry]}));
    let mut unplaced = own.clone();
    unplaced.1["metadata"] = json!({"name": "web"});
    let mut injected = own.clone();
    injected.1["spec"]["template"]["spec"]["containers"][0]["name"] = json!("main");
    let elsewhere = ("other.json", manifest("shop", "other", "old:1@b").1);
    let patch = |image| ("patch.json", manifest("shop", "web", image).1);
    for (files, image, expected) in [
        (vec![own.clone()], "old:1@b", "Differs"),
        (vec![own.clone(), elsewhere.clone()], "old:1@b", "Differs"),
        (vec![unplaced.clone()], "old:1@b", "Differs"),
        (vec![unplaced, elsewhere], "old:1@b", ""),
        (vec![own.clone()], "mirror.example/app:1@a", ""),
        (vec![own.clone()], "mirror.example/app:2", ""),
        (
            vec![
                own.clone(),
                renames(json!({"name": "app", "newName": "old", "newTag": "b"})),
            ],
            "old:b",
            "",
        ),
        (
            vec![
                own.clone(),
                renames(json!({"name": "app", "newTag": whole("2@b")})),
            ],
            "mirror.example/app:2@b",
            "",
        ),
        (vec![own.clone(), patch("old:1@b")], "old:1@b", ""),
        (vec![own, patch("${IMAGE}")], "old:1@b", ""),
        (vec![manifest("shop", "web", "app:1")], "old:1@b", ""),
        (vec![injected], "proxy:1@b", ""),
    ] {
        let image_id = format!(
            "{}@{}",
            image.split(':').next().unwrap(),
            image.chars().last().unwrap()
        );
        assert_eq!(
            judged(&files, &[(image, &image_id)]).0,
            expected,
            "{image} in {files:?}"
        );
    }
}

#[test]
fn a_container_may_not_run_its_siblings_pin() {
    let mut file = manifest("shop", "web", "app:1@a");
    let containers = file.1["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap();
    containers.push(json!({"name": "side", "image": whole("app:2@b")}));
    assert_eq!(
        judged(&[file.clone()], &[("app:1@a", "app@a")]),
        (String::new(), 0)
    );
    assert_eq!(judged(&[file], &[("app:2@b", "app@b")]).0, "Differs");
}

#[test]
fn a_workload_is_named_from_its_pod() {
    for (kind, name, expected) in [
        ("ReplicaSet", "web-h4", "Deployment/web"),
        ("ReplicaSet", "web-bare", "ReplicaSet/web-bare"),
        ("Job", "backup-29000000", "CronJob/backup"),
        ("Job", "migrate-20250101", "Job/migrate-20250101"),
        ("StatefulSet", "db", "StatefulSet/db"),
        ("Node", "node-1", "Pod/web-0"),
    ] {
        let mut pod = pod(0, "app:1", "app@a");
        let owner = &mut pod["metadata"]["ownerReferences"][0];
        (owner["kind"], owner["name"]) = (json!(kind), json!(name));
        assert_eq!(
            running([pod]).containers.keys().next().unwrap().workload,
            expected
        );
    }
}

#[test]
fn what_does_not_run_is_left_out() {
    let [mut done, mut ending, waiting] = ["app@a", "app@a", ""].map(|id| pod(0, "app:1", id));
    done["status"]["phase"] = json!("Succeeded");
    ending["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    assert!(running([done, ending, waiting]).containers.is_empty());
}
