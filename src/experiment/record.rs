//! An experiment as `run.json` keeps it: the values of its keys, and which of them the user gave.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Choices;
use super::cluster::UnderTest;
use super::entry::Entry;
use super::gain::Gain;
use super::grid;
use crate::workload::{Keyed, Point};

type Table = Map<String, Value>;

/// Its tables are read back by the parsers of their keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExperimentRecord {
    pub name: String,
    pub description: String,
    /// Each `[[workload]]` table, with its ranges expanded and its defaults filled in.
    pub workload: Vec<Table>,
    /// For each of those tables, the keys that were given. The others hold defaults.
    pub given: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Table>,
    pub gain: Vec<Gain>,
    pub measure: Table,
    pub cluster: Table,
    /// Those of `window` and `queues` that no table gives.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<String>,
}

impl ExperimentRecord {
    /// The workload tables without their defaults, which can then follow other keys again, or be chosen by the run.
    /// A default that has changed since the run began stays as it was.
    pub(super) fn tables_as_given(&self, choices: &Choices, file: &str) -> Vec<Vec<Entry>> {
        let as_given = |(at, table): (usize, &Table)| {
            let mut entries = Entry::from_record(table, file);
            let given = self.given.get(at).cloned().unwrap_or_else(|| self.probably_given(&entries, choices));
            let only_given = Vec::from_iter(entries.iter().filter(|entry| given.contains(&entry.key)).cloned());
            let today =
                grid::expand(&[only_given], usize::MAX).map(|mut grid| grid.records.remove(0)).unwrap_or_default();
            entries.retain(|entry| given.contains(&entry.key) || today.get(&entry.key) != table.get(&entry.key));
            entries
        };
        self.workload.iter().enumerate().map(as_given).collect()
    }

    /// For a record that does not say what was given: the keys that do not have their defaults.
    fn probably_given(&self, entries: &[Entry], choices: &Choices) -> Vec<String> {
        let first_values = entries.iter().filter_map(|entry| Some((&entry.key, entry.items.first()?)));
        let first = Point::from_pairs(&first_values.collect::<Vec<_>>()).unwrap_or_default();
        let is_given = |entry: &&Entry| {
            let was_open = self.open.contains(&entry.key);
            let was_kept = match entry.key.as_str() {
                "window" => !was_open && choices.window.is_none(),
                "queues" => !was_open && choices.queues.is_none(),
                key => key == "app",
            };
            was_kept || entry.items != Vec::from_iter(first.default_of(&entry.key))
        };
        entries.iter().filter(is_given).map(|entry| entry.key.clone()).collect()
    }

    pub fn tests_each_host(&self) -> bool {
        self.cluster.get("under_test").is_some_and(|which| which == UnderTest::Each.word())
    }

    /// Leaves the hosts to a Slurm allocation, which is seldom the one that the run began in.
    pub fn forget_allocation(&mut self) {
        if self.cluster.get("launcher").is_some_and(|launcher| launcher == "slurm") && !self.tests_each_host() {
            self.cluster.shift_remove("hosts");
            self.cluster.shift_remove("host");
        }
    }
}
