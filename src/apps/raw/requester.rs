//! The measuring loop. It allocates nothing and makes no system call.
//!
//! A ring of linked work requests is built once. A lap of it starts by drawing a connection for each burst and an address
//! for each request, in tight loops. Posting is then one call a doorbell, after a prefetch of the QP that comes a few
//! doorbells later.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::script::{Doorbell, Script};
use super::stride;
use super::targets::{Addresser, Targets};
use crate::apps::rdma::FarEnd;
use crate::base::Result;
use crate::verbs::{CompletionQueue, Completions, Operation, Poster, QueuePair, Region, Requests};
use crate::worker::{Distribution, Pace, Picker, Rng, Sampler, Stage, Trial, Work};
use crate::workload::{Verb, WorkerId};

/// Requests in a lap, unless the window or a burst is longer. They take a third of the CPU's first cache.
const LAP: u32 = 64;
/// So few QPs stay in the CPU's caches, and prefetching them would only cost time.
const CACHED_QPS: usize = 32;
/// How many doorbells ahead a QP is prefetched: time enough for memory to answer, and too little to be evicted.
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
    /// The requests of the bursts that it has started.
    issued: Cell<u64>,
    /// What `issued` may reach before its send queue is full.
    issue_limit: Cell<u64>,
}

impl ActiveLink<'_> {
    #[inline(always)]
    fn has_room_for(&self, requests: u32) -> bool {
        self.issued.get() + u64::from(requests) <= self.issue_limit.get()
    }
}

/// One doorbell of a lap.
#[derive(Clone, Copy)]
struct Step {
    first_request: u32,
    requests: u32,
    /// A burst takes all its room in the send queue with its first doorbell, and none with the others.
    room_taken: u32,
}

/// Where the loop stands.
struct Progress<'a> {
    links: &'a [ActiveLink<'a>],
    /// The link of each step in this lap, and of the first few in the next.
    step_links: Vec<&'a ActiveLink<'a>>,
    next_step: usize,
    in_flight: u32,
    steps_until_sample: u64,
}

pub struct Requester {
    requests: Requests,
    script: Script,
    /// The signalled requests of a burst, each with the requests that it retires.
    signals: Vec<(usize, u32)>,
    steps: Vec<Step>,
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
        let step = |start: u32, &Doorbell { first, len }: &Doorbell| Step {
            first_request: start + first,
            requests: len,
            room_taken: if first == 0 { point.burst } else { 0 },
        };
        let starts = (0..lap_bursts as u32).map(|index| index * point.burst);
        let steps: Vec<Step> =
            starts.flat_map(|start| script.doorbells.iter().map(move |doorbell| step(start, doorbell))).collect();
        for step in &steps {
            requests.link(step.first_request as usize..(step.first_request + step.requests) as usize);
        }
        let mut rng = trial.rng(worker);
        Self {
            requests,
            signals: script.retires.iter().copied().enumerate().filter(|&(_, retires)| retires > 0).collect(),
            script,
            steps,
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
            ActiveLink { qp: qp.poster(), issued: Cell::new(0), issue_limit: Cell::new(room.into()) }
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
        let links = &self.active_links(wires)[..];
        let narrowest_window = self.script.narrowest_window();
        let mut progress = Progress {
            links,
            step_links: vec![&links[0]; self.picks.len() * self.script.doorbells.len()],
            next_step: 0,
            in_flight: 0,
            steps_until_sample: self.sampler.first_gap(),
        };
        if let Targets::Memory(peers) = wires.targets {
            (0..self.lap_bursts * self.burst_len()).for_each(|index| self.requests.aim_one(index, peers[0].piece(0)));
        }
        self.picker.fill(&mut self.picks);
        self.draw_lap(wires, &mut progress);
        pace.running();
        loop {
            if !pace.reached(Stage::Drain) {
                let window = if pace.is_narrowed() { narrowest_window } else { self.window };
                self.fill_window(window, wires, &mut progress, pace)?;
            } else {
                // Only the last request of a burst is sure to be signalled, so a burst that has begun is finished.
                let burst_end = progress.next_step.next_multiple_of(self.script.doorbells.len());
                self.post_steps(burst_end, self.window, &mut progress)?;
                if progress.in_flight == 0 {
                    break;
                }
            }
            let retired = self.reap(wires, links, pace)?;
            progress.in_flight -= retired as u32;
            match serve()? {
                None if retired == 0 => pace.waiting_for("completion")?,
                served => {
                    let served = served.unwrap_or_default();
                    pace.worked(served.counted + if counted { retired } else { 0 }, served.handled + retired);
                }
            }
        }
        self.issued.iter_mut().zip(links).for_each(|(issued, link)| *issued = link.issued.get());
        Ok(())
    }

    #[inline(always)]
    fn fill_window(&mut self, window: u32, wires: &Wires, progress: &mut Progress, pace: &Pace) -> Result<()> {
        loop {
            let start = progress.next_step;
            let steps = progress.steps_until_sample.min((self.steps.len() - start) as u64);
            self.post_steps(start + steps as usize, window, progress)?;
            progress.steps_until_sample -= (progress.next_step - start) as u64;

            let Some(step) = self.steps.get(progress.next_step) else {
                self.draw_lap(wires, progress);
                continue;
            };
            if progress.in_flight + step.requests > window {
                return Ok(());
            } else if progress.step_links[progress.next_step].has_room_for(step.room_taken) {
                self.post_sampled(window, progress, pace)?;
            } else if !self.put_off(wires, progress) {
                return Ok(());
            }
        }
    }

    /// Rings doorbells up to the step `end`, or until the window or the next send queue is full.
    #[inline(always)]
    fn post_steps(&self, end: usize, window: u32, progress: &mut Progress) -> Result<()> {
        let steps = &self.steps[progress.next_step..end];
        let links = &progress.step_links[progress.next_step..][..steps.len() + AHEAD];
        let mut free_slots = window.saturating_sub(progress.in_flight);
        let free_at_first = free_slots;
        let prefetches = progress.links.len() > CACHED_QPS;
        let mut posted = 0;
        for ((step, link), later) in steps.iter().zip(links).zip(&links[AHEAD..]) {
            if step.requests > free_slots || !link.has_room_for(step.room_taken) {
                break;
            }
            link.issued.set(link.issued.get() + u64::from(step.room_taken));
            link.qp.post(&self.requests, step.first_request as usize)?;
            if prefetches {
                later.qp.prefetch();
            }
            free_slots -= step.requests;
            posted += 1;
        }
        progress.next_step += posted;
        progress.in_flight += free_at_first - free_slots;
        Ok(())
    }

    /// Swaps the next pick, whose send queue is full, with the first that has room. Says whether there was one.
    /// The window stays full, and each link still gets all its picks.
    #[cold]
    fn put_off(&mut self, wires: &Wires, progress: &mut Progress) -> bool {
        let burst = progress.next_step / self.script.doorbells.len();
        let has_room =
            |&later: &usize| progress.links[self.picks[later] as usize].has_room_for(self.burst_len() as u32);
        let Some(later) = (burst + 1..self.picks.len()).find(has_room) else { return false };
        self.picks.swap(burst, later);
        for moved in [burst, later] {
            self.direct(moved..moved + 1, wires, progress);
        }
        true
    }

    /// Rings the next doorbell, with its last signalled request timed if it has one.
    #[cold]
    fn post_sampled(&mut self, window: u32, progress: &mut Progress, pace: &Pace) -> Result<()> {
        let burst = progress.next_step / self.script.doorbells.len();
        let Doorbell { first, len } = self.script.doorbells[progress.next_step % self.script.doorbells.len()];
        let up_to_doorbell = self.signals.partition_point(|&(index, _)| index < (first + len) as usize);
        let last_signal = self.signals[..up_to_doorbell].last().filter(|&&(index, _)| index >= first as usize);
        if let Some(&(index, retires)) = last_signal {
            let slot = self.free_sample_slots.pop().expect("no more requests are sampled than are in flight");
            // The next lap sets the id anew.
            let id = RequestId::new(retires, self.picks[burst]).sampled(slot);
            self.requests.signal(burst * self.burst_len() + index, id.0);
            let (now, gap) = self.sampler.start(pace);
            self.sample_starts[slot] = now;
            progress.steps_until_sample = gap - 1;
        }
        self.post_steps(progress.next_step + 1, window, progress)
    }

    /// Polls once, and returns the requests that were retired.
    #[inline(always)]
    fn reap(&mut self, wires: &Wires, links: &[ActiveLink], pace: &Pace) -> Result<u64> {
        let mut retired = 0;
        for completion in wires.completions.poll(&mut self.polled)? {
            if completion.failed() {
                return Err(completion.error());
            }
            let id = RequestId(completion.id());
            let limit = &links[id.link()].issue_limit;
            limit.set(limit.get() + u64::from(id.retires()));
            retired += u64::from(id.retires());
            if let Some(slot) = id.sample_slot() {
                self.sampler.finish(Some(self.sample_starts[slot]), pace);
                self.free_sample_slots.push(slot);
            }
        }
        Ok(retired)
    }

    /// Chooses the connections and addresses of the next lap.
    #[inline(never)]
    fn draw_lap(&mut self, wires: &Wires, progress: &mut Progress) {
        self.picks.copy_within(self.lap_bursts.., 0);
        self.picker.fill(&mut self.picks[AHEAD..]);
        self.direct(0..self.picks.len(), wires, progress);
        progress.next_step = 0;
    }

    /// Sets all that depends on the links of some bursts. Those of the next lap have no requests yet.
    #[inline(always)]
    fn direct(&mut self, bursts: Range<usize>, wires: &Wires, progress: &mut Progress) {
        let steps_per_burst = self.script.doorbells.len();
        let step_links = &mut progress.step_links[bursts.start * steps_per_burst..];
        let links = self.picks[bursts.clone()].iter().map(|&pick| &progress.links[pick as usize]);
        let links = links.inspect(|link| link.qp.prefetch_early());
        match steps_per_burst {
            1 => step_links.iter_mut().zip(links).for_each(|(step_link, link)| *step_link = link),
            _ => step_links.chunks_mut(steps_per_burst).zip(links).for_each(|(of_burst, link)| of_burst.fill(link)),
        }

        let in_lap = bursts.start.min(self.lap_bursts)..bursts.end.min(self.lap_bursts);
        let burst_len = self.burst_len();
        for &(index, retires) in &self.signals {
            for (burst, &link) in in_lap.clone().zip(&self.picks[in_lap.clone()]) {
                self.requests.signal(burst * burst_len + index, RequestId::new(retires, link).0);
            }
        }
        self.addresser.address(&mut self.requests, in_lap, &self.picks, wires.targets, wires.ends);
    }

    /// The requests that each active link got.
    pub fn issued(&self) -> impl Iterator<Item = u64> {
        self.issued.iter().copied()
    }

    pub fn latency(&self) -> Distribution {
        self.sampler.distribution()
    }
}
