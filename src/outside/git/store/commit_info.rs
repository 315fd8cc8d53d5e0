//! Reads what a commit says: its parents, its people, its time and its message.

use chrono::{DateTime, Utc};
use git2::ObjectType;

use super::Store;
use crate::history::ObjectId;
use crate::outside::git::Error;

/// A commit's headers and message. The history and the pull requests read these to tell who made a
/// commit, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitInfo {
    /// All parents, even those that the cache lacks.
    pub parents: Vec<ObjectId>,
    /// As `Name <email>`.
    pub author: String,
    /// As `Name <email>`.
    pub committer: String,
    /// When it was committed.
    pub time: DateTime<Utc>,
    pub message: String,
    /// True if it has a signature. Nothing here checks that signature.
    pub is_signed: bool,
}

impl CommitInfo {
    /// Whether GitHub made this commit for an App. GitHub is then its committer and signs it, and
    /// the App is its author. A person who rebases or cherry-picks it changes the first two.
    pub fn is_by_github_app(&self) -> bool {
        let is_by_github = ["GitHub <", "GitHub Enterprise <"]
            .iter()
            .any(|name| self.committer.starts_with(name));
        is_by_github && self.is_signed && self.author.contains("[bot] <")
    }

    /// Who had this commit made: its committer, unless that is GitHub acting for an App.
    pub fn actual_committer(&self) -> &str {
        if self.is_by_github_app() {
            &self.author
        } else {
            &self.committer
        }
    }
}

impl Store<'_> {
    /// `None` if the commit is not here.
    pub fn info(&self, commit: ObjectId) -> Result<Option<CommitInfo>, Error> {
        if !self.has(commit) {
            return Ok(None);
        }
        self.stored_info(commit).map(Some)
    }

    /// For a commit that must be here.
    pub(super) fn stored_info(&self, commit: ObjectId) -> Result<CommitInfo, Error> {
        let bytes = self.read_object(commit.into(), ObjectType::Commit)?;
        Ok(parse(&String::from_utf8_lossy(&bytes)))
    }
}

/// Old tools wrote odd commits, and git still shows them, so nothing here is an error.
fn parse(text: &str) -> CommitInfo {
    let (headers, message) = text.split_once("\n\n").unwrap_or((text, ""));
    let parents = header_values(headers, "parent ").filter_map(|id| id.parse().ok());
    let author = PersonHeader::find(headers, "author ");
    let committer = PersonHeader::find(headers, "committer ");
    CommitInfo {
        parents: parents.collect(),
        author: author.name_and_email.into(),
        committer: committer.name_and_email.into(),
        time: committer.time().unwrap_or_default(),
        message: message.into(),
        is_signed: header_values(headers, "gpgsig ").next().is_some(),
    }
}

/// The rest of each line that starts with `prefix`.
fn header_values<'a>(headers: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .split('\n')
        .filter_map(move |line| line.strip_prefix(prefix))
}

/// The two halves of a header such as `author Ann <ann@example.com> 1700000000 +0100`.
struct PersonHeader<'a> {
    name_and_email: &'a str,
    seconds_and_zone: &'a str,
}

impl<'a> PersonHeader<'a> {
    /// Both halves are empty if there is no such header.
    fn find(headers: &'a str, prefix: &'a str) -> Self {
        let value = header_values(headers, prefix).next().unwrap_or_default();
        let email_end = value.rfind('>').map_or(0, |bracket| bracket + 1);
        let (name_and_email, seconds_and_zone) = value.split_at(email_end);
        Self {
            name_and_email,
            seconds_and_zone,
        }
    }

    fn time(&self) -> Option<DateTime<Utc>> {
        let seconds = self.seconds_and_zone.split_whitespace().next()?;
        DateTime::from_timestamp_secs(seconds.parse().ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_signed_commit_of_github_stands_for_the_app_that_is_its_author() {
        const APP: &str = "pins[bot] <1+pins[bot]@users.noreply.github.com>";
        const GITHUB: &str = "GitHub <noreply@github.com>";
        const SERVER: &str = "GitHub Enterprise <noreply@git.example>";
        const PERSON: &str = "Person <p@x>";
        for (author, committer, signature, expected) in [
            (APP, GITHUB, "gpgsig x\n", APP),
            (APP, SERVER, "gpgsig x\n", APP),
            (APP, GITHUB, "", GITHUB),
            (APP, PERSON, "gpgsig x\n", PERSON),
            (PERSON, GITHUB, "gpgsig x\n", GITHUB),
        ] {
            let text = format!("author {author} 1\ncommitter {committer} 1\n{signature}\nText");
            assert_eq!(parse(&text).actual_committer(), expected, "{text}");
        }
    }

    #[test]
    fn a_signature_or_a_message_adds_no_header() {
        let a = "a".repeat(40);
        let b = "b".repeat(40);
        let info = parse(&format!(
            "tree {a}\nparent {a}\nauthor A <a@x> 1 +0100\ncommitter C <c@x> 60 -0800\n\
             gpgsig x\n \n parent {b}\n\nSubject\n\nparent {b}\n"
        ));
        assert_eq!(info.parents, [a.parse().unwrap()]);
        assert_eq!(info.author, "A <a@x>");
        assert_eq!(info.committer, "C <c@x>");
        assert_eq!(info.time.timestamp(), 60);
        assert_eq!(info.message, format!("Subject\n\nparent {b}\n"));
        assert_eq!(parse("committer nobody").time.timestamp(), 0);
    }
}
