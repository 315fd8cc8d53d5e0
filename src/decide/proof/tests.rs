//! Renderings before and after one edit, and what the proof makes of them.

use serde_json::json;

use super::spots::{DeploymentValues, naming};
use super::*;
use crate::image::Pin;
use crate::testing::digest;

/// A Pod with this image, label and argument. `D` stands for the edit's digest.
fn pod(image: &str, label: &str, argument: &str) -> Rendering {
    let text = format!(
        "kind: Pod\nmetadata: {{name: web, labels: {{version: '{label}'}}}}\n\
         spec: {{containers: [{{image: '{image}', args: ['{argument}']}}]}}"
    );
    let text = text.replace("OLD", digest("old").as_str());
    Rendering::parse(&text.replace("@D", &format!("@{}", digest("new")))).unwrap()
}

fn intent(strictness: Strictness) -> Intent {
    let pin = Pin {
        tag: "1.2".parse().unwrap(),
        digest: digest("new"),
    };
    Intent {
        old_tag: pin.tag.clone(),
        pin,
        strictness,
    }
}

fn verdict(before: &Rendering, after: &Rendering, strictness: Strictness) -> String {
    let traced = trace(before, after, &[intent(strictness)]);
    let effect = &traced.effects[0];
    match (
        &effect.harm,
        traced.unexplained.first(),
        effect.images.first(),
    ) {
        (Some(harm), _, _) => harm.to_string(),
        (None, Some(field), _) => format!("unexplained: {field}"),
        (None, None, Some(image)) => format!("pins {}", image.typed_name()),
        (None, None, None) => "nothing".into(),
    }
}

#[test]
fn a_first_digest_may_go_only_to_references_of_its_own_tag() {
    let image = "`spec.containers[0].image` of Pod web";
    for (before, after, expected) in [
        ("a/b:1.2", "a/b:1.2@D", "pins a/b".to_owned()),
        ("a/b:1.2", "a/b@D", "pins a/b".into()),
        ("a/b:1.2@OLD", "a/b:1.2@D", "pins a/b".into()),
        ("a/b@OLD", "a/b@D", "pins a/b".into()),
        ("a/b:1.2", "a/b:1.2", "nothing".into()),
        (
            "a/b:2",
            "a/b:2@D",
            format!("go to {image}, which runs the tag 2"),
        ),
        (
            "a/b:2",
            "a/b@D",
            format!("go to {image}, which runs the tag 2"),
        ),
        (
            "a/b:1.2-slim",
            "a/b:1.2@D-slim",
            format!("make {image} no valid reference"),
        ),
        (
            "a/b:1.2@OLD",
            "a/b:1.2@D@OLD",
            format!("make {image} no valid reference"),
        ),
        (
            "a/b:1.2",
            "a/b:1.2@sha256:@D",
            format!("make {image} no valid reference"),
        ),
        (
            "a/b:1.1",
            "a/b:1.2@D",
            "unexplained: `spec.containers[0].image`".into(),
        ),
        (
            "a/b:1.2",
            "a/c:1.2@D",
            "unexplained: `spec.containers[0].image`".into(),
        ),
    ] {
        let found = verdict(
            &pod(before, "x", "x"),
            &pod(after, "x", "x"),
            Strictness::OnlyImage,
        );
        assert_eq!(found, expected, "{before} to {after}");
    }
}

#[test]
fn outside_the_image_only_a_whole_reference_may_gain_a_first_digest() {
    let argument = "`spec.containers[0].args[0]`";
    for (before, after, expected) in [
        (
            "--tool=a/b:1.2 -v",
            "--tool=a/b:1.2@D -v",
            "pins a/b".to_owned(),
        ),
        (
            "--version=1.2",
            "--version=1.2@D",
            format!("also change {argument} of Pod web"),
        ),
        (
            "--tool=a/b:1.2 -v",
            "--tool=a/b:1.2@D -q",
            format!("unexplained: {argument}"),
        ),
        ("--new", "--old", format!("unexplained: {argument}")),
    ] {
        let found = verdict(
            &pod("a/b:1.2", "x", before),
            &pod("a/b:1.2@D", "x", after),
            Strictness::OnlyImage,
        );
        assert_eq!(found, expected, "{before} to {after}");
    }
}

#[test]
fn a_later_digest_may_show_where_the_earlier_did_but_in_no_label() {
    let before = pod("a/b:1.2@OLD", "1.2", "1.2@OLD");
    let in_argument = pod("a/b:1.2@D", "1.2", "1.2@D");
    assert_eq!(
        verdict(&before, &in_argument, Strictness::NoHarm),
        "pins a/b"
    );

    let cut_short = format!("1.2@{}", &digest("new").as_str()[..20]);
    let in_label = pod("a/b:1.2@D", &cut_short, "1.2@D");
    for strictness in [Strictness::NoHarm, Strictness::OnlyImage] {
        assert_eq!(
            verdict(&before, &in_label, strictness),
            "also change the label `version` of Pod web"
        );
    }
}

#[test]
fn checksums_and_the_ways_to_write_nothing_are_no_difference() {
    let before =
        "kind: Pod\nmetadata: {annotations: {checksum/config: a}}\nspec: {volumes: null, a: {}}";
    let after = "kind: Pod\nmetadata: {annotations: {checksum/config: b}}\nspec: {volumes: []}";
    let [before, after] = [before, after].map(|text| Rendering::parse(text).unwrap());
    assert_eq!(verdict(&before, &after, Strictness::OnlyImage), "nothing");
}

#[test]
fn the_images_are_those_of_containers_and_of_custom_resources() {
    let text = "
kind: Job
metadata: {annotations: {helm.sh/hook: pre-install}}
spec: {template: {spec: {initContainers: [{image: 'a:1'}], containers: [{image: b}]}}}
---
kind: Prometheus
spec: {image: 'c:1', logo: {image: 'd:1'}}
";
    let images = Rendering::parse(text).unwrap().images();
    let found: Vec<_> = images
        .iter()
        .map(|found| (found.image.to_string(), found.place, found.is_in_hook))
        .collect();
    let expected = [
        ("b", ImagePlace::Container, true),
        ("a:1", ImagePlace::Container, true),
        ("c:1", ImagePlace::Other, false),
    ];
    assert_eq!(
        found,
        expected.map(|(image, place, is_in_hook)| (image.to_owned(), place, is_in_hook))
    );
}

#[test]
fn a_default_is_sought_in_the_maps_that_name_it_and_not_under_a_persons_tag() {
    let merged = json!({
        "image": {"repository": "acme/web", "tag": "", "sha": ""},
        "old": {"image": {"repository": "acme/web", "tag": "0.9"}},
        "mine": {"image": {"repository": "acme/web", "tag": "1.4"}},
        "toolImage": "acme/web:1.4",
        "kubectl": {"image": {"repository": "kubectl", "tag": ""}},
    });
    let given = json!({"mine": {"image": {"tag": "1.4"}}});
    let values = DeploymentValues {
        merged: &merged,
        given: &given,
        chart_versions: &["1.4".into()],
    };
    let first_two = |image: &str| -> Vec<Vec<String>> {
        let describe = |spot: &spots::Spot| format!("{}={}", spot.keys.join("."), spot.prefix);
        let places = naming(&image.parse().unwrap(), &values);
        places
            .iter()
            .map(|spots| spots.iter().take(2).map(describe).collect())
            .collect()
    };
    assert_eq!(
        first_two("r.example/acme/web:1.4"),
        [
            vec!["toolImage=acme/web:1.4@"],
            vec!["image.tag=1.4@", "image.sha="]
        ]
    );
    // This tag is the version of the cluster, which only a real one can tell.
    assert!(first_two("kubectl:v1.36.0").is_empty());
}
