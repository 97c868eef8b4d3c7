//! What a one-sided app needs of its hosts, and the check that all fetch-adds took effect.

use super::mix::{MOST_ITEM_BYTES, MixOf};
use crate::base::{Error, Result};
use crate::engine::common::numbers;
use crate::engine::common::role::Role;
use crate::engine::interface::{Engine, load_warning};
use crate::engine::{Build, Needs};
use crate::host::nic::Limits;
use crate::worker::{Picker, Tally, Trial};
use crate::workload::apps::onesided::{FETCH_ADDS, ISSUED};
use crate::workload::queue::QpType;
use crate::workload::{Layout, Point, Warnings};

pub struct OneSided {
    pub mix: MixOf,
}

impl Engine for OneSided {
    fn payload_bytes(&self, _point: &Point) -> u32 {
        0
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs {
        let window = build.envelope.window;
        let mix = (self.mix)(&build.envelope);
        let workers = u64::from(build.layout.workers);
        let (send_depth, bytes, picker_bytes) = match Role::of(rank) {
            Role::Server => (1, mix.items as usize * mix.item_bytes, 0),
            Role::Client => (
                window * mix.adds_per_update,
                window as usize * MOST_ITEM_BYTES,
                Picker::bytes(mix.item_order, mix.items),
            ),
        };
        let mut needs = Needs { atomics: true, other_bytes: workers * picker_bytes, ..Needs::default() };
        needs.add_qps(
            build.layout.connections_at(rank).into(),
            build.qp_kind(QpType::Reliable, send_depth, 0, 0),
            limits,
        );
        needs.add_completion_queues(workers, window.into());
        needs.add_memory(workers, bytes as u64, 1);
        needs
    }

    fn spins(&self, _point: &Point, _layout: &Layout, rank: u16) -> bool {
        Role::of(rank) == Role::Client
    }

    fn warnings(&self, point: &Point, layout: &Layout, rd_atomic: u32) -> Warnings {
        load_warning(layout.fewest_links_of_a_requester() * rd_atomic < point.window)
    }

    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        Some(1)
    }

    fn usable_window(&self, point: &Point, layout: &Layout, rd_atomic: u32) -> u32 {
        point.window.min(layout.fewest_links_of_a_requester().max(1) * rd_atomic)
    }

    fn judge(&self, trial: &Trial, tally: &mut Tally) -> Result<()> {
        let added = tally.counted(&FETCH_ADDS).unwrap_or(0);
        let found = tally.counted(&ISSUED).unwrap_or(0);
        if added != found {
            return Err(Error::failed(format!("verification failed: {added} fetch-adds of 1 added {found} in all"))
                .help("atomics through different ports or NICs may not exclude each other; check the firmware too"));
        }
        if (self.mix)(&trial.point).is_sequencer {
            return numbers::judge(numbers::first(trial), tally);
        }
        tally.counts.remove(ISSUED.name);
        Ok(())
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, place: crate::engine::WorkerPlace) -> Result<Box<dyn crate::worker::Worker>> {
        Ok(match Role::of(place.id.rank) {
            Role::Server => Box::new(super::table::TableServer::new(build, place, (self.mix)(&build.envelope))?),
            Role::Client => Box::new(super::client::TableClient::new(build, place, self.mix)?),
        })
    }
}
