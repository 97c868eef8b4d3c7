//! From a point to its app, and what follows for any app.

use super::engine::{Checked, Engine, refuse};
use super::{APPS, App, Build};
use crate::workload::{Chosen, Column, Concern, Inline, Keyed, Layout, Point, Summing, Transport};

/// `inline = "auto"` copies payloads up to this size into the work request.
const AUTO_INLINE_BYTES: u32 = 128;

pub fn app_named(name: &str) -> Option<&'static App> {
    APPS.iter().copied().find(|app| app.name.0 == name)
}

pub fn app_of(point: &Point) -> &'static App {
    app_named(point.app.0).expect("a point's app is one of the list")
}

pub fn engine(point: &Point) -> &'static dyn Engine {
    (app_of(point).engine)(point)
}

/// Who is connected to whom, among so many hosts.
pub fn layout(point: &Point, connections: u32, hosts: usize, auto_workers: u32) -> Layout {
    Layout {
        topology: engine(point).topology(point),
        peers: point.peers.number().unwrap_or(hosts as u32 - 1),
        workers: point.workers.number().unwrap_or(auto_workers),
        connections,
        pairs_workers: point.multiplex > 1 || point.transport == Transport::Xrc,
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
        let is_free =
            |key| key == "connections" || app_of(point).own_keys.iter().any(|group| group.free_to_vary.contains(&key));
        let keys = Point::keys().iter().map(|key| key.name).filter(|&key| !is_free(key));
        Self(keys.filter_map(|key| Some((key, engine(point).fixed_by(point, key, point.get(key)?)?))).collect())
    }
}

/// Equal for points whose messages take the same way between the hosts.
pub fn route_of(point: &Point) -> Vec<Option<String>> {
    let own = app_of(point).own_keys.iter().filter(|group| group.concern != Concern::Load);
    let own = own.flat_map(|group| (group.keys)()).map(|key| key.name);
    ["app", "transport", "topology", "peers"].into_iter().chain(own).map(|key| point.get(key)).collect()
}

pub fn validate(point: &Point, hosts: usize) -> Checked {
    if let Some(peers) = point.peers.number().filter(|&peers| peers as usize >= hosts) {
        let cause = format!("{peers} peers need {} hosts, and there are {hosts}", peers + 1);
        return refuse(&["peers"], cause, "lower `peers`, or name more with --hosts");
    }
    if let Chosen::Number(resident) = point.resident
        && resident < point.connections
    {
        let cause = format!("{} connections cannot be in use when {resident} are resident", point.connections);
        return refuse(&["resident"], cause, "raise `resident`, or set it to \"max\"");
    }
    let bounded: [(&'static [&str], u32, u32); 4] = [
        (&["batch", "window"], point.batch, point.window),
        (&["batch", "burst"], point.batch, point.burst),
        (&["signal_every", "window"], point.signal_every, point.window),
        (&["signal_every", "burst"], point.signal_every, point.burst),
    ];
    if let Some((keys, value, bound)) = bounded.into_iter().find(|(_, value, bound)| point.is_raw() && value > bound) {
        let cause = format!("`{}` is {value}, more than `{}`, which is {bound}", keys[0], keys[1]);
        return refuse(keys, cause, format!("lower `{}` or raise `{}`", keys[0], keys[1]));
    }
    engine(point).check(point)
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

/// The columns that some apps add, each once, with the counts first.
pub fn columns<'a>(apps: impl IntoIterator<Item = &'a App>) -> Vec<&'static Column> {
    let mut columns: Vec<&Column> = apps.into_iter().flat_map(|app| app.columns).collect();
    columns.sort_by_key(|column| (column.summing != Summing::Total, column.name));
    columns.dedup();
    columns
}
