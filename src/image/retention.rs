//! Knows the registries that, by default, drop a digest as soon as its only tag moves. A pin of
//! that digest can then no longer be pulled, so `doctor` and a first pin's reason warn of them.

use std::sync::LazyLock;

use regex::Regex;

use super::Tag;

/// Registry software that keeps no image without a tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DigestDropper {
    Quay,
    Artifactory,
    /// Gitea, or its fork Forgejo.
    Gitea,
}

impl DigestDropper {
    /// Recognises a public service by its name.
    pub fn of_host(host: &str) -> Option<Self> {
        match host {
            "quay.io" => Some(Self::Quay),
            "gitea.com" | "codeberg.org" => Some(Self::Gitea),
            _ if host.ends_with(".jfrog.io") => Some(Self::Artifactory),
            _ => None,
        }
    }

    /// What happens to a pin there, and what the user can do about it.
    pub fn warning(self) -> String {
        let (name, other_remedy) = match self {
            Self::Quay => ("Quay", ""),
            Self::Gitea => ("Gitea", ""),
            Self::Artifactory => ("Artifactory", ", or raise Docker Tag Retention"),
        };
        format!(
            "{name} drops a digest when its only tag moves, so set `keep` in the policy, or make \
             sure that each build also has a tag of its own{other_remedy}"
        )
    }
}

/// True unless the tag holds a full version, a date, a long number or a commit's hash.
pub fn looks_moving(tag: &Tag) -> bool {
    static ONE_BUILD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\d+\.\d+\.\d+|\d{4}|[0-9a-f]{7}").ok());
    ONE_BUILD
        .as_ref()
        .is_some_and(|pattern| !pattern.is_match(tag.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_or_a_short_version_is_taken_for_a_moving_tag() {
        for tag in ["latest", "stable", "main", "1", "v1.27", "3.19-alpine"] {
            assert!(looks_moving(&tag.parse().unwrap()), "{tag}");
        }
        for tag in ["v1.27.3", "1.2.3-alpine", "sha-4f2a9c1", "2026-03-02"] {
            assert!(!looks_moving(&tag.parse().unwrap()), "{tag}");
        }
    }
}
