//! Which curves of different set-ups measure the same workload.

use std::collections::{HashMap, HashSet};

use super::series::Series;
use crate::results::dataset::Dataset;
use crate::results::field::Field;
use crate::workload::{Keyed, Point};

/// Keys that say how a site drives its NIC, and not what the NIC is asked to do.
pub const SITE_KEYS: [Field; 5] =
    [Field::RECEIVERS, Field::QUEUES, Field::RELAXED_ORDERING, Field::TCLASS, Field::SERVICE_LEVEL];

/// The keys that a curve states, with their values.
pub type Workload = Vec<(Field, String)>;

pub struct Likeness<'a> {
    /// The inputs in which `series` tells several curves apart. Elsewhere it only names the input.
    with_several_series: HashSet<&'a str>,
    defaults: Point,
}

impl<'a> Likeness<'a> {
    pub fn of(dataset: &'a Dataset) -> Self {
        let mut first_names = HashMap::new();
        let named = (0..dataset.settings.len())
            .map(|setting| (dataset.get(setting, Field::INPUT), dataset.get(setting, Field::SERIES)));
        let others = named.filter(|&(input, name)| *first_names.entry(input).or_insert(name) != name);
        // With DC, every key that a run may choose has a meaning.
        let defaults = Point::from_pairs(&[("transport", "dc")]).expect("the defaults are valid");
        Self { with_several_series: others.map(|(input, _)| input).collect(), defaults }
    }

    /// A load that a run chose for its NIC counts as the default that it began with.
    pub fn workload(&self, series: &Series) -> Workload {
        let record = series.dataset.input_of(series.points[0].setting).and_then(|input| input.record.as_ref());
        // Rows without the column `chosen` leave it to their record to tell.
        let chosen = record.and_then(|record| record.chosen.as_ref());
        let recorded = chosen.map_or([(Field::WINDOW, None); 3], |chosen| {
            [(Field::WINDOW, chosen.window), (Field::WORKERS, chosen.workers), (Field::INITIATORS, chosen.initiators)]
        });
        let as_asked = |key: Field| {
            let is_chosen =
                series.points[0].is_chosen(key) || recorded.contains(&(key, series.get(key).parse().ok().or(Some(0))));
            (key, if is_chosen { self.defaults.get(key.name()).unwrap_or_default() } else { series.get(key).into() })
        };
        // Papers differ in much that they do not state, so their curves are like only those of the same paper.
        let name = match series.published() {
            Some(publication) => publication.prefix,
            None if self.with_several_series.contains(series.get(Field::INPUT)) => series.get(Field::SERIES),
            None => "",
        };
        let keys = Field::of_workload().filter(|key| !SITE_KEYS.contains(key)).map(as_asked);
        [(Field::SERIES, name.to_string())].into_iter().chain(keys).filter(|(_, value)| !value.is_empty()).collect()
    }
}
