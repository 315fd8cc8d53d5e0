//! Finds the images in an old version of a file.

use std::collections::HashSet;
use std::sync::Arc;

use super::saved::SavedHistories;
use crate::history::{Contents, ObjectId};
use crate::outside::git::{Error, Store};
use crate::pass::publish::read_regular_file;
use crate::pass::tree::CommitScanner;
use crate::scan::{self, FileScan, Subject};
use crate::survey::Survey;

/// What is needed to interpret old commits. Every step of reading a history is given one.
#[derive(Clone, Copy)]
pub(super) struct LogContext<'a> {
    pub store: &'a Store<'a>,
    /// The present tree. Old files are linked with it, as if they stood there today.
    pub survey: &'a Survey,
    /// Has the scans of the present tree, which need not be made again.
    pub scanner: &'a CommitScanner,
    /// How far earlier processes have read the histories.
    pub saved: Option<&'a SavedHistories>,
    /// The commits that merged tagpin's own pull requests.
    pub own_merges: &'a HashSet<ObjectId>,
}

impl LogContext<'_> {
    /// The images in `blob`, scanned as the file at `path`. With no blob, there are none.
    pub fn contents(&self, path: &str, blob: Option<ObjectId>) -> Result<Contents, Error> {
        let Some(blob) = blob else {
            return Ok(Contents::default());
        };
        if let Some(scan) = self.scanner.known_scan(path, blob)
            && !self.survey.has_role(path)
        {
            return Ok(self.link(scan));
        }
        match self.store.read(blob, scan::MAX_FILE_BYTES)? {
            Some(bytes) => Ok(self.scan(path, &bytes)),
            None => Ok(Contents::default()),
        }
    }

    /// The images in the file at `path`, as `commit` has it.
    pub fn contents_in(&self, commit: ObjectId, path: &str) -> Result<Contents, Error> {
        match read_regular_file(self.store, commit, path)? {
            Some(bytes) => Ok(self.scan(path, &bytes)),
            None => Ok(Contents::default()),
        }
    }

    fn scan(&self, path: &str, bytes: &[u8]) -> Contents {
        tracing::trace!("scanning an earlier version of {path}");
        self.link(&self.survey.scan(path, bytes))
    }

    fn link(&self, file: &FileScan) -> Contents {
        let mut sites = self.survey.relink(file);
        let hidden = if file.problems.is_empty() {
            let subjects = sites.iter().map(|site| &site.subject);
            subjects
                .filter(|subject| matches!(subject, Subject::Malformed { .. }))
                .count()
        } else {
            // A file that does not parse may hide any number of sites.
            usize::MAX
        };
        // A skipped site is kept too, since a rollback may well be written as a digest alone.
        sites.retain(|site| site.subject.image().is_some());
        Contents { sites, hidden }
    }

    /// The images in a version of a file that may have been renamed since. It is scanned under its
    /// `present_path` first, because that is where its neighbours are in the present tree.
    pub fn contents_of_renamed(
        &self,
        present_path: &str,
        former_path: &str,
        blob: Option<ObjectId>,
    ) -> Result<Contents, Error> {
        let under_present_path = self.contents(present_path, blob)?;
        if present_path == former_path || !under_present_path.sites.is_empty() {
            return Ok(under_present_path);
        }
        // The former name may have meant another format.
        let mut under_former_path = self.contents(former_path, blob)?;
        if under_former_path.sites.is_empty() {
            return Ok(under_present_path);
        }
        // It is one file under both names, and its sites are followed as such.
        for site in &mut under_former_path.sites {
            Arc::make_mut(site).path = present_path.into();
        }
        Ok(under_former_path)
    }
}
