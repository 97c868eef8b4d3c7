//! Clients that READ and fetch-add on one table in the server's memory, with no work for its CPU: atomics over some
//! words, the sequencer with one word, and the mix that mimics DrTM-KV.

#[cfg(feature = "verbs")]
mod worker;

use super::sequencer::numbers::{self, ISSUED, UNIQUE};
use super::{App, Build, Needs, load_warning};
use crate::base::{Error, Result};
use crate::host::nic::Limits;
use crate::worker::{Picker, Tally, Trial};
use crate::workload::queue::Service;
use crate::workload::{AppName, Layout, Order, Point, Warnings};

pub struct OneSided;

/// What the clients added, by their own count.
const ADDED: &str = "fetch_adds";
/// Each item has a cache line. Its first word takes the fetch-adds, and the others hold known data.
const ITEM_BYTES: usize = 64;

/// The items of the table, and how clients pick them.
fn items(point: &Point) -> (u32, Order) {
    match point.app {
        AppName::Drtm => (point.keys, point.key_order),
        AppName::Atomics => (point.words, Order::Random),
        _ => (1, Order::Random),
    }
}

/// A DrTM PUT is two fetch-adds, as for taking and releasing a lock.
fn most_requests(point: &Point) -> u32 {
    if point.app == AppName::Drtm { 2 } else { 1 }
}

impl App for OneSided {
    fn payload_bytes(&self, _point: &Point) -> u32 {
        0
    }

    fn columns(&self) -> &'static [&'static str] {
        &[ADDED, ISSUED, UNIQUE]
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs {
        let (point, workers) = (&build.envelope, u64::from(build.layout.workers));
        let (mut needs, (count, order)) = (Needs { atomics: true, ..Needs::default() }, items(point));
        let depth = if rank == 0 { 1 } else { point.window * most_requests(point) };
        needs.add_qps(build.layout.connections_at(rank).into(), build.qp_kind(Service::Reliable, depth, 0, 0), limits);
        needs.add_completion_queues(workers, point.window.into());
        needs.add_memory(workers, u64::from(if rank == 0 { count } else { point.window }) * ITEM_BYTES as u64, 1);
        needs.other_bytes += if rank == 0 { 0 } else { workers * Picker::bytes(order, count) };
        needs
    }

    fn spins(&self, _point: &Point, _layout: &Layout, rank: u16) -> bool {
        rank != 0
    }

    fn warnings(&self, point: &Point, layout: &Layout, rd_atomic: u32) -> Warnings {
        load_warning(layout.fewest_links_of_a_requester() * rd_atomic < point.window)
    }

    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        Some(1)
    }

    fn fetches(&self, _point: &Point) -> bool {
        true
    }

    fn judge(&self, trial: &Trial, tally: &mut Tally) -> Result<()> {
        let [added, found] = [ADDED, ISSUED].map(|column| tally.counts.get(column).copied().unwrap_or(0));
        if added != found {
            return Err(Error::failed(format!("verification failed: {added} fetch-adds added {found}"))
                .help("atomics through different ports or NICs may not exclude each other; check the firmware too"));
        }
        if trial.point.app == AppName::Sequencer {
            return numbers::judge(numbers::first(trial), tally);
        }
        tally.counts.remove(ISSUED);
        Ok(())
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, seat: super::Seat) -> Result<Box<dyn crate::worker::Worker>> {
        Ok(match seat.id.rank {
            0 => Box::new(worker::Table::new(build, seat)?),
            _ => Box::new(worker::Client::new(build, seat)?),
        })
    }
}
