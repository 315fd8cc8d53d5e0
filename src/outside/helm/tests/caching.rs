//! What is done only once, and what happens when the cache is lost.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn cached_files(cache: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.join("helm-v1")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

async fn server_with_web() -> Server {
    let server = Server::start().await;
    server.publish("web", "1.0.0", &packed("web", "1.0.0", &[]));
    server
}

#[tokio::test]
async fn a_new_process_with_a_warm_cache_downloads_and_runs_nothing() {
    let server = server_with_web().await;
    let head = "HEAD /v2/charts/web/manifests/1.0.0 200";
    for (url, requests) in [(server.http_url(), vec![]), (server.oci_url(), vec![head])] {
        let cache = tempfile::tempdir().unwrap();
        for expected_runs in [1, 0] {
            server.take_log();
            let helm = door_with_cache(cache.path());
            let chart = fetch(&helm, &remote(&url, "1.0.0")).await.unwrap();
            helm.defaults(&chart).await.unwrap();
            assert_eq!(images_of(&helm, &chart).await, ["web:1.0.0"]);
            assert_eq!(helm.programs_run(), expected_runs);
        }
        assert_eq!(server.take_log(), requests);
    }
}

#[tokio::test]
async fn only_an_exact_version_outlasts_a_failure_of_its_repository() {
    let server = server_with_web().await;
    let helm = door();
    let exact = remote(&server.oci_url(), "1.0.0");
    let range = remote(&server.oci_url(), "1.x");
    let known = fetch(&helm, &exact).await.unwrap();
    fetch(&helm, &range).await.unwrap();

    server.state().denies_all = true;
    assert_eq!(fetch(&helm, &exact).await.unwrap().id, known.id);
    assert_says(fetch(&helm, &range).await, "403");
}

#[tokio::test]
async fn a_damaged_or_deleted_cache_is_a_miss() {
    let server = server_with_web().await;
    let cache = tempfile::tempdir().unwrap();
    let helm = door_with_cache(cache.path());
    let source = remote(&server.http_url(), "1.0.0");
    let chart = fetch(&helm, &source).await.unwrap();
    images_of(&helm, &chart).await;

    for path in cached_files(cache.path()) {
        let mut content = fs::read(&path).unwrap();
        let middle = content.len() / 2;
        content[middle] ^= 1;
        fs::write(path, content).unwrap();
    }
    let chart = fetch(&helm, &source).await.unwrap();
    assert_eq!(images_of(&helm, &chart).await, ["web:1.0.0"]);

    fs::remove_dir_all(cache.path()).unwrap();
    assert_eq!(images_of(&helm, &chart).await, ["web:1.0.0"]);
    assert_eq!(helm.programs_run(), 3);
}

#[tokio::test]
async fn calls_share_a_run_unless_their_takes_differ() {
    let template = printing("{{ randAlphaNum 20 }}");
    let tree = chart_files("web", "1.0.0", &[("templates/out.yaml", &template)]);
    let helm = door();
    let chart = in_tree(&helm, &tree, "").await.unwrap();
    let release = release();
    let calls = [0, 0, 0, 1].map(|take| helm.render(&chart, &release, take));
    let outputs = futures::future::try_join_all(calls).await.unwrap();
    assert_eq!(outputs[0], outputs[2]);
    assert_ne!(outputs[0], outputs[3]);
    assert_eq!(helm.programs_run(), 2);
}

#[tokio::test]
async fn a_refusal_is_cached_until_the_chart_changes() {
    let helm = door();
    for (reason, expected_runs) in [("first", 1), ("first", 1), ("second", 2)] {
        let template = format!("{{{{ fail {reason:?} }}}}");
        let outcome = render(&helm, &[("templates/a.yaml", &template)], &release()).await;
        assert!(assert_says(outcome, reason).is_refusal());
        assert_eq!(helm.programs_run(), expected_runs);
    }
}

#[tokio::test]
async fn the_cache_is_private_and_holds_no_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: hunter2}\n";
    let cache = tempfile::tempdir().unwrap();
    let helm = door_with_cache(cache.path());
    let output = render(&helm, &[("templates/a.yaml", secret)], &release()).await;
    assert!(!output.unwrap().contains("hunter2"));

    let [path] = &cached_files(cache.path())[..] else {
        panic!("the cache does not hold one file");
    };
    let decoder = flate2::read::GzDecoder::new(fs::File::open(path).unwrap());
    let cached = std::io::read_to_string(decoder).unwrap();
    assert!(cached.contains("stringData") && !cached.contains("hunter2"));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(path.parent().unwrap()), 0o700);
    assert_eq!(mode(path), 0o600);
}

#[test]
fn the_cache_stays_within_its_capacity() {
    let cache = tempfile::tempdir().unwrap();
    let store = Store::new(Some(cache.path().into()), 8 * 4096);
    for number in 0..50 {
        store.put_value(&Key::of("number", &number), &number);
    }
    assert!((1..=8).contains(&cached_files(cache.path()).len()));
}
