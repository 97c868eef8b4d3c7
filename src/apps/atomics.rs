//! Fetch-adds on a random one of some words, which shows what contention for a word costs.

use super::App;
use super::app::SCALING_KEYS;
use super::onesided::{self, Mix, OneSided};
use crate::base::units::GIB;
use crate::workload::key::amount;
use crate::workload::{AppName, Concern, KeyGroup, Keyed, Point};

keys! {
    struct AtomicsKeys as k {
        /// Words that the atomics app adds to, which lie side by side.
        words: u32, amount(1, GIB), "1" => 1;
    }
}

pub static APP: App = App {
    name: AppName("atomics"),
    title: "The table of atomic counters",
    own_keys: &[KeyGroup::of::<AtomicsKeys>(Concern::Load)],
    uses: |_, key| SCALING_KEYS.contains(&key) || AtomicsKeys::has(key),
    defaults: |_| &[("size", "8")],
    columns: onesided::COLUMNS,
    engine: |_| &OneSided { mix },
    headline: None,
};

fn mix(point: &Point) -> Mix {
    Mix { items: point.own.read::<AtomicsKeys>().words, ..Mix::ONE_WORD }
}
