//! A shared counter (Kalia et al., ATC 2016): behind requests and replies, or taken with fetch-adds.

use super::app::{App, SCALING_KEYS};
use super::onesided::{FETCH_ADDS, ISSUED, UNIQUE};
use super::rpc;
use crate::workload::{Column, Concern, KeyGroup, Point};

words! {
    enum Design { Rpc = "rpc", Speculative = "speculative", Atomic = "atomic" }
}

keys! {
    struct SequencerKeys as k {
        /// Of the sequencer: rpc, speculative or atomic.
        design: Design, str::parse, "rpc" => Design::Rpc;
    }
}

pub const WRONG_GUESSES: Column = Column::count("wrong_guesses");

pub static APP: App = App {
    title: "The sequencer",
    own_keys: &[KeyGroup::of::<SequencerKeys>(Concern::Design), rpc::CARRIER_KEYS, rpc::SERVER_KEYS],
    uses: |point, key| {
        key == "design"
            || match design(point) {
                Design::Rpc => key == "request" || rpc::uses(point, key),
                Design::Speculative => rpc::uses(point, key),
                Design::Atomic => SCALING_KEYS.contains(&key),
            }
    },
    defaults: |point| match design(point) {
        Design::Rpc | Design::Speculative => &[("size", "8"), rpc::DEFAULT_BATCH],
        Design::Atomic => &[("size", "8")],
    },
    columns: &[ISSUED, UNIQUE, WRONG_GUESSES, FETCH_ADDS, rpc::RETRIES, rpc::SERVER_CPU],
    check: |point| if design(point) == Design::Atomic { Ok(()) } else { rpc::check(point) },
    headline: None,
};

pub fn design(point: &Point) -> Design {
    point.own.read::<SequencerKeys>().design
}
