//! Gives a [`Remote`] a long history quickly, through `git fast-import`.

use std::io::{Seek, Write};

use super::{Remote, git_command};
use crate::support::process::succeed;

impl Remote {
    /// Adds this many commits to `main`, none of which touches an image.
    pub fn bury(&self, commits: usize) {
        self.bury_saying(commits, "Edit");
    }

    /// As [`Self::bury`], with this message on each commit.
    pub fn bury_saying(&self, commits: usize, message: &str) {
        let mut script = format!("reset refs/heads/main\nfrom {}\n", self.tip());
        for n in 0..commits {
            script += "commit refs/heads/main\ncommitter P <p@example.com> 1700000000 +0000\n";
            script += &format!("data {}\n{message}\n", message.len());
            script += &format!("M 100644 inline notes.txt\ndata 6\n{n:06}\n");
        }
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(script.as_bytes()).unwrap();
        file.rewind().unwrap();
        let mut import = git_command(&self.bare);
        import.args(["fast-import", "--quiet"]).stdin(file);
        succeed(&mut import);
    }
}
