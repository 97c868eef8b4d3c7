//! What an app declares about itself.

use super::refusal::Checked;
use crate::workload::{Column, KeyGroup, Point};

/// The keys that have a meaning for every app that can have many connections.
pub const SCALING_KEYS: [&str; 5] = ["peers", "resident", "workers", "window", "order"];

/// The sum of a column over a point's repeats, as text.
pub type Totals<'a> = &'a dyn Fn(&Column) -> Option<String>;

pub struct App {
    /// What a sentence that starts with it calls it.
    pub title: &'static str,
    pub own_keys: &'static [KeyGroup],
    /// Whether a key, its own or a common one, has a meaning for a point. It may read the keys before that one.
    /// It is not asked about the keys that describe the path, such as `mtu`.
    pub uses: fn(&Point, key: &str) -> bool,
    /// The common keys for which it has a default of its own.
    pub defaults: fn(&Point) -> &'static [(&'static str, &'static str)],
    /// The columns that it adds to the samples.
    pub columns: &'static [Column],
    /// Refuses a point that no host could measure.
    pub check: fn(&Point) -> Checked,
    /// The sentence that a report gives for each of its points, if any.
    pub headline: Option<Headline>,
}

pub struct Headline {
    /// The keys that name the point.
    pub subject: &'static [&'static str],
    pub words: fn(Totals) -> Option<String>,
}
