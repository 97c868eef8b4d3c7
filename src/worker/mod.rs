//! Pinned threads, and what every measuring loop needs: pacing, a clock, picks and latency samples.

pub mod handicap;
mod latency;
mod pace;
mod picker;
pub mod pool;
mod tally;

use serde::{Deserialize, Serialize};

pub use handicap::HANDICAP;
pub use latency::{Distribution, Sampler};
pub use pace::{Pace, Stage, Work};
pub use picker::{Picker, Rng};
pub use tally::{Shares, Tally};

use crate::base::{Error, Result};
use crate::workload::{Method, Point, WorkerId};

/// What one worker does. It is made, used and dropped on its own pinned thread.
///
/// A barrier across all hosts separates each call from the next.
pub trait Worker {
    /// The endpoints that its peers need.
    fn offers(&self) -> Vec<Offer>;

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted>;

    /// Gets ready for one sample. All allocation happens here.
    fn prepare(&mut self, trial: &Trial) -> Result<()>;

    /// Sends known data on each connection, calls [`Pace::quiet`], and serves its peers until [`Stage::Halt`].
    fn verify(&mut self, pace: &mut Pace) -> Result<()>;

    /// Checks that what the peers sent during `verify` has arrived.
    fn audit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Issues requests until [`Stage::Drain`], lets them finish, calls [`Pace::quiet`], and serves its peers until
    /// [`Stage::Halt`]. A worker with nothing to do returns at once.
    fn load(&mut self, pace: &mut Pace) -> Result<Tally>;
}

/// One worker's endpoints for another, in a form that only their app knows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub from: WorkerId,
    pub to: WorkerId,
    body: String,
}

impl Offer {
    pub fn new(from: WorkerId, to: WorkerId, body: &impl Serialize) -> Self {
        Self { from, to, body: serde_json::to_string(body).unwrap_or_default() }
    }

    pub fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|cause| self.invalid(cause))
    }

    pub fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("the endpoints from host {} are not valid: {cause}", self.from.rank))
            .help("check that nothing else writes to this run's keys in memcached")
    }
}

/// One sample of one point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub point: Point,
    pub method: Method,
    /// Differs from sample to sample, so that old data never passes verification.
    pub number: u64,
    pub inline: bool,
    /// Whether spinning workers share cores, and so must yield while they wait.
    pub crowded: bool,
}

impl Trial {
    pub fn rng(&self, worker: WorkerId) -> Rng {
        let parts = [self.method.seed, self.number, worker.rank.into(), worker.index.into()];
        Rng::new(parts.into_iter().fold(0, |seed, part| Rng::mix(seed ^ part)))
    }
}

/// What a worker really got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Granted {
    pub qps: Option<u32>,
    pub send_depth: Option<u32>,
    pub inline_bytes: Option<u32>,
    pub page_bytes: Option<u64>,
    pub numa_node: Option<u32>,
}
