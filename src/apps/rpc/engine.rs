//! The points that a service accepts, and what they need of the hosts.

use std::marker::PhantomData;

use super::ring::MAX_WINDOW;
use super::sizing::{LINK_DEPTH, Sizing, longest, rings};
use super::{Carrier, SERVER_CPU, Service};
use crate::apps::app::SCALING_KEYS;
use crate::apps::engine::{Checked, Engine, refuse};
use crate::apps::role::Role;
use crate::apps::{Build, Needs};
use crate::base::Result;
use crate::host::nic::Limits;
use crate::worker::{Tally, Trial};
use crate::workload::queue::QpType;
use crate::workload::{Column, Layout, Point};

const MAX_BATCH: u32 = 1024;

/// Whether a key has a meaning for requests and replies as such.
pub fn uses<S: Service>(point: &Point, key: &str) -> bool {
    match key {
        "batch" | "inline" => true,
        "qps" => S::carriers(point).reply == Carrier::Send,
        _ => SCALING_KEYS.contains(&key),
    }
}

pub struct Rpc<S>(PhantomData<S>);

impl<S> Rpc<S> {
    pub const ENGINE: Self = Self(PhantomData);
}

impl<S: Service> Engine for Rpc<S> {
    fn check(&self, point: &Point) -> Checked {
        if !point.size.is_multiple_of(8) || point.size > 2048 || point.size == 0 && S::IS_PARTITIONED {
            return refuse(
                &["size"],
                format!("{} cannot carry {} B", point.app, point.size),
                "choose a multiple of 8, up to 2K",
            );
        }
        if point.window > MAX_WINDOW || point.batch > MAX_BATCH {
            let help = format!("keep `window` within {MAX_WINDOW} and `batch` within {MAX_BATCH}");
            return refuse(&["window", "batch"], format!("`window` or `batch` is too large for {}", point.app), help);
        }
        Ok(())
    }

    fn payload_bytes(&self, point: &Point) -> u32 {
        8 * (longest::<S>(point) as u32 + u32::from(!S::is_bare(point)))
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs {
        let role = Role::of(rank);
        let sizing = Sizing::of::<S>(build, role, limits);
        let bytes = self.payload_bytes(&build.envelope);
        let workers = u64::from(build.layout.workers);
        let mut needs = Needs {
            message_bytes: bytes,
            datagram_bytes: if S::carriers(&build.envelope).include(Carrier::Send) { bytes } else { 0 },
            other_bytes: S::private_bytes(build, role),
            ..Needs::default()
        };
        let link_qps = if sizing.has_link_qps { build.layout.connections_at(rank).into() } else { 0 };
        let sending = build.qp_kind(QpType::Datagram, sizing.send_depth, 0, build.inline_bytes);
        let receiving = build.qp_kind(QpType::Datagram, 1, sizing.receive_depth, 0);
        needs.add_qps(link_qps, build.qp_kind(QpType::Unreliable, LINK_DEPTH, 0, build.inline_bytes), limits);
        needs.add_qps(workers * u64::from(sizing.sending_qps), sending, limits);
        needs.add_qps(workers * u64::from(sizing.receiving_qps), receiving, limits);

        let receives = sizing.receive_depth * sizing.receiving_qps.max(1);
        needs.add_completion_queues(workers, receives.into());
        needs.add_memory(workers, u64::from(receives + 2 * sizing.longest_chain + 64) * u64::from(bytes + 128), 1);
        // Each of the server's workers registers the rings, and each registration counts against the limit.
        let ring_bytes = match role {
            Role::Server => rings::<S>(build).bytes() as u64,
            Role::Client => 0,
        };
        needs.add_memory(workers, ring_bytes, 1);
        needs
    }

    fn figures(&self, waiting: f64) -> Vec<(&'static Column, f64)> {
        vec![(&SERVER_CPU, 1.0 - waiting)]
    }

    fn judge(&self, trial: &Trial, tally: &mut Tally) -> Result<()> {
        S::judge(trial, tally)
    }

    fn narrowest_window(&self, _point: &Point) -> Option<u32> {
        Some(1)
    }

    fn spins(&self, _point: &Point, _layout: &Layout, _rank: u16) -> bool {
        true
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, place: crate::apps::WorkerPlace) -> Result<Box<dyn crate::worker::Worker>> {
        Ok(match Role::of(place.id.rank) {
            Role::Server => Box::new(super::server::RpcServer::<S>::new(build, place)?),
            Role::Client => Box::new(super::client::RpcClient::<S>::new(build, place)?),
        })
    }
}
