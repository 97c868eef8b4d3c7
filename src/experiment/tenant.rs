//! The `[tenant]` table: one raw workload, with a load of its own that no run changes.

use super::entry::Entry;
use super::grid;
use crate::base::{Error, Result};
use crate::workload::point::OpenKeys;
use crate::workload::{Chosen, Point, Rate};

pub fn point(entries: Vec<Entry>, hosts: usize) -> Result<Point> {
    let refuse = |cause: &str, help: &str| Err(Error::input(cause).help(help).at("[tenant]"));
    let points = grid::expand(&[entries], hosts)?.points;
    let [point] = &points[..] else {
        return refuse("a tenant is one workload, and this table has lists or ranges", "give each key one value");
    };
    if !point.is_raw() || !point.uses_verbs() {
        return refuse("a tenant uses raw verbs", "leave `app` out, and choose a transport other than tcp");
    }
    if let Some(Rate::Share(_)) = point.rate {
        return refuse("a tenant's `rate` cannot be a percentage", "give it in Mops");
    }
    let workers = Chosen::Number(point.workers.number().unwrap_or(1));
    Ok(Point { workers, open: OpenKeys::default(), ..point.within_window_bytes() })
}
