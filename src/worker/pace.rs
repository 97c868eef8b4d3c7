//! How a measuring loop and its agent talk without a lock or a system call.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::time::Duration;

use crossbeam::utils::CachePadded;
use quanta::Clock;

use super::Trial;
use super::handicap::Handicap;
use crate::base::{Error, Result};

/// Where a sample stands. The agent moves it forward.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Phase {
    Warm,
    Timed,
    /// The load goes on, because other hosts may still be timing.
    Cool,
    /// Workers slow themselves down now and then, to see whether their CPU is the limit.
    Handicap,
    /// Requesters keep as few requests in flight as they can, to see whether the window is the limit.
    Narrow,
    /// Issue nothing new.
    Drain,
    /// Every host has drained.
    Halt,
    /// Give up at once, whatever is in flight.
    Abort,
}

#[derive(Default)]
pub struct PhaseFlag(CachePadded<AtomicU8>);

impl PhaseFlag {
    pub fn set(&self, phase: Phase) {
        self.0.store(phase as u8, Ordering::Release);
    }

    #[inline(always)]
    fn reached(&self, phase: Phase) -> bool {
        self.0.load(Ordering::Acquire) >= phase as u8
    }

    #[inline(always)]
    fn is(&self, phase: Phase) -> bool {
        self.0.load(Ordering::Acquire) == phase as u8
    }
}

/// What a worker publishes. Only that worker writes it.
#[derive(Default)]
pub struct Gauge {
    pub ops: AtomicU64,
    pub waited_ticks: AtomicU64,
    /// The requests that its turns handled, and the sum of their squares.
    pub handled: AtomicU64,
    pub handled_squares: AtomicU64,
    /// A [`WorkerState`].
    pub state: AtomicU8,
}

#[derive(Clone, Copy)]
pub enum WorkerState {
    Starting,
    Running,
    Quiet,
}

/// What one turn of a loop did.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// The operations that count towards the throughput.
    pub counted: u64,
    /// The requests that it retired or served, whether they count or not.
    pub handled: u64,
}

impl Work {
    /// A turn that completed so many operations, all of which count. Gives `None` if there were none.
    #[inline(always)]
    pub fn completed(operations: u64) -> Option<Self> {
        (operations > 0).then_some(Self { counted: operations, handled: operations })
    }
}

/// Adds to a counter that only this thread writes, without a locked instruction.
#[inline(always)]
fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
}

pub struct Pace<'a> {
    phase: &'a PhaseFlag,
    gauge: &'a Gauge,
    clock: &'a Clock,
    timeout: Duration,
    crowded: bool,
    pub(super) handicap: Handicap,
    /// The first and the latest reading of the clock in the current wait.
    wait: Option<(u64, u64)>,
}

impl<'a> Pace<'a> {
    pub(super) fn new(phase: &'a PhaseFlag, gauge: &'a Gauge, clock: &'a Clock, trial: &Trial) -> Self {
        let timeout = trial.method.timeout;
        let crowded = trial.crowded;
        Self { phase, gauge, clock, timeout, crowded, handicap: Handicap::new(trial.point.window), wait: None }
    }

    #[inline(always)]
    pub fn reached(&self, phase: Phase) -> bool {
        self.phase.reached(phase)
    }

    #[inline(always)]
    pub fn is_timed(&self) -> bool {
        self.reached(Phase::Timed) && !self.reached(Phase::Cool)
    }

    #[inline(always)]
    pub fn is_narrowed(&self) -> bool {
        self.phase.is(Phase::Narrow)
    }

    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.clock.raw()
    }

    #[inline(always)]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        self.clock.delta_as_nanos(0, ticks)
    }

    pub fn ticks_per_second(&self) -> f64 {
        const MANY_TICKS: u64 = 1 << 32;
        1e9 * MANY_TICKS as f64 / self.nanoseconds(MANY_TICKS) as f64
    }

    /// Says that the loop is about to start, which the start barrier waits for.
    pub fn running(&self) {
        self.gauge.state.store(WorkerState::Running as u8, Ordering::Release);
    }

    /// Says that none of this worker's requests is in flight.
    pub fn quiet(&self) {
        self.gauge.state.store(WorkerState::Quiet as u8, Ordering::Release);
    }

    /// Records a turn of the loop that did some work.
    #[inline(always)]
    pub fn worked(&mut self, Work { counted, handled }: Work) {
        add(&self.gauge.ops, counted);
        add(&self.gauge.handled, handled);
        add(&self.gauge.handled_squares, handled.wrapping_mul(handled));
        self.stop_waiting();
        if self.phase.is(Phase::Handicap) {
            self.handicap.after(handled, self.clock);
        }
    }

    /// Says that work has been found, so that the time spent on it is not taken for waiting.
    #[inline(always)]
    pub fn stop_waiting(&mut self) {
        if self.wait.is_some() {
            self.add_wait();
            self.wait = None;
        }
    }

    /// Records a turn that found nothing to do, and returns how long that has been so.
    /// Only waiting reads the clock, so a busy loop pays nothing for it.
    #[inline(never)]
    pub fn idle(&mut self) -> Duration {
        if self.crowded {
            std::thread::yield_now();
        }
        let ticks = self.add_wait();
        Duration::from_nanos(self.nanoseconds(ticks))
    }

    /// Like [`Self::idle`], for a worker that is owed something and so has a deadline.
    #[inline(never)]
    pub fn waiting_for(&mut self, what: &str) -> Result<()> {
        if self.idle() > self.timeout {
            return Err(self.overdue(what));
        }
        if self.reached(Phase::Abort) { Err(Error::failed("the coordinator stopped the sample")) } else { Ok(()) }
    }

    /// Like [`Self::idle`], for time that counts against no deadline.
    #[inline(never)]
    pub fn rest(&mut self) {
        self.idle();
        self.wait = self.wait.map(|(_, latest)| (latest, latest));
    }

    fn overdue(&self, what: &str) -> Error {
        Error::failed(format!("no {what} arrived for {}", humantime::format_duration(self.timeout)))
            .help("look for packet loss or a fault at the peer; raise `timeout` if one message takes that long")
    }

    fn add_wait(&mut self) -> u64 {
        let now = self.ticks();
        let (first, latest) = self.wait.unwrap_or((now, now));
        add(&self.gauge.waited_ticks, now.saturating_sub(latest));
        self.wait = Some((first, now));
        now.saturating_sub(first)
    }
}
