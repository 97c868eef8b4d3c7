//! The measuring loop. It allocates nothing, takes no lock and makes no system call.
//!
//! A ring of linked work requests is built once. A lap starts by drawing a connection for each burst and an address
//! for each request, in tight loops. Posting is then one call a doorbell, and a prefetch of the QP that comes a few
//! doorbells later, so that many QPs cost the CPU little more than a few. The same instructions
//! run at every connection count.

use std::rc::Rc;

use super::script::{Doorbell, Script};
use super::{piece_bytes, stride};
use crate::apps::rdma::{FarEnd, all_succeeded};
use crate::base::Result;
use crate::verbs::{
    Completion, CompletionQueue, Completions, Destination, Footprint, Operation, Poster, QueuePair, Region,
    RemoteRegion, Requests,
};
use crate::worker::{Distribution, Pace, Picker, Rng, Sampler, Stage, Trial};

use crate::workload::{Point, Verb, WorkerId};

/// Requests in a lap, unless the window or a burst is longer. They fit the CPU's first cache.
const LAP: u32 = 128;
/// How many doorbells ahead a QP is prefetched: time enough for memory to answer, and too little to be evicted.
const AHEAD: usize = 10;
/// A completion's id holds the requests that it retires in its low bits, with room to add up one poll's worth.
/// The bits above hold the clock at posting if its latency is sampled, and are 0 otherwise.
const COUNT_BITS: u32 = 24;

/// Where requests go.
pub enum Targets {
    /// A SEND on a connected QP names no place.
    Implied,
    /// Each peer's memory.
    Memory(Vec<RemoteRegion>),
    /// Each peer's address handle. All datagrams leave through one QP.
    Datagrams(Vec<Destination>),
}

/// The parts of a worker that the loop runs on.
pub struct Wires<'a> {
    pub qps: &'a [QueuePair],
    pub datagram_qp: Option<&'a QueuePair>,
    pub ends: &'a [FarEnd],
    pub targets: &'a Targets,
    pub completions: &'a CompletionQueue,
    pub footprint: Footprint,
}

/// The remote buffers of one point.
#[derive(Clone, Copy)]
struct Slots {
    stride: u64,
    per_piece: u64,
    /// One draw can serve a burst: memory is cut into a part for each of its requests, and each takes the same slot
    /// of its own part. This is a part's slots, unless there are several regions or much would be left untouched.
    part: Option<u64>,
}

impl Slots {
    fn of(point: &Point) -> Self {
        let (stride, per_piece) = (stride(point), piece_bytes(point) / stride(point));
        let burst = u64::from(point.burst);
        let part =
            Some(per_piece / burst).filter(|part| point.regions == 1 && part * burst >= per_piece - per_piece / 64);
        Self { stride, per_piece, part }
    }
}

pub struct Requester {
    requests: Requests,
    doorbells: Vec<Doorbell>,
    /// The link of each burst in this lap, and of the first [`AHEAD`] in the next.
    picks: Vec<u32>,
    lap_bursts: usize,
    script: Script,
    window: u32,
    atomic: bool,
    slots: Slots,
    picker: Picker,
    rng: Rng,
    sampler: Sampler,
    /// For each active link, the bursts that it got.
    bursts: Vec<u64>,
    polled: Box<Completions>,
}

impl Requester {
    pub fn new(trial: &Trial, worker: WorkerId, links: usize, buffers: &Rc<Region>) -> Self {
        let (point, script) = (&trial.point, Script::of(&trial.point));
        let bursts = LAP.max(point.window).div_ceil(point.burst);
        let shifted =
            |burst: u32| script.doorbells.iter().map(move |d| Doorbell { first: d.first + burst * point.burst, ..*d });
        let doorbells: Vec<_> = (0..bursts).flat_map(shifted).collect();
        let operation = match point.verb {
            Verb::Read => Operation::Read,
            Verb::Write => Operation::Write,
            Verb::WriteImm => Operation::WriteImmediate(0),
            Verb::Send => Operation::Send,
            Verb::FetchAdd => Operation::FetchAdd(1),
            Verb::CompareSwap => Operation::CompareSwap { compare: 0, swap: 0 },
        };
        let line = stride(point).max(64) as usize;
        let lines = super::local_bytes(point) as usize / line;
        let mut requests = Requests::new(buffers, (bursts * point.burst) as usize);
        for (index, &retires) in script.retires.iter().cycle().take((bursts * point.burst) as usize).enumerate() {
            requests.set(index, operation, index % lines * line, point.size, trial.inline);
            if retires > 0 {
                requests.signal(index, retires.into());
            }
        }
        doorbells
            .iter()
            .for_each(|doorbell| requests.link(doorbell.first as usize..(doorbell.first + doorbell.len) as usize));
        let mut rng = trial.rng(worker);
        Self {
            requests,
            doorbells,
            picks: vec![0; bursts as usize + AHEAD],
            lap_bursts: bursts as usize,
            script,
            window: point.window,
            atomic: point.verb.is_atomic(),
            slots: Slots::of(point),
            picker: Picker::new(point.order, links, Rng::new(rng.below(u64::MAX))),
            rng,
            sampler: Sampler::new(trial, worker),
            bursts: std::iter::repeat_n(std::hint::black_box(0), links).collect(),
            polled: Completions::new(),
        }
    }

    /// Keeps the window full until the drain, and then empties it. Completions count if `counted`.
    /// `serve` does the worker's other duties, and returns the operations that they count, if there was any work.
    pub fn run(
        &mut self,
        wires: &Wires,
        pace: &mut Pace,
        counted: bool,
        mut serve: impl FnMut() -> Result<Option<u64>>,
    ) -> Result<()> {
        let (mut room, mut next, mut until_sample) = (self.window, 0, self.sampler.first_gap());
        let per_burst = self.script.doorbells.len();
        // For each doorbell of the picks, the QP that it rings.
        let mut rung = vec![wires.datagram_qp.unwrap_or_else(|| &wires.qps[0]).poster(); self.picks.len() * per_burst];
        if let Targets::Memory(peers) = wires.targets {
            (0..self.lap_bursts * self.script.retires.len())
                .for_each(|index| self.requests.aim_one(index, peers[0].piece(0)));
        }
        self.picker.fill(&mut self.picks);
        self.draw(wires, &mut rung);
        pace.running();
        while !pace.reached(Stage::Drain) {
            loop {
                next = self.fill(&rung, wires.footprint, &mut room, next, &mut until_sample)?;
                if next == self.doorbells.len() {
                    self.draw(wires, &mut rung);
                    next = 0;
                } else if until_sample == 0 && self.doorbells[next].len <= room {
                    until_sample = self.post_sampled(rung[next], next, pace)?;
                    room -= self.doorbells[next].len;
                    next += 1;
                } else {
                    break;
                }
            }
            room += self.reap(wires, pace, counted, &mut serve)?;
        }
        // Only the last request of a burst is sure to be signalled, so a burst that has begun is finished.
        while !next.is_multiple_of(per_burst) || room < self.window {
            if !next.is_multiple_of(per_burst) && self.doorbells[next].len <= room {
                rung[next].post(&self.requests, self.doorbells[next].first as usize)?;
                room -= self.doorbells[next].len;
                next += 1;
            } else {
                room += self.reap(wires, pace, counted, &mut serve)?;
            }
        }
        self.picks[next / per_burst..self.lap_bursts].iter().for_each(|&link| self.bursts[link as usize] -= 1);
        Ok(())
    }

    /// Rings doorbells from `from` until the window is full, the lap ends or a sample is due. Returns the next.
    #[inline(always)]
    fn fill(
        &self,
        rung: &[Poster],
        footprint: Footprint,
        room: &mut u32,
        from: usize,
        until_sample: &mut u64,
    ) -> Result<usize> {
        let most = (*until_sample).min((self.doorbells.len() - from) as u64) as usize;
        let (mut left, mut posted) = (*room, 0);
        let doorbells = self.doorbells[from..][..most].iter().zip(&rung[from..][..most]);
        for ((doorbell, qp), later) in doorbells.zip(&rung[from + AHEAD..][..most]) {
            let Some(rest) = left.checked_sub(doorbell.len) else { break };
            later.prefetch(footprint);
            qp.post(&self.requests, doorbell.first as usize)?;
            (left, posted) = (rest, posted + 1);
        }
        (*room, *until_sample) = (left, *until_sample - posted as u64);
        Ok(from + posted)
    }

    /// Rings one doorbell with the clock in its last signalled request. Returns the doorbells until the next sample.
    #[cold]
    fn post_sampled(&mut self, qp: Poster, next: usize, pace: &Pace) -> Result<u64> {
        let Doorbell { first, len } = self.doorbells[next];
        let retires = |index: usize| u64::from(self.script.retires[index % self.script.retires.len()]);
        let Some(index) = (first as usize..(first + len) as usize).rfind(|&index| retires(index) > 0) else {
            return qp.post(&self.requests, first as usize).map(|()| 0);
        };
        let (now, gap) = self.sampler.start(pace);
        self.requests.signal(index, retires(index) | (now << COUNT_BITS).max(1 << COUNT_BITS));
        let posted = qp.post(&self.requests, first as usize);
        self.requests.signal(index, retires(index));
        posted.map(|()| gap - 1)
    }

    /// Polls once, and returns the requests that were retired.
    #[inline(always)]
    fn reap(
        &mut self,
        wires: &Wires,
        pace: &mut Pace,
        counted: bool,
        serve: &mut impl FnMut() -> Result<Option<u64>>,
    ) -> Result<u32> {
        let completions = wires.completions.poll(&mut self.polled)?;
        let (ids, failed) =
            completions.iter().fold((0u64, false), |(ids, failed), c| (ids.wrapping_add(c.id()), failed | c.failed()));
        if failed || ids >> COUNT_BITS != 0 {
            examine(completions, &mut self.sampler, pace)?;
        }
        let retired = ids & ((1 << COUNT_BITS) - 1);
        match serve()? {
            None if retired == 0 => pace.waiting_for("completion")?,
            served => pace.worked(served.unwrap_or(0) + if counted { retired } else { 0 }),
        }
        Ok(retired as u32)
    }

    /// Chooses the connections and addresses of the next lap.
    #[inline(never)]
    fn draw<'a>(&mut self, wires: &Wires<'a>, rung: &mut [Poster<'a>]) {
        let ahead: [u32; AHEAD] = std::array::from_fn(|index| self.picks[self.lap_bursts + index]);
        self.picks[..AHEAD].copy_from_slice(&ahead);
        self.picker.fill(&mut self.picks[AHEAD..]);
        let (bursts, burst) = (self.bursts.as_mut_slice(), self.script.retires.len());
        self.picks[..self.lap_bursts].iter().for_each(|&link| bursts[link as usize] += 1);
        match wires.targets {
            Targets::Implied => {}
            Targets::Memory(peers) => self.aim(peers, wires.ends),
            Targets::Datagrams(peers) => {
                for (index, &link) in self.picks[..self.lap_bursts].iter().enumerate() {
                    let end = wires.ends[link as usize];
                    self.requests.address(index * burst..(index + 1) * burst, peers[end.peer as usize], end.qp);
                }
                return;
            }
        }
        let posters = self.picks.iter().map(|&link| wires.qps[link as usize].poster());
        match self.script.doorbells.len() {
            1 => rung.iter_mut().zip(posters).for_each(|(qp, poster)| *qp = poster),
            per_burst => rung.chunks_mut(per_burst).zip(posters).for_each(|(qps, poster)| qps.fill(poster)),
        }
    }

    #[inline(always)]
    fn aim(&mut self, peers: &[RemoteRegion], ends: &[FarEnd]) {
        let (Slots { stride, per_piece, part }, mut rng, burst) = (self.slots, self.rng, self.script.retires.len());
        let ranges = (0..self.lap_bursts).map(|index| index * burst..(index + 1) * burst);
        match (peers, part) {
            // With one region, the keys stay as they are.
            ([memory], Some(part)) if burst == 1 => {
                self.requests.move_to(0..self.lap_bursts, || memory.address.wrapping_add(rng.below(part) * stride));
            }
            ([memory], Some(part)) => ranges.for_each(|range| {
                let mut next = memory.address.wrapping_add(rng.below(part) * stride);
                self.requests.move_to(range, || {
                    let after = next.wrapping_add(part * stride);
                    std::mem::replace(&mut next, after)
                });
            }),
            _ => {
                for (range, &link) in ranges.zip(&self.picks) {
                    let memory = if let [only] = peers { only } else { &peers[ends[link as usize].peer as usize] };
                    let next =
                        || memory.piece(rng.below(memory.keys.len() as u64)).offset(rng.below(per_piece) * stride);
                    if self.atomic {
                        self.requests.aim::<true>(range, next)
                    } else {
                        self.requests.aim::<false>(range, next)
                    }
                }
            }
        }
        self.rng = rng;
    }

    /// The requests that each active link got.
    pub fn issued(&self) -> impl Iterator<Item = u64> {
        self.bursts.iter().map(|bursts| bursts * self.script.retires.len() as u64)
    }

    pub fn latency(&self) -> Distribution {
        self.sampler.distribution()
    }
}

/// The second look at a poll that holds a failure or a sample.
#[cold]
fn examine(completions: &[Completion], sampler: &mut Sampler, pace: &Pace) -> Result<()> {
    all_succeeded(completions)?;
    let now = pace.ticks();
    for posted in completions.iter().map(|completion| completion.id() >> COUNT_BITS).filter(|&posted| posted != 0) {
        sampler.record(pace, now.wrapping_sub(posted) & (u64::MAX >> COUNT_BITS));
    }
    Ok(())
}
