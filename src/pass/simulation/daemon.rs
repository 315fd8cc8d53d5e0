//! A pass with the network taken out. It keeps nothing that a restart would lose.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Dice;
use super::world::{FILES, IMAGE, World};
use crate::config::Policies;
use crate::decide::tags::Listing;
use crate::decide::{Answer, Case, Fact, Facts, Lack, Mode, Need, Plan, Question, decide};
use crate::history::{History, Memory, Notes, Recall, Sources, State, Unread, moves_between};
use crate::image::{Pin, Reference};
use crate::scan::{self, FileScan};
use crate::survey::{Rules, Survey};

const POLICIES: &str = "
- name: all
  allowSuperseded: SUPERSEDED
- name: waiting
  paths: [aged.yaml, versions.yaml]
  minAge: 1h
- name: versions
  paths: [versions.yaml]
  tags: {bump: minor}
- name: signed
  paths: [aged.yaml, versions.yaml, prod/**]
  signedBy: [{key: {file: cosign.pub}}]
- name: production
  paths: [prod/**]
  window: '* */2 * * *'
  promote:
    from: [staging/**]
    after: 1h
";

/// A fault put in on purpose, to show that the simulation can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    None,
    /// No history is read.
    Forget,
    /// This policy key is lost.
    Drop(&'static str),
}

pub struct Daemon {
    policies: Policies,
    sabotage: Sabotage,
    scans: HashMap<(usize, Pin), FileScan>,
    image: Reference,
}

/// A plan that has yet to win its races.
pub struct Pass {
    tip: usize,
    recalled: Notes,
    writes: Vec<(usize, Pin)>,
    notes: Notes,
    wake: Option<DateTime<Utc>>,
}

impl Daemon {
    pub fn new(takes_superseded: bool, sabotage: Sabotage) -> Self {
        let is_lost =
            |line: &&str| matches!(sabotage, Sabotage::Drop(key) if line.trim().starts_with(key));
        let text = POLICIES
            .lines()
            .filter(|line| !is_lost(line))
            .collect::<Vec<_>>()
            .join("\n");
        let policies =
            serde_yaml::from_str(&text.replace("SUPERSEDED", &takes_superseded.to_string()))
                .unwrap();
        Self {
            policies,
            sabotage,
            scans: HashMap::new(),
            image: IMAGE.parse().unwrap(),
        }
    }

    /// With `outage`, the dice decide which questions get no answer.
    pub fn plan(&mut self, world: &World, mut outage: Option<&mut Dice>) -> Pass {
        let survey = self.survey(world);
        let mut memory = Memory::new(
            Recall::Notes(Arc::new(world.notes.clone())),
            Sources::of(&survey),
        );
        let (mut facts, mut decisions, now) = (Facts::default(), Vec::new(), world.now);
        while let Some((site, settings)) = survey.sites.get(decisions.len()) {
            match decide(
                Case {
                    site,
                    settings,
                    mode: Mode::Run,
                    memory: &memory,
                    now,
                },
                &facts,
            ) {
                Ok(decision) => decisions.push(decision),
                Err(Lack::Facts(Need(questions))) => questions.into_iter().for_each(|question| {
                    let is_down = outage.as_mut().is_some_and(|dice| dice.roll(3) == 0);
                    facts.learn(question.clone(), answer(world, &question, is_down));
                }),
                Err(Lack::History(Unread(paths))) => {
                    paths.into_iter().for_each(|path| {
                        memory.learn(Arc::clone(&path), Ok(self.history(world, &path)))
                    });
                }
            }
        }
        let plan = Plan {
            begun: now,
            ..Plan::from_decisions(&survey, decisions)
        };
        let (notes, wait_ends) = plan.notes_after(&world.notes, &survey, &memory, &facts, now);
        Pass {
            tip: world.commits(),
            recalled: world.notes.clone(),
            writes: plan
                .updates()
                .map(|(file, _, pin)| (file, pin.clone()))
                .collect(),
            notes,
            wake: plan
                .wake(now)
                .into_iter()
                .chain(wait_ends.filter(|end| *end > now))
                .min(),
        }
    }

    fn survey(&mut self, world: &World) -> Survey {
        let keys: Vec<(usize, Pin)> = world.files.iter().cloned().enumerate().collect();
        for (file, pin) in &keys {
            let text = || {
                format!(
                    "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - image: {IMAGE}:{pin}\n"
                )
            };
            self.scans
                .entry((*file, pin.clone()))
                .or_insert_with(|| scan::scan(FILES[*file], text().as_bytes()));
        }
        let rules = Rules {
            repository: None,
            policies: &self.policies,
        };
        Survey::new(keys.iter().map(|key| &self.scans[key]), None, rules, |_| {
            true
        })
    }

    fn history(&self, world: &World, path: &str) -> History {
        let mut history = History {
            is_whole: true,
            ..History::default()
        };
        for (index, change) in world
            .log
            .iter()
            .enumerate()
            .filter(|_| self.sabotage != Sabotage::Forget)
        {
            if FILES[change.file] == path {
                let (before, after) = (
                    [self.image.pinned(&change.from)],
                    [self.image.pinned(&change.to)],
                );
                for (image, step) in moves_between(
                    &before,
                    &after,
                    &change.commit,
                    world.commits() - index - 1,
                    false,
                ) {
                    history.moves.entry(image).or_default().push(step);
                }
            }
        }
        history
    }
}

impl Pass {
    /// Pushes and writes the notes, each by compare-and-swap. Gives the time at which the daemon would wake.
    pub fn land(mut self, world: &mut World) -> Result<Option<DateTime<Utc>>, String> {
        if !self.writes.is_empty() && self.tip != world.commits() {
            return Ok(Some(world.now));
        }
        self.writes
            .iter()
            .try_for_each(|(file, pin)| world.write(*file, pin))?;
        if self.notes != self.recalled {
            if world.notes != self.recalled {
                self.notes.merge(&world.notes);
            }
            let mut state = State::default();
            state.set("main", self.notes);
            world.notes = State::parse(&state.to_bytes())?.of("main");
        }
        Ok(self.wake)
    }
}

fn answer(world: &World, question: &Question, is_down: bool) -> Answer {
    fn fact<T>(is_down: bool, value: T) -> Fact<T> {
        if is_down {
            Fact::Unknown("the registry is down".into())
        } else {
            Fact::Known(value)
        }
    }
    match question {
        Question::Digest(_, tag) => Answer::Digest(fact(is_down, world.tags[tag].clone())),
        Question::Tags(_) => Answer::Tags(fact(
            is_down,
            Arc::new(Listing::new(world.tags.keys().cloned().collect())),
        )),
        Question::Presence(..) => Answer::Presence(fact(is_down, ())),
        Question::Manifest(..) => Answer::Manifest(fact(is_down, None)),
        Question::Signature(_, digest, _) => Answer::Signature(fact(
            is_down,
            (!world.signed.contains(digest)).then(|| "no signature".into()),
        )),
        other => panic!("no policy here asks {other:?}"),
    }
}
