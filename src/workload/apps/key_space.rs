//! The keys that herd and drtm have in common: those of a key-value workload.

use crate::base::units::GIB;
use crate::workload::key::{amount, fraction};
use crate::workload::{Concern, KeyGroup, PickOrder};

keys! {
    struct KeySpace as k {
        /// Keys of herd or drtm.
        keys: u32, amount(1, GIB), "8M" => 8 << 20;
        /// How the next key is picked: uniform, round-robin or zipf:0.99.
        key_order: PickOrder, str::parse, "uniform" => PickOrder::Random;
        /// The share of requests that are PUTs.
        put_share: f64, fraction(0.0, 1.0), "0.05" => 0.05;
    }
}

pub const KEY_SPACE: KeyGroup = KeyGroup { free_to_vary: &["put_share"], ..KeyGroup::of::<KeySpace>(Concern::Load) };
