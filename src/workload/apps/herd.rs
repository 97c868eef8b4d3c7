//! HERD's key-value store (Kalia et al., SIGCOMM 2014).

use super::app::App;
use super::key_space::{KEY_SPACE, KeySpace};
use super::rpc;
use crate::workload::{Column, Keyed};

pub const GETS: Column = Column::count("gets");
pub const MISSES: Column = Column::count("misses");
pub const PUTS: Column = Column::count("puts");

pub static APP: App = App {
    title: "The HERD key-value store",
    own_keys: &[rpc::SERVER_KEYS, KEY_SPACE],
    uses: |point, key| key == "size" || KeySpace::has(key) || rpc::uses(point, key),
    defaults: |_| &[("size", "32"), rpc::DEFAULT_BATCH],
    columns: &[GETS, MISSES, PUTS, rpc::RETRIES, rpc::SERVER_CPU],
    check: rpc::check,
    headline: None,
};
