//! The table's keeper, which sleeps, and its clients.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{ADDED, ITEM_BYTES, items, most_requests};
use crate::apps::pattern::Pattern;
use crate::apps::rdma::all_succeeded;
use crate::apps::reliable::Reliable;
use crate::apps::sequencer::numbers::{self, ISSUED, Numbers};
use crate::apps::{Build, Seat};
use crate::base::Result;
use crate::host::memory::Memory;
use crate::verbs::{Completions, Operation, Requests};
use crate::worker::{Granted, Offer, Pace, Picker, Rng, Sampler, Shares, Stage, Tally, Trial, Worker};
use crate::workload::{AppName, Point, layout};

fn data(item: u32) -> Pattern {
    Pattern::for_connection(0, item)
}

pub struct Table {
    wires: Reliable,
    items: usize,
    /// One worker looks after the memory that all have registered.
    is_keeper: bool,
    first: u64,
}

impl Table {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let (items, is_keeper) = (items(&build.envelope).0 as usize, seat.id.index == 0);
        let memory = seat.shared.memory(items * ITEM_BYTES, build.envelope.pages)?;
        let table =
            Self { wires: Reliable::new(build, seat, memory, items * ITEM_BYTES, 1)?, items, is_keeper, first: 0 };
        table.kept().zip(0..).for_each(|(words, item)| data(item).fill(&words[1..]));
        Ok(table)
    }

    fn kept(&self) -> impl Iterator<Item = &[AtomicU64]> {
        self.wires.region.words().chunks_exact(ITEM_BYTES / 8).take(if self.is_keeper { self.items } else { 0 })
    }
}

impl Worker for Table {
    fn offers(&self) -> Vec<Offer> {
        self.wires.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.wires.connect(&offers)
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        self.first = numbers::first(trial);
        self.kept().for_each(|words| words[0].store(self.first, Ordering::Release));
        Ok(())
    }

    fn verify(&mut self, _pace: &mut Pace) -> Result<()> {
        Ok(())
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        pace.quiet();
        while self.is_keeper && !pace.reached(Stage::Halt) {
            pace.idle();
            std::thread::sleep(Duration::from_millis(1));
        }
        let (mut tally, added) =
            (Tally::default(), |words: &[AtomicU64]| words[0].load(Ordering::Acquire).wrapping_sub(self.first));
        tally.count(ISSUED, self.kept().map(added).fold(0, u64::wrapping_add));
        self.wires.explain(Ok(tally))
    }
}

/// One place in the window.
#[derive(Clone, Copy, Default)]
struct Call {
    /// The item that it READs, if it is a GET.
    read: Option<u32>,
    sampled_at: Option<u64>,
}

pub struct Client {
    wires: Reliable,
    point: Point,
    requests: Requests,
    polled: Box<Completions>,
    calls: Vec<Call>,
    free: Vec<u32>,
    items: Picker,
    links: Picker,
    rng: Rng,
    sampler: Sampler,
    /// For each active link.
    issued: Vec<u64>,
    added: u64,
    numbers: Option<Numbers>,
}

impl Client {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let (point, (count, order)) = (&build.envelope, items(&build.envelope));
        let (bytes, seed) =
            (point.window as usize * ITEM_BYTES, u64::from(seat.id.rank) << 16 | u64::from(seat.id.index));
        let memory = Arc::new(Memory::new(bytes, point.pages)?);
        let wires = Reliable::new(build, seat, memory, bytes, point.window * most_requests(point))?;
        Ok(Self {
            requests: Requests::new(&wires.region, 2),
            wires,
            point: point.clone(),
            polled: Completions::new(),
            calls: vec![Call::default(); point.window as usize],
            free: Vec::new(),
            items: Picker::new(order, count as usize, Rng::new(seed)),
            links: Picker::new(point.order, 1, Rng::default()),
            rng: Rng::default(),
            sampler: Sampler::default(),
            issued: Vec::new(),
            added: 0,
            numbers: None,
        })
    }

    #[inline(always)]
    fn issue(&mut self, position: usize, link: usize) -> Result<()> {
        let item = self.items.pick();
        let is_get = self.point.app == AppName::Drtm && !self.rng.chance(self.point.put_share as f32);
        let (operation, len, count) = match is_get {
            true => (Operation::Read, ITEM_BYTES as u32, 1),
            false => (Operation::FetchAdd(1), 8, most_requests(&self.point) as usize),
        };
        for index in 0..count {
            self.requests.set(index, operation, position * ITEM_BYTES, len, false);
            self.requests.aim_one(index, self.wires.far_memory(link).offset(u64::from(item) * ITEM_BYTES as u64));
        }
        self.requests.signal(count - 1, position as u64);
        self.requests.link(0..count);
        self.calls[position].read = is_get.then_some(item);
        self.added += if is_get { 0 } else { count as u64 };
        self.issued[link] += 1;
        self.wires.qps[link].post(&self.requests, 0)
    }

    /// Issues a request on each link that `next_link` gives, and waits for them all.
    fn run(&mut self, pace: &mut Pace, mut next_link: impl FnMut(&mut Picker, &Pace) -> Option<u32>) -> Result<()> {
        let mut until_sample = self.sampler.first_gap();
        loop {
            let kept_free = if pace.is_narrowed() { self.point.window as usize - 1 } else { 0 };
            while self.free.len() > kept_free
                && let Some(&position) = self.free.last()
                && let Some(link) = next_link(&mut self.links, pace)
            {
                self.free.pop();
                self.calls[position as usize].sampled_at = self.sampler.tick(&mut until_sample, pace);
                self.issue(position as usize, link as usize)?;
            }
            if self.free.len() == self.point.window as usize {
                return Ok(());
            }
            let completions = self.wires.completions.poll(&mut self.polled)?;
            all_succeeded(completions)?;
            for position in completions.iter().map(|completion| completion.id() as usize) {
                let (call, words) = (self.calls[position], self.wires.region.span(position * ITEM_BYTES, ITEM_BYTES));
                call.read.into_iter().try_for_each(|item| data(item).check(&words[1..], ITEM_BYTES - 8, "item"))?;
                self.numbers.iter_mut().for_each(|numbers| numbers.add(words[0].load(Ordering::Acquire)));
                self.sampler.finish(call.sampled_at, pace);
                self.free.push(position as u32);
            }
            pace.turn(completions.len() as u64, "completion")?;
        }
    }
}

impl Worker for Client {
    fn offers(&self) -> Vec<Offer> {
        self.wires.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.wires.connect(&offers)
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        let (endpoint, point) = (&self.wires.endpoint, &trial.point);
        let active = layout::active(&endpoint.links, point.connections);
        (self.rng, self.sampler) = (trial.rng(endpoint.id), Sampler::new(trial, endpoint.id));
        self.links = Picker::new(point.order, active, Rng::new(self.rng.below(u64::MAX)));
        (self.free, self.issued, self.added) = ((0..point.window).collect(), vec![0; active], 0);
        self.numbers = (point.app == AppName::Sequencer).then(|| Numbers::new(numbers::first(trial)));
        self.point = point.clone();
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let mut links = 0..self.issued.len() as u32;
        let outcome = self.run(pace, |_, _| links.next());
        self.wires.explain(outcome)
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let has_links = !self.issued.is_empty();
        pace.running();
        let outcome = self.run(pace, |picker, pace| (has_links && !pace.reached(Stage::Drain)).then(|| picker.pick()));
        self.wires.explain(outcome)?;
        let (shares, latency) = (Shares::of(self.issued.iter().copied()), self.sampler.distribution());
        let mut tally = Tally { shares, latency, ..Tally::default() };
        tally.count(ADDED, self.added);
        self.numbers.iter().for_each(|numbers| tally.testify(numbers));
        Ok(tally)
    }
}
