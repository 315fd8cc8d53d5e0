//! A registry, a branch and a clock, with an account of the truth that owes nothing to the code
//! under test.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use tokio::time::Instant;

use super::Dice;
use super::fakes::PUSH_TIME;
use crate::history::trailers::Claims;
use crate::history::{BranchState, Commit, ObjectId, StateFile};
use crate::image::{Digest, Pin, Tag};

pub const IMAGE: &str = "registry.example/app";
pub const FILES: [&str; 4] = [
    "aged.yaml",
    "prod/app.yaml",
    "staging/app.yaml",
    "versions.yaml",
];
const AGED: usize = 0;
const PROD: usize = 1;
const STAGING: usize = 2;
const VERSIONS: usize = 3;
/// Midnight on a Monday.
const START: DateTime<Utc> = DateTime::from_timestamp_secs(1_767_571_200).unwrap();
/// `minAge` and `promote.after` in the config of `daemon`.
const WAIT: TimeDelta = TimeDelta::hours(1);
/// Three returns within this time hold the next, until it has passed with no return.
const QUIET_TIME: TimeDelta = TimeDelta::hours(1);

/// A situation that some history must reach, or else a promise would go untested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Situation {
    Rollback,
    PersonWonRace,
    Return,
    ReturnHeld,
    ReturnAfterQuietHour,
}

/// The daemon's edit of one file, which is committed and not yet pushed.
pub struct Write {
    pub file: usize,
    pub pin: Pin,
    pub decided_at: DateTime<Utc>,
    /// True if the reason that the daemon gives calls it a return.
    pub is_called_return: bool,
}

/// A commit that changed one file.
pub struct Change {
    pub commit: Arc<Commit>,
    pub file: usize,
    pub from: Pin,
    pub to: Pin,
}

/// Says which of tagpin's promises was broken, and how.
#[derive(Debug)]
pub struct BrokenPromise(pub String);

/// The one world of a history, which the daemons, the fakes and the events all reach.
#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(World::new())))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }
}

/// The id of the commit with this number, on the branch or on the state ref.
pub fn object_id(number: usize) -> ObjectId {
    let mut id = [0; 20];
    id[..8].copy_from_slice(&(number as u64).to_le_bytes());
    ObjectId(id)
}

/// The registry's tags, the branch with its log, and the state ref. Its private fields are the
/// truth that each write is checked against.
pub struct World {
    /// The moment on tokio's paused clock at which it was [`START`].
    started: Instant,
    pub tags: BTreeMap<Tag, Digest>,
    pub signed: HashSet<Digest>,
    pub files: [Pin; 4],
    pub log: Vec<Change>,
    /// The state file of each commit that the state ref has had, oldest first.
    pub state_files: Vec<Vec<u8>>,
    /// While there is an outage, these dice decide which questions get no answer.
    pub outage: Option<Dice>,
    pub push_time: Duration,
    pub state_writes_hang: bool,
    pub reached: BTreeSet<Situation>,
    broken_promise: Option<BrokenPromise>,
    builds: Vec<Digest>,
    releases: Vec<Pin>,
    pushed_at: HashMap<Digest, DateTime<Utc>>,
    staged_at: HashMap<Digest, DateTime<Utc>>,
    taken_back: HashSet<Digest>,
    /// When the daemon wrote each return to each file, since that file's last new digest.
    returns: [Vec<DateTime<Utc>>; 4],
}

fn stable() -> Tag {
    "stable".parse().unwrap()
}

impl World {
    fn new() -> Self {
        let first = Pin {
            tag: stable(),
            digest: Digest::of(b"build 0"),
        };
        let mut world = Self {
            started: Instant::now(),
            tags: BTreeMap::new(),
            signed: HashSet::new(),
            files: [(); 4].map(|()| first.clone()),
            log: Vec::new(),
            state_files: Vec::new(),
            outage: None,
            push_time: PUSH_TIME,
            state_writes_hang: false,
            reached: BTreeSet::new(),
            broken_promise: None,
            builds: Vec::new(),
            releases: Vec::new(),
            pushed_at: HashMap::new(),
            staged_at: HashMap::new(),
            taken_back: HashSet::new(),
            returns: Default::default(),
        };
        world.push_image(true);
        world.release(true);
        world.files[VERSIONS] = world.releases[0].clone();
        world.staged_at.insert(first.digest, world.now());
        world
    }

    pub fn now(&self) -> DateTime<Utc> {
        START + self.started.elapsed()
    }

    pub fn head(&self) -> ObjectId {
        object_id(self.commits())
    }

    pub fn state_commit(&self) -> Option<ObjectId> {
        (!self.state_files.is_empty()).then(|| object_id(self.state_files.len()))
    }

    pub fn state_at(&self, commit: ObjectId) -> Option<Vec<u8>> {
        let position =
            (0..self.state_files.len()).rfind(|position| object_id(position + 1) == commit)?;
        Some(self.state_files[position].clone())
    }

    /// What the state ref holds now.
    pub fn state(&self) -> BranchState {
        let file = self
            .state_files
            .last()
            .map(|bytes| StateFile::parse(bytes).unwrap());
        file.unwrap_or_default().of("main")
    }

    /// Fails if a write has broken a promise.
    pub fn check(&mut self) -> Result<(), BrokenPromise> {
        self.broken_promise.take().map_or(Ok(()), Err)
    }

    pub fn commits(&self) -> usize {
        self.log.len()
    }

    /// Moves `stable` to a new build.
    pub fn push_image(&mut self, is_signed: bool) {
        let digest = Digest::of(format!("build {}", self.builds.len()).as_bytes());
        self.builds.push(digest.clone());
        self.publish(
            &Pin {
                tag: stable(),
                digest,
            },
            is_signed,
        );
    }

    /// Publishes the next tag of the form `1.N.0`.
    pub fn release(&mut self, is_signed: bool) {
        let tag = format!("1.{}.0", self.releases.len());
        let pin = Pin {
            digest: Digest::of(tag.as_bytes()),
            tag: tag.parse().unwrap(),
        };
        self.publish(&pin, is_signed);
        self.releases.push(pin);
    }

    fn publish(&mut self, pin: &Pin, is_signed: bool) {
        self.tags.insert(pin.tag.clone(), pin.digest.clone());
        self.pushed_at.insert(pin.digest.clone(), self.now());
        self.signed.extend(is_signed.then(|| pin.digest.clone()));
    }

    /// Moves `stable` to one of its earlier builds.
    pub fn move_tag_back(&mut self, choice: usize) {
        self.tags
            .insert(stable(), self.builds[choice % self.builds.len()].clone());
    }

    /// A person undoes the daemon's last change of a file.
    pub fn take_back(&mut self, file: usize, by_git_revert: bool) {
        // Only the daemon's commits have claims, which are their `Tagpin-Update` trailers.
        let last = self
            .log
            .iter()
            .rfind(|change| change.file == file)
            .filter(|last| !last.commit.claims.all().is_empty());
        let Some((back_to, left)) = last.map(|last| (last.from.clone(), last.to.clone())) else {
            return;
        };
        let skipped = self
            .releases
            .iter()
            .skip_while(|pin| **pin != back_to)
            .skip(1)
            .take_while(|pin| **pin != left);
        self.taken_back
            .extend(skipped.chain([&left]).map(|pin| pin.digest.clone()));
        self.commit(file, back_to, Vec::new(), by_git_revert);
        self.reached.insert(Situation::Rollback);
    }

    /// Whether a person has committed since the branch's tip was `commit`.
    pub fn has_persons_commit_since(&self, commit: ObjectId) -> bool {
        let newest_first = self.log.iter().rev();
        let mut since = newest_first.take_while(|change| change.commit.id != commit);
        since.any(|change| change.commit.claims.all().is_empty())
    }

    /// The daemon pushes commits that it made on top of `parent`, if the promises allow it.
    pub fn push(&mut self, parent: ObjectId, writes: &[Write]) {
        if self.has_persons_commit_since(parent) {
            self.break_promise("a person's commit was overwritten".into());
        }
        for write in writes {
            match self.objection_to(write) {
                Some(objection) => {
                    self.break_promise(format!("{}: {} {objection}", FILES[write.file], write.pin));
                }
                None => self.accept(write),
            }
        }
    }

    fn break_promise(&mut self, how: String) {
        self.broken_promise.get_or_insert(BrokenPromise(how));
    }

    fn objection_to(&self, write: &Write) -> Option<&'static str> {
        let Write {
            file,
            pin,
            decided_at,
            ..
        } = write;
        let is_young = |times: &HashMap<Digest, DateTime<Utc>>| {
            times
                .get(&pin.digest)
                .is_none_or(|time| *time + WAIT > *decided_at)
        };
        let is_return = self.has_had(*file, pin);
        let must_wait = self
            .flapping_ends(*file)
            .is_some_and(|end| *decided_at < end);
        let objection = match *file {
            _ if self.taken_back.contains(&pin.digest) => "was taken back",
            _ if is_return && !write.is_called_return => "was not called a return",
            _ if !is_return && write.is_called_return => "was wrongly called a return",
            // Production only follows staging, whose returns are limited.
            AGED | STAGING if is_return && must_wait => "returned too often",
            PROD if is_young(&self.staged_at) => "came early",
            // The window in the config of `daemon` is open in even hours.
            PROD if decided_at.hour() % 2 == 1 => "came outside its window",
            AGED | VERSIONS if is_young(&self.pushed_at) => "came early",
            AGED | VERSIONS | PROD if !self.signed.contains(&pin.digest) => "is unsigned",
            _ => return None,
        };
        Some(objection)
    }

    fn accept(&mut self, Write { file, pin, .. }: &Write) {
        if self.has_had(*file, pin) {
            self.reached.insert(match self.flapping_ends(*file) {
                Some(_) => Situation::ReturnAfterQuietHour,
                None => Situation::Return,
            });
            let now = self.now();
            self.returns[*file].push(now);
        } else {
            self.returns[*file].clear();
        }
        self.commit(*file, pin.clone(), vec![pin.clone()], false);
    }

    fn has_had(&self, file: usize, pin: &Pin) -> bool {
        let mut log = self.log.iter();
        log.any(|change| change.file == file && change.from == *pin)
    }

    /// When the quiet hour ends, if the file's last three returns came within an hour.
    fn flapping_ends(&self, file: usize) -> Option<DateTime<Utc>> {
        let [.., first, _, last] = self.returns[file][..] else {
            return None;
        };
        (last - first <= QUIET_TIME).then_some(last + QUIET_TIME)
    }

    /// Staging has no gate of its own, so a pass must give it the tag's digest unless that is held.
    pub fn check_staging(&mut self) -> Result<(), BrokenPromise> {
        let digest = &self.tags[&stable()];
        if self.files[STAGING].digest == *digest || self.taken_back.contains(digest) {
            return Ok(());
        }
        let pin = Pin {
            tag: stable(),
            digest: digest.clone(),
        };
        let is_flapping = self
            .flapping_ends(STAGING)
            .is_some_and(|end| self.now() <= end);
        if !is_flapping || !self.has_had(STAGING, &pin) {
            return Err(BrokenPromise(format!(
                "nothing holds {pin}, but staging lacks it"
            )));
        }
        self.reached.insert(Situation::ReturnHeld);
        Ok(())
    }

    fn commit(&mut self, file: usize, to: Pin, claims: Vec<Pin>, is_revert: bool) {
        if file == STAGING {
            self.staged_at.insert(to.digest.clone(), self.now());
        }
        let id = object_id(self.log.len() + 1);
        let commit = Arc::new(Commit {
            id,
            time: self.now(),
            author: String::new(),
            committer: String::new(),
            subject: String::new(),
            claims: Claims::new(claims),
            failed: Vec::new(),
            is_revert,
        });
        let from = std::mem::replace(&mut self.files[file], to.clone());
        self.log.push(Change {
            commit,
            file,
            from,
            to,
        });
    }

    pub fn check_up_to_date(&self) -> Result<(), BrokenPromise> {
        let newest = |file| {
            if file == VERSIONS {
                self.releases.last().map(|pin| &pin.digest)
            } else {
                self.builds.last()
            }
        };
        match (0..FILES.len()).find(|file| Some(&self.files[*file].digest) != newest(*file)) {
            Some(file) => Err(BrokenPromise(format!("{} never converged", FILES[file]))),
            None if !self.state().sighting_logs().is_empty() => Err(BrokenPromise(format!(
                "sightings were left behind: {:?}",
                self.state()
            ))),
            None => Ok(()),
        }
    }
}
