//! What each app is: its keys, its defaults, its columns and the points that it accepts. `engine` runs them.

pub mod app;
pub mod atomics;
mod drtm;
mod echo;
pub mod herd;
pub mod key_space;
pub mod onesided;
pub mod parts;
mod point_keys;
pub mod probe;
mod raw;
mod refusal;
pub mod rpc;
pub mod sequencer;

use self::app::App;
use self::refusal::{Checked, refuse};
use super::{AppName, Chosen, Column, Point, Summing};

pub fn of(name: AppName) -> &'static App {
    match name {
        AppName::Raw => &raw::APP,
        AppName::Echo => &echo::APP,
        AppName::Herd => &herd::APP,
        AppName::Sequencer => &sequencer::APP,
        AppName::Atomics => &atomics::APP,
        AppName::Drtm => &drtm::APP,
        AppName::WriteProbe => &probe::APP,
    }
}

/// Refuses a point that so many hosts could not measure, whatever their devices.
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
    (of(point.app).check)(point)
}

/// The columns that some apps add, each once, with the counts first.
pub fn columns(apps: impl IntoIterator<Item = AppName>) -> Vec<&'static Column> {
    let mut columns: Vec<&Column> = apps.into_iter().flat_map(|app| of(app).columns).collect();
    columns.sort_by_key(|column| (column.summing != Summing::Total, column.name));
    columns.dedup();
    columns
}
