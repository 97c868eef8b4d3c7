//! Plain verbs with nothing on top, or the same traffic over kernel TCP.

#[cfg(feature = "verbs")]
mod addresser;
mod buffers;
#[cfg(feature = "verbs")]
mod connections;
mod depth;
mod engine;
#[cfg(feature = "verbs")]
mod receiver;
#[cfg(feature = "verbs")]
mod requester;
mod script;
#[cfg(feature = "verbs")]
mod verify;
#[cfg(feature = "verbs")]
mod worker;

use super::App;
use super::tcp::Tcp;
use crate::workload::{AppName, Point, Transport};

pub static APP: App = App {
    name: AppName::RAW,
    title: "Plain verbs",
    own_keys: &[],
    uses: |_, key| key != "queues" && Point::FIELDS.iter().any(|field| field.name == key),
    defaults: |_| &[],
    columns: &[],
    engine: |point| match point.transport {
        Transport::Rc | Transport::Uc | Transport::Ud => &engine::RawVerbs,
        Transport::Tcp => &Tcp,
    },
    headline: None,
};
