//! A bar with the time left on a terminal, and a line a sample in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::base::note;

pub struct Progress {
    bar: ProgressBar,
    start: Instant,
    sample_time: Duration,
}

impl Progress {
    pub fn new(sample_time: Duration) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}").expect("the template is valid");
        Self { bar: ProgressBar::new(0).with_style(style), start: Instant::now(), sample_time }
    }

    pub fn expect(&self, samples: usize) {
        self.bar.inc_length(samples as u64);
    }

    pub fn done(&self, outcome: &str) {
        if self.sample_time.is_zero() {
            return;
        }
        self.bar.inc(1);
        let done = self.bar.position();
        let all = self.bar.length().unwrap_or(0);
        // Making connections takes long and comes first, so early samples say little about the pace.
        let pace = (self.start.elapsed() + self.sample_time * 10).div_f64(done as f64 + 10.0);
        let left = format!("{:#} left", HumanDuration(pace.mul_f64(all.saturating_sub(done) as f64)));
        if self.bar.is_hidden() {
            note!("[{done}/{all}, {left}] {outcome}");
        } else {
            self.bar.set_message(format!("{left}, {outcome}"));
        }
    }

    pub fn say(&self, message: impl std::fmt::Display) {
        self.bar.suspend(|| note!("{message}"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
