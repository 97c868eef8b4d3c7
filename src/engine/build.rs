//! One set of connections, and one worker's place in it.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::QpKind;
use crate::base::Result;
use crate::host::Nic;
use crate::host::memory::Memory;
use crate::host::nic::Gid;
use crate::workload::queue::{QpCapacity, QpType};
use crate::workload::{Layout, Link, Pages, Point, WorkerId};

/// One set of connections, for every point that can share them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// Has the largest size, window, batch, burst and memory of those points, and their smallest sliding set.
    pub envelope: Point,
    /// The pages of a second copy of the responders' memory, if some of the points ask for others than the envelope.
    pub other_pages: Option<Pages>,
    /// Has the resident count.
    pub layout: Layout,
    /// Whether any of the points has an atomic verb.
    pub has_atomics: bool,
    pub inline_bytes: u32,
    pub mtu_bytes: u32,
    pub rd_atomic: u8,
}

impl Build {
    /// Room for all of `points`, which are not empty. What hosts negotiate is left at 0.
    pub(super) fn new(points: &[Point], layout: Layout, inline_bytes: u32) -> Self {
        let points: Vec<Point> = points.iter().flat_map(Point::parts).map(|(_, part)| part).collect();
        let leading = points.iter().rev().max_by_key(|point| point.verb.demands()).expect("there is a point");
        let mut envelope = leading.in_closed_loop().with_connections(1);
        for point in &points {
            envelope.size = envelope.size.max(point.size);
            envelope.window = envelope.window.max(point.window);
            envelope.batch = envelope.batch.max(point.batch);
            envelope.burst = envelope.burst.max(point.burst);
            envelope.memory = envelope.memory.max(point.memory);
            if point.order.in_play(u32::MAX) < envelope.order.in_play(u32::MAX) {
                envelope.order = point.order;
            }
        }
        let other_pages = points.iter().map(|point| point.pages).find(|&pages| pages != envelope.pages);
        let has_atomics = points.iter().any(|point| point.verb.is_atomic());
        Self { envelope, other_pages, layout, has_atomics, inline_bytes, mtu_bytes: 0, rd_atomic: 0 }
    }

    pub(super) fn qp_kind(&self, qp_type: QpType, send_depth: u32, receive_depth: u32, inline_bytes: u32) -> QpKind {
        QpKind {
            tuning: self.envelope.queues,
            qp_type,
            capacity: QpCapacity { send_depth, receive_depth, inline_bytes },
        }
    }
}

/// One worker's place in a build.
pub struct WorkerPlace {
    pub id: WorkerId,
    pub links: Vec<Link>,
    pub port: Option<(Nic, Gid)>,
    pub pkey_index: u16,
    pub address: Option<IpAddr>,
    pub host_memory: HostMemory,
}

/// Memory that all workers of a host have in common.
#[derive(Clone, Default)]
pub struct HostMemory(Arc<Mutex<Option<Arc<Memory>>>>);

impl WorkerPlace {
    /// A number that differs from worker to worker.
    pub fn seed(&self) -> u64 {
        u64::from(self.id.rank) << 16 | u64::from(self.id.index)
    }
}

impl HostMemory {
    /// The first to ask makes it.
    pub fn get(&self, bytes: usize, pages: Pages) -> Result<Arc<Memory>> {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(memory) => Ok(memory.clone()),
            vacant => Ok(vacant.insert(Arc::new(Memory::new(bytes, pages)?)).clone()),
        }
    }
}
