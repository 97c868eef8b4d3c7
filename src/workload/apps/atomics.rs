//! Fetch-adds on a random one of some words, which shows what contention for a word costs.

use super::app::{App, SCALING_KEYS};
use super::onesided;
use crate::base::units::GIB;
use crate::workload::key::amount;
use crate::workload::{Concern, KeyGroup, Keyed};

keys! {
    struct AtomicsKeys as k {
        /// Words that the atomics app adds to, which lie side by side.
        words: u32, amount(1, GIB), "1" => 1;
    }
}

pub static APP: App = App {
    title: "The table of atomic counters",
    own_keys: &[KeyGroup::of::<AtomicsKeys>(Concern::Load)],
    uses: |_, key| SCALING_KEYS.contains(&key) || AtomicsKeys::has(key),
    defaults: |_| &[("size", "8")],
    columns: onesided::COLUMNS,
    check: |_| Ok(()),
    headline: None,
};
