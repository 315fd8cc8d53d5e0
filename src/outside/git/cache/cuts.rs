//! Keeps git's `shallow` file, which lists the commits that libgit2 treats as having no parents.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;

use super::{Cache, SHALLOW_FILE};
use crate::history::ObjectId;
use crate::outside::git::Error;

impl Cache {
    /// Tells libgit2 that `tip` has no parents, so that a fetch offers that one commit as common
    /// ground. If it offers twenty or more, libgit2 loses its place in a shallow negotiation over
    /// HTTP, and downloads the whole tree.
    pub fn cut_history_at(&self, tip: ObjectId) -> Result<(), Error> {
        if self.is_complete() {
            // libgit2 would tell the server of the cut, and this server may not know of such a thing.
            return Ok(());
        }
        let path = self.path.join(SHALLOW_FILE);
        let line = format!("{tip}\n");
        let is_listed = fs::read_to_string(&path).is_ok_and(|lines| lines.contains(&line));
        if is_listed {
            return Ok(());
        }
        let opened = File::options().create(true).append(true).open(path);
        let mut file = opened.map_err(Error::unwritable)?;
        file.write_all(line.as_bytes()).map_err(Error::unwritable)
    }

    /// The commits at which the history is cut. The earlier tips are among them.
    pub fn cuts(&self) -> Vec<ObjectId> {
        let lines = fs::read_to_string(self.path.join(SHALLOW_FILE)).unwrap_or_default();
        lines.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Gives the commits that a push will send their parents back. The push moves a ref from
    /// `expected` to `new`.
    ///
    /// After a forced push, tagpin may make the very commit that was dropped. The history is still
    /// cut there from when it was the tip, so libgit2 would not see that it descends from anything.
    pub fn remove_cuts_for_push(
        &self,
        expected: Option<ObjectId>,
        new: ObjectId,
    ) -> Result<(), Error> {
        let path = self.path.join(SHALLOW_FILE);
        let Ok(cuts) = fs::read_to_string(&path) else {
            return Ok(());
        };
        let on_remote = [expected, super::tip(&self.open()?)];
        let to_send = self
            .read(|store| store.new_commits(new, &on_remote))?
            .commits;
        let to_send: HashSet<String> = to_send.iter().map(ObjectId::to_string).collect();
        let kept: String = cuts
            .split_inclusive('\n')
            .filter(|line| !to_send.contains(line.trim_end()))
            .collect();
        if kept == cuts {
            return Ok(());
        }
        fs::write(path, kept).map_err(Error::unwritable)
    }
}
