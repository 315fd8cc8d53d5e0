//! A registry, a branch and a clock, with an account of the truth that owes nothing to the code under test.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Timelike, Utc};

use crate::history::{Commit, Notes};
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
const WAIT: TimeDelta = TimeDelta::hours(1);

/// A commit that changed one file.
pub struct Change {
    pub commit: Arc<Commit>,
    pub file: usize,
    pub from: Pin,
    pub to: Pin,
}

pub struct World {
    pub now: DateTime<Utc>,
    pub tags: BTreeMap<Tag, Digest>,
    pub signed: HashSet<Digest>,
    pub files: [Pin; 4],
    pub log: Vec<Change>,
    pub notes: Notes,
    builds: Vec<Digest>,
    releases: Vec<Pin>,
    pushed_at: HashMap<Digest, DateTime<Utc>>,
    staged_at: HashMap<Digest, DateTime<Utc>>,
    taken_back: HashSet<(usize, Digest)>,
}

fn stable() -> Tag {
    "stable".parse().unwrap()
}

impl World {
    pub fn new() -> Self {
        let first = Pin {
            tag: stable(),
            digest: Digest::of(b"build 0"),
        };
        let mut world = Self {
            now: "2026-01-05T00:00:00Z".parse().unwrap(),
            tags: BTreeMap::new(),
            signed: HashSet::new(),
            files: [(); 4].map(|()| first.clone()),
            log: Vec::new(),
            notes: Notes::default(),
            builds: Vec::new(),
            releases: Vec::new(),
            pushed_at: HashMap::new(),
            staged_at: HashMap::new(),
            taken_back: HashSet::new(),
        };
        world.push_image(true);
        world.release(true);
        world.files[VERSIONS] = world.releases[0].clone();
        world.staged_at.insert(first.digest, world.now);
        world
    }

    pub fn commits(&self) -> usize {
        self.log.len()
    }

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
        self.pushed_at.insert(pin.digest.clone(), self.now);
        self.signed.extend(is_signed.then(|| pin.digest.clone()));
    }

    pub fn move_tag_back(&mut self, choice: usize) {
        self.tags
            .insert(stable(), self.builds[choice % self.builds.len()].clone());
    }

    /// A person undoes the daemon's last change of a file.
    pub fn take_back(&mut self, file: usize, by_git_revert: bool) {
        let last = self
            .log
            .iter()
            .rfind(|change| change.file == file)
            .filter(|last| !last.commit.claims.is_empty());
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
            .extend(skipped.chain([&left]).map(|pin| (file, pin.digest.clone())));
        self.commit(file, back_to, Vec::new(), by_git_revert);
    }

    /// The daemon writes a file, if the promises allow it.
    pub fn write(&mut self, file: usize, pin: &Pin) -> Result<(), String> {
        let was_taken_back = |file| self.taken_back.contains(&(file, pin.digest.clone()));
        let is_young = |times: &HashMap<Digest, DateTime<Utc>>| {
            times
                .get(&pin.digest)
                .is_none_or(|time| *time + WAIT > self.now)
        };
        let broken = match file {
            _ if was_taken_back(file) => "was taken back",
            PROD if was_taken_back(STAGING) => "was taken back in staging",
            PROD if is_young(&self.staged_at) => "came early",
            PROD if self.now.hour() % 2 == 1 => "came outside its window",
            AGED | VERSIONS if is_young(&self.pushed_at) => "came early",
            AGED | VERSIONS | PROD if !self.signed.contains(&pin.digest) => "is unsigned",
            _ => {
                self.commit(file, pin.clone(), vec![pin.clone()], false);
                return Ok(());
            }
        };
        Err(format!("{}: {pin} {broken}", FILES[file]))
    }

    fn commit(&mut self, file: usize, to: Pin, claims: Vec<Pin>, is_revert: bool) {
        if file == STAGING {
            self.staged_at.insert(to.digest.clone(), self.now);
        }
        let id = format!("{:040x}", self.log.len() + 1).parse().unwrap();
        let commit = Arc::new(Commit {
            id,
            time: self.now,
            author: String::new(),
            subject: String::new(),
            claims,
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

    pub fn is_up_to_date(&self) -> Result<(), String> {
        let newest = |file| {
            if file == VERSIONS {
                self.releases.last().map(|pin| &pin.digest)
            } else {
                self.builds.last()
            }
        };
        match (0..FILES.len()).find(|file| Some(&self.files[*file].digest) != newest(*file)) {
            Some(file) => Err(format!("{} never converged", FILES[file])),
            None if !self.notes.tracks().is_empty() => {
                Err(format!("sightings were left behind: {:?}", self.notes))
            }
            None => Ok(()),
        }
    }
}
