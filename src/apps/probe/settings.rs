//! A probe's key and columns, and the layout of its memory, which is the same at both ends.

use crate::workload::{Column, Point};

words! {
    enum Probe { Ordering = "ordering", Visibility = "visibility", Flush = "flush" }
}

keys! {
    struct ProbeKeys as k {
        /// Of write-probe: ordering, visibility or flush.
        probe: Probe, str::parse, "ordering" => Probe::Ordering;
    }
}

pub const TRIES: Column = Column::count("tries");
pub const VIOLATIONS: Column = Column::count("violations");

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
    build: &crate::apps::Build,
    mut place: crate::apps::WorkerPlace,
) -> crate::base::Result<crate::apps::rc_connections::RcConnections> {
    let bytes = region_bytes(&build.envelope);
    let memory = crate::host::memory::Memory::new(bytes, build.envelope.pages)?;
    place.links = place.links.repeat(2);
    crate::apps::rc_connections::RcConnections::new(build, place, memory.into(), bytes, 2)
}
