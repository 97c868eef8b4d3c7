//! What a worker does. An app says which points it accepts, what they need, and makes the workers.

mod echo;
mod herd;
mod needs;
mod onesided;
mod pattern;
mod probe;
mod raw;
#[cfg(feature = "verbs")]
mod rdma;
#[cfg(feature = "verbs")]
mod reliable;
mod rpc;
mod sequencer;
mod tcp;

use std::marker::PhantomData;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

pub use needs::{Needs, QpKind};

use crate::base::{Error, Result};
use crate::host::Nic;
use crate::host::memory::Memory;
use crate::host::nic::{Gid, Limits};
use crate::worker::{Tally, Trial, Worker};
use crate::workload::queue::{Service, Shape};
use crate::workload::{AppName, Chosen, Inline, Layout, Link, Pages, Point, Topology, Warning, Warnings, WorkerId};

/// `inline = "auto"` copies payloads up to this size into the work request.
const AUTO_INLINE_BYTES: u32 = 128;

/// The column for the share of time that a server's workers had work.
pub const SERVER_CPU: &str = "server_cpu";

pub trait App: Sync {
    /// Refuses a point that no host could measure.
    fn check(&self, _point: &Point) -> Checked {
        Ok(())
    }

    /// Blanks the keys that may differ between points on one set of connections.
    fn creation_parameters(&self, point: &Point) -> Point {
        let Point { window, batch, burst, signal_every, order, inline, put_share, .. } = Point::default();
        Point { window, batch, burst, signal_every, order, inline, put_share, ..point.clone() }
    }

    /// The largest payload that a point sends, and so might inline.
    fn payload_bytes(&self, point: &Point) -> u32;

    /// A server is the NIC under test.
    fn topology(&self, _point: &Point) -> Topology {
        Topology::Inbound
    }

    /// The columns that it adds to the samples, from [`crate::worker::Tally::counts`].
    fn columns(&self) -> &'static [&'static str] {
        &[]
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs;

    /// Whether a host's workers keep their cores busy.
    fn spins(&self, point: &Point, layout: &Layout, rank: u16) -> bool;

    /// Whether what verification sends may never arrive, so that it needs several tries.
    fn is_lossy(&self, _point: &Point) -> bool {
        false
    }

    /// What follows from the point alone. `layout` holds its own count, not the resident one.
    fn warnings(&self, _point: &Point, layout: &Layout, _rd_atomic: u32) -> Warnings {
        load_warning(layout.fewest_links_of_a_requester() == 0)
    }

    /// What a requesting worker has in flight while its window is narrowed, if its loop can do that.
    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        None
    }

    /// Whether its requests are READs or atomics, of which a QP has only `rd_atomic` in flight.
    fn fetches(&self, _point: &Point) -> bool {
        false
    }

    /// Checks what only all workers' tallies together can show.
    fn judge(&self, _trial: &Trial, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }

    /// A verbs app has one only with the `verbs` feature.
    fn worker(&self, _build: &Build, _seat: Seat) -> Result<Box<dyn Worker>> {
        Err(no_verbs())
    }
}

fn load_warning(is_reduced: bool) -> Warnings {
    is_reduced.then_some(Warning::ReducedLoad).into_iter().collect()
}

pub fn of(point: &Point) -> &'static dyn App {
    match point.app {
        AppName::Raw if point.uses_verbs() => &raw::Raw,
        AppName::Raw => &tcp::Tcp,
        AppName::Echo => &rpc::Rpc::<echo::Echo>(PhantomData),
        AppName::Herd => &rpc::Rpc::<herd::Herd>(PhantomData),
        AppName::Sequencer if point.is_rpc() => &rpc::Rpc::<sequencer::Sequencer>(PhantomData),
        AppName::Sequencer | AppName::Atomics | AppName::Drtm => &onesided::OneSided,
        AppName::WriteProbe => &probe::WriteProbe,
    }
}

/// Who is connected to whom, among so many hosts.
pub fn layout(point: &Point, connections: u32, hosts: usize, auto_workers: u32) -> Layout {
    Layout {
        topology: of(point).topology(point),
        peers: point.peers.number().unwrap_or(hosts as u32 - 1),
        workers: point.workers.number().unwrap_or(auto_workers),
        connections,
    }
}

/// One set of connections, for every point that shares its creation parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// Has the largest size, window, batch, burst and memory of those points.
    pub envelope: Point,
    /// Has the resident count.
    pub layout: Layout,
    pub inline_bytes: u32,
    pub mtu_bytes: u32,
    pub rd_atomic: u8,
}

impl Build {
    /// Room for all of `points`, which are not empty. What hosts negotiate is left at 0.
    pub fn new(points: &[Point], layout: Layout, inline_limit: u32) -> Self {
        // Atomics cut memory more finely than other verbs, so another verb's buffers serve them too.
        let mut envelope =
            points.iter().find(|point| !point.verb.is_atomic()).unwrap_or(&points[0]).with_connections(1);
        for point in points {
            envelope.size = envelope.size.max(point.size);
            envelope.window = envelope.window.max(point.window);
            envelope.batch = envelope.batch.max(point.batch);
            envelope.burst = envelope.burst.max(point.burst);
            envelope.memory = envelope.memory.max(point.memory);
        }
        let inline_bytes = points.iter().map(|point| inline_bytes(point, inline_limit)).max().unwrap_or(0);
        Self { envelope, layout, inline_bytes, mtu_bytes: 0, rd_atomic: 0 }
    }

    fn qp_kind(&self, service: Service, send_depth: u32, receive_depth: u32, inline_bytes: u32) -> QpKind {
        QpKind { tuning: self.envelope.queues, service, shape: Shape { send_depth, receive_depth, inline_bytes } }
    }
}

/// One worker's place in a build.
pub struct Seat {
    pub id: WorkerId,
    pub links: Vec<Link>,
    pub port: Option<(Nic, Gid)>,
    pub pkey_index: u16,
    pub address: Option<IpAddr>,
    pub shared: Shared,
}

/// Memory that all workers of a host have in common.
#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<Option<Arc<Memory>>>>);

impl Shared {
    /// The first to ask makes it.
    pub fn memory(&self, bytes: usize, pages: Pages) -> Result<Arc<Memory>> {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(memory) => Ok(memory.clone()),
            vacant => Ok(vacant.insert(Arc::new(Memory::new(bytes, pages)?)).clone()),
        }
    }
}

/// Why a point is refused, and the keys to blame, likeliest first.
pub struct Refusal {
    pub keys: &'static [&'static str],
    pub error: Error,
}

pub type Checked = std::result::Result<(), Box<Refusal>>;

fn refuse(keys: &'static [&'static str], cause: impl Into<String>, help: impl Into<String>) -> Checked {
    Err(Box::new(Refusal { keys, error: Error::input(cause).help(help) }))
}

pub fn validate(point: &Point, hosts: usize) -> Checked {
    if let Some(peers) = point.peers.number().filter(|&peers| peers as usize >= hosts) {
        let cause = format!("{peers} peers need {} hosts, and there are {hosts}", peers + 1);
        return refuse(&["peers"], cause, "lower `peers`, or name more with --hosts");
    }
    if let Chosen::Number(resident) = point.resident
        && resident < point.connections
    {
        let cause = format!("{} connections cannot be in use when {resident} are resident", point.connections);
        return refuse(&["resident"], cause, "raise `resident`, or set it to \"max\"");
    }
    let bounded: [(&'static [&str], u32, u32); 4] = [
        (&["batch", "window"], point.batch, point.window),
        (&["batch", "burst"], point.batch, point.burst),
        (&["signal_every", "window"], point.signal_every, point.window),
        (&["signal_every", "burst"], point.signal_every, point.burst),
    ];
    if let Some((keys, value, bound)) = bounded.into_iter().find(|(_, value, bound)| point.is_raw() && value > bound) {
        let cause = format!("`{}` is {value}, more than `{}`, which is {bound}", keys[0], keys[1]);
        return refuse(keys, cause, format!("lower `{}` or raise `{}`", keys[0], keys[1]));
    }
    of(point).check(point)
}

/// The inline space that a point needs on a device that grants `limit`.
pub fn inline_bytes(point: &Point, limit: u32) -> u32 {
    let payload = of(point).payload_bytes(point);
    match point.inline {
        Inline::On => payload,
        Inline::Auto if payload <= AUTO_INLINE_BYTES.min(limit) => payload,
        _ => 0,
    }
}

/// The error of a verbs app in a build without the `verbs` feature.
pub fn no_verbs() -> Error {
    Error::input("this qpcliff was built without RDMA support")
        .help("build it with the default `verbs` feature, or use --set transport=tcp")
}

/// The columns that the apps of some points add.
pub fn columns(points: &[Point]) -> Vec<&'static str> {
    let distinct: std::collections::BTreeSet<_> =
        points.iter().flat_map(|point| of(point).columns()).copied().collect();
    distinct.into_iter().chain(points.iter().any(Point::is_rpc).then_some(SERVER_CPU)).collect()
}
