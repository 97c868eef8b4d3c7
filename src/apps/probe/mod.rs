//! What a WRITE promises, tried many times. One host fills a buffer with a rising number and WRITEs it; the first
//! host's CPU watches it land.
//!
//! - `ordering`: when the last word shows a number, no earlier word may be older.
//! - `visibility`: once the WRITE has completed, the writer says so on a second QP. No word may be older than that.
//! - `flush`: the same, with a READ behind each WRITE. Its latency less `visibility`'s is the cost of flushing.

mod settings;
#[cfg(feature = "verbs")]
mod watcher;
#[cfg(feature = "verbs")]
mod writer;

use self::settings::{ProbeKeys, TRIES, VIOLATIONS, region_bytes};
use super::app::Headline;
use super::engine::{Checked, Engine, refuse};
use super::{App, Build, Needs};
use crate::host::nic::Limits;
use crate::workload::queue::QpType;
use crate::workload::{AppName, Concern, KeyGroup, Layout, Point};

pub static APP: App = App {
    name: AppName("write-probe"),
    title: "The WRITE probe",
    own_keys: &[KeyGroup::of::<ProbeKeys>(Concern::Design)],
    uses: |_, key| matches!(key, "probe" | "size"),
    defaults: |_| &[("peers", "1"), ("size", "4K"), ("workers", "1")],
    columns: &[TRIES, VIOLATIONS],
    engine: |_| &WriteProbe,
    headline: Some(Headline {
        subject: &["probe", "size"],
        words: |total| Some(format!("{} violations in {} tries.", total(&VIOLATIONS)?, total(&TRIES)?)),
    }),
};

struct WriteProbe;

impl Engine for WriteProbe {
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
        use super::role::Role;
        Ok(match Role::of(place.id.rank) {
            Role::Server => Box::new(watcher::Watcher::new(build, place)?),
            Role::Client => Box::new(writer::Writer::new(build, place)?),
        })
    }
}
