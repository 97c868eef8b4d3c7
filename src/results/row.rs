//! One row of `samples.csv`, and its columns.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::base::units::significant;
use crate::workload::{Keyed, Limit, Point, QueueTuning, Warning, warning};

const ORIGIN: &[&str] = &["source", "nic", "path", "peer_nic", "hosts", "label", "started_at"];

const GOT: &[&str] = &[
    "active_workers",
    "resident_qps",
    "sq_depth",
    "inline_bytes",
    "page_bytes",
    "numa_node",
    "cores",
    "path_mtu",
    "max_rd_atomic",
];

const OUTCOME: &[&str] = &[
    "repeat",
    "status",
    "ops",
    "seconds",
    "mops",
    "gbps",
    "p50_us",
    "p99_us",
    "p999_us",
    "verified",
    "waiting",
    "peer_waiting",
    "found_per_poll",
    "peer_found_per_poll",
    "handicap_loss",
    "peer_handicap_loss",
    "narrowed_mops",
    "fairness",
    "unsteadiness",
    "lost",
    "link_share",
    "limit",
    "priority",
    "loss_events",
    "peer_loss_events",
    "rnr_events",
    "peer_rnr_events",
    "congestion_events",
    "peer_congestion_events",
    "pause_events",
    "peer_pause_events",
    "cpu_mhz",
    "peer_cpu_mhz",
    "cpu_load",
    "peer_cpu_load",
];

/// The columns of a new file. `extra` are those of the run's apps.
pub fn header(extra: &[&str]) -> Vec<String> {
    let keys: Vec<&str> = Point::KEYS.iter().map(|key| key.name).collect();
    [ORIGIN, &keys, GOT, OUTCOME, extra, &["warnings", "error"]].concat().into_iter().map(String::from).collect()
}

/// The `queues` of a row in a file that has no such column, and so is from before queues were tuned.
pub fn untold_queues(source: &str) -> Option<QueueTuning> {
    ["hardware", "software", "model"].contains(&source).then_some(QueueTuning::Plain)
}

/// Cells by column. A column that is absent is empty.
#[derive(Clone, Debug, Default)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    pub fn set(&mut self, column: &str, value: impl Display) {
        self.0.insert(column.into(), value.to_string());
    }

    pub fn set_known(&mut self, column: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.set(column, value));
    }

    pub fn set_figure(&mut self, column: &str, value: impl Into<Option<f64>>) {
        self.set_known(column, value.into().filter(|value| value.is_finite()).map(|value| significant(value, 7)));
    }

    /// With all the digits that another tool could have printed.
    pub fn set_exact(&mut self, column: &str, value: Option<f64>) {
        self.set_known(column, value.filter(|value| value.is_finite()).map(|value| significant(value, 12)));
    }

    pub fn set_half_round_trip(&mut self) {
        self.set("latency_of", Warning::HalfRoundTrip);
        self.warn([Warning::HalfRoundTrip]);
    }

    /// Whether no workload key has two different values.
    pub fn agrees(&self, other: &Self) -> bool {
        let mut values = Point::KEYS.iter().map(|key| (self.get(key.name), other.get(key.name)));
        values.all(|(own, other)| own == other || own.is_empty() || other.is_empty())
    }

    /// Takes the cells that it lacks.
    pub fn fill_from(&mut self, other: &Self) {
        let lacking: Vec<_> = other.0.iter().filter(|(column, _)| self.get(column).is_empty()).collect();
        lacking.into_iter().for_each(|(column, value)| self.set(column, value));
    }

    pub fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn figure(&self, column: &str) -> Option<f64> {
        self.get(column).parse().ok()
    }

    pub fn is_ok(&self) -> bool {
        self.get("status") == "ok"
    }

    pub fn warn(&mut self, added: impl IntoIterator<Item = Warning>) {
        let mut warnings = warning::split(self.get("warnings"));
        warnings.extend(added);
        self.set("warnings", warning::join(&warnings));
    }

    pub fn set_point(&mut self, point: &Point) {
        self.0.extend(point.pairs());
    }

    pub fn limit(&self) -> Option<Limit> {
        self.get("limit").parse().ok()
    }

    /// The point that was asked for. A key that the file lacks has its default.
    pub fn point(&self) -> crate::base::Result<Point> {
        let given = Point::KEYS.iter().map(|key| (key.name, self.get(key.name))).filter(|(_, text)| !text.is_empty());
        Point::from_pairs(&given.collect::<Vec<_>>())
    }
}
