//! What a run chooses where the file leaves it open. `run.json` keeps it, so that a resumed run does the same.

use serde::{Deserialize, Serialize};

use crate::workload::{Chosen, Point, QueueTuning};

/// The keys that a point's table does not give.
#[derive(Clone, Copy)]
pub struct OpenKeys {
    pub window: bool,
    pub queues: bool,
}

/// Each is `None` where the default stands. One choice holds for all series, so that they stay comparable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub window: Option<u32>,
    pub workers: Option<u32>,
    pub queues: Option<QueueTuning>,
}

impl Choices {
    /// What a run that records no choices had: it is from before queues were tuned.
    pub const UNRECORDED: Self = Self { window: None, workers: None, queues: Some(QueueTuning::Plain) };

    /// Only raw points get more load: an app's defaults are those of its paper.
    pub fn apply(&self, point: &Point, open: OpenKeys) -> Point {
        let mut point = point.clone();
        if let Some(window) = self.window.filter(|_| open.window && point.is_raw()) {
            point.window = window;
        }
        if let Some(workers) = self.workers.filter(|_| point.workers == Chosen::AUTO && point.is_raw()) {
            point.workers = Chosen::Number(workers);
        }
        if let Some(queues) = self.queues.filter(|_| open.queues && point.uses_verbs()) {
            point.queues = queues;
        }
        point
    }
}

/// The load that was raised, as keys.
impl std::fmt::Display for Choices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let keys = [("window", self.window), ("workers", self.workers)];
        let raised: Vec<String> = keys.iter().filter_map(|(key, value)| Some(format!("{key}={}", (*value)?))).collect();
        f.write_str(&raised.join(" and "))
    }
}
