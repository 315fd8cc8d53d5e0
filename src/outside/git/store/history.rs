//! What commits say, and what they changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use git2::{ObjectType, Oid};

use super::{Store, check_size};
use crate::history::ObjectId;
use crate::outside::git::Error;
use crate::outside::git::tree::{self, Kind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitInfo {
    /// All of them, even those that the cache lacks.
    pub parents: Vec<ObjectId>,
    /// As `Name <email>`.
    pub author: String,
    pub committer: String,
    /// When it was committed.
    pub time: DateTime<Utc>,
    pub message: String,
}

/// A regular file whose content differs between two commits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: Arc<str>,
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
}

#[derive(Default)]
struct Comparison {
    path: String,
    seen: usize,
    changes: Vec<FileChange>,
}

impl Store<'_> {
    pub fn has(&self, commit: ObjectId) -> bool {
        self.pending.borrow().get(commit.into()).is_some() || self.odb.exists(commit.into())
    }

    /// `None` if the commit is not here.
    pub fn info(&self, commit: ObjectId) -> Result<Option<CommitInfo>, Error> {
        if !self.has(commit) {
            return Ok(None);
        }
        Ok(Some(parse(&String::from_utf8_lossy(
            &self.object(commit.into(), ObjectType::Commit)?,
        ))))
    }

    /// With no `from`, every file of `to` is new. A rename shows as one file gone and another new.
    pub fn changes(&self, from: Option<ObjectId>, to: ObjectId) -> Result<Vec<FileChange>, Error> {
        let mut comparison = Comparison::default();
        let before = from.map(|commit| self.tree_of(commit)).transpose()?;
        self.compare([before, Some(self.tree_of(to)?)], 0, &mut comparison)?;
        Ok(comparison.changes)
    }

    fn compare(
        &self,
        trees: [Option<Oid>; 2],
        depth: usize,
        comparison: &mut Comparison,
    ) -> Result<(), Error> {
        check_size(depth, comparison.seen)?;
        let read = |tree: Option<Oid>| {
            tree.map_or(Ok(Vec::new()), |tree| self.object(tree, ObjectType::Tree))
        };
        let (before, after) = (read(trees[0])?, read(trees[1])?);
        let mut pairs = BTreeMap::<_, [Option<Oid>; 2]>::new();
        for (side, bytes) in [&before, &after].into_iter().enumerate() {
            for entry in tree::entries(bytes)?
                .into_iter()
                .filter(|entry| entry.kind != Kind::Other)
            {
                pairs
                    .entry((entry.name, entry.kind == Kind::Folder))
                    .or_default()[side] = Some(entry.id);
            }
        }
        let folder = comparison.path.len();
        for ((name, is_folder), [before, after]) in pairs
            .into_iter()
            .filter(|(_, [before, after])| before != after)
        {
            comparison.seen += 1;
            comparison.path.push_str(&name);
            if is_folder {
                comparison.path.push('/');
                self.compare([before, after], depth + 1, comparison)?;
            } else {
                let path = comparison.path.as_str().into();
                comparison.changes.push(FileChange {
                    path,
                    before: before.map(ObjectId::from),
                    after: after.map(ObjectId::from),
                });
            }
            comparison.path.truncate(folder);
        }
        Ok(())
    }
}

/// Old tools wrote odd commits, and git still shows them, so nothing here is an error.
fn parse(text: &str) -> CommitInfo {
    let (head, message) = text.split_once("\n\n").unwrap_or((text, ""));
    let values = |name: &'static str| {
        head.split('\n')
            .filter_map(move |line| line.strip_prefix(name))
    };
    let person = |name| {
        let line = values(name).next().unwrap_or_default();
        line.split_at_checked(line.rfind('>').map_or(0, |end| end + 1))
            .unwrap_or_default()
    };
    let ((author, _), (committer, time)) = (person("author "), person("committer "));
    let seconds = time
        .split_whitespace()
        .next()
        .and_then(|seconds| seconds.parse().ok());
    CommitInfo {
        parents: values("parent ").filter_map(|id| id.parse().ok()).collect(),
        author: author.into(),
        committer: committer.into(),
        time: seconds
            .and_then(DateTime::from_timestamp_secs)
            .unwrap_or_default(),
        message: message.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_or_a_message_adds_no_header() {
        let [a, b] = ["a", "b"].map(|digit| digit.repeat(40));
        let info = parse(&format!(
            "tree {a}\nparent {a}\nauthor A <a@x> 1 +0100\ncommitter C <c@x> 60 -0800\n\
             gpgsig x\n \n parent {b}\n\nSubject\n\nparent {b}\n"
        ));
        assert_eq!(info.parents, [a.parse().unwrap()]);
        assert_eq!(
            (&*info.author, &*info.committer, info.time.timestamp()),
            ("A <a@x>", "C <c@x>", 60)
        );
        assert_eq!(info.message, format!("Subject\n\nparent {b}\n"));
        assert_eq!(parse("committer nobody").time.timestamp(), 0);
    }
}
