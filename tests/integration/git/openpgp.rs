//! Tests `commit.signingKey` with OpenPGP keys that the real gpg makes, exports and verifies.

use std::path::Path;

use serde_json::{Value, json};

use super::{APP, GitSetup};
use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::gitea::Project;
use crate::support::gpg::Gpg;
use crate::support::world::{Ran, deployment};

const AUTHOR: &str = "Bot <bot@example.com>";
const PASSPHRASE: &str = "open s3same";
/// With this, gpg acts as if it were the year 2020.
const IN_THE_PAST: &str = "--faked-system-time=20200101T000000!";

/// The value of `commit` that signs with this key file.
fn signing_with(setup: &GitSetup, key: &Path) -> Value {
    let passphrase = setup.world.file("passphrase", &format!("{PASSPHRASE}\n"));
    json!({
        "author": AUTHOR,
        "signingKey": {"file": key},
        "signingPassphrase": {"file": passphrase},
    })
}

fn doctor(setup: &GitSetup, config: &str) -> Ran {
    setup.world.tagpin(&["doctor", "--config", config])
}

#[test]
fn git_verifies_each_type_and_form_of_key() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    for (algorithm, passphrase, form) in [
        ("ed25519", "", "--armor"),
        ("ed25519", PASSPHRASE, "--no-armor"),
        ("rsa2048", PASSPHRASE, "--armor"),
        ("nistp256", "", "--no-armor"),
    ] {
        let gpg = Gpg::new(passphrase);
        let key = gpg.new_key(AUTHOR, algorithm, "sign");
        let file = gpg.export(&[form, "--export-secret-keys"]);
        let commit = signing_with(&setup, &file);
        let config = setup.config(json!({"url": remote.url, "commit": commit}));
        setup.release_and_expect_pin(&config, &remote, &key);
        assert_eq!(gpg.verified_signer(&remote.bare, "main"), key);
        let unused = doctor(&setup, &config)
            .exits(0)
            .text()
            .contains("has no passphrase");
        assert_eq!(unused, passphrase.is_empty());
    }
}

#[test]
fn the_newest_subkey_that_can_sign_does() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let gpg = Gpg::new(PASSPHRASE);
    let key = gpg.create(&[
        IN_THE_PAST,
        "--quick-generate-key",
        AUTHOR,
        "ed25519",
        "sign",
        "never",
    ]);
    let add = |time: &str, algorithm, usage, life| {
        let time = format!("--faked-system-time={time}T000000!");
        gpg.create(&[&time, "--quick-add-key", &key, algorithm, usage, life])
    };
    add("20200201", "ed25519", "sign", "never");
    let wanted = add("20200301", "ed25519", "sign", "never");
    add("20200401", "ed25519", "sign", "1d");
    add("20200501", "cv25519", "encr", "never");
    let revoked = add("20200601", "ed25519", "sign", "never");
    gpg.revoke_subkey(&key, &revoked);

    for export in ["--export-secret-keys", "--export-secret-subkeys"] {
        let commit = signing_with(&setup, &gpg.export(&[export]));
        let config = setup.config(json!({"url": remote.url, "commit": commit}));
        setup.release_and_expect_pin(&config, &remote, export);
        assert_eq!(gpg.verified_signer(&remote.bare, "main"), wanted);
    }
}

#[test]
fn a_key_that_cannot_sign_stops_the_commit_and_says_why() {
    let mut setup = GitSetup::new();
    setup.world.set("RUST_LOG", "trace");
    setup.world.set("WRONG", "not s3same");
    let remote = setup.remote();
    let expect_failure = |commit: Value, words: &str| {
        let config = setup.config(json!({"url": remote.url, "commit": commit}));
        for ran in [setup.world.once(&config), doctor(&setup, &config)] {
            assert!(!ran.exits(1).says(words).text().contains("s3same"));
        }
    };
    let gpg = Gpg::new(PASSPHRASE);
    let exported = |args: &[&str]| signing_with(&setup, &gpg.export(args));
    let secret_of = |key: &str| exported(&["--export-secret-keys", key]);

    let good = gpg.new_key(AUTHOR, "ed25519", "sign");
    expect_failure(exported(&["--export"]), "public OpenPGP key");
    expect_failure(exported(&["--armor", "--export"]), "public OpenPGP key");
    let mut commit = secret_of(&good);
    commit["signingPassphrase"] = json!({"env": "WRONG"});
    expect_failure(commit.clone(), "does not unlock");
    commit["signingPassphrase"] = json!({"env": "UNSET"});
    expect_failure(commit.clone(), "UNSET is not set");
    commit["signingPassphrase"] = Value::Null;
    expect_failure(commit, "set `commit.signingPassphrase`");

    gpg.run(&["--quick-add-key", &good, "cv25519", "encr"]);
    expect_failure(exported(&["--export-secret-subkeys"]), "without the secret");
    gpg.run(&["--quick-add-key", &good, "ed25519", "sign"]);
    gpg.revoke(&good);
    expect_failure(secret_of(&good), "was revoked");

    let for_names = gpg.new_key("Names <n@example.com>", "ed25519", "cert");
    expect_failure(secret_of(&for_names), "may not sign");
    let old = gpg.create(&[
        IN_THE_PAST,
        "--quick-generate-key",
        "Old",
        "ed25519",
        "sign",
        "2d",
    ]);
    expect_failure(secret_of(&old), "expired on 2020-01-03");
    expect_failure(exported(&["--export-secret-keys"]), "3 OpenPGP keys");

    let cut = setup
        .world
        .file("cut", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nlFgEX");
    expect_failure(signing_with(&setup, &cut), "no OpenPGP secret key");
    assert_eq!(remote.commits(), 1);

    // A key whose life was extended signs again. It only lacks the author's address.
    gpg.run(&["--quick-set-expire", &old, "never"]);
    let config = setup.config(json!({"url": remote.url, "commit": secret_of(&old)}));
    let advice = "give `commit.author` an address of the key";
    doctor(&setup, &config).exits(1).says(advice);
    setup.world.once(&config).exits(0).says(advice);
    assert_eq!(gpg.verified_signer(&remote.bare, "main"), old);
}

#[test]
fn a_signed_pull_request_is_left_alone_until_it_is_rebuilt_and_the_key_is_unlocked_once() {
    let mut setup = GitSetup::new();
    setup.world.set("RUST_LOG", "debug");
    let manifest = setup.pinned();
    let files = [("a/web.yaml", &*manifest), ("b/web.yaml", &*manifest)];
    let github = Fake::start(Kind::GitHub, &setup.world, &files);
    let gpg = Gpg::new(PASSPHRASE);
    let key = gpg.new_key(AUTHOR, "ed25519", "sign");
    let mut repository = github.entry();
    repository["commit"] = signing_with(&setup, &gpg.export(&["--export-secret-keys"]));
    let by_folder = json!({"group": "directory"});
    let policy = json!({"name": "all", "publish": "pullRequest", "pullRequest": by_folder});
    let settings = json!({"policies": [policy]});
    let once = || {
        let config = setup.config_with(repository.clone(), settings.clone());
        setup.world.once(&config).exits(0)
    };

    for release in ["second", "third"] {
        setup.release(release);
        assert_eq!(once().err.matches("loaded the signing key").count(), 1);
        assert_eq!(github.open_pulls().len(), 2);
        for pull in github.open_pulls() {
            assert_eq!(gpg.verified_signer(&github.remote.bare, &pull.branch), key);
            let range = format!("main..{}", pull.branch);
            assert_eq!(github.remote.git(&["rev-list", "--count", &range]), "1\n");
        }
        let pushes = github.remote.pushes();
        once();
        assert_eq!(github.remote.pushes(), pushes);
    }
}

#[test]
fn gitea_shows_the_commit_as_verified() {
    let mut setup = GitSetup::new();
    let project = Project::new(&setup.world, &[("web.yaml", &deployment(APP))]);
    let rule = json!({"rule_name": "main", "enable_push": true, "require_signed_commits": true});
    project.api("POST", "/branch_protections", rule);
    let author = "Tester <t@example.com>";
    let gpg = Gpg::new("");
    gpg.new_key(author, "ed25519", "sign");
    let public = json!({"armored_public_key": gpg.run(&["--armor", "--export"])});
    project.gitea.api("POST", "/user/gpg_keys", public);

    setup.world.set("TOKEN", &project.gitea.token);
    setup
        .world
        .set("KEY", gpg.run(&["--armor", "--export-secret-keys"]));
    let config = setup.config(json!({
        "url": project.url,
        "auth": {"token": {"env": "TOKEN"}},
        "commit": {"author": author, "signingKey": {"env": "KEY"}},
    }));
    setup.world.once(&config).exits(0);
    assert_eq!(project.read("web.yaml"), setup.pinned());
    let head = project.git(&["rev-parse", "HEAD"]);
    let commit = project.api("GET", &format!("/git/commits/{}", head.trim()), Value::Null);
    assert_eq!(
        commit["commit"]["verification"]["verified"], true,
        "{commit}"
    );
}
