//! The real gpg, with a keyring of the test's own.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::git_server::git_command;
use super::process::succeed;

/// A keyring. gpg starts an agent for it, which is stopped when this is dropped.
pub struct Gpg {
    home: TempDir,
    passphrase: &'static str,
}

impl Gpg {
    /// Each key that is made here gets this passphrase. An empty one means none.
    pub fn new(passphrase: &'static str) -> Self {
        let home = TempDir::new().unwrap();
        std::fs::set_permissions(home.path(), Permissions::from_mode(0o700)).unwrap();
        // This is the fewest rounds that gpg takes for a passphrase, which keeps the tests quick.
        std::fs::write(home.path().join("gpg-agent.conf"), "s2k-count 65536\n").unwrap();
        Self { home, passphrase }
    }

    /// Runs gpg, which must work, and gives its output.
    pub fn run(&self, args: &[&str]) -> String {
        let mut command = Command::new("gpg");
        command.env("GNUPGHOME", self.home.path());
        command.args(["--batch", "--yes", "--pinentry-mode", "loopback"]);
        succeed(command.args(["--passphrase", self.passphrase]).args(args))
    }

    /// Makes a key that never expires, and gives its fingerprint. `usage` is `sign` or `cert`.
    pub fn new_key(&self, user: &str, algorithm: &str, usage: &str) -> String {
        self.create(&["--quick-generate-key", user, algorithm, usage, "never"])
    }

    /// Runs a command that makes a key or a subkey, and gives the fingerprint of that.
    pub fn create(&self, args: &[&str]) -> String {
        let status = self.run(&[&["--status-fd", "1"], args].concat());
        let created = status.lines().find(|line| line.contains("KEY_CREATED"));
        created.unwrap().split(' ').nth(3).unwrap().into()
    }

    /// Applies the certificate of revocation that gpg wrote when it made the key.
    pub fn revoke(&self, fingerprint: &str) {
        let name = format!("openpgp-revocs.d/{fingerprint}.rev");
        let path = self.home.path().join(name);
        let certificate = std::fs::read_to_string(&path).unwrap();
        std::fs::write(&path, certificate.replace(":-----BEGIN", "-----BEGIN")).unwrap();
        self.run(&["--import", path.to_str().unwrap()]);
    }

    /// Revokes a subkey of the key with this fingerprint.
    pub fn revoke_subkey(&self, fingerprint: &str, subkey: &str) {
        let path = self.home.path().join("answers");
        let answers = format!("key {subkey}\nrevkey\ny\n0\n\ny\nsave\n");
        std::fs::write(&path, answers).unwrap();
        let path = path.to_str().unwrap();
        self.run(&["--command-file", path, "--edit-key", fingerprint]);
    }

    /// Runs an export, and gives the file that it wrote. Each export replaces that file.
    pub fn export(&self, args: &[&str]) -> PathBuf {
        let path = self.home.path().join("exported");
        self.run(&[&["--output", path.to_str().unwrap()], args].concat());
        path
    }

    /// Has git verify a commit, and gives the fingerprint of the key or subkey that signed it.
    #[track_caller]
    pub fn verified_signer(&self, repository: &Path, revision: &str) -> String {
        let git = |args: &[&str]| {
            let mut command = git_command(repository);
            succeed(command.env("GNUPGHOME", self.home.path()).args(args))
        };
        git(&["verify-commit", revision]);
        git(&["log", "-1", "--format=%GF", revision]).trim().into()
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        let mut command = Command::new("gpgconf");
        command.arg("--homedir").arg(self.home.path());
        // An agent that is not stopped here ends by itself once its folder is gone.
        let _ = command.args(["--kill", "all"]).output();
    }
}
