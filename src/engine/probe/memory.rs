//! The layout of a probe's memory, which is the same at both ends.

use crate::workload::Point;

/// The buffer comes first, and then a cache line for the notice that a WRITE has completed.
pub fn notice_offset(point: &Point) -> usize {
    (point.size as usize).next_multiple_of(64)
}

pub fn region_bytes(point: &Point) -> usize {
    notice_offset(point) + 64
}

/// Two RC connections to the other end: the first for the data, and the second for notices.
#[cfg(feature = "verbs")]
pub fn connect_twice(
    build: &crate::engine::Build,
    mut place: crate::engine::WorkerPlace,
) -> crate::base::Result<crate::engine::common::rc_connections::RcConnections> {
    let bytes = region_bytes(&build.envelope);
    let memory = crate::host::memory::Memory::new(bytes, build.envelope.pages)?;
    place.links = place.links.repeat(2);
    crate::engine::common::rc_connections::RcConnections::new(build, place, memory.into(), bytes, 2)
}
