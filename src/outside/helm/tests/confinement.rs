//! What a hostile chart cannot do. A script stands in for `helm` where a test must look inside.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::*;

const ENDLESS: &str = "{{ $all := until 9999 }}\
    {{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}";

/// Makes the door run this shell script in place of `helm`, from the folder that is returned.
fn replace_helm(helm: &mut Helm, script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    // A file that this process had open for writing could be busy in another test's child.
    let write = "printf '#!/bin/sh\n%s\n' \"$1\" > helm && chmod +x helm";
    let mut command = Command::new("sh");
    command
        .args(["-c", write, "sh", script])
        .current_dir(&folder);
    assert!(command.status().unwrap().success());
    helm.runner.search_path = folder.path().into();
    folder
}

/// Real processes end in real time, so a paused clock cannot stand in for this wait.
async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let limit = Duration::from_secs(60);
    tokio::time::timeout(limit, wait).await.unwrap();
}

#[tokio::test]
async fn an_endless_template_is_killed_and_tried_again() {
    let helm = door_with_limits(Limits {
        deadline: Duration::from_millis(500),
        ..Limits::default()
    });
    for expected_runs in [1, 2] {
        let outcome = render(&helm, &[("templates/a.yaml", ENDLESS)], &release()).await;
        let error = assert_says(outcome, "time limit of 500ms");
        assert_eq!(error.kind(), ErrorKind::Passing);
        assert!(!error.is_refusal());
        assert_eq!(helm.programs_run(), expected_runs);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_template_cannot_take_more_memory_than_the_limit() {
    let at_once = r#"# {{ repeat 600000000 "x" | len }}"#;
    let bit_by_bit = r#"{{ range until 600 }}{{ repeat 1000000 "x" }}{{ end }}"#;
    for template in [at_once, bit_by_bit] {
        let outcome = render(&door(), &[("templates/a.yaml", template)], &release()).await;
        assert_says(outcome, "memory limit of 384 MiB");
    }
}

#[tokio::test]
async fn a_template_cannot_print_more_than_the_limit() {
    let helm = door_with_limits(Limits {
        output_bytes: limits::MIB,
        ..Limits::default()
    });
    let template = printing(r#"{{ repeat 1100000 "x" }}"#);
    let outcome = render(&helm, &[("templates/a.yaml", &template)], &release()).await;
    assert_says(outcome, "output limit of 1 MiB");
}

/// Helm would fail if it tried to fetch the schema, with a network or without.
#[tokio::test]
async fn neither_a_schema_nor_a_post_renderer_is_fetched() {
    let server = Server::start().await;
    let url = format!("{}/a.json", server.http_url());
    let schema = json!({"$ref": url}).to_string();
    let mut release = Release {
        post_renderers: vec![json!({"resources": [url], "transformers": [url]})],
        ..release()
    };
    let output = render(&door(), &[("values.schema.json", &schema)], &release).await;
    assert_eq!(images_in(&output.unwrap()), ["web:1.0.0"]);

    release.post_renderers = vec![json!({"patches": [{"path": url}]})];
    assert_says(render(&door(), &[], &release).await, "not written inline");
    assert_eq!(server.take_log(), [""; 0]);
}

#[tokio::test]
async fn a_name_is_never_taken_as_a_flag() {
    let release = Release {
        name: "--help".into(),
        ..release()
    };
    assert_says(render(&door(), &[], &release).await, "release name");
}

#[tokio::test]
async fn a_path_of_the_tree_cannot_leave_the_copy() {
    let outcome = render(&door(), &[("../values-1.yaml", "")], &release()).await;
    assert_says(outcome, "cannot be copied");
}

#[tokio::test]
async fn a_program_gets_no_environment_and_no_input_and_its_folder_is_removed() {
    let mut helm = door();
    let _script = replace_helm(
        &mut helm,
        "read line; echo \"seen: [$line$HOME$CARGO]\"; pwd",
    );
    let output = render(&helm, &[], &release()).await.unwrap();
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines[1], "seen: []");
    assert!(lines[2].contains("tagpin-helm-") && !Path::new(lines[2]).exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_program_has_its_own_network_where_the_kernel_allows_it() {
    let unshare = Command::new("unshare").args(["-Un", "true"]).output();
    let is_allowed = unshare.unwrap().status.success();
    let mut helm = door();
    let _script = replace_helm(&mut helm, "readlink /proc/self/ns/net");
    let output = render(&helm, &[], &release()).await.unwrap();
    let own = fs::read_link("/proc/self/ns/net").unwrap();
    assert!(output.contains("net:"), "{output}");
    assert!(!is_allowed || !output.contains(own.to_str().unwrap()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_a_call_kills_all_that_its_program_started() {
    let mut helm = door();
    let script = replace_helm(&mut helm, "sleep 600 & echo $! > \"$0.pid\"; wait");
    let read_id = || fs::read_to_string(script.path().join("helm.pid")).unwrap_or_default();
    let release = release();
    tokio::select! {
        _ = render(&helm, &[], &release) => panic!("the script has ended"),
        () = until(|| read_id().ends_with('\n')) => {}
    }
    // A zombie has no command line.
    let command_line = format!("/proc/{}/cmdline", read_id().trim());
    until(|| fs::read(&command_line).unwrap_or_default().is_empty()).await;
}

#[tokio::test]
async fn no_more_programs_run_at_once_than_the_limit() {
    let mut helm = door_with_limits(Limits {
        programs_at_once: 1,
        ..Limits::default()
    });
    let exclusive = "mkdir \"$0.lock\" && sleep 0.1 && rmdir \"$0.lock\"";
    let _script = replace_helm(&mut helm, exclusive);
    let chart = in_tree(&helm, &chart_files("web", "1.0.0", &[]), "")
        .await
        .unwrap();
    let release = release();
    let calls = [0, 1, 2].map(|take| helm.render(&chart, &release, take));
    futures::future::try_join_all(calls).await.unwrap();
}

#[tokio::test]
async fn a_crash_is_not_cached_and_another_program_renders_anew() {
    let mut helm = door();
    let _crashing = replace_helm(&mut helm, "echo \"no config in $PWD/chart\" >&2; exit 1");
    for _ in 0..2 {
        let outcome = render(&helm, &[], &release()).await;
        assert!(!assert_says(outcome, "(no config in chart)").is_refusal());
    }
    assert_eq!(helm.programs_run(), 2);
    for script in ["echo a: 1", "echo a: 2"] {
        let _script = replace_helm(&mut helm, script);
        let output = render(&helm, &[], &release()).await.unwrap();
        assert!(output.contains(&script["echo ".len()..]), "{output}");
    }
}
