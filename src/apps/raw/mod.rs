//! Plain verbs with nothing on top, or the same traffic over kernel TCP.

#[cfg(feature = "verbs")]
mod addresser;
mod buffers;
#[cfg(feature = "verbs")]
mod connections;
mod depth;
mod engine;
#[cfg(feature = "verbs")]
mod mixer;
pub mod parts;
#[cfg(feature = "verbs")]
mod qps;
#[cfg(feature = "verbs")]
mod receiver;
#[cfg(feature = "verbs")]
mod requester;
mod script;
#[cfg(feature = "verbs")]
mod verify;
pub mod wiring;
#[cfg(feature = "verbs")]
mod worker;

use super::App;
use super::tcp::Tcp;
use crate::workload::queue::QpType;
use crate::workload::{AppName, Point, Transport};

pub static APP: App = App {
    name: AppName::RAW,
    title: "Plain verbs",
    own_keys: &[],
    uses: |point, key| match key {
        "queues" => false,
        "verb" | "size" => point.mix.is_none(),
        "arrivals" => point.rate.is_some(),
        "multiplex" => point.transport == Transport::Rc,
        "initiators" => point.transport == Transport::Dc,
        // Their targets always have a shared queue.
        "srq" => !point.transport.abilities().qp_type.is_some_and(QpType::is_target),
        _ => Point::FIELDS.iter().any(|field| field.name == key),
    },
    defaults: |_| &[],
    columns: parts::COLUMNS.as_flattened(),
    engine: |point| match point.transport {
        Transport::Rc | Transport::Uc | Transport::Ud | Transport::Xrc | Transport::Dc => &engine::RawVerbs,
        Transport::Tcp => &Tcp,
    },
    headline: None,
};
