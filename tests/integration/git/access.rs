//! Tokens, CAs, proxies and redirects.

use std::process::Command;

use serde_json::json;

use super::Lab;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::succeed;

#[test]
fn a_token_is_asked_for_tried_once_and_never_shown() {
    let mut lab = Lab::new();
    let remote = lab.remote().with_token("right-s3cret");
    lab.world.set("RUST_LOG", "trace");
    lab.world
        .once(&lab.config(json!({"url": remote.url})))
        .exits(1)
        .says("set `auth.token`");

    let config = lab.config(json!({"url": remote.url, "auth": {"token": {"env": "TOKEN"}}}));
    lab.world.once(&config).exits(1).says("TOKEN is not set");
    lab.world.set("TOKEN", "wrong-s3cret");
    assert!(
        !lab.world
            .once(&config)
            .exits(1)
            .says("401")
            .text()
            .contains("s3cret")
    );

    lab.world.set("TOKEN", "right-s3cret");
    remote.fail(
        Ask::List,
        1,
        Fault::Status(403, "right-s3cret has expired".into()),
    );
    assert!(
        !lab.world
            .once(&config)
            .exits(1)
            .says("*** has expired")
            .text()
            .contains("s3cret")
    );
    assert_eq!(remote.count(Ask::List), 1);
    lab.follows(&config, &remote, "one");
}

#[test]
fn https_is_trusted_only_through_its_ca_and_for_its_name() {
    let lab = Lab::new();
    let folder = lab.world.folder(&[]);
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=git -keyout git.key -out git.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        succeed(
            Command::new("openssl")
                .current_dir(&folder)
                .args(new.split(' '))
                .args(rest.split_whitespace()),
        );
    }
    let remote = lab
        .remote()
        .with_tls(&folder.join("git.pem"), &folder.join("git.key"));
    let trusting = |url: &str| {
        lab.config_with(
            json!({"url": url}),
            json!({"caFile": folder.join("ca.pem")}),
        )
    };
    lab.world
        .once(&lab.config(json!({"url": remote.url})))
        .exits(1)
        .says("`caFile`");
    lab.world
        .once(&trusting(&remote.url.replace("127.0.0.1", "localhost")))
        .exits(1)
        .says("not valid for name");
    assert_eq!(remote.count(Ask::List), 0);
    lab.follows(&trusting(&remote.url), &remote, "one");
}

#[test]
fn the_proxy_variable_is_obeyed() {
    let mut lab = Lab::new();
    let remote = lab.remote();
    lab.world
        .set("HTTP_PROXY", remote.url.trim_end_matches("/fleet.git"));
    lab.follows(
        &lab.config(json!({"url": "http://git.invalid/fleet.git", "insecure": true})),
        &remote,
        "one",
    );
}

#[test]
fn a_redirect_is_followed_only_on_the_same_server() {
    let mut lab = Lab::new();
    let (remote, elsewhere) = (lab.remote().with_token("s3cret"), lab.remote());
    lab.world.set("TOKEN", "s3cret");
    let config = lab.config(
        json!({"url": remote.url.replace("fleet", "old"), "auth": {"token": {"env": "TOKEN"}}}),
    );
    remote.fail(Ask::List, 1, Fault::Redirect(elsewhere.url.clone()));
    lab.world
        .once(&config)
        .exits(1)
        .says(&format!("redirect to {}", elsewhere.url));
    assert_eq!(elsewhere.count(Ask::List), 0);

    remote.fail(Ask::List, 1, Fault::Redirect(remote.url.clone()));
    lab.world
        .tagpin(&["run", "--once", "--dry-run", "--config", &config])
        .exits(0)
        .says("web.yaml");
}
