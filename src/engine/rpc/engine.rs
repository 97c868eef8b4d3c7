//! What a service needs of the hosts.

use std::marker::PhantomData;

use super::Service;
use super::sizing::{LINK_DEPTH, Sizing, longest, rings};
use crate::base::Result;
use crate::engine::common::role::Role;
use crate::engine::interface::Engine;
use crate::engine::{Build, Needs};
use crate::host::nic::Limits;
use crate::worker::{Tally, Trial};
use crate::workload::apps::rpc::{Carrier, SERVER_CPU};
use crate::workload::queue::QpType;
use crate::workload::{Column, Layout, Point};

pub struct Rpc<S>(PhantomData<S>);

impl<S> Rpc<S> {
    pub const ENGINE: Self = Self(PhantomData);
}

impl<S: Service> Engine for Rpc<S> {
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
    fn worker(&self, build: &Build, place: crate::engine::WorkerPlace) -> Result<Box<dyn crate::worker::Worker>> {
        Ok(match Role::of(place.id.rank) {
            Role::Server => Box::new(super::server::RpcServer::<S>::new(build, place)?),
            Role::Client => Box::new(super::client::RpcClient::<S>::new(build, place)?),
        })
    }
}
