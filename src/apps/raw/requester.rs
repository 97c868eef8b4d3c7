//! The measuring loop. It allocates nothing and makes no system call.
//!
//! A ring of linked work requests is built once. A lap of it starts by drawing a connection for each burst and an address
//! for each request, in tight loops. Posting is then one call a doorbell, after a prefetch of the QP that comes a few
//! bursts later. The same instructions run at every connection count.

use std::rc::Rc;

use super::script::{Doorbell, Script};
use super::stride;
use super::targets::{Addresser, Targets};
use crate::apps::rdma::{FarEnd, all_succeeded};
use crate::base::Result;
use crate::verbs::{Completion, CompletionQueue, Completions, Operation, Poster, QueuePair, Region, Requests};
use crate::worker::{Distribution, Pace, Picker, Rng, Sampler, Stage, Trial, Work};
use crate::workload::{Verb, WorkerId};

/// Requests in a lap, unless a burst is longer. They fit the CPU's first cache.
const LAP: u32 = 128;
/// How many bursts ahead a QP is prefetched: time enough for memory to answer, and too little to be evicted.
const AHEAD: usize = 6;

/// A signalled request's `wr_id`: the requests that it retires, its link, and the slot of its latency sample if any.
#[derive(Clone, Copy)]
struct RequestId(u64);

impl RequestId {
    const FIELD_BITS: u32 = 21;
    const FIELD_MASK: u64 = (1 << Self::FIELD_BITS) - 1;

    #[inline(always)]
    fn new(retires: u32, link: u32) -> Self {
        Self(u64::from(link) << Self::FIELD_BITS | u64::from(retires))
    }

    fn sampled(self, slot: usize) -> Self {
        Self(self.0 | (slot as u64 + 1) << (2 * Self::FIELD_BITS))
    }

    #[inline(always)]
    fn retires(self) -> u32 {
        (self.0 & Self::FIELD_MASK) as u32
    }

    #[inline(always)]
    fn link(self) -> usize {
        (self.0 >> Self::FIELD_BITS & Self::FIELD_MASK) as usize
    }

    #[inline(always)]
    fn sample_slot(self) -> Option<usize> {
        ((self.0 >> (2 * Self::FIELD_BITS)) as usize).checked_sub(1)
    }
}

/// The parts of a worker that the loop runs on.
pub struct Wires<'a> {
    pub qps: &'a [QueuePair],
    pub datagram_qp: Option<&'a QueuePair>,
    pub ends: &'a [FarEnd],
    pub targets: &'a Targets,
    pub completions: &'a CompletionQueue,
}

/// All that the loop keeps of an active link, in one cache line.
#[repr(align(64))]
struct ActiveLink<'a> {
    qp: Poster<'a>,
    /// The requests that its send queue has room for. A burst takes all of its room when it starts.
    room: u32,
    bursts: u64,
}

/// Where the loop stands.
struct Position {
    /// The next burst of the lap, and the next of its doorbells.
    burst: usize,
    doorbell: usize,
    in_flight: u32,
    doorbells_until_sample: u64,
}

pub struct Requester {
    requests: Requests,
    script: Script,
    /// The signalled requests of a burst, each with the requests that it retires.
    signals: Vec<(usize, u32)>,
    lap_bursts: usize,
    /// The link of each burst in this lap, and of the first [`AHEAD`] in the next.
    picks: Vec<u32>,
    window: u32,
    picker: Picker,
    addresser: Addresser,
    sampler: Sampler,
    /// The clock when each sampled request in flight was posted, and the slots of that list that are free.
    sample_starts: Vec<u64>,
    free_sample_slots: Vec<usize>,
    /// For each active link, the requests that it got.
    issued: Vec<u64>,
    polled: Box<Completions>,
}

impl Requester {
    pub fn new(trial: &Trial, worker: WorkerId, links: usize, buffers: &Rc<Region>) -> Self {
        let point = &trial.point;
        let script = Script::of(point);
        let operation = match point.verb {
            Verb::Read => Operation::Read,
            Verb::Write => Operation::Write,
            Verb::WriteImm => Operation::WriteImmediate(0),
            Verb::Send => Operation::Send,
            Verb::FetchAdd => Operation::FetchAdd(1),
            Verb::CompareSwap => Operation::CompareSwap { compare: 0, swap: 0 },
        };
        // Each request in flight has a local buffer of its own, so a lap is at least a window long.
        let lap_bursts = LAP.max(point.window).div_ceil(point.burst) as usize;
        let burst = point.burst as usize;
        let buffer_bytes = stride(point).max(64) as usize;
        let buffer_count = super::local_bytes(point) as usize / buffer_bytes;
        let mut requests = Requests::new(buffers, lap_bursts * burst);
        for index in 0..lap_bursts * burst {
            requests.set(index, operation, index % buffer_count * buffer_bytes, point.size, trial.inline);
        }
        for start in (0..lap_bursts).map(|index| index * burst) {
            for &Doorbell { first, len } in &script.doorbells {
                requests.link(start + first as usize..start + (first + len) as usize);
            }
        }
        let mut rng = trial.rng(worker);
        Self {
            requests,
            signals: script.retires.iter().copied().enumerate().filter(|&(_, retires)| retires > 0).collect(),
            script,
            lap_bursts,
            picks: vec![0; lap_bursts + AHEAD],
            window: point.window,
            picker: Picker::new(point.order, links, Rng::new(rng.below(u64::MAX))),
            addresser: Addresser::new(point, rng),
            sampler: Sampler::new(trial, worker),
            sample_starts: vec![0; point.window as usize],
            free_sample_slots: (0..point.window as usize).collect(),
            issued: vec![0; links],
            polled: Completions::new(),
        }
    }

    fn burst_len(&self) -> usize {
        self.script.retires.len()
    }

    fn active_links<'a>(&self, wires: &Wires<'a>) -> Vec<ActiveLink<'a>> {
        let active_link = |link: usize| {
            let qp = wires.datagram_qp.unwrap_or_else(|| &wires.qps[link]);
            // A queue that holds the whole window is never full, however long a burst is.
            let room = if qp.send_depth() < self.window { qp.send_depth() } else { u32::MAX };
            ActiveLink { qp: qp.poster(), room, bursts: 0 }
        };
        (0..self.issued.len()).map(active_link).collect()
    }

    /// Keeps the window full until the drain, and then empties it. Completions count if `counted`.
    /// `serve` does the worker's other duties, and says what those did, if there was any work.
    pub fn run(
        &mut self,
        wires: &Wires,
        pace: &mut Pace,
        counted: bool,
        mut serve: impl FnMut() -> Result<Option<Work>>,
    ) -> Result<()> {
        let links = &mut self.active_links(wires)[..];
        let narrowest_window = self.script.narrowest_window();
        let mut at = Position { burst: 0, doorbell: 0, in_flight: 0, doorbells_until_sample: self.sampler.first_gap() };
        if let Targets::Memory(peers) = wires.targets {
            (0..self.lap_bursts * self.burst_len()).for_each(|index| self.requests.aim_one(index, peers[0].piece(0)));
        }
        self.picker.fill(&mut self.picks);
        self.draw_lap(wires, links);
        pace.running();
        // Only the last request of a burst is sure to be signalled, so a burst that has begun is finished.
        loop {
            let is_draining = pace.reached(Stage::Drain);
            let window = if pace.is_narrowed() { narrowest_window } else { self.window };
            while !(is_draining && at.doorbell == 0) && self.ring_next_doorbell(&mut at, window, wires, links, pace)? {}
            if at.in_flight == 0 {
                break;
            }
            let retired = self.reap(wires, links, pace)?;
            at.in_flight -= retired as u32;
            match serve()? {
                None if retired == 0 => pace.waiting_for("completion")?,
                served => {
                    let served = served.unwrap_or_default();
                    pace.worked(served.counted + if counted { retired } else { 0 }, served.handled + retired);
                }
            }
        }
        let burst_len = self.burst_len() as u64;
        self.issued.iter_mut().zip(links).for_each(|(issued, link)| *issued = link.bursts * burst_len);
        Ok(())
    }

    /// Says whether there was room for it.
    #[inline(always)]
    fn ring_next_doorbell(
        &mut self,
        at: &mut Position,
        window: u32,
        wires: &Wires,
        links: &mut [ActiveLink],
        pace: &Pace,
    ) -> Result<bool> {
        let doorbell = self.script.doorbells[at.doorbell];
        if at.in_flight + doorbell.len > window || at.doorbell == 0 && !self.start_burst(at.burst, wires, links) {
            return Ok(false);
        }
        let qp = &links[self.picks[at.burst] as usize].qp;
        if at.doorbells_until_sample == 0 {
            at.doorbells_until_sample = self.post_sampled(qp, at.burst, doorbell, pace)?;
        } else {
            at.doorbells_until_sample -= 1;
            qp.post(&self.requests, at.burst * self.burst_len() + doorbell.first as usize)?;
        }
        at.in_flight += doorbell.len;
        at.doorbell += 1;
        if at.doorbell == self.script.doorbells.len() {
            at.doorbell = 0;
            at.burst += 1;
            if at.burst == self.lap_bursts {
                at.burst = 0;
                self.draw_lap(wires, links);
            }
        }
        Ok(true)
    }

    /// Takes a burst's room in its link's send queue, and says whether there was any.
    #[inline(always)]
    fn start_burst(&mut self, burst: usize, wires: &Wires, links: &mut [ActiveLink]) -> bool {
        let needed = self.burst_len() as u32;
        if links[self.picks[burst] as usize].room < needed && !self.put_off(burst, wires, links) {
            return false;
        }
        let link = &mut links[self.picks[burst] as usize];
        link.room -= needed;
        link.bursts += 1;
        links[self.picks[burst + AHEAD] as usize].qp.prefetch();
        true
    }

    /// Swaps a pick whose send queue is full with the next that has room, if there is one.
    /// The window stays full, and each link still gets all its picks.
    #[cold]
    fn put_off(&mut self, burst: usize, wires: &Wires, links: &[ActiveLink]) -> bool {
        let has_room = |&later: &usize| links[self.picks[later] as usize].room as usize >= self.burst_len();
        let Some(later) = (burst + 1..self.picks.len()).find(has_room) else { return false };
        self.picks.swap(burst, later);
        for moved in [burst, later] {
            self.direct(moved..self.lap_bursts.min(moved + 1), wires);
        }
        true
    }

    /// Rings one doorbell with its last signalled request timed. Returns the doorbells until the next sample.
    #[cold]
    fn post_sampled(&mut self, qp: &Poster, burst: usize, doorbell: Doorbell, pace: &Pace) -> Result<u64> {
        let start = burst * self.burst_len();
        let (first, end) = (doorbell.first as usize, (doorbell.first + doorbell.len) as usize);
        let last_signal = self.signals[..self.signals.partition_point(|&(index, _)| index < end)].last();
        let Some(&(index, retires)) = last_signal.filter(|&&(index, _)| index >= first) else {
            return qp.post(&self.requests, start + first).map(|()| 0);
        };
        let slot = self.free_sample_slots.pop().expect("no more requests are sampled than are in flight");
        // The next lap sets the id anew.
        self.requests.signal(start + index, RequestId::new(retires, self.picks[burst]).sampled(slot).0);
        let (now, gap) = self.sampler.start(pace);
        self.sample_starts[slot] = now;
        qp.post(&self.requests, start + first).map(|()| gap - 1)
    }

    /// Polls once, and returns the requests that were retired.
    #[inline(always)]
    fn reap(&mut self, wires: &Wires, links: &mut [ActiveLink], pace: &Pace) -> Result<u64> {
        let completions = wires.completions.poll(&mut self.polled)?;
        all_succeeded(completions)?;
        let mut retired = 0;
        for id in completions.iter().map(Completion::id).map(RequestId) {
            retired += u64::from(id.retires());
            links[id.link()].room += id.retires();
            if let Some(slot) = id.sample_slot() {
                self.sampler.finish(Some(self.sample_starts[slot]), pace);
                self.free_sample_slots.push(slot);
            }
        }
        Ok(retired)
    }

    /// Chooses the connections and addresses of the next lap.
    #[inline(never)]
    fn draw_lap(&mut self, wires: &Wires, links: &[ActiveLink]) {
        self.picks.copy_within(self.lap_bursts.., 0);
        self.picker.fill(&mut self.picks[AHEAD..]);
        self.picks[AHEAD..].iter().for_each(|&link| links[link as usize].qp.prefetch_early());
        self.direct(0..self.lap_bursts, wires);
    }

    /// Writes what depends on their links into the requests of some bursts.
    #[inline(always)]
    fn direct(&mut self, bursts: std::ops::Range<usize>, wires: &Wires) {
        let burst_len = self.burst_len();
        for &(index, retires) in &self.signals {
            for burst in bursts.clone() {
                self.requests.signal(burst * burst_len + index, RequestId::new(retires, self.picks[burst]).0);
            }
        }
        if !bursts.is_empty() {
            self.addresser.address(&mut self.requests, bursts, &self.picks, wires.targets, wires.ends);
        }
    }

    /// The requests that each active link got.
    pub fn issued(&self) -> impl Iterator<Item = u64> {
        self.issued.iter().copied()
    }

    pub fn latency(&self) -> Distribution {
        self.sampler.distribution()
    }
}
