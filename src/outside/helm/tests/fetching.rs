//! Finding charts in registries and HTTP repositories, and refusing bad archives.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use tar::{EntryType, Header};

use super::*;

fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_version_or_a_range_finds_its_chart_in_both_kinds_of_repository() {
    let server = Server::start().await;
    for version in ["1.0.0", "v1.1.0", "1.2.0+build.1", "2.0.0-rc.1"] {
        server.publish("web", version, &packed("web", version, &[]));
    }
    let helm = door();
    for url in [server.http_url(), server.oci_url()] {
        for (wanted, found) in [
            ("1.0.0", "1.0.0"),
            ("1.1.0", "v1.1.0"),
            ("1.2.0+build.1", "1.2.0+build.1"),
            ("1.x", "1.2.0+build.1"),
            ("~1.1", "v1.1.0"),
            ("*", "1.2.0+build.1"),
            (">=2.0.0-0", "2.0.0-rc.1"),
        ] {
            let chart = fetch(&helm, &remote(&url, wanted)).await.unwrap();
            let versions = &helm.defaults(&chart).await.unwrap().versions;
            assert_eq!(versions, &[found], "{wanted} in {url}");
        }
        let error = assert_says(
            fetch(&helm, &remote(&url, "3.0.0")).await,
            "no such version",
        );
        assert_eq!(error.kind(), ErrorKind::Absent);
    }
}

#[tokio::test]
async fn a_moving_tag_is_followed_and_a_digest_beats_it() {
    let server = Server::start().await;
    let first = server.push("web", "latest", &packed("web", "1.0.0", &[]));
    let helm = door();
    let latest = remote(&server.oci_url(), "latest");
    let old = fetch(&helm, &latest).await.unwrap();

    server.push("web", "latest", &packed("web", "1.1.0", &[]));
    let new = fetch(&helm, &latest).await.unwrap();
    assert_eq!(images_of(&helm, &new).await, ["web:1.1.0"]);

    let pinned = ChartSource::Remote(RemoteChart {
        digest: Some(first),
        ..RemoteChart::in_repository(&server.oci_url(), "web", "latest")
    });
    assert_eq!(fetch(&helm, &pinned).await.unwrap().id, old.id);
    server.take_log();
    fetch(&helm, &pinned).await.unwrap();
    assert_eq!(server.take_log(), [""; 0]);
}

#[tokio::test]
async fn an_index_is_fetched_once_for_all_its_charts_and_then_conditionally() {
    let server = Server::start().await;
    server.publish("web", "1.0.0", &packed("web", "1.0.0", &[]));
    let cache = tempfile::tempdir().unwrap();
    let helm = door_with_cache(cache.path());
    let sources = ["1.x", "1.0.0", "*", "*"].map(|range| remote(&server.http_url(), range));
    let no_files = Files::default();
    let start = Instant::now();
    let calls = sources.iter().map(|one| helm.chart(one, &no_files, start));
    futures::future::try_join_all(calls).await.unwrap();
    let expected = [
        "GET /charts/index.yaml 200",
        "GET /charts/web-1.0.0.tgz 200",
    ];
    assert_eq!(server.take_log(), expected);

    for helm in [helm, door_with_cache(cache.path())] {
        fetch(&helm, &sources[0]).await.unwrap();
        assert_eq!(server.take_log(), ["GET /charts/index.yaml 304"]);
    }
}

#[tokio::test]
async fn a_compressed_index_is_read_up_to_the_limit() {
    let server = Server::start().await;
    server.publish("web", "1.0.0", &packed("web", "1.0.0", &[]));
    if let Some(index) = server.state().files.get_mut("/charts/index.yaml") {
        index.extend(b"\n".repeat(2 * limits::MIB));
        *index = gzipped(index);
    }
    let source = remote(&server.http_url(), "1.0.0");
    fetch(&door(), &source).await.unwrap();

    let helm = door_with_limits(Limits {
        index_bytes: limits::MIB,
        ..Limits::default()
    });
    assert_says(fetch(&helm, &source).await, "limit of 1 MiB");
}

#[tokio::test]
async fn a_login_goes_to_the_repository_and_not_to_another_host_that_it_names() {
    let repository = Server::start().await;
    let other = Server::start().await;
    other.publish("web", "2.0.0", &packed("web", "2.0.0", &[]));
    other.publish("web", "3.0.0", &packed("web", "3.0.0", &[]));
    repository.publish("web", "1.0.0", &packed("web", "1.0.0", &[]));
    for (version, url) in [
        ("2.0.0", format!("{}/web-2.0.0.tgz", other.http_url())),
        ("3.0.0", format!("{}/web:3.0.0", other.oci_url())),
    ] {
        repository.list("web", json!({"version": version, "urls": [url]}));
    }
    repository.state().required_login = Some("Basic Ym90OnB3");
    let password = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&password, "pw").unwrap();
    let entry = json!({
        "host": repository.host, "username": "bot", "password": {"file": password.path()},
    });
    let helm = Helm::new(registries(&format!("[{entry}]")), None);

    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        let chart = fetch(&helm, &remote(&repository.http_url(), version)).await;
        let defaults = helm.defaults(&chart.unwrap()).await.unwrap();
        assert_eq!(defaults.versions, [version]);
    }
    assert!(!other.state().has_seen_a_login);
}

#[tokio::test]
async fn an_endpoint_is_asked_in_place_of_the_repository() {
    let named = Server::start().await;
    let mirror = Server::start().await;
    mirror.publish("web", "1.0.0", &packed("web", "1.0.0", &[]));
    let entries = format!("[{{host: '*', endpoint: 'http://{}'}}]", mirror.host);
    let helm = Helm::new(registries(&entries), None);
    for url in [named.http_url(), named.oci_url()] {
        fetch(&helm, &remote(&url, "1.0.0")).await.unwrap();
    }
    assert_eq!(named.take_log(), [""; 0]);
}

#[tokio::test]
async fn a_guarded_address_and_a_url_with_a_login_get_no_request() {
    let server = Server::start().await;
    let options = Options {
        guard_local_addresses: true,
        ..Options::default()
    };
    let guarded = Helm::new(Arc::new(Registries::new(&[], options)), None);
    for url in [server.http_url(), server.oci_url()] {
        let outcome = fetch(&guarded, &remote(&url, "1.0.0")).await;
        assert_says(outcome, "add a `registries` entry");

        let with_login = remote(&url.replace("://", "://bot:s3cret@"), "1.0.0");
        let error = assert_says(fetch(&door(), &with_login).await, "holds a login");
        assert!(!format!("{error:?}").contains("s3cret"), "{error:?}");
    }
    assert_eq!(server.take_log(), [""; 0]);
}

#[tokio::test]
async fn an_archive_must_have_the_hash_that_names_it() {
    let server = Server::start().await;
    let archive = packed("web", "1.0.0", &[]);
    server.publish("web", "1.0.0", &archive);
    for content in server.state().files.values_mut() {
        if *content == archive {
            *content = packed("web", "6.6.6", &[]);
        }
    }
    for url in [server.http_url(), server.oci_url()] {
        assert_says(fetch(&door(), &remote(&url, "1.0.0")).await, "hash");
    }
}

/// An archive with one entry, whose path `tar` would refuse to write.
fn archive_with(path: &str, entry_type: EntryType) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(entry_type);
    header.set_size(0);
    header.set_cksum();
    gzipped(header.as_bytes())
}

#[tokio::test]
async fn a_bad_archive_is_refused_with_its_reason() {
    let zeros = "0".repeat(2 * limits::MIB);
    let bomb = packed("web", "1.0.0", &[("zeros", &zeros)]);
    let mut around_bomb = chart_files("web", "1.0.0", &[]);
    around_bomb.insert("charts/inner.tgz", bomb.clone());
    let mut crowded = chart_files("web", "1.0.0", &[]);
    for number in 0..20 {
        crowded.insert(number.to_string(), []);
    }
    let mut long_name = chart_files("web", "1.0.0", &[]);
    long_name.insert(zeros.as_str(), []);
    let pack = |files| archive::pack(&files).unwrap();

    let server = Server::start().await;
    let helm = door_with_limits(Limits {
        packed_bytes: limits::MIB,
        unpacked_bytes: limits::MIB,
        file_count: 10,
        ..Limits::default()
    });
    for (archive, reason) in [
        (zeros.clone().into_bytes(), "its archive is larger"),
        (bomb, "unpacked, it is larger"),
        (pack(around_bomb), "unpacked, it is larger"),
        (pack(long_name), "unpacked, it is larger"),
        (pack(crowded), "limit of 10 files"),
        (archive_with("web/../../x", EntryType::Regular), "leaves"),
        (archive_with("web\\..\\..\\x", EntryType::Regular), "leaves"),
        (archive_with("/web/x", EntryType::Regular), "leaves"),
        (archive_with("web/x", EntryType::Symlink), "is a link"),
        (archive_with("web/x", EntryType::Link), "is a link"),
        (archive_with("web/x", EntryType::Regular), "no Chart.yaml"),
        (b"text".to_vec(), "no gzipped tar"),
    ] {
        server.publish("web", "1.0.0", &archive);
        for url in [server.http_url(), server.oci_url()] {
            let error = assert_says(fetch(&helm, &remote(&url, "1.0.0")).await, reason);
            assert_eq!(error.kind(), ErrorKind::Lasting);
        }
    }
}
