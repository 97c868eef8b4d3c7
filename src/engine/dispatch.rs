//! From a point to its engine, and what follows for any engine.

use super::Build;
use super::interface::Engine;
use super::onesided::{Mix, OneSided};
use super::probe::WriteProbe;
use super::raw::RawVerbs;
use super::rpc::Rpc;
use super::rpc::services::echo::Echo;
use super::rpc::services::herd::Herd;
use super::rpc::services::sequencer::Sequencer;
use super::tcp::Tcp;
use crate::workload::apps::sequencer::{self, Design};
use crate::workload::pcie::AUTO_INLINE_BYTES;
use crate::workload::{AppName, Concern, Inline, Keyed, Layout, Point, apps};

pub fn engine(point: &Point) -> &'static dyn Engine {
    match point.app {
        AppName::Raw if point.uses_verbs() => &RawVerbs,
        AppName::Raw => &Tcp,
        AppName::Echo => &Rpc::<Echo>::ENGINE,
        AppName::Herd => &Rpc::<Herd>::ENGINE,
        AppName::Sequencer if sequencer::design(point) == Design::Atomic => &OneSided { mix: Mix::of_sequencer },
        AppName::Sequencer => &Rpc::<Sequencer>::ENGINE,
        AppName::Atomics => &OneSided { mix: Mix::of_atomics },
        AppName::Drtm => &OneSided { mix: Mix::of_drtm },
        AppName::WriteProbe => &WriteProbe,
    }
}

/// Who is connected to whom, among so many hosts.
pub fn layout(point: &Point, connections: u32, hosts: usize, auto_workers: u32) -> Layout {
    Layout {
        topology: engine(point).topology(point),
        peers: point.peers.number().unwrap_or(hosts as u32 - 1),
        workers: point.workers.number().unwrap_or(auto_workers),
        connections,
        pairs_workers: point.shares_qps_by_host(),
    }
}

/// Connections with room for all of `points`, on a device that inlines up to `inline_limit` bytes.
pub fn build(points: &[Point], layout: Layout, inline_limit: u32) -> Build {
    Build::new(points, layout, points.iter().map(|point| inline_bytes(point, inline_limit)).max().unwrap_or(0))
}

/// What is fixed when a point's connections are made. Points for which it is equal run on the same connections.
#[derive(PartialEq, Eq, Hash)]
pub struct ConnectionSetup(Vec<(&'static str, String)>);

impl ConnectionSetup {
    pub fn for_point(point: &Point) -> Self {
        let is_free = |key| {
            key == "connections" || apps::of(point.app).own_keys.iter().any(|group| group.free_to_vary.contains(&key))
        };
        let keys = Point::keys().iter().map(|key| key.name).filter(|&key| !is_free(key));
        Self(keys.filter_map(|key| Some((key, engine(point).fixed_by(point, key, point.get(key)?)?))).collect())
    }
}

/// Equal for points whose messages take the same way between the hosts.
pub fn route_of(point: &Point) -> Vec<Option<String>> {
    let own = apps::of(point.app).own_keys.iter().filter(|group| group.concern != Concern::Load);
    let own = own.flat_map(|group| (group.keys)()).map(|key| key.name);
    ["app", "transport", "topology", "peers"].into_iter().chain(own).map(|key| point.get(key)).collect()
}

/// The inline space that a point needs on a device that grants `limit`.
pub fn inline_bytes(point: &Point, limit: u32) -> u32 {
    let of_part = |(_, part): (f64, Point)| {
        let payload = engine(point).payload_bytes(&part);
        match part.inline {
            Inline::On => payload,
            Inline::Auto if payload <= AUTO_INLINE_BYTES.min(limit) => payload,
            Inline::Auto | Inline::Off => 0,
        }
    };
    point.parts().into_iter().map(of_part).max().unwrap_or(0)
}
