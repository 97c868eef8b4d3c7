//! When the requests of an open loop fall due. They do so whether or not earlier ones have completed.

use std::time::Duration;

use super::{Pace, Rng};
use crate::workload::Arrivals;

pub struct Schedule {
    arrivals: Arrivals,
    ticks_per_request: f64,
    rng: Rng,
    /// The clock at the start, and the ticks from then until the next request, whose fractions add up at a high rate.
    start: u64,
    due: f64,
    /// The clock when no request was last overdue, and when the timed part was last seen.
    caught_up: u64,
    last_timed: Option<u64>,
}

impl Schedule {
    pub fn new(arrivals: Arrivals, requests_per_second: f64, mut rng: Rng, pace: &Pace) -> Self {
        let ticks_per_request = pace.ticks_per_second() / requests_per_second;
        // Workers start together, and even arrivals would otherwise come from all at once.
        let due = rng.share() * ticks_per_request;
        let start = pace.ticks();
        Self { arrivals, ticks_per_request, rng, start, due, caught_up: start, last_timed: None }
    }

    /// Reads the clock. A backlog from the warm-up is forgiven when the timed part begins.
    #[inline]
    pub fn now(&mut self, pace: &Pace) -> u64 {
        let now = pace.ticks();
        if pace.is_timed() && self.last_timed.replace(now).is_none() {
            self.due = self.due.max(now.saturating_sub(self.start) as f64);
            self.caught_up = now;
        }
        now
    }

    /// The clock at which the next request fell due, if that was by `now`.
    #[inline]
    pub fn due_by(&mut self, now: u64) -> Option<u64> {
        let due = self.start + self.due as u64;
        if due > now && self.last_timed == Some(now) {
            self.caught_up = now;
        }
        (due <= now).then_some(due)
    }

    /// Goes on past requests that fell due together.
    #[inline]
    pub fn pass(&mut self, requests: u32) {
        let spread = match self.arrivals {
            Arrivals::Poisson => -(1.0 - self.rng.share()).ln(),
            Arrivals::Even => 1.0,
        };
        self.due += spread * f64::from(requests) * self.ticks_per_request;
    }

    /// For how long the worker had been behind when the timed part ended.
    pub fn time_behind(&self, pace: &Pace) -> Duration {
        Duration::from_nanos(pace.nanoseconds(self.last_timed.unwrap_or(0).saturating_sub(self.caught_up)))
    }
}
