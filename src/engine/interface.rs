//! What runs an app's points: it says what they need, and makes the workers.

use super::{Build, Needs, WorkerPlace};
use crate::base::{Error, Result};
use crate::host::nic::Limits;
use crate::worker::{Tally, Trial, Worker};
use crate::workload::{Column, Layout, Point, Topology, Warning, Warnings};

/// The common keys that say only how requests are issued, and so can change on any set of connections.
pub const PACING_KEYS: [&str; 9] =
    ["window", "window_bytes", "batch", "burst", "signal_every", "order", "inline", "rate", "arrivals"];

pub trait Engine: Sync {
    /// What a key's `value` fixes when the connections are made. Points that agree in all of that share them.
    fn fixed_by(&self, _point: &Point, key: &str, value: String) -> Option<String> {
        (!PACING_KEYS.contains(&key)).then_some(value)
    }

    /// Whether one set of connections can serve a point on two sizes of pages, through [`Build::other_pages`].
    fn can_switch_pages(&self, _point: &Point) -> bool {
        false
    }

    /// The largest payload that a point sends, and so might inline.
    fn payload_bytes(&self, point: &Point) -> u32;

    /// A server has the NIC under test.
    fn topology(&self, _point: &Point) -> Topology {
        Topology::Inbound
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

    /// The smallest window with which a requesting worker makes progress, if its loop can narrow its window.
    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        None
    }

    /// The most that a requesting worker can have in flight. A QP has only `rd_atomic` READs and atomics.
    fn usable_window(&self, point: &Point, _layout: &Layout, _rd_atomic: u32) -> u32 {
        point.window
    }

    /// Checks what only all workers' tallies together can show.
    fn judge(&self, _trial: &Trial, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }

    /// The figures that it adds to a sample, from the share of time that the workers beside the NIC under test waited.
    fn figures(&self, _waiting: f64) -> Vec<(&'static Column, f64)> {
        Vec::new()
    }

    /// A verbs app has one only with the `verbs` feature.
    fn worker(&self, _build: &Build, _seat: WorkerPlace) -> Result<Box<dyn Worker>> {
        Err(no_verbs())
    }
}

pub fn load_warning(is_reduced: bool) -> Warnings {
    is_reduced.then_some(Warning::ReducedLoad).into_iter().collect()
}

/// The error of a verbs app in a build without the `verbs` feature.
pub fn no_verbs() -> Error {
    Error::input("this qpcliff was built without RDMA support")
        .help("build it with the default `verbs` feature, or use --set transport=tcp")
}
