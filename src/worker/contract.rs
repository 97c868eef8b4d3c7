//! What an app's worker must do, and what it trades with its agent and its peers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Pace, Tally, Trial};
use crate::base::{Error, Result};
use crate::workload::WorkerId;

/// What one worker does. It is made, used and dropped on its own pinned thread.
///
/// A barrier across all hosts separates each call from the next.
pub trait Worker {
    /// The endpoints that its peers need.
    fn offers(&self) -> Vec<Offer>;

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted>;

    /// Gets ready for one sample.
    fn prepare(&mut self, trial: &Trial) -> Result<()>;

    /// Sends known data on each connection, and serves its peers until every host has done so.
    fn verify(&mut self, pace: &mut Pace) -> Result<()>;

    /// Checks that what the peers sent during `verify` has arrived.
    fn audit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Issues requests with [`drive`](super::drive), and serves its peers with
    /// [`serve_until_halt`](super::serve_until_halt). A worker with nothing to do returns at once.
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

/// What a worker really got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Granted {
    pub qps: Option<u32>,
    pub send_depth: Option<u32>,
    pub inline_bytes: Option<u32>,
    pub page_bytes: Option<u64>,
    /// Those of a responder's second memory, if its build has one.
    pub other_page_bytes: Option<u64>,
    pub numa_node: Option<u32>,
    /// The time that all its QPs took to make, and to connect.
    pub creating: Duration,
    pub connecting: Duration,
}
