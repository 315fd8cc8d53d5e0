//! Long histories, made quickly.

use std::io::{Seek, Write};

use super::git_server::{Remote, git_command};
use super::process::succeed;

impl Remote {
    /// Adds this many commits to `main`, none of which touches an image.
    pub fn bury(&self, commits: usize) {
        self.bury_saying(commits, "Edit");
    }

    pub fn bury_saying(&self, commits: usize, message: &str) {
        let mut script = format!("reset refs/heads/main\nfrom {}\n", self.tip());
        for n in 0..commits {
            script += "commit refs/heads/main\ncommitter P <p@example.com> 1700000000 +0000\n";
            script += &format!("data {}\n{message}\n", message.len());
            script += &format!("M 100644 inline notes.txt\ndata 6\n{n:06}\n");
        }
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(script.as_bytes())
            .and_then(|()| file.rewind())
            .unwrap();
        succeed(
            git_command(&self.bare)
                .args(["fast-import", "--quiet"])
                .stdin(file),
        );
    }
}
