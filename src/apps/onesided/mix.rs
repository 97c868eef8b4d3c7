//! What one-sided clients ask of the table, and what they count.

use crate::apps::numbers::{ISSUED, UNIQUE};
use crate::apps::pattern::Pattern;
use crate::workload::{Column, PickOrder, Point};

/// What the clients added, by their own count.
pub const FETCH_ADDS: Column = Column::count("fetch_adds");
pub const COLUMNS: &[Column] = &[FETCH_ADDS, ISSUED, UNIQUE];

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
}
