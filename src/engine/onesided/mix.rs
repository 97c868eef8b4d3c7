//! What one-sided clients ask of the table.

use crate::engine::common::pattern::Pattern;
use crate::workload::apps::atomics::AtomicsKeys;
use crate::workload::apps::key_space::KeySpace;
use crate::workload::{PickOrder, Point};

/// An item's first word takes the fetch-adds, and any others hold [`item_data`]. The largest fills a cache line.
pub const MOST_ITEM_BYTES: usize = 64;

pub fn item_data(item: u32) -> Pattern {
    Pattern::for_connection(0, item)
}

#[derive(Clone, Copy)]
pub struct Mix {
    pub items: u32,
    pub item_bytes: usize,
    pub item_order: PickOrder,
    /// The share of operations that are updates. The others READ an item.
    pub update_share: f32,
    pub adds_per_update: u32,
    /// Whether the fetched values are numbers that must be unique.
    pub is_sequencer: bool,
}

pub type MixOf = fn(&Point) -> Mix;

impl Mix {
    /// Words lie side by side, as in Kalia's experiments. A NIC is thought to lock a word by the low 12 bits of its
    /// address, so words that lay a cache line apart would share 64 locks.
    pub const ONE_WORD: Self = Self {
        items: 1,
        item_bytes: 8,
        item_order: PickOrder::Random,
        update_share: 1.0,
        adds_per_update: 1,
        is_sequencer: false,
    };

    pub fn of_atomics(point: &Point) -> Self {
        Self { items: point.own.read::<AtomicsKeys>().words, ..Self::ONE_WORD }
    }

    pub fn of_drtm(point: &Point) -> Self {
        let KeySpace { keys, key_order, put_share } = point.own.read();
        Self {
            items: keys,
            item_bytes: 64,
            item_order: key_order,
            update_share: put_share as f32,
            adds_per_update: 2,
            ..Self::ONE_WORD
        }
    }

    pub fn of_sequencer(_point: &Point) -> Self {
        Self { is_sequencer: true, ..Self::ONE_WORD }
    }
}
