//! Random histories of pushes, reverts, outages, races and restarts, on a fake clock and the real decision code.
//! The world keeps its own account of what may be written, and checks every write against it.

mod daemon;
mod world;

use std::ops::Range;

use chrono::TimeDelta;

use daemon::{Daemon, Sabotage};
use world::{FILES, World};

/// SplitMix64, so that a seed gives the same history for ever.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % sides
    }
}

/// The first promise that this seed's history breaks.
fn live(seed: u64, daemons: &mut [Daemon; 2]) -> Result<(), String> {
    let (mut dice, mut world) = (Dice(seed), World::new());
    let daemon = &mut daemons[dice.roll(2)];
    for _ in 0..24 {
        match dice.roll(14) {
            0 | 1 => world.push_image(dice.roll(4) > 0),
            2 => world.release(dice.roll(4) > 0),
            3 => world.move_tag_back(dice.roll(100)),
            4 | 5 => world.take_back(dice.roll(FILES.len()), dice.roll(2) == 0),
            6 | 7 => world.now += TimeDelta::minutes(10 + dice.roll(120) as i64),
            8 => {
                let pass = daemon.plan(&world, Some(&mut dice));
                pass.land(&mut world)?;
            }
            9 => {
                // Killed between the push and the write of the notes.
                let notes = world.notes.clone();
                daemon.plan(&world, None).land(&mut world)?;
                world.notes = notes;
            }
            10 => {
                // A rival plans from the same tip a little later, and a person may get in before both.
                let first = daemon.plan(&world, None);
                let lag = TimeDelta::seconds(1);
                world.now += lag;
                let second = daemon.plan(&world, None);
                world.now -= lag;
                if dice.roll(2) == 0 {
                    world.take_back(dice.roll(FILES.len()), true);
                }
                first.land(&mut world)?;
                world.now += lag;
                second.land(&mut world)?;
            }
            _ => rest(daemon, &mut world)?,
        }
    }
    converge(daemon, &mut world)
}

/// A second pass commits nothing and restarts no wait. It may note an old rollback, if the first pass's push gave it
/// cause to read another file's history; a third pass then changes nothing at all.
fn rest(daemon: &mut Daemon, world: &mut World) -> Result<(), String> {
    let mut pass = || {
        daemon
            .plan(world, None)
            .land(world)
            .map(|_| (world.commits(), world.notes.clone()))
    };
    let (first, second) = (pass()?, pass()?);
    if first == second
        || (first.0 == second.0 && first.1.tracks() == second.1.tracks() && pass()? == second)
    {
        return Ok(());
    }
    Err(format!(
        "a second pass was not quiet: {first:?} became {second:?}"
    ))
}

/// Once the faults stop, good images reach every file, with no pass but those that the daemon wakes itself for.
fn converge(daemon: &mut Daemon, world: &mut World) -> Result<(), String> {
    world.push_image(true);
    world.release(true);
    for _ in 0..40 {
        match daemon.plan(world, None).land(world)? {
            Some(wake) => world.now = world.now.max(wake),
            None => return world.is_up_to_date(),
        }
    }
    Err("the daemon never stopped waking".into())
}

fn first_failure(sabotage: Sabotage, mut seeds: Range<u64>) -> Option<String> {
    let mut daemons = [false, true].map(|takes_superseded| Daemon::new(takes_superseded, sabotage));
    seeds.find_map(|seed| {
        live(seed, &mut daemons)
            .err()
            .map(|broken| format!("seed {seed}: {broken}"))
    })
}

#[test]
fn the_promises_hold_in_two_thousand_random_histories() {
    let halves = [0..1000, 1000..2000]
        .map(|seeds| std::thread::spawn(|| first_failure(Sabotage::None, seeds)));
    assert_eq!(halves.map(|half| half.join().unwrap()), [None, None]);
}

#[test]
fn each_broken_gate_is_caught() {
    for (sabotage, broken) in [
        (Sabotage::Forget, "taken back"),
        (Sabotage::Drop("minAge"), "early"),
        (Sabotage::Drop("after"), "early"),
        (Sabotage::Drop("signedBy"), "unsigned"),
        (Sabotage::Drop("window"), "outside its window"),
    ] {
        let failure = first_failure(sabotage, 0..200).unwrap_or_default();
        assert!(failure.contains(broken), "{sabotage:?}: {failure}");
    }
}
