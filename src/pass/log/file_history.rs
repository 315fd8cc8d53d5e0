//! Follows the sites of one file through the log, and remembers how far it got.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::commits::{Log, LoggedCommit};
use super::context::LogContext;
use super::origins::Origins;
use super::overrides::{self, Bases};
use super::{authors, merges};
use crate::history::{Commit, Contents, FileHistory, Move, ObjectId, SiteTimeline};
use crate::history::{Step, StepKind, Version};
use crate::image::Reference;
use crate::outside::git::Error;
use crate::scan::Site;
use crate::survey::follow_across_registries;

/// Through how many files a site is followed back.
const MAX_EARLIER_FILES: usize = 20;
/// A history is saved once this much was read for it. Reading less again costs less than a write.
const WORTH_SAVING_BYTES: usize = 64 << 10;

/// The timelines of each file, as far as they have been read.
#[derive(Default)]
pub(super) struct FileCache(HashMap<Arc<str>, FileState>);

/// A file, and the path under which its versions are scanned. The two differ for a file that has
/// been renamed, since its neighbours are now beside its later name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileName {
    pub path: Arc<str>,
    pub scanned_as: Arc<str>,
}

/// The timelines of one file's sites, after one first-parent commit.
#[derive(Default)]
pub(super) struct FileState {
    /// `None` before the first commit that changed the file.
    pub commit: Option<ObjectId>,
    pub timelines: Vec<SiteTimeline>,
    /// How much was read for these timelines since they were last saved.
    pub unsaved_bytes: usize,
}

/// Reads the histories of files from one log. It lives for one request.
pub(super) struct FileReader<'a> {
    log: &'a Log,
    context: LogContext<'a>,
    cache: &'a mut FileCache,
    /// The files whose cached timelines have been brought up to the tip.
    up_to_date: HashSet<Arc<str>>,
    origins: Origins<'a>,
    bases: Bases<'a>,
    /// The files that sites have left, as they were before the commit of this age.
    earlier_files: HashMap<(FileName, usize), Arc<FileState>>,
    /// How many files are being read for the sake of a later one.
    depth: usize,
    /// True if the store has lost a commit that is in the log.
    lacks_commit: bool,
}

impl FileState {
    fn present_sites(&self) -> Vec<Arc<Site>> {
        let present = self.timelines.iter().filter(|timeline| timeline.is_present);
        present.map(|timeline| Arc::clone(&timeline.site)).collect()
    }

    /// Takes out the timeline that ended when this very site was removed.
    fn take_ended(&mut self, site: &Site) -> Option<SiteTimeline> {
        let image = site.subject.image()?.name();
        let position = self
            .timelines
            .iter()
            .position(|ended| ended.site.id() == site.id() && ended.image() == Some(image))?;
        Some(self.timelines.remove(position))
    }
}

impl<'a> FileReader<'a> {
    pub fn new(log: &'a Log, context: LogContext<'a>, cache: &'a mut FileCache) -> Self {
        let is_in_log = |commit| log.first_parent_age(commit).is_some();
        cache
            .0
            .retain(|_, state| state.commit.is_some_and(is_in_log));
        Self {
            log,
            context,
            cache,
            up_to_date: HashSet::new(),
            origins: Origins::new(context),
            bases: Bases::new(context.survey),
            earlier_files: HashMap::new(),
            depth: 0,
            lacks_commit: false,
        }
    }

    /// The history of the file at `path`. `None` if the store has lost commits that are in the log.
    pub fn read(&mut self, path: &Arc<str>) -> Result<Option<FileHistory>, Error> {
        let mut timelines = self.timelines_of(path)?.to_vec();
        for timeline in &mut timelines {
            authors::correct(timeline, self.context.own_merges);
            for base in self.bases.of(timeline) {
                overrides::add_steps(timeline, base, self.timelines_of(&base.path)?);
            }
        }
        if self.lacks_commit {
            return Ok(None);
        }
        let ages = Arc::clone(self.log.ages());
        let is_whole = self.log.reaches_root();
        let mut history = FileHistory::new(timelines, ages, is_whole);
        history.last_changes = Arc::clone(self.log.last_changes());
        Ok(Some(history))
    }

    /// The timelines of a file up to the tip, as its own versions show them.
    fn timelines_of(&mut self, path: &Arc<str>) -> Result<&[SiteTimeline], Error> {
        if self.up_to_date.insert(Arc::clone(path)) {
            let file = FileName {
                path: Arc::clone(path),
                scanned_as: Arc::clone(path),
            };
            let mut state = self.take_cached(path)?.unwrap_or_default();
            let read_before = self.context.store.bytes_read();
            self.advance(&file, &mut state, 0)?;
            state.unsaved_bytes += self.context.store.bytes_read() - read_before;
            // A file that no commit of the log has changed has nothing to keep.
            if !self.lacks_commit && state.commit.is_some() {
                self.date_steps(&mut state);
                if let Some(saved) = self.context.saved
                    && state.unsaved_bytes >= WORTH_SAVING_BYTES
                {
                    saved.write(path, &state);
                    state.unsaved_bytes = 0;
                }
                self.cache.0.insert(Arc::clone(path), state);
            }
        }
        let state = self.cache.0.get(path);
        Ok(state.map_or(&[], |state| state.timelines.as_slice()))
    }

    /// What a file means depends on its neighbours, so the cached timelines serve only if the
    /// version at which they end still reads the same.
    fn take_cached(&mut self, path: &Arc<str>) -> Result<Option<FileState>, Error> {
        let read_saved = || self.context.saved?.read(path, self.log);
        let Some(mut state) = self.cache.0.remove(path).or_else(read_saved) else {
            return Ok(None);
        };
        let Some(commit) = state.commit.filter(|id| self.context.store.has(*id)) else {
            return Ok(None);
        };
        let contents = self.context.contents_in(commit, path)?;
        let identify = |site: &Arc<Site>| {
            let image = site.subject.image();
            (site.id(), image.map(Reference::in_full))
        };
        let cached = state.present_sites();
        let is_same = cached
            .iter()
            .map(identify)
            .eq(contents.sites.iter().map(identify));
        if !is_same {
            return Ok(None);
        }
        // A saved timeline has only the id and the image of its site.
        let present = state.timelines.iter_mut().filter(|one| one.is_present);
        for (timeline, site) in present.zip(contents.sites) {
            timeline.site = site;
        }
        Ok(Some(state))
    }

    /// Gives each step its present age, and drops those that are older than the log.
    fn date_steps(&self, state: &mut FileState) {
        for timeline in &mut state.timelines {
            timeline.steps.retain_mut(|step| {
                let Some(age) = self.log.first_parent_age(step.landed_in) else {
                    return false;
                };
                step.change.age = age;
                true
            });
            timeline.steps.shrink_to_fit();
        }
        let has_a_past = |timeline: &SiteTimeline| !timeline.steps.is_empty();
        state
            .timelines
            .retain(|one| one.is_present || has_a_past(one));
        state.timelines.shrink_to_fit();
    }

    /// Applies the commits that `state` lacks, up to the one of age `newest_age`.
    fn advance(
        &mut self,
        file: &FileName,
        state: &mut FileState,
        newest_age: usize,
    ) -> Result<(), Error> {
        let log = self.log;
        while let Some(age) = self.next_change(file, state)
            && age >= newest_age
        {
            let logged = &log.commits()[age];
            if !logged.is_in(self.context.store) {
                self.lacks_commit = true;
                break;
            }
            if state.commit.is_none() {
                state.timelines = self.first_timelines(file, logged)?;
            }
            self.apply(file, state, age)?;
            merges::add_merged_steps(self.context, file, logged, &mut state.timelines)?;
            state.commit = Some(logged.commit.id);
        }
        Ok(())
    }

    /// A merged branch may have changed a site in a file that it has left since, so those count.
    fn next_change(&self, file: &FileName, state: &FileState) -> Option<usize> {
        let last_age = state.commit.and_then(|id| self.log.first_parent_age(id));
        let places = state.timelines.iter().flat_map(|timeline| &timeline.places);
        let former_paths = places
            .map(|place| &place.path)
            .filter(|path| **path != file.path);
        let paths = former_paths.chain([&file.path]);
        let ages =
            paths.filter_map(|path| self.log.next_change(path, last_age.unwrap_or(usize::MAX)));
        ages.max()
    }

    /// The sites that the file had before the first commit of the log that concerns it.
    fn first_timelines(
        &self,
        file: &FileName,
        logged: &LoggedCommit,
    ) -> Result<Vec<SiteTimeline>, Error> {
        let contents = match logged.change_of(&file.path) {
            Some(change) => self.scan(file, change.before)?,
            None => self.context.contents_in(logged.commit.id, &file.path)?,
        };
        let sites = contents.sites.iter();
        Ok(sites
            .map(|site| SiteTimeline::new(site, &file.path))
            .collect())
    }

    fn scan(&self, file: &FileName, blob: Option<ObjectId>) -> Result<Contents, Error> {
        self.context
            .contents_of_renamed(&file.scanned_as, &file.path, blob)
    }

    /// Continues each timeline through the commit of this age, as against its first parent.
    fn apply(&mut self, file: &FileName, state: &mut FileState, age: usize) -> Result<(), Error> {
        let logged: &'a LoggedCommit = &self.log.commits()[age];
        let Some(change) = logged.change_of(&file.path) else {
            return Ok(());
        };
        let before = Contents {
            sites: state.present_sites(),
            hidden: 0,
        };
        let mut after = self.scan(file, change.after)?;
        after.assume_hidden_sites_unchanged(&before);

        let present = state
            .timelines
            .extract_if(.., |timeline| timeline.is_present);
        let successors = follow_across_registries(&before.sites, &after.sites);
        let mut predecessors: Vec<Option<SiteTimeline>> = vec![None; after.sites.len()];
        let mut ended = Vec::new();
        for (mut timeline, successor) in present.zip(successors) {
            if let Some(position) = successor {
                predecessors[position] = Some(timeline);
                continue;
            }
            let removal = direct_steps(Some(&timeline.site), None, &logged.commit, &after);
            timeline.steps.extend(removal);
            timeline.is_present = false;
            ended.push(timeline);
        }
        self.add_moved_timelines(file, age, &after.sites, &mut predecessors)?;

        let mut timelines = Vec::new();
        for (site, predecessor) in after.sites.iter().zip(predecessors) {
            let old_site = predecessor.as_ref().map(|timeline| &*timeline.site);
            let steps = direct_steps(old_site, Some(site), &logged.commit, &after);
            let changes_pause = old_site.and_then(Site::pause) != site.pause();
            let mut timeline = predecessor
                .or_else(|| state.take_ended(site))
                .unwrap_or_else(|| SiteTimeline::new(site, &file.path));
            timeline.steps.extend(steps);
            if changes_pause {
                timeline.paused_in = Some(Arc::clone(&logged.commit));
            }
            timeline.continue_as(site, &file.path);
            timelines.push(timeline);
        }
        state.timelines.extend(ended);
        state.timelines.extend(timelines);
        Ok(())
    }

    /// Gives each of the `sites` that has no predecessor the timeline that it had in another file.
    fn add_moved_timelines(
        &mut self,
        file: &FileName,
        age: usize,
        sites: &[Arc<Site>],
        predecessors: &mut [Option<SiteTimeline>],
    ) -> Result<(), Error> {
        if self.depth == MAX_EARLIER_FILES || predecessors.iter().all(Option::is_some) {
            return Ok(());
        }
        let logged: &'a LoggedCommit = &self.log.commits()[age];
        let is_new: Vec<bool> = predecessors.iter().map(Option::is_none).collect();
        for arrival in self.origins.find(logged, file, sites, &is_new)? {
            let earlier = self.earlier_file(&arrival.file, age)?;
            let mut timelines = earlier.timelines.iter();
            let found = timelines.find(|one| one.is_present && one.site.id() == arrival.site.id());
            predecessors[arrival.position] = Some(match found {
                Some(timeline) => timeline.clone(),
                None => SiteTimeline::new(&arrival.site, &arrival.file.path),
            });
        }
        Ok(())
    }

    /// The timelines of a file just before the commit of this age.
    fn earlier_file(&mut self, file: &FileName, age: usize) -> Result<Arc<FileState>, Error> {
        let key = (file.clone(), age);
        if let Some(state) = self.earlier_files.get(&key) {
            return Ok(Arc::clone(state));
        }
        let mut state = FileState::default();
        self.depth += 1;
        self.advance(file, &mut state, age + 1)?;
        self.depth -= 1;
        let state = Arc::new(state);
        self.earlier_files.insert(key, Arc::clone(&state));
        Ok(state)
    }
}

/// The steps by which a first-parent commit turned one site into the other. The file has the
/// contents `after` since.
fn direct_steps(
    old: Option<&Site>,
    new: Option<&Site>,
    commit: &Arc<Commit>,
    after: &Contents,
) -> Vec<Step> {
    let step = |old: Option<&Site>, new: Option<&Site>, kind| {
        let image = new.or(old)?.subject.image()?.name();
        let mut change = Move::between(old, new, commit)?;
        change.old_version_remains = change.from.is_some()
            && after
                .images()
                .any(|other| other.name() == image && Some(Version::of(other)) == change.from);
        Some(Step {
            image: image.clone(),
            change,
            kind,
            landed_in: commit.id,
        })
    };
    let name_at = |site: Option<&Site>| Some(site?.subject.image()?.name().clone());
    let changes_registry = old.is_some() && new.is_some() && name_at(old) != name_at(new);
    if !changes_registry {
        let Some(whole) = step(old, new, StepKind::Direct) else {
            return Vec::new();
        };
        // The chart chooses the tag of a default image, so no person has amended that.
        let is_default_pin = new.is_some_and(|site| site.default_pin().is_some());
        return match authors::parts_if_amended(&whole.change) {
            Some(parts) if !is_default_pin => steps_in_parts(whole, parts),
            _ => vec![whole],
        };
    }
    // The file shows one image going and another coming.
    let steps = [
        step(old, None, StepKind::Summary),
        step(None, new, StepKind::Summary),
        step(old, new, StepKind::Indirect),
    ];
    steps.into_iter().flatten().collect()
}

/// The `parts` of an amended move as steps, followed by the `whole` one that the file shows.
fn steps_in_parts(mut whole: Step, parts: Vec<Move>) -> Vec<Step> {
    let mut steps = Vec::new();
    for change in parts {
        steps.push(Step {
            change,
            kind: StepKind::Indirect,
            ..whole.clone()
        });
    }
    whole.kind = StepKind::Summary;
    whole.change.by_person = true;
    steps.push(whole);
    steps
}
