//! What a WRITE promises, tried many times. One host fills a buffer with a rising number and WRITEs it; the first
//! host's CPU watches it land.
//!
//! - `ordering`: when the last word shows a number, no earlier word may be older.
//! - `visibility`: once the WRITE has completed, the writer says so on a second QP. No word may be older than that.
//! - `flush`: the same, with a READ behind each WRITE. Its latency less `visibility`'s is the cost of flushing.

use super::app::{App, Headline};
use super::refusal::{Checked, refuse};
use crate::workload::{Column, Concern, KeyGroup, Point};

words! {
    enum Probe { Ordering = "ordering", Visibility = "visibility", Flush = "flush" }
}

keys! {
    struct ProbeKeys as k {
        /// Of write-probe: ordering, visibility or flush.
        probe: Probe, str::parse, "ordering" => Probe::Ordering;
    }
}

pub const TRIES: Column = Column::count("tries");
pub const VIOLATIONS: Column = Column::count("violations");

pub static APP: App = App {
    title: "The WRITE probe",
    own_keys: &[KeyGroup::of::<ProbeKeys>(Concern::Design)],
    uses: |_, key| matches!(key, "probe" | "size"),
    defaults: |_| &[("peers", "1"), ("size", "4K"), ("workers", "1")],
    columns: &[TRIES, VIOLATIONS],
    check,
    headline: Some(Headline {
        subject: &["probe", "size"],
        words: |total| Some(format!("{} violations in {} tries.", total(&VIOLATIONS)?, total(&TRIES)?)),
    }),
};

fn check(point: &Point) -> Checked {
    if point.connections != 1 {
        return refuse(&["connections"], "a probe has one writer", "leave `connections` out");
    }
    if point.size < 16 || !point.size.is_multiple_of(8) {
        return refuse(&["size"], format!("a probe cannot watch {} B", point.size), "choose a multiple of 8, from 16");
    }
    Ok(())
}
