//! What each forge can do. The config is checked against this, and the code that all forges share
//! asks this and never a forge's name.

use super::Mistake;
use super::forge::Kind;
use super::pulls::{CODE_OWNERS, PullRequest};

/// What the pull requests of one kind of forge can hold and do.
#[derive(Debug, Clone, Copy)]
pub struct Abilities {
    /// The forge's name in messages, such as "GitHub".
    pub name: &'static str,
    /// The most bytes that tagpin puts into a pull request's body.
    pub body_limit: usize,
    /// True if everyday updates can outgrow that limit. A pull request then takes only as many
    /// updates as its marker can record in full.
    pub has_small_body: bool,
    /// False if the forge shows HTML tags and comments as text.
    pub renders_html: bool,
    /// True if it draws a box around a quotation that starts with `[!WARNING]`.
    pub renders_alerts: bool,
    /// The word on the button that closes a pull request without merging it.
    pub close_button: &'static str,
    /// The comment that undoes a refusal, on a forge that cannot reopen a pull request.
    pub reopen_comment: Option<&'static str>,
    /// True if, some time after a branch is deleted, the forge closes whichever pull requests are
    /// open from that branch by then.
    pub notices_deletion_late: bool,
    pub has_labels: bool,
    pub has_auto_merge: bool,
    /// True if tagpin can log in as a GitHub App.
    pub has_apps: bool,
    /// True if its webhooks may name a repository by its project and name, with no URL.
    pub has_events_without_url: bool,
    /// `None` if tagpin cannot read the `CODEOWNERS` file of this forge.
    pub code_owners: Option<CodeOwnersFile>,
    pub reviewer_names: ReviewerNames,
    pub git_login: GitLogin,
}

/// Where a forge keeps its `CODEOWNERS` file, and how that is written.
#[derive(Debug, Clone, Copy)]
pub struct CodeOwnersFile {
    /// The forge reads only the first of these paths that exists.
    pub locations: &'static [&'static str],
    pub dialect: CodeOwnersDialect,
}

/// The ways to write a `CODEOWNERS` file, each named after the forge that defined it.
#[derive(Debug, Clone, Copy)]
pub enum CodeOwnersDialect {
    Github,
    Gitlab,
    Gitea,
}

/// How a forge's reviewers are named in the config.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewerNames {
    /// A user's name, or `organisation/team`.
    UsersAndTeams,
    /// A user's name, which may be an email address.
    Users,
    /// An Atlassian account's ID, or its UUID in braces.
    AccountIds,
    /// An email address, `project/team`, or the ID of either.
    EmailsAndTeams,
}

/// How a forge's git server takes a token over HTTP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitLogin {
    /// As the password of any user.
    Password,
    /// As a bearer token, unless the config names a user.
    Bearer,
    /// As the password of a fixed user, which depends on the kind of token.
    FixedUser {
        /// The user for a token that comes with no name.
        unnamed: &'static str,
        /// The user for a token that comes with an email address, which only the API takes.
        for_email: &'static str,
    },
}

const GITHUB: Abilities = Abilities {
    name: "GitHub",
    body_limit: 65_536,
    has_small_body: false,
    renders_html: true,
    renders_alerts: true,
    close_button: "Close",
    reopen_comment: None,
    notices_deletion_late: false,
    has_labels: true,
    has_auto_merge: true,
    has_apps: true,
    has_events_without_url: false,
    code_owners: Some(CodeOwnersFile {
        locations: &[".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"],
        dialect: CodeOwnersDialect::Github,
    }),
    reviewer_names: ReviewerNames::UsersAndTeams,
    git_login: GitLogin::Password,
};

const GITLAB: Abilities = Abilities {
    name: "GitLab",
    body_limit: 1_000_000,
    has_apps: false,
    code_owners: Some(CodeOwnersFile {
        locations: &["CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"],
        dialect: CodeOwnersDialect::Gitlab,
    }),
    ..GITHUB
};

const GITEA: Abilities = Abilities {
    name: "Gitea",
    // Gitea has no limit of its own. This is nginx's on a request, less room for JSON's escapes.
    body_limit: 500_000,
    notices_deletion_late: true,
    has_apps: false,
    code_owners: Some(CodeOwnersFile {
        locations: &[
            "CODEOWNERS",
            "docs/CODEOWNERS",
            ".gitea/CODEOWNERS",
            ".forgejo/CODEOWNERS",
        ],
        dialect: CodeOwnersDialect::Gitea,
    }),
    ..GITHUB
};

const BITBUCKET_CLOUD: Abilities = Abilities {
    name: "Bitbucket Cloud",
    body_limit: 100_000,
    has_small_body: false,
    renders_html: false,
    renders_alerts: false,
    close_button: "Decline",
    reopen_comment: Some("tagpin reopen"),
    notices_deletion_late: false,
    has_labels: false,
    has_auto_merge: false,
    has_apps: false,
    has_events_without_url: false,
    code_owners: None,
    reviewer_names: ReviewerNames::AccountIds,
    git_login: GitLogin::FixedUser {
        unnamed: "x-token-auth",
        for_email: "x-bitbucket-api-token-auth",
    },
};

const BITBUCKET_DATA_CENTER: Abilities = Abilities {
    name: "Bitbucket Data Center",
    body_limit: 30_000,
    has_small_body: true,
    reopen_comment: None,
    has_auto_merge: true,
    has_events_without_url: true,
    reviewer_names: ReviewerNames::Users,
    git_login: GitLogin::Bearer,
    ..BITBUCKET_CLOUD
};

const AZURE_DEVOPS: Abilities = Abilities {
    name: "Azure DevOps",
    // Azure takes 4,000 characters. The rest is for the line that notes where the marker belongs.
    body_limit: 3_970,
    has_small_body: true,
    renders_alerts: false,
    close_button: "Abandon",
    has_apps: false,
    code_owners: None,
    reviewer_names: ReviewerNames::EmailsAndTeams,
    ..GITHUB
};

impl Kind {
    pub fn abilities(self) -> &'static Abilities {
        match self {
            Self::Github => &GITHUB,
            Self::Gitlab => &GITLAB,
            Self::Gitea => &GITEA,
            Self::BitbucketCloud => &BITBUCKET_CLOUD,
            Self::BitbucketDataCenter => &BITBUCKET_DATA_CENTER,
            Self::AzureDevOps => &AZURE_DEVOPS,
        }
    }
}

impl Abilities {
    /// The keys of a `pullRequest` that this forge cannot honour. Each message ends with `advice`.
    pub(super) fn mistakes_in(&self, options: &PullRequest, advice: &str) -> Vec<Mistake> {
        let forge = self.name;
        let mut mistakes = Vec::new();
        let labels = options.labels.as_deref().unwrap_or_default();
        if !self.has_labels && !labels.is_empty() {
            let message = format!("{forge} has no labels; remove this{advice}");
            mistakes.push(Mistake::at("labels", message));
        }
        if !self.has_auto_merge && options.auto_merge == Some(true) {
            let message = format!("the API of {forge} has no auto-merge; remove this{advice}");
            mistakes.push(Mistake::at("autoMerge", message));
        }
        let reviewers = options.reviewers.as_deref().unwrap_or_default();
        mistakes.extend(Mistake::in_each("reviewers", reviewers, |reviewer| {
            if reviewer == CODE_OWNERS && self.code_owners.is_none() {
                let message =
                    format!("tagpin reads no CODEOWNERS on {forge}; name the reviewers{advice}");
                return vec![Mistake::here(message)];
            }
            if self.reviewer_names.allow(reviewer) {
                return Vec::new();
            }
            let form = self.reviewer_names.form();
            vec![Mistake::here(format!("on {forge}, write {form}{advice}"))]
        }));
        mistakes
    }
}

impl ReviewerNames {
    /// Whether the name has a form that the forge can look up.
    pub fn allow(self, name: &str) -> bool {
        match self {
            Self::UsersAndTeams => !name.contains(['@', '{', '}', ':', '+', ' ']),
            Self::Users => !name.contains(['/', '{', '}']),
            Self::AccountIds => is_account_id(name),
            Self::EmailsAndTeams => name.contains(['@', '/']) || is_uuid(name),
        }
    }

    /// The words that complete "write …".
    pub fn form(self) -> &'static str {
        match self {
            Self::UsersAndTeams => "a user's name or `organisation/team`",
            Self::Users => "a user's name",
            Self::AccountIds => "a user's account ID, or their UUID in braces and quotes",
            Self::EmailsAndTeams => "an email address, `project/team`, or the ID of either",
        }
    }
}

/// Whether the text has the form `01234567-89ab-cdef-0123-456789abcdef`.
pub fn is_uuid(text: &str) -> bool {
    let lengths = text.split('-').map(str::len);
    lengths.eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// Atlassian's account IDs are 24 hexadecimal digits, or a number, a colon and a UUID.
fn is_account_id(name: &str) -> bool {
    if let Some(after_brace) = name.strip_prefix('{') {
        return after_brace.strip_suffix('}').is_some_and(is_uuid);
    }
    match name.split_once(':') {
        Some((_, uuid)) => is_uuid(uuid),
        None => name.len() == 24 && name.chars().all(|c| c.is_ascii_hexdigit()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::mistake::assert_only_mistake_at;

    const UUID: &str = "01234567-89ab-cdef-0123-456789abcdef";

    #[test]
    fn a_key_that_the_forge_cannot_honour_is_a_mistake() {
        for (kind, keys, wrong) in [
            (Kind::BitbucketCloud, "{labels: [a]}", Some("labels")),
            (Kind::BitbucketCloud, "{autoMerge: true}", Some("autoMerge")),
            (Kind::BitbucketCloud, "{labels: [], autoMerge: false}", None),
            (Kind::BitbucketDataCenter, "{labels: [a]}", Some("labels")),
            (Kind::BitbucketDataCenter, "{autoMerge: true}", None),
            (Kind::AzureDevOps, "{labels: [a], autoMerge: true}", None),
        ] {
            let options = serde_yaml::from_str(keys).unwrap();
            let mistakes = kind.abilities().mistakes_in(&options, "");
            assert_only_mistake_at(&mistakes, wrong, keys);
        }
    }

    #[test]
    fn each_forge_takes_its_own_names_for_reviewers() {
        let in_braces = format!("{{{UUID}}}");
        let account_id = format!("557058:{UUID}");
        for (kind, right, wrong) in [
            (Kind::Github, "acme/ops", "ann@acme.example"),
            (Kind::BitbucketCloud, in_braces.as_str(), "ann"),
            (Kind::BitbucketCloud, account_id.as_str(), UUID),
            (Kind::BitbucketDataCenter, "ann@acme.example", "acme/ops"),
            (Kind::AzureDevOps, "ann@acme.example", "ann"),
            (Kind::AzureDevOps, UUID, in_braces.as_str()),
        ] {
            let names = kind.abilities().reviewer_names;
            assert!(names.allow(right), "{right}");
            assert!(!names.allow(wrong), "{wrong}");
        }
    }
}
