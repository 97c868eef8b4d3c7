//! Requests and replies as HERD carries them, for any [`Service`]. The server is the NIC under test.
//!
//! A request is a UC WRITE into its client's ring of slots, or a UD SEND. A reply is a UD SEND, or a UC WRITE.
//! Either may be lost, so clients ask again.

#[cfg(feature = "verbs")]
mod client;
#[cfg(feature = "verbs")]
mod inbox;
#[cfg(feature = "verbs")]
mod outbox;
mod ring;
#[cfg(feature = "verbs")]
mod server;
#[cfg(feature = "verbs")]
mod wires;

use std::marker::PhantomData;
use std::sync::Arc;

use self::ring::{MAX_WINDOW, Rings};
use super::{App, Build, Checked, Needs, refuse};
use crate::base::Result;
use crate::host::memory::Memory;
use crate::host::nic::Limits;
use crate::worker::{Rng, Tally, Trial};
use crate::workload::{Carrier, Layout, Point, WorkerId, queue};

const MAX_BATCH: u32 = 1024;
/// The room in the send queue of each connected QP.
const LINK_DEPTH: u32 = 32;

/// A request or a reply.
#[derive(Clone)]
pub struct Message {
    /// Has room for the longest message, and one word more.
    pub words: Box<[u64]>,
    pub len: usize,
    /// One bit that travels free of charge.
    pub flag: bool,
    /// The immediate data of a [bare](Service::is_bare) message.
    pub immediate: u32,
}

impl Message {
    pub fn with_room(words: usize) -> Self {
        Self { words: vec![0; words + 1].into(), len: 0, flag: false, immediate: 0 }
    }

    #[inline(always)]
    pub fn payload(&self) -> &[u64] {
        &self.words[..self.len]
    }

    #[inline(always)]
    pub fn set(&mut self, payload: &[u64], flag: bool) {
        self.words[..payload.len()].copy_from_slice(payload);
        (self.len, self.flag) = (payload.len(), flag);
    }
}

/// What the messages mean.
pub trait Service: Sync + 'static {
    type Caller: Caller;
    type Handler: Handler;

    /// Whether a request names its server worker, whichever link it takes.
    const IS_PARTITIONED: bool = false;
    const COLUMNS: &'static [&'static str] = &["retries"];

    /// The words of a request without and with its flag.
    fn request_words(point: &Point) -> [usize; 2];

    fn reply_words(point: &Point) -> usize;

    /// Whether messages do without a ticket, so that they can be empty. A reply then answers the oldest request.
    fn is_bare(_point: &Point) -> bool {
        false
    }

    /// The unregistered memory of a host.
    fn private_bytes(_build: &Build, _rank: u16) -> u64 {
        0
    }

    fn caller(build: &Build, rng: Rng) -> Self::Caller;

    /// All workers of the server get the same `shared`, whose first cache line is the service's.
    fn handler(build: &Build, worker: WorkerId, shared: Arc<Memory>) -> Result<Self::Handler>;

    fn judge(_trial: &Trial, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }
}

pub trait Caller {
    fn begin(&mut self, _trial: &Trial) {}

    /// Writes the next request, and returns its server worker if the service is partitioned.
    fn compose(&mut self, request: &mut Message) -> usize;

    /// `request` is `None` for a second answer to a request that was repeated.
    fn check(&mut self, request: Option<&Message>, reply: &Message) -> Result<()>;

    fn report(&mut self, _tally: &mut Tally) {}
}

pub trait Handler {
    fn begin(&mut self, _trial: &Trial) {}

    fn serve(&mut self, requests: &[Message], replies: &mut [Message]);

    fn report(&mut self, _tally: &mut Tally) {}
}

pub struct Rpc<S>(pub PhantomData<S>);

/// The words of a service's longest message.
fn longest<S: Service>(point: &Point) -> usize {
    S::request_words(point).into_iter().fold(S::reply_words(point), usize::max)
}

fn rings<S: Service>(build: &Build) -> Rings {
    let (point, lanes) = (&build.envelope, if S::IS_PARTITIONED { build.layout.workers } else { 1 });
    let clients = if point.request == Carrier::Write { build.layout.connections } else { 0 };
    Rings::new(lanes, clients, point.window, S::request_words(point))
}

fn has_links(point: &Point) -> bool {
    point.request == Carrier::Write || point.reply == Carrier::Write
}

/// How a host sends its messages, and how it gets the other side's.
fn carriers(point: &Point, rank: u16) -> (Carrier, Carrier) {
    if rank == 0 { (point.reply, point.request) } else { (point.request, point.reply) }
}

/// The most messages in one doorbell of a host's datagram QPs, and the room that those need.
fn chain_and_depth(point: &Point, rank: u16) -> (u32, u32) {
    let chain = if rank == 0 { point.batch } else { point.window };
    (chain, 2 * chain + LINK_DEPTH)
}

/// The receives posted on each of a host's receiving QPs: twice what can be on its way there.
fn receive_depth(build: &Build, rank: u16, limits: &Limits) -> u32 {
    let senders = if rank == 0 { build.layout.workers } else { 1 };
    (2 * senders * build.envelope.window).max(256).min(limits.queue_depth)
}

impl<S: Service> App for Rpc<S> {
    fn check(&self, point: &Point) -> Checked {
        if !point.size.is_multiple_of(8) || point.size > 2048 || point.size == 0 && S::IS_PARTITIONED {
            return refuse(
                &["size"],
                format!("{} cannot carry {} B", point.app, point.size),
                "choose a multiple of 8, up to 2K",
            );
        }
        if point.window > MAX_WINDOW || point.batch > MAX_BATCH {
            let help = format!("keep `window` within {MAX_WINDOW} and `batch` within {MAX_BATCH}");
            return refuse(&["window", "batch"], format!("that is too many requests at once for {}", point.app), help);
        }
        Ok(())
    }

    fn payload_bytes(&self, point: &Point) -> u32 {
        8 * (longest::<S>(point) as u32 + u32::from(!S::is_bare(point)))
    }

    fn columns(&self) -> &'static [&'static str] {
        S::COLUMNS
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs {
        let (point, layout, bytes) = (&build.envelope, &build.layout, self.payload_bytes(&build.envelope));
        let (workers, (chain, depth)) = (u64::from(layout.workers), chain_and_depth(point, rank));
        let (receives, listeners) = (receive_depth(build, rank, limits), if rank == 0 { layout.peers } else { 1 });
        let has_datagrams = point.request == Carrier::Send || point.reply == Carrier::Send;
        let mut needs = Needs {
            message_bytes: bytes,
            datagram_bytes: if has_datagrams { bytes } else { 0 },
            other_bytes: S::private_bytes(build, rank),
            ..Needs::default()
        };
        let links = if has_links(point) { layout.connections_at(rank).into() } else { 0 };
        let (sends, takes) = carriers(point, rank);
        let senders = if sends == Carrier::Send { workers * u64::from(point.qps) } else { 0 };
        let receivers = if takes == Carrier::Send { workers * u64::from(listeners) } else { 0 };
        needs.add_qps(links, build.qp_kind(queue::Service::Unreliable, LINK_DEPTH, 0, build.inline_bytes), limits);
        needs.add_qps(senders, build.qp_kind(queue::Service::Datagram, depth, 0, build.inline_bytes), limits);
        needs.add_qps(receivers, build.qp_kind(queue::Service::Datagram, 1, receives, 0), limits);
        needs.add_completion_queues(workers, u64::from(receives * listeners));
        needs.add_memory(workers, u64::from(receives * listeners + 2 * chain + 64) * u64::from(bytes + 128), 1);
        // Each of the server's workers registers the rings, and each registration counts against the limit.
        needs.add_memory(workers, if rank == 0 { rings::<S>(build).bytes() as u64 } else { 0 }, 1);
        needs
    }

    fn judge(&self, trial: &Trial, tally: &mut Tally) -> Result<()> {
        S::judge(trial, tally)
    }

    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        Some(1)
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, seat: super::Seat) -> Result<Box<dyn crate::worker::Worker>> {
        Ok(match seat.id.rank {
            0 => Box::new(server::Server::<S>::new(build, seat)?),
            _ => Box::new(client::Client::<S>::new(build, seat)?),
        })
    }
}
