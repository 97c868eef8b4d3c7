//! The end of a probe whose CPU watches the WRITEs land.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::memory::{connect_twice, notice_offset};
use crate::base::Result;
use crate::engine::common::pattern::mismatch;
use crate::engine::common::rc_connections::RcConnections;
use crate::engine::{Build, WorkerPlace};
use crate::worker::{Granted, Offer, Pace, Tally, Trial, Worker, serve_until_halt};
use crate::workload::Point;
use crate::workload::apps::probe::{Probe, ProbeKeys, TRIES, VIOLATIONS};

pub struct Watcher {
    connections: RcConnections,
    point: Point,
}

impl Watcher {
    pub fn new(build: &Build, place: WorkerPlace) -> Result<Self> {
        Ok(Self { connections: connect_twice(build, place)?, point: build.envelope.clone() })
    }

    fn buffer(&self) -> &[AtomicU64] {
        self.connections.region.span(0, self.point.size as usize)
    }
}

/// Backwards, since the last words are the likeliest to be late.
fn is_violated(buffer: &[AtomicU64], number: u64) -> bool {
    buffer.iter().rev().any(|word| word.load(Ordering::Acquire) < number)
}

impl Worker for Watcher {
    fn offers(&self) -> Vec<Offer> {
        self.connections.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.connections.connect(&offers)
    }

    fn prepare(&mut self, _trial: &Trial) -> Result<()> {
        Ok(())
    }

    fn verify(&mut self, _pace: &mut Pace) -> Result<()> {
        self.connections.explain(Ok(()))
    }

    fn audit(&mut self) -> Result<()> {
        let first = self.buffer()[0].load(Ordering::Acquire);
        let is_whole = first > 0 && self.buffer().iter().all(|word| word.load(Ordering::Acquire) == first);
        if is_whole { Ok(()) } else { Err(mismatch("the probe's WRITE did not arrive whole")) }
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let buffer = self.buffer();
        let watched = match self.point.own.read::<ProbeKeys>().probe {
            Probe::Ordering => &buffer[buffer.len() - 1],
            Probe::Visibility | Probe::Flush => &self.connections.region.words()[notice_offset(&self.point) / 8],
        };
        let mut last_seen = watched.load(Ordering::Acquire);
        let mut tries = 0;
        let mut violations = 0;
        serve_until_halt(pace, Duration::ZERO, |_| {
            let number = watched.load(Ordering::Acquire);
            if number != last_seen {
                violations += u64::from(is_violated(buffer, number));
                tries += 1;
                last_seen = number;
            }
            // Watching holds no request up, so none of it counts as work.
            Ok(None)
        })?;
        let mut tally = Tally::default();
        tally.count(&TRIES, tries);
        tally.count(&VIOLATIONS, violations);
        self.connections.explain(Ok(tally))
    }
}

#[cfg(test)]
#[test]
fn only_an_older_word_is_a_violation() {
    assert_eq!(
        [[5, 5, 5], [6, 5, 5], [5, 4, 5]].map(|words| is_violated(&words.map(AtomicU64::new), 5)),
        [false, false, true]
    );
}
