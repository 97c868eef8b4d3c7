//! The measuring loop. It allocates nothing, takes no lock and makes no system call.
//!
//! A ring of linked work requests is built once. A lap starts by drawing a connection for each burst and an address
//! for each request, in tight loops. Posting is then one call a doorbell, and a prefetch of the QP that the same
//! doorbell rings a lap later, so that many QPs cost the CPU little more than a few. The same instructions
//! run at every connection count.

use std::rc::Rc;

use super::script::{Doorbell, Script};
use super::{piece_bytes, stride};
use crate::apps::rdma::{FarEnd, all_succeeded};
use crate::base::Result;
use crate::host::memory::prefetch;
use crate::verbs::{
    Completion, CompletionQueue, Completions, Destination, Operation, QueuePair, Region, Remote, RemoteRegion, Requests,
};
use crate::worker::{Distribution, Pace, Picker, Rng, Sampler, Stage, Trial};

use crate::workload::{Point, Verb, WorkerId};

/// Requests in a lap, unless the window or a burst is longer. They fit the CPU's first cache.
const LAP: u32 = 64;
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
    pub qps: &'a mut [QueuePair],
    pub datagram_qp: &'a mut [QueuePair],
    pub ends: &'a [FarEnd],
    pub targets: &'a Targets,
    pub completions: &'a CompletionQueue,
    pub hot_offsets: &'static [usize],
}

impl Wires<'_> {
    #[inline(always)]
    pub fn senders(&mut self) -> &mut [QueuePair] {
        if self.datagram_qp.is_empty() { self.qps } else { self.datagram_qp }
    }
}

/// The remote buffers of one point.
#[derive(Clone, Copy)]
struct Slots {
    stride: u64,
    per_piece: u64,
    count: u64,
}

impl Slots {
    fn of(point: &Point) -> Self {
        let (stride, per_piece) = (stride(point), piece_bytes(point) / stride(point));
        Self { stride, per_piece, count: per_piece * u64::from(point.regions) }
    }
}

pub struct Requester {
    requests: Requests,
    doorbells: Vec<Doorbell>,
    /// For each doorbell, the QP that it rings in this lap.
    rung: Vec<u32>,
    /// For each burst, its link in this lap.
    picks: Vec<u32>,
    /// The same for the next lap, and where each doorbell's QP lies then.
    next_picks: Vec<u32>,
    next_qps: Vec<*const u8>,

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
            rung: vec![0; doorbells.len()],
            next_qps: vec![buffers.address() as *const u8; doorbells.len()],
            next_picks: vec![0; bursts as usize],

            doorbells,
            picks: vec![0; bursts as usize],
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
        wires: &mut Wires,
        pace: &mut Pace,
        counted: bool,
        mut serve: impl FnMut(&mut [QueuePair]) -> Result<Option<u64>>,
    ) -> Result<()> {
        let (mut room, mut next, mut until_sample) = (self.window, 0, self.sampler.first_gap());

        self.picker.fill(&mut self.next_picks);
        self.draw(wires);
        pace.running();
        while !pace.reached(Stage::Drain) {
            loop {
                next = self.fill(wires, &mut room, next, &mut until_sample)?;
                if next == self.doorbells.len() {
                    self.draw(wires);
                    next = 0;
                } else if until_sample == 0 && self.doorbells[next].len <= room {
                    until_sample = self.post_sampled(wires.senders(), next, pace)?;
                    room -= self.doorbells[next].len;
                    next += 1;
                } else {
                    break;
                }
            }
            room += self.reap(wires, pace, counted, &mut serve)?;
        }
        // Only the last request of a burst is sure to be signalled, so a burst that has begun is finished.
        let per_burst = self.script.doorbells.len();
        while !next.is_multiple_of(per_burst) || room < self.window {
            if !next.is_multiple_of(per_burst) && self.doorbells[next].len <= room {
                wires.senders()[self.rung[next] as usize].post(&self.requests, self.doorbells[next].first as usize)?;
                room -= self.doorbells[next].len;
                next += 1;
            } else {
                room += self.reap(wires, pace, counted, &mut serve)?;
            }
        }
        self.picks[next / per_burst..].iter().for_each(|&link| self.bursts[link as usize] -= 1);
        Ok(())
    }

    /// Rings doorbells from `from` until the window is full, the lap ends or a sample is due. Returns the next.
    #[inline(always)]
    fn fill(&mut self, wires: &mut Wires, room: &mut u32, from: usize, until_sample: &mut u64) -> Result<usize> {
        let most = (*until_sample).min((self.doorbells.len() - from) as u64) as usize;
        let (mut left, mut posted, hot_offsets, qps) = (*room, 0, wires.hot_offsets, wires.senders());
        let doorbells = self.doorbells[from..][..most].iter().zip(&self.rung[from..][..most]);
        for ((doorbell, &qp), later) in doorbells.zip(&self.next_qps[from..][..most]) {
            let Some(rest) = left.checked_sub(doorbell.len) else { break };
            hot_offsets.iter().for_each(|&offset| prefetch(later.wrapping_add(offset)));
            qps[qp as usize].post(&self.requests, doorbell.first as usize)?;
            (left, posted) = (rest, posted + 1);
        }
        (*room, *until_sample) = (left, *until_sample - posted as u64);
        Ok(from + posted)
    }

    /// Rings one doorbell with the clock in its last signalled request. Returns the doorbells until the next sample.
    #[cold]
    fn post_sampled(&mut self, qps: &mut [QueuePair], next: usize, pace: &Pace) -> Result<u64> {
        let Doorbell { first, len } = self.doorbells[next];
        let retires = |index: usize| u64::from(self.script.retires[index % self.script.retires.len()]);
        let qp = &mut qps[self.rung[next] as usize];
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
        wires: &mut Wires,
        pace: &mut Pace,
        counted: bool,
        serve: &mut impl FnMut(&mut [QueuePair]) -> Result<Option<u64>>,
    ) -> Result<u32> {
        let completions = wires.completions.poll(&mut self.polled)?;
        let (ids, failed) =
            completions.iter().fold((0u64, false), |(ids, failed), c| (ids.wrapping_add(c.id()), failed | c.failed()));
        if failed || ids >> COUNT_BITS != 0 {
            examine(completions, &mut self.sampler, pace)?;
        }
        let retired = ids & ((1 << COUNT_BITS) - 1);
        match serve(wires.qps)? {
            None if retired == 0 => pace.waiting_for("completion")?,
            served => pace.worked(served.unwrap_or(0) + if counted { retired } else { 0 }),
        }
        Ok(retired as u32)
    }

    /// Chooses the connections and addresses of the next lap.
    #[inline(never)]
    fn draw(&mut self, wires: &Wires) {
        std::mem::swap(&mut self.picks, &mut self.next_picks);
        self.picker.fill(&mut self.next_picks);
        let bursts = self.bursts.as_mut_slice();
        self.picks.iter().for_each(|&link| bursts[link as usize] += 1);
        let burst = self.script.retires.len();
        match wires.targets {
            Targets::Implied => {}
            Targets::Memory(peers) if self.atomic => self.aim::<true>(peers, wires.ends),
            Targets::Memory(peers) => self.aim::<false>(peers, wires.ends),
            Targets::Datagrams(peers) => {
                for (index, &link) in self.picks.iter().enumerate() {
                    let end = wires.ends[link as usize];
                    self.requests.address(index * burst..(index + 1) * burst, peers[end.peer as usize], end.qp);
                }
                return;
            }
        }
        match self.script.doorbells.len() {
            1 => self.rung.copy_from_slice(&self.picks),
            per_burst => self.rung.chunks_mut(per_burst).zip(&self.picks).for_each(|(qps, &link)| qps.fill(link)),
        }
        let (qps, bursts) = (&*wires.qps, self.bursts.as_ptr());
        let look_ahead = |(later, &link): (&mut *const u8, &u32)| {
            *later = qps[link as usize].state_address();
            prefetch(bursts.wrapping_add(link as usize));
        };
        match self.script.doorbells.len() {
            1 => self.next_qps.iter_mut().zip(&self.next_picks).for_each(look_ahead),
            per_burst => self.next_qps.iter_mut().step_by(per_burst).zip(&self.next_picks).for_each(look_ahead),
        }
    }

    #[inline(always)]
    fn aim<const ATOMIC: bool>(&mut self, peers: &[RemoteRegion], ends: &[FarEnd]) {
        let (Slots { stride, per_piece, count }, mut rng) = (self.slots, self.rng);
        let start = |memory: &RemoteRegion, piece: u64| {
            Remote { address: memory.address, key: memory.keys[piece as usize] }
                .offset(piece.wrapping_mul(memory.piece_bytes))
        };
        // One draw serves a burst: memory is cut into a part for each of its requests, and each takes the same slot
        // of its own part. Where that would leave much of it untouched, each request has a draw of its own.
        let burst = self.script.retires.len();
        let part =
            Some(count / burst as u64).filter(|part| per_piece == count && part * burst as u64 >= count - count / 64);
        match (peers, part) {
            ([memory], Some(_)) if burst == 1 => {
                let start = start(memory, 0);
                self.requests.aim::<ATOMIC>(0..self.picks.len(), || start.offset(rng.below(count) * stride));
            }
            _ => {
                for (index, &link) in self.picks.iter().enumerate() {
                    let memory = if let [only] = peers { only } else { &peers[ends[link as usize].peer as usize] };
                    let range = index * burst..(index + 1) * burst;
                    if let Some(part) = part {
                        let mut next = start(memory, 0).offset(rng.below(part) * stride);
                        self.requests.aim::<ATOMIC>(range, || {
                            let after = next.offset(part * stride);
                            std::mem::replace(&mut next, after)
                        });
                    } else {
                        let pieces = memory.keys.len() as u64;
                        self.requests.aim::<ATOMIC>(range, || {
                            start(memory, rng.below(pieces)).offset(rng.below(per_piece) * stride)
                        });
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
