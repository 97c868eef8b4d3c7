//! The raw app over kernel TCP, with the same connections, sizes, window and pinned workers.
//!
//! Messages have a fixed size, so there is no framing. A connection carries requests one way only; in all-to-all
//! each link therefore has two sockets.

mod client;
mod dial;
mod message;
mod pass;
mod server;
mod worker;

use self::message::CHUNK_BYTES;
use super::interface::Engine;
use super::{Build, Needs, WorkerPlace};
use crate::base::Result;
use crate::host::nic::Limits;
use crate::worker::Worker;
use crate::workload::{Layout, Point, Topology};

pub struct Tcp;

impl Engine for Tcp {
    fn fixed_by(&self, _point: &Point, key: &str, value: String) -> Option<String> {
        ["transport", "topology", "peers", "workers", "resident", "tclass"].contains(&key).then_some(value)
    }

    fn payload_bytes(&self, _point: &Point) -> u32 {
        0
    }

    fn topology(&self, point: &Point) -> Topology {
        point.topology
    }

    fn needs(&self, build: &Build, rank: u16, _limits: &Limits) -> Needs {
        /// An idle socket in the kernel. Buffers come on top, and the kernel bounds those itself.
        const SOCKET_BYTES: u64 = 4096;
        let layout = &build.layout;
        let workers = u64::from(build.layout.workers);
        let ends = u64::from(layout.requests(rank)) + u64::from(layout.responds(rank));
        let sockets = u64::from(layout.connections_at(rank)) * ends + 3 * workers;
        Needs { sockets, other_bytes: sockets * SOCKET_BYTES + workers * 2 * CHUNK_BYTES as u64, ..Needs::default() }
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    fn worker(&self, build: &Build, place: WorkerPlace) -> Result<Box<dyn Worker>> {
        Ok(Box::new(worker::TcpWorker::new(build, place)?))
    }
}
