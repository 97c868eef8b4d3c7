//! The probe's writer and its watcher.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::region_bytes;
use crate::apps::pattern::mismatch;
use crate::apps::rdma::all_succeeded;
use crate::apps::reliable::Reliable;
use crate::apps::{Build, Seat};
use crate::base::Result;
use crate::host::memory::Memory;
use crate::verbs::{Completions, Operation, Requests};
use crate::worker::{Granted, Offer, Pace, Sampler, Stage, Tally, Trial, Worker};
use crate::workload::{Point, Probe};

/// The links.
const DATA: usize = 0;
const NOTICE: usize = 1;

pub struct Prober {
    wires: Reliable,
    point: Point,
    requests: Requests,
    polled: Box<Completions>,
    sampler: Sampler,
    /// The last number that was written.
    number: u64,
}

impl Prober {
    pub fn new(build: &Build, mut seat: Seat) -> Result<Self> {
        let (point, bytes) = (build.envelope.clone(), region_bytes(&build.envelope));
        seat.links = seat.links.repeat(2);
        let wires = Reliable::new(build, seat, Arc::new(Memory::new(bytes, point.pages)?), bytes, 2)?;
        let requests = Requests::new(&wires.region, 3);
        Ok(Self { wires, point, requests, polled: Completions::new(), sampler: Sampler::default(), number: 0 })
    }

    fn is_watcher(&self) -> bool {
        self.wires.endpoint.id.rank == 0
    }

    fn buffer(&self) -> &[AtomicU64] {
        self.wires.region.span(0, self.point.size as usize)
    }

    fn notice(&self) -> &AtomicU64 {
        &self.wires.region.words()[region_bytes(&self.point) / 8 - 8]
    }

    fn complete(&mut self, link: usize, pace: &mut Pace) -> Result<()> {
        self.wires.qps[link].post(&self.requests, if link == DATA { 0 } else { 2 })?;
        loop {
            let completions = self.wires.completions.poll(&mut self.polled)?;
            if !completions.is_empty() {
                return all_succeeded(completions);
            }
            pace.waiting_for("completion")?;
        }
    }

    fn write_once(&mut self, is_sampled: bool, pace: &mut Pace) -> Result<()> {
        self.number += 1;
        self.buffer().iter().chain([self.notice()]).for_each(|word| word.store(self.number, Ordering::Release));
        let start = is_sampled.then(|| pace.ticks());
        self.complete(DATA, pace)?;
        self.sampler.finish(start, pace);
        if self.point.probe != Probe::Ordering {
            self.complete(NOTICE, pace)?;
        }
        pace.worked(1, 1);
        Ok(())
    }

    fn write(&mut self, pace: &mut Pace) -> Result<Tally> {
        let mut until_sample = self.sampler.first_gap();
        pace.running();
        while !pace.reached(Stage::Drain) {
            let is_sampled = self.sampler.tick(&mut until_sample, pace).is_some();
            self.write_once(is_sampled, pace)?;
        }
        Ok(Tally { latency: self.sampler.distribution(), ..Tally::default() })
    }

    fn watch(&mut self, pace: &mut Pace) -> Tally {
        let buffer = self.buffer();
        let signal = if self.point.probe == Probe::Ordering { &buffer[buffer.len() - 1] } else { self.notice() };
        let (mut seen, mut tries, mut violations) = (signal.load(Ordering::Acquire), 0, 0);
        pace.quiet();
        while !pace.reached(Stage::Halt) {
            let number = signal.load(Ordering::Acquire);

            if number != seen {
                violations += u64::from(is_violated(buffer, number));
                (seen, tries) = (number, tries + 1);
            }
            pace.idle();
        }
        let mut tally = Tally::default();
        tally.count("tries", tries);
        tally.count("violations", violations);
        tally
    }
}

/// Backwards, since the last words are the likeliest to be late.
fn is_violated(buffer: &[AtomicU64], number: u64) -> bool {
    buffer.iter().rev().any(|word| word.load(Ordering::Acquire) < number)
}

impl Worker for Prober {
    fn offers(&self) -> Vec<Offer> {
        self.wires.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.wires.connect(&offers)
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        (self.point, self.sampler) = (trial.point.clone(), Sampler::new(trial, self.wires.endpoint.id));
        let (size, notice, far) = (self.point.size, region_bytes(&self.point) - 64, self.wires.far_memory(DATA));
        let plan = [
            (Operation::Write, 0, size, 0),
            (Operation::Read, notice + 8, 8, size as usize - 8),
            (Operation::Write, notice, 8, notice),
        ];
        for (index, (operation, local, len, remote)) in plan.into_iter().enumerate() {
            self.requests.set(index, operation, local, len, false);
            self.requests.aim_one(index, far.offset(remote as u64));
        }
        let last = usize::from(self.point.probe == Probe::Flush);
        self.requests.link(0..last + 1);
        [last, 2].into_iter().for_each(|index| self.requests.signal(index, 0));
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let outcome = if self.is_watcher() { Ok(()) } else { self.write_once(false, pace) };
        self.wires.explain(outcome)
    }

    fn audit(&mut self) -> Result<()> {
        let first = self.buffer()[0].load(Ordering::Acquire);
        let is_whole = first > 0 && self.buffer().iter().all(|word| word.load(Ordering::Acquire) == first);
        if is_whole { Ok(()) } else { Err(mismatch("the probe's WRITE did not arrive whole")) }
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let outcome = if self.is_watcher() { Ok(self.watch(pace)) } else { self.write(pace) };
        self.wires.explain(outcome)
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
