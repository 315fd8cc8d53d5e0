//! Tests how tagpin reaches a remote over HTTP: with tokens, private CAs, proxies and redirects.

use std::process::Command;

use serde_json::json;

use super::GitSetup;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::succeed;

#[test]
fn a_token_is_asked_for_tried_once_and_never_shown() {
    let mut setup = GitSetup::new();
    let remote = setup.remote().with_token("right-s3cret");
    setup.world.set("RUST_LOG", "trace");
    let config = setup.config(json!({"url": remote.url}));
    setup.world.once(&config).exits(1).says("set `auth.token`");

    let config = setup.config(json!({"url": remote.url, "auth": {"token": {"env": "TOKEN"}}}));
    setup.world.once(&config).exits(1).says("TOKEN is not set");
    setup.world.set("TOKEN", "wrong-s3cret");
    let ran = setup.world.once(&config).exits(1).says("401");
    assert!(!ran.text().contains("s3cret"));

    setup.world.set("TOKEN", "right-s3cret");
    remote.fail(
        Ask::List,
        1,
        Fault::Status(403, "right-s3cret has expired".into()),
    );
    let ran = setup.world.once(&config).exits(1).says("*** has expired");
    assert!(!ran.text().contains("s3cret"));
    assert_eq!(remote.count(Ask::List), 1);
    setup.release_and_expect_pin(&config, &remote, "one");
}

#[test]
fn https_is_trusted_only_through_its_ca_and_for_its_name() {
    let setup = GitSetup::new();
    let folder = setup.world.folder(&[]);
    // A CA, and the certificate that it issues to the server for 127.0.0.1 alone.
    let new_certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for details in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=git -keyout git.key -out git.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        succeed(
            Command::new("openssl")
                .current_dir(&folder)
                .args(new_certificate.split(' '))
                .args(details.split_whitespace()),
        );
    }
    let remote = setup
        .remote()
        .with_tls(&folder.join("git.pem"), &folder.join("git.key"));
    let trusting = |url: &str| {
        setup.config_with(
            json!({"url": url}),
            json!({"caFile": folder.join("ca.pem")}),
        )
    };
    let config = setup.config(json!({"url": remote.url}));
    setup.world.once(&config).exits(1).says("`caFile`");
    let wrong_name = trusting(&remote.url.replace("127.0.0.1", "localhost"));
    setup
        .world
        .once(&wrong_name)
        .exits(1)
        .says("not valid for name");
    assert_eq!(remote.count(Ask::List), 0);
    setup.release_and_expect_pin(&trusting(&remote.url), &remote, "one");
}

#[test]
fn the_proxy_variable_is_obeyed() {
    let mut setup = GitSetup::new();
    let remote = setup.remote();
    setup
        .world
        .set("HTTP_PROXY", remote.url.trim_end_matches("/fleet.git"));
    let config = setup.config(json!({"url": "http://git.invalid/fleet.git", "insecure": true}));
    setup.release_and_expect_pin(&config, &remote, "one");
}

#[test]
fn a_redirect_is_followed_only_on_the_same_server() {
    let mut setup = GitSetup::new();
    let remote = setup.remote().with_token("s3cret");
    let elsewhere = setup.remote();
    setup.world.set("TOKEN", "s3cret");
    let config = setup.config(
        json!({"url": remote.url.replace("fleet", "old"), "auth": {"token": {"env": "TOKEN"}}}),
    );
    remote.fail(Ask::List, 1, Fault::Redirect(elsewhere.url.clone()));
    setup
        .world
        .once(&config)
        .exits(1)
        .says(&format!("redirect to {}", elsewhere.url));
    assert_eq!(elsewhere.count(Ask::List), 0);

    remote.fail(Ask::List, 1, Fault::Redirect(remote.url.clone()));
    setup
        .world
        .tagpin(&["run", "--once", "--dry-run", "--config", &config])
        .exits(0)
        .says("web.yaml");
}
