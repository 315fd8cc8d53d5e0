//! Tells passing trouble from lasting where git gives only words, and no code.

use super::FormatError;
use crate::failure::ErrorKind;

/// What git and the forges say when they fail to take a push that no rule forbids.
const PASSING_REFUSALS: [&str; 8] = [
    "cannot lock",
    "failed to lock",
    "failed to update ref",
    "unpack",
    "internal",
    "timed out",
    "temporar",
    "try again",
];

/// What GitHub, GitLab and Gitea say when a rule covers the whole branch, whatever is pushed.
const BRANCH_WIDE_REFUSALS: [&str; 5] = [
    "protected branch hook declined",
    "changes must be made through a pull request",
    "not allowed to push code to protected branches",
    "not allowed to push to protected branch",
    "branch is currently checked out",
];

/// What libssh2 says when the connection fails in the middle of a login.
const BROKEN_SSH_LOGINS: [&str; 4] = [
    "failed getting response",
    "waiting for",
    "unable to send",
    "socket",
];

/// What libgit2 says when it cannot get part of a history from a server.
const SHALLOW_FETCH_FAILURES: [&str; 2] = [
    "server doesn't support shallow",
    // JGit, and so Gerrit, ends each `shallow` line with a line feed. The protocol allows that, but
    // libgit2 does not.
    "invalid packet line",
];

/// A refused push is lasting, as under branch protection, unless the server's words tell of a fault of its own.
pub fn kind_of_refusal(words: &str) -> ErrorKind {
    // The name of a protected file, such as `internal/db.yaml`, says nothing about the server.
    let is_path = |word: &&str| word.contains('/') || word.trim_end_matches('.').contains('.');
    let prose: Vec<&str> = words.split(' ').filter(|word| !is_path(word)).collect();
    if mentions_any(&prose.join(" "), &PASSING_REFUSALS) {
        ErrorKind::Passing
    } else {
        ErrorKind::Lasting
    }
}

/// Whether the server's words show that it would refuse any part of the push too.
pub fn refuses_every_push(words: &str) -> bool {
    mentions_any(words, &BRANCH_WIDE_REFUSALS) || kind_of_refusal(words) == ErrorKind::Passing
}

/// Whether an SSH login failed for its connection, and not for its key. libgit2 reports both as a failure to
/// authenticate.
pub fn is_broken_ssh_login(words: &str) -> bool {
    mentions_any(words, &BROKEN_SSH_LOGINS)
}

/// Whether a shallow download failed in a way that a download of the whole history would not.
pub fn is_shallow_fetch_unusable(words: &str) -> bool {
    mentions_any(words, &SHALLOW_FETCH_FAILURES)
}

/// Whether libgit2's words say that the server takes no push options.
pub fn lacks_push_options(words: &str) -> bool {
    words.contains("push-options not supported")
}

/// The repository's format, if libgit2's words say that it cannot read that.
pub fn unsupported_format(words: &str) -> Option<FormatError> {
    if words.contains("object format 'sha256") {
        Some(FormatError::Sha256)
    } else if words.contains("extensions.refstorage") {
        Some(FormatError::Reftable)
    } else {
        None
    }
}

fn mentions_any(words: &str, phrases: &[&str]) -> bool {
    let words = words.to_ascii_lowercase();
    phrases.iter().any(|phrase| words.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locked_ref_is_passing_and_a_protected_branch_is_lasting() {
        for (words, expected) in [
            (
                "cannot lock ref 'refs/heads/main': File exists",
                ErrorKind::Passing,
            ),
            (
                "Internal API unreachable (pre-receive hook declined)",
                ErrorKind::Passing,
            ),
            ("protected branch hook declined", ErrorKind::Lasting),
            ("internal/db.yaml is protected", ErrorKind::Lasting),
            ("push blocked by a ruleset", ErrorKind::Lasting),
        ] {
            assert_eq!(kind_of_refusal(words), expected, "{words}");
        }
    }

    #[test]
    fn a_connection_that_drops_during_a_login_is_no_denial() {
        assert!(is_broken_ssh_login(
            "remote rejected authentication: Failed getting response"
        ));
        assert!(is_broken_ssh_login(
            "failed to authenticate SSH session: Waiting for USERAUTH response"
        ));
        assert!(!is_broken_ssh_login(
            "failed to authenticate SSH session: Unable to extract public key"
        ));
    }
}
