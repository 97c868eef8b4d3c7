//! The server sends each request back, which shows what requests and replies cost with no work between them.

use super::app::App;
use super::rpc::{self, Carriers};
use crate::workload::Keyed;

pub static APP: App = App {
    title: "The echo server",
    own_keys: &[rpc::CARRIER_KEYS, rpc::SERVER_KEYS],
    uses: |point, key| key == "size" || Carriers::has(key) || rpc::uses(point, key),
    defaults: |_| &[("size", "32"), rpc::DEFAULT_BATCH],
    columns: &[rpc::RETRIES, rpc::SERVER_CPU],
    check: rpc::check,
    headline: None,
};
