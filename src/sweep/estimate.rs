//! The time that a run still needs: for its samples, and for making and closing connections.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::host::firmware::COMMANDS_TO_CONNECT;

/// The first samples say little about the pace, so their nominal time counts as if so many had taken it.
const NOMINAL_SAMPLES: f64 = 2.0;

/// What is done to a set of connections.
#[derive(Clone, Copy, PartialEq)]
pub enum SetupStep {
    Making,
    Closing,
}

pub struct Estimate {
    start: Instant,
    sample_time: Duration,
    done: usize,
    all: usize,
    /// The samples that refinement will probably add to each curve.
    spare: HashMap<String, f64>,
    /// The connections that are yet to be made, and those that exist.
    unmade: f64,
    open: f64,
    /// The seconds that one connection takes, each with the size of the set that showed it.
    making: (f64, u32),
    closing: Option<(f64, u32)>,
    /// The time that has gone into making and closing, and the present step with its start.
    set_up_time: Duration,
    step: Option<(SetupStep, Instant)>,
}

impl Estimate {
    pub fn new(sample_time: Duration) -> Self {
        Self {
            start: Instant::now(),
            sample_time,
            done: 0,
            all: 0,
            spare: HashMap::new(),
            unmade: 0.0,
            open: 0.0,
            making: (0.0, 0),
            closing: None,
            set_up_time: Duration::ZERO,
            step: None,
        }
    }

    /// Replaces what lies ahead.
    pub fn set_work_left(&mut self, samples: usize, connections: u64) {
        self.all = self.done + samples;
        self.unmade = connections as f64;
        self.spare.clear();
    }

    pub fn reserve(&mut self, curve: String, samples: f64) {
        self.spare.insert(curve, samples);
    }

    pub fn expect(&mut self, samples: usize) {
        self.all += samples;
    }

    pub fn count_sample(&mut self) {
        self.done += 1;
    }

    pub fn samples(&self) -> (usize, usize) {
        (self.done, self.all)
    }

    /// Says that nothing is left but to close the connections.
    pub fn end(&mut self) {
        self.set_work_left(0, 0);
    }

    pub fn begin(&mut self, step: SetupStep, connections: u32) {
        if step == SetupStep::Making {
            self.unmade = (self.unmade - f64::from(connections)).max(0.0);
        }
        self.open = connections.into();
        self.step = Some((step, Instant::now()));
    }

    /// Takes the time that a set has needed, or will need. A larger set tells more, since each also has a fixed cost.
    pub fn learn(&mut self, step: SetupStep, connections: u32, time: Duration) {
        let known = match step {
            SetupStep::Making => &mut self.making,
            SetupStep::Closing => self.closing.get_or_insert_default(),
        };
        if connections >= known.1 {
            *known = (time.as_secs_f64() / f64::from(connections), connections);
        }
    }

    pub fn finish(&mut self) {
        let Some((step, start)) = self.step.take() else { return };
        self.set_up_time += start.elapsed();
        if step == SetupStep::Closing {
            self.open = 0.0;
        }
    }

    pub fn left(&self) -> Duration {
        let working = self.step.map(|(_, start)| start.elapsed()).unwrap_or_default();
        let sampling = self.start.elapsed().saturating_sub(self.set_up_time + working);
        let pace =
            (sampling + self.sample_time.mul_f64(NOMINAL_SAMPLES)).as_secs_f64() / (self.done as f64 + NOMINAL_SAMPLES);
        let making = self.making.0;
        let measured = self.closing.filter(|&(_, connections)| connections >= self.making.1);
        let closing = measured.map_or(making / COMMANDS_TO_CONNECT as f64, |(seconds, _)| seconds);
        let rest_of = |seconds: f64| (self.open * seconds - working.as_secs_f64()).max(0.0);
        let present = match self.step.map(|(step, _)| step) {
            Some(SetupStep::Making) => rest_of(making) + self.open * closing,
            Some(SetupStep::Closing) => rest_of(closing),
            None => self.open * closing,
        };
        let samples = self.all.saturating_sub(self.done) as f64 + self.spare.values().sum::<f64>();
        Duration::from_secs_f64((pace * samples + self.unmade * (making + closing) + present).min(1e9))
    }
}
