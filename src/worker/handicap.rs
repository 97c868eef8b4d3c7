//! An experiment on whether a worker's CPU limits it: waste some of each request's time, and see whether the rate falls.
//!
//! Slices with and without the handicap alternate every millisecond or so. The two of a pair therefore meet the same
//! clock speed and the same neighbours, and the median over the pairs passes over any that an interruption hit.

use std::time::Duration;

use quanta::Clock;

/// The share of a request's time that is wasted.
pub const HANDICAP: f64 = 0.2;
const LEAST_SLICE: Duration = Duration::from_millis(1);
const LEAST_PAIRS: usize = 3;
const WANTED_PAIRS: u32 = 12;
const MOST_PAIRS: usize = 128;

/// The requests that a slice counts. Completions come in bunches of up to a window, so fewer would be too coarse.
fn least_requests(window: u32) -> u32 {
    (2 * window).max(32)
}

/// How long the experiment should go on for a worker that handles so many requests a second.
pub fn duration(window: u32, requests_per_second: f64) -> Duration {
    let filling = Duration::try_from_secs_f64(f64::from(window + least_requests(window)) / requests_per_second);
    filling.unwrap_or(Duration::MAX).max(LEAST_SLICE).saturating_mul(2 * WANTED_PAIRS)
}

pub struct Handicap {
    window: u32,
    /// Requests in flight when a slice begins complete at the pace of the slice before, and so are not counted.
    requests_to_skip: u64,
    /// The clock when this slice began to count, and its requests so far.
    slice: Option<(u64, u64)>,
    /// In a slice with the handicap, the ticks that a request took in the slice before it.
    free_ticks_per_request: Option<f64>,
    /// A spin ends late, and the next is shorter by that much.
    overspent_ticks: f64,
    /// The share of the rate that was lost in each pair of slices.
    losses: Vec<f64>,
}

impl Handicap {
    pub fn new(window: u32) -> Self {
        Self {
            window,
            requests_to_skip: 0,
            slice: None,
            free_ticks_per_request: None,
            overspent_ticks: 0.0,
            losses: Vec::with_capacity(MOST_PAIRS),
        }
    }

    /// Counts requests that the worker has just handled, and in every other slice spins for them.
    #[inline(never)]
    pub fn after(&mut self, requests: u64, clock: &Clock) {
        let mut now = clock.raw();
        if let Some(free_ticks) = self.free_ticks_per_request {
            let end = (HANDICAP * free_ticks * requests as f64) - self.overspent_ticks;
            let start = now;
            while (now.saturating_sub(start) as f64) < end {
                now = clock.raw();
            }
            // An interruption is no spin, and earns at most a request's worth.
            self.overspent_ticks = (now.saturating_sub(start) as f64 - end).min(free_ticks);
        }
        let Some((start, counted)) = &mut self.slice else {
            self.requests_to_skip = self.requests_to_skip.saturating_sub(requests);
            self.slice = (self.requests_to_skip == 0).then_some((now, 0));
            return;
        };
        *counted += requests;
        if *counted >= least_requests(self.window).into() && clock.delta(*start, now) >= LEAST_SLICE {
            let ticks_per_request = now.saturating_sub(*start) as f64 / *counted as f64;
            self.slice = None;
            self.requests_to_skip = self.window.into();
            self.end_slice(ticks_per_request);
        }
    }

    fn end_slice(&mut self, ticks_per_request: f64) {
        match self.free_ticks_per_request.take() {
            Some(free_ticks) => self.losses.push(1.0 - free_ticks / ticks_per_request),
            None if self.losses.len() < MOST_PAIRS => self.free_ticks_per_request = Some(ticks_per_request),
            None => {}
        }
    }

    /// The median share of the rate that the handicap cost, if there were enough slices to tell.
    pub fn loss(&mut self) -> Option<f64> {
        self.losses.sort_by(f64::total_cmp);
        (self.losses.len() >= LEAST_PAIRS).then(|| self.losses[self.losses.len() / 2])
    }
}
