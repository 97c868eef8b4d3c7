//! Which curves of different set-ups measure the same workload.

use std::collections::{HashMap, HashSet};

use super::series::Series;
use crate::results::dataset::{Dataset, ORIGIN, fields};
use crate::workload::{Keyed, Point};

/// Keys that say how a site drives its NIC, and not what the NIC is asked to do.
pub const SITE_KEYS: [&str; 4] = ["queues", "relaxed_ordering", "tclass", "service_level"];

/// The keys that a curve states, with their values.
pub type Workload = Vec<(&'static str, String)>;

pub struct Likeness<'a> {
    /// The inputs in which `series` tells several curves apart. Elsewhere it only names the input.
    with_several_series: HashSet<&'a str>,
    defaults: Point,
}

impl<'a> Likeness<'a> {
    pub fn of(dataset: &'a Dataset) -> Self {
        let mut first_names = HashMap::new();
        let named =
            (0..dataset.settings.len()).map(|setting| (dataset.get(setting, "input"), dataset.get(setting, "series")));
        let others = named.filter(|&(input, name)| *first_names.entry(input).or_insert(name) != name);
        let defaults = Point::from_pairs::<&str, &str>(&[]).expect("the defaults are valid");
        Self { with_several_series: others.map(|(input, _)| input).collect(), defaults }
    }

    /// A load that a run chose for its NIC counts as the default that it began with.
    pub fn workload(&self, series: &Series) -> Workload {
        let record = series.dataset.input_of(series.points[0].setting).and_then(|input| input.record.as_ref());
        // Rows without the column `chosen` leave it to their record to tell.
        let chosen = record.and_then(|record| record.chosen.as_ref());
        let recorded =
            chosen.map_or([("", None); 2], |chosen| [("window", chosen.window), ("workers", chosen.workers)]);
        let as_asked = |key: &'static str| {
            let is_chosen =
                series.points[0].is_chosen(key) || recorded.contains(&(key, series.get(key).parse().ok().or(Some(0))));
            (key, if is_chosen { self.defaults.get(key).unwrap_or_default() } else { series.get(key).into() })
        };
        // Papers differ in much that they do not state, so their curves are like only those of the same paper.
        let name = match series.published() {
            Some(publication) => publication.prefix,
            None if self.with_several_series.contains(series.get("input")) => series.get("series"),
            None => "",
        };
        let keys = fields().skip(ORIGIN.len()).filter(|key| !SITE_KEYS.contains(key)).map(as_asked);
        [("series", name.to_string())].into_iter().chain(keys).filter(|(_, value)| !value.is_empty()).collect()
    }
}
