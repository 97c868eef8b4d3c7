//! What a WRITE promises, tried many times. One host fills a buffer with a rising number and WRITEs it; the first
//! host's CPU watches it land.
//!
//! - `ordering`: when the last word shows a number, no earlier word may be older.
//! - `visibility`: once the WRITE has completed, the writer says so on a second QP. No word may be older than that.
//! - `flush`: the same, with a READ behind each WRITE. Its latency less `visibility`'s is the cost of flushing.

#[cfg(feature = "verbs")]
mod worker;

use super::{App, Build, Checked, Needs, refuse};
use crate::host::nic::Limits;
use crate::workload::queue::Service;
use crate::workload::{Layout, Point};

pub struct WriteProbe;

/// The buffer, and a cache line for the notice.
fn region_bytes(point: &Point) -> usize {
    (point.size as usize).next_multiple_of(64) + 64
}

impl App for WriteProbe {
    fn check(&self, point: &Point) -> Checked {
        if point.connections != 1 {
            return refuse(&["connections"], "a probe has one writer", "leave `connections` out");
        }
        if point.size < 16 || !point.size.is_multiple_of(8) {
            return refuse(
                &["size"],
                format!("a probe cannot watch {} B", point.size),
                "choose a multiple of 8, from 16",
            );
        }
        Ok(())
    }

    fn payload_bytes(&self, _point: &Point) -> u32 {
        0
    }

    fn columns(&self) -> &'static [&'static str] {
        &["tries", "violations"]
    }

    fn needs(&self, build: &Build, _rank: u16, limits: &Limits) -> Needs {
        let mut needs = Needs { message_bytes: build.envelope.size, ..Needs::default() };
        needs.add_qps(2, build.qp_kind(Service::Reliable, 2, 0, 0), limits);
        needs.add_memory(1, region_bytes(&build.envelope) as u64, 1);
        needs
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, seat: super::Seat) -> crate::base::Result<Box<dyn crate::worker::Worker>> {
        Ok(Box::new(worker::Prober::new(build, seat)?))
    }
}
