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
}

impl Store<'_> {
    /// `None` if the commit is not here.
    pub fn info(&self, commit: ObjectId) -> Result<Option<CommitInfo>, Error> {
        if !self.has(commit) {
            return Ok(None);
        }
        let bytes = self.read_object(commit.into(), ObjectType::Commit)?;
        Ok(Some(parse(&String::from_utf8_lossy(&bytes))))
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
