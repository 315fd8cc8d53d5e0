//! Finds every file in which one image has stood, from the whole log of a checkout.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::commits::{Extent, IfShallow, Log, RootFiles};
use super::context::LogContext;
use super::file_history::{FileCache, FileReader};
use crate::history::{ObjectId, Stay, Timeline, stays};
use crate::image::Name;
use crate::outside::git::{Error, FileChange, Store, checkout};
use crate::pass::tree::CommitScanner;
use crate::scan::{MAX_FILE_BYTES, Subject};
use crate::survey::Survey;
use crate::text::decode_text;

/// The timeline of `image` up to the checkout's `HEAD`. `own_merges` are the commits that merged
/// tagpin's own pull requests.
pub fn read(
    root: &Path,
    survey: &Survey,
    own_merges: &HashSet<ObjectId>,
    image: &Name,
) -> Result<Timeline, Error> {
    let head = checkout::resolve(root, "HEAD")?;
    checkout::with_store(root, |store| {
        let mut log = Log::default();
        let if_shallow = IfShallow::UseWhatIsThere;
        let extent = log.update(store, head, usize::MAX, RootFiles::List, if_shallow)?;
        let context = LogContext {
            store,
            survey,
            scanner: &CommitScanner::default(),
            saved: None,
            own_merges,
        };
        Ok(Timeline {
            stays: stays_in_all_files(&log, context, image)?,
            is_whole: extent == Extent::Complete,
        })
    })
}

/// The image's stays, ordered by path.
fn stays_in_all_files(log: &Log, context: LogContext, image: &Name) -> Result<Vec<Stay>, Error> {
    let present_paths = paths_with_image(context.survey, image);
    let mut stays_by_path: BTreeMap<Arc<str>, Vec<Stay>> = BTreeMap::new();
    let mut paths_read: HashSet<Arc<str>> = HashSet::new();
    let mut cache = FileCache::default();
    let mut reader = FileReader::new(log, context, &mut cache);
    // Commits go newest first, and within each the deleted files come last. So a file is met under
    // its latest name, and its former names can then be passed over.
    for logged in log.commits() {
        let kept = logged
            .changes
            .iter()
            .filter(|change| change.after.is_some());
        let deleted = logged
            .changes
            .iter()
            .filter(|change| change.after.is_none());
        for change in kept.chain(deleted) {
            let path = &change.path;
            if paths_read.contains(path) {
                continue;
            }
            // A file that sets only a tag need not name its image, so the survey is asked first.
            let may_have_image =
                present_paths.contains(path) || mentions(context.store, change, image)?;
            if !may_have_image {
                continue;
            }
            let history = reader.read(path)?.unwrap_or_default();
            paths_read.insert(Arc::clone(path));
            for former_path in history.paths() {
                // A file that was split may still have the image itself.
                if !present_paths.contains(former_path) {
                    paths_read.insert(Arc::clone(former_path));
                }
            }
            stays_by_path.insert(Arc::clone(path), stays(path, &history, image));
        }
    }
    Ok(stays_by_path.into_values().flatten().collect())
}

/// The files of the present tree that have a site of the image.
fn paths_with_image<'a>(survey: &'a Survey, image: &Name) -> HashSet<&'a Arc<str>> {
    let inside = survey.sites.iter().map(|(site, _)| site);
    let mut paths = HashSet::new();
    for site in inside.chain(&survey.outside) {
        if let Subject::Image(reference) = &site.subject
            && reference.name() == image
        {
            paths.insert(&site.path);
        }
    }
    paths
}

/// Whether the file's text, before or after the change, has the last part of the image's name. This
/// spares the parsing of files that cannot hold the image.
fn mentions(store: &Store, change: &FileChange, image: &Name) -> Result<bool, Error> {
    let last_part = image.path().rsplit('/').next().unwrap_or_default();
    for blob in [change.after, change.before].into_iter().flatten() {
        if let Some(bytes) = store.read(blob, MAX_FILE_BYTES)?
            && decode_text(&bytes).contains(last_part)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
