//! The raw app over kernel TCP, with the same connections, sizes, window and pinned workers.
//!
//! Messages have a fixed size, so there is no framing. A connection carries requests one way only; in all-to-all
//! each link therefore has two sockets.

mod client;
mod dial;
mod server;
mod worker;

use super::{App, Build, Checked, Needs, Seat, refuse};
use crate::base::Result;
use crate::host::nic::Limits;
use crate::worker::Worker;
use crate::workload::{Layout, Point, Topology, Verb};

pub struct Tcp;

/// A read's request, and a write's reply.
const HEADER_BYTES: u64 = 8;
/// The most that one system call moves.
const CHUNK_BYTES: usize = 256 << 10;
/// Ends a stream's load. All other bytes under load are 0.
const END_MARK: u8 = 0xff;

/// The bytes of a request and of its reply.
fn message_bytes(point: &Point) -> (u64, u64) {
    match point.verb {
        Verb::Read => (HEADER_BYTES, point.size.into()),
        Verb::Write => (point.size.into(), HEADER_BYTES),
        _ => (point.size.into(), 0),
    }
}

impl App for Tcp {
    fn check(&self, point: &Point) -> Checked {
        if !matches!(point.verb, Verb::Read | Verb::Write | Verb::Send) {
            return refuse(
                &["verb", "transport"],
                format!("TCP cannot carry {}", point.verb),
                "use read, write or send",
            );
        }
        if point.size == 0 {
            return refuse(&["size"], "TCP has no empty messages", "set `size` to 1 or more");
        }
        Ok(())
    }

    fn creation_parameters(&self, point: &Point) -> Point {
        let Point { app, transport, topology, peers, workers, resident, tclass, .. } = *point;
        Point { app, transport, topology, peers, workers, resident, tclass, ..Point::default() }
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
        let (layout, workers) = (&build.layout, u64::from(build.layout.workers));
        let ends = u64::from(layout.requests(rank)) + u64::from(layout.responds(rank));
        let sockets = u64::from(layout.connections_at(rank)) * ends + 3 * workers;
        Needs { sockets, other_bytes: sockets * SOCKET_BYTES + workers * 2 * CHUNK_BYTES as u64, ..Needs::default() }
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    fn worker(&self, build: &Build, seat: Seat) -> Result<Box<dyn Worker>> {
        Ok(Box::new(worker::TcpWorker::new(build, seat)?))
    }
}

/// The outcome of a non-blocking read or write: the bytes moved, or `None` if it would block.
fn moved(outcome: std::io::Result<usize>) -> Result<Option<usize>> {
    use std::io::ErrorKind::{Interrupted, UnexpectedEof, WouldBlock};

    use crate::base::Context;
    match outcome {
        Err(cause) if matches!(cause.kind(), WouldBlock | Interrupted) => Ok(None),
        Ok(0) => Err(std::io::Error::from(UnexpectedEof)).cannot("use a TCP connection"),
        outcome => outcome.map(Some).cannot("use a TCP connection"),
    }
}
