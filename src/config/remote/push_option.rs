//! A repository's `pushOptions`: texts for the git server, as `git push --push-option` sends them.

use std::str::FromStr;

use super::{Address, Url};
use crate::config::Mistake;

/// What fits in one packet of git's protocol.
const MOST_BYTES: usize = 65_516;

/// One push option. It is one line that git's protocol can carry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PushOption(String);

parsed_from_text!(
    PushOption,
    "One line for the git server, such as `ci.skip` or `ci.variable=SOURCE=tagpin`."
);

/// Why text is not a [`PushOption`].
#[derive(Debug, thiserror::Error)]
pub enum PushOptionError {
    #[error("this push option is empty; write one such as `ci.skip`, or remove it")]
    Empty,
    #[error("this push option has a line break or a control character; write it as one line")]
    ControlCharacter,
    #[error("this push option is longer than the {MOST_BYTES} bytes that git allows; shorten it")]
    TooLong,
}

impl PushOption {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it makes GitLab open, edit or merge a merge request.
    pub fn is_about_merge_request(&self) -> bool {
        self.0.starts_with("merge_request.") || self.0.starts_with("mr.")
    }

    /// What is wrong with this option in a repository at `url`.
    pub(in crate::config) fn mistakes(&self, url: &Url, has_forge: bool) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if matches!(url.address(), Address::Local(_)) {
            mistakes.push(Mistake::here(
                "a push to a local path runs no hook that could read this; remove it",
            ));
        }
        if has_forge && self.is_about_merge_request() {
            mistakes.push(Mistake::here(
                "with a `forge`, tagpin opens and merges its merge requests itself; remove this, \
                 and use a policy's `pullRequest`",
            ));
        }
        mistakes
    }
}

impl FromStr for PushOption {
    type Err = PushOptionError;

    fn from_str(text: &str) -> Result<Self, PushOptionError> {
        if text.trim().is_empty() {
            return Err(PushOptionError::Empty);
        }
        if text.contains(char::is_control) {
            return Err(PushOptionError::ControlCharacter);
        }
        if text.len() > MOST_BYTES {
            return Err(PushOptionError::TooLong);
        }
        Ok(Self(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_can_send_is_an_option() {
        assert!("ci.variable=A=b c".parse::<PushOption>().is_ok());
        for text in ["", " ", "a\0b", "a\nb", &"a".repeat(MOST_BYTES + 1)] {
            assert!(text.parse::<PushOption>().is_err(), "{text:.9?}");
        }
    }

    #[test]
    fn an_option_needs_a_server_and_leaves_merge_requests_to_the_forge_key() {
        const SERVER: &str = "https://git.example/a/b";
        for (option, url, has_forge, count) in [
            ("ci.skip", SERVER, true, 0),
            ("ci.skip", "/srv/b.git", false, 1),
            ("merge_request.create", SERVER, false, 0),
            ("merge_request.create", SERVER, true, 1),
            ("mr.auto_merge", SERVER, true, 1),
        ] {
            let parsed: PushOption = option.parse().unwrap();
            let mistakes = parsed.mistakes(&url.parse().unwrap(), has_forge);
            assert_eq!(mistakes.len(), count, "{option} {url}");
        }
    }
}
