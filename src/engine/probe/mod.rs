//! The workers of the WRITE probe: one host writes, and the first host's CPU watches.

mod memory;
#[cfg(feature = "verbs")]
mod watcher;
#[cfg(feature = "verbs")]
mod writer;

use self::memory::region_bytes;
use super::interface::Engine;
use super::{Build, Needs};
use crate::host::nic::Limits;
use crate::workload::queue::QpType;
use crate::workload::{Layout, Point};

pub struct WriteProbe;

impl Engine for WriteProbe {
    fn payload_bytes(&self, _point: &Point) -> u32 {
        0
    }

    fn needs(&self, build: &Build, _rank: u16, limits: &Limits) -> Needs {
        let mut needs = Needs { message_bytes: build.envelope.size, ..Needs::default() };
        needs.add_qps(2, build.qp_kind(QpType::Reliable, 2, 0, 0), limits);
        needs.add_memory(1, region_bytes(&build.envelope) as u64, 1);
        needs
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, place: super::WorkerPlace) -> crate::base::Result<Box<dyn crate::worker::Worker>> {
        use crate::engine::common::role::Role;
        Ok(match Role::of(place.id.rank) {
            Role::Server => Box::new(watcher::Watcher::new(build, place)?),
            Role::Client => Box::new(writer::Writer::new(build, place)?),
        })
    }
}
