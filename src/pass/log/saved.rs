//! Keeps the timelines of a file in the state directory, so that the next process reads only the
//! versions that are new.
//!
//! This only saves time, so no failure here is an error. Each file starts with the digest of its
//! content, and serves only the release and the config that wrote it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::commits::Log;
use super::file_history::FileState;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::history::{Move, ObjectId, Place, SiteTimeline, Step, StepKind, Version};
use crate::image::{Digest, Name, Reference, Tag};
use crate::outside::files;
use crate::outside::sweep::FolderLimit;
use crate::scan::{Site, SiteId};

const FOLDER: &str = "history/v1";
const CAPACITY_BYTES: u64 = 64 << 20;

/// The saved timelines of one repository's files.
pub struct SavedHistories {
    folder: PathBuf,
    /// All that decides how a file's history reads, apart from the file's path and its commits.
    identity: String,
    limit: FolderLimit,
}

/// A [`FileState`] as it is saved. It names commits by their ids, since the log has the rest.
#[derive(Serialize, Deserialize)]
struct SavedFile {
    commit: ObjectId,
    timelines: Vec<SavedTimeline>,
}

#[derive(Serialize, Deserialize)]
struct SavedTimeline {
    site: SiteId,
    image: Name,
    tag: Option<Tag>,
    digest: Option<Digest>,
    is_present: bool,
    places: Vec<Place>,
    steps: Vec<SavedStep>,
    paused_in: Option<ObjectId>,
}

#[derive(Serialize, Deserialize)]
struct SavedStep {
    image: Name,
    kind: StepKind,
    landed_in: ObjectId,
    commit: ObjectId,
    by_person: bool,
    from: Option<Version>,
    to: Option<Version>,
    old_version_remains: bool,
    is_tagless: bool,
}

impl SavedHistories {
    /// `None` if there is no state directory.
    pub fn of(config: &Config, repository: &Repository) -> Option<Self> {
        let release = env!("CARGO_PKG_VERSION");
        let mut settings = DefaultHasher::new();
        config.written().hash(&mut settings);
        Some(Self {
            folder: config.state_dir()?.join(FOLDER),
            identity: format!("{release} {} {}", settings.finish(), repository.name),
            limit: FolderLimit::new(CAPACITY_BYTES),
        })
    }

    /// The saved timelines of the file at `path`, if they are whole and end on the log's
    /// first-parent line. The caller must still date their steps, and scan their present sites.
    pub(super) fn read(&self, path: &str, log: &Log) -> Option<FileState> {
        // Most files have not changed within the log, and so have no timeline to look for.
        if !log.last_changes().contains_key(path) {
            return None;
        }
        let text = fs::read_to_string(self.file_for(path)).ok()?;
        let (first_line, json) = text.split_once('\n')?;
        let digest: Digest = first_line.parse().ok()?;
        if !digest.matches(json.as_bytes()) {
            return None;
        }
        let saved: SavedFile = serde_json::from_str(json).ok()?;
        log.first_parent_age(saved.commit)?;
        let timelines = saved.timelines.into_iter().map(|one| one.restore(log));
        Some(FileState {
            commit: Some(saved.commit),
            timelines: timelines.collect::<Option<_>>()?,
            unsaved_bytes: 0,
        })
    }

    pub(super) fn write(&self, path: &str, state: &FileState) {
        let Some(saved) = SavedFile::of(state) else {
            return;
        };
        if let Err(error) = self.write_file(path, &saved) {
            tracing::debug!(%error, "cannot keep the history of {path} in the state directory");
        }
    }

    fn write_file(&self, path: &str, saved: &SavedFile) -> io::Result<()> {
        let json = serde_json::to_string(saved)?;
        let text = format!("{}\n{json}", Digest::of(json.as_bytes()));
        fs::create_dir_all(&self.folder)?;
        self.limit.make_room(&self.folder, text.len())?;
        files::replace(&self.file_for(path), text.as_bytes())
    }

    fn file_for(&self, path: &str) -> PathBuf {
        let key = format!("{}\n{path}", self.identity);
        self.folder.join(Digest::of(key.as_bytes()).hex())
    }
}

impl SavedFile {
    fn of(state: &FileState) -> Option<Self> {
        let timelines = state.timelines.iter().map(SavedTimeline::of);
        Some(Self {
            commit: state.commit?,
            timelines: timelines.collect::<Option<_>>()?,
        })
    }
}

impl SavedTimeline {
    fn of(timeline: &SiteTimeline) -> Option<Self> {
        let image = timeline.site.subject.image()?;
        Some(Self {
            site: timeline.site.id(),
            image: image.name().clone(),
            tag: image.tag().cloned(),
            digest: image.digest().cloned(),
            is_present: timeline.is_present,
            places: timeline.places.clone(),
            steps: timeline.steps.iter().map(SavedStep::of).collect(),
            paused_in: timeline.paused_in.as_ref().map(|commit| commit.id),
        })
    }

    /// It leaves out what has become older than the log. `None` if the log lacks a later commit.
    fn restore(self, log: &Log) -> Option<SiteTimeline> {
        let is_in_log = |step: &SavedStep| log.first_parent_age(step.landed_in).is_some();
        let steps = self.steps.into_iter().filter(is_in_log);
        let image = Reference::of_name(self.image, self.tag, self.digest);
        Some(SiteTimeline {
            site: Arc::new(Site::of_the_past(self.site, image)),
            is_present: self.is_present,
            places: self.places,
            steps: steps.map(|step| step.restore(log)).collect::<Option<_>>()?,
            paused_in: self.paused_in.and_then(|id| log.find(id)).cloned(),
        })
    }
}

impl SavedStep {
    fn of(step: &Step) -> Self {
        let change = &step.change;
        Self {
            image: step.image.clone(),
            kind: step.kind,
            landed_in: step.landed_in,
            commit: change.commit.id,
            by_person: change.by_person,
            from: change.from.clone(),
            to: change.to.clone(),
            old_version_remains: change.old_version_remains,
            is_tagless: change.is_tagless,
        }
    }

    fn restore(self, log: &Log) -> Option<Step> {
        let change = Move {
            commit: Arc::clone(log.find(self.commit)?),
            age: 0,
            by_person: self.by_person,
            from: self.from,
            to: self.to,
            old_version_remains: self.old_version_remains,
            is_tagless: self.is_tagless,
        };
        Some(Step {
            image: self.image,
            change,
            kind: self.kind,
            landed_in: self.landed_in,
        })
    }
}
