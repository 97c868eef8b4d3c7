//! A worker's requests in flight: how many more it may issue, and which of them are timed.

use super::{Distribution, Pace, Sampler};

pub struct Window {
    size: u32,
    /// What it holds during the experiment on whether the window is the limit.
    narrowed: u32,
    /// One of the two above.
    limit: u32,
    in_flight: u32,
    sampler: Sampler,
    doorbells_until_sample: u64,
}

impl Window {
    pub fn new(size: u32, narrowed: Option<u32>, sampler: Sampler) -> Self {
        let doorbells_until_sample = if sampler.is_enabled() { 0 } else { u64::MAX };
        Self {
            size,
            narrowed: narrowed.unwrap_or(size).min(size),
            limit: size,
            in_flight: 0,
            sampler,
            doorbells_until_sample,
        }
    }

    #[inline(always)]
    pub(super) fn narrow(&mut self, is_narrowed: bool) {
        self.limit = if is_narrowed { self.narrowed } else { self.size };
    }

    #[inline(always)]
    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    #[inline(always)]
    pub fn free_slots(&self) -> u32 {
        self.limit.saturating_sub(self.in_flight)
    }

    #[inline(always)]
    pub fn issued(&mut self, requests: u32) {
        self.in_flight += requests;
    }

    #[inline(always)]
    pub fn retired(&mut self, requests: u32) {
        self.in_flight -= requests;
    }

    #[inline(always)]
    pub fn doorbells_until_sample(&self) -> u64 {
        self.doorbells_until_sample
    }

    /// Counts doorbells that were not timed.
    #[inline(always)]
    pub fn pass_untimed(&mut self, doorbells: u64) {
        self.doorbells_until_sample = self.doorbells_until_sample.saturating_sub(doorbells);
    }

    /// Times the doorbell that is rung next, and returns the clock.
    pub fn start_sample(&mut self, pace: &Pace) -> u64 {
        let now = pace.ticks();
        self.doorbells_until_sample = self.sampler.next_gap(now, pace) - 1;
        now
    }

    /// Counts one request that has a doorbell of its own, and gives the clock if it is to be timed.
    #[inline(always)]
    pub fn issue_one(&mut self, pace: &Pace) -> Option<u64> {
        self.issued(1);
        if self.doorbells_until_sample == 0 {
            return Some(self.start_sample(pace));
        }
        self.pass_untimed(1);
        None
    }

    /// Ends a latency sample that began at `start`, if there is one.
    #[inline(always)]
    pub fn finish_sample(&mut self, start: Option<u64>, pace: &Pace) {
        if let Some(start) = start {
            self.finish_sample_of_part(0, start, pace);
        }
    }

    #[inline(always)]
    pub fn finish_sample_of_part(&mut self, part: usize, start: u64, pace: &Pace) {
        self.sampler.record(part, pace.ticks().saturating_sub(start), pace);
    }

    pub fn latency(&self) -> Distribution {
        Distribution::merge(&self.latency_by_part())
    }

    pub fn latency_by_part(&self) -> Vec<Distribution> {
        self.sampler.distributions()
    }
}
