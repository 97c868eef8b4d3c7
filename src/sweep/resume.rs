//! Whether a run may go on in a folder that holds an earlier part of it.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::{Error, Result};
use crate::experiment::{Choices, Experiment, Overrides};
use crate::workload::{Keyed, Method, Point};

fn refuse(change: String) -> Error {
    Error::input(format!("cannot resume: {change}"))
        .help("--resume takes more repeats, a larger grid and like hosts; for anything else, start a new run")
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Accepts the same experiment, with more repeats or a larger grid.
pub fn check_experiment(record: &Value, experiment: &Experiment) -> Result<()> {
    let earlier = Experiment::from_record(&record["experiment"], &Overrides::default())?;
    let method = earlier.method;
    let comparable = Method { repeats: method.repeats.max(experiment.method.repeats), ..method };
    if let Some(key) = Method::KEYS.iter().find(|key| comparable.get(key.name) != experiment.method.get(key.name)) {
        let [was, is] = [&comparable, &experiment.method].map(|method| method.get(key.name).unwrap_or_default());
        return Err(refuse(format!("`{}` was {was} and is now {is}", key.name)));
    }
    if earlier.cluster.site.label != experiment.cluster.site.label {
        return Err(refuse(format!("`label` was \"{}\"", earlier.cluster.site.label)));
    }
    if earlier.cluster.site.pkey != experiment.cluster.site.pkey && earlier.cluster.site.partition().is_some() {
        return Err(refuse(format!("`pkey` was {}", earlier.cluster.site.pkey)));
    }
    // Where the run chose its queues, the file need not name them.
    let queues = Choices::of_record(record).queues;
    let identity = |point: &Point| Point { queues: queues.unwrap_or(point.queues), ..point.clone() }.identity();
    let now: HashSet<String> = experiment.points.iter().map(identity).collect();
    match earlier.points.iter().find(|point| !now.contains(&identity(point))) {
        Some(point) => Err(refuse(format!("the grid no longer has {}", point.describe()))),
        None => Ok(()),
    }
}

/// Accepts other hosts with the same NIC model and firmware, in the same roles.
pub fn check_hosts(record: &Value, now: &Value) -> Result<()> {
    if record["model"] != now["model"] {
        return Err(refuse("the model is not the same".into()));
    }
    let hosts = |record: &Value| record["hosts"].as_array().cloned().unwrap_or_default();
    let (earlier, later) = (hosts(record), hosts(now));
    if earlier.len() != later.len() {
        return Err(refuse(format!("the run had {} hosts and now has {}", earlier.len(), later.len())));
    }
    for (was, is) in earlier.iter().zip(&later).filter(|(was, _)| !was["nic"].is_null()) {
        let fields = ["hardware", "vendor", "part", "firmware", "link_layer", "active_mtu"];
        if let Some(field) = fields.into_iter().find(|field| was["nic"][field] != is["nic"][field]) {
            let (name, was, is) = (text(&is["name"]), &was["nic"][field], &is["nic"][field]);
            return Err(refuse(format!("the NIC's {field} was {was} and on {name} is {is}")));
        }
    }
    let changed =
        ["path", "auto_workers"].into_iter().find(|&field| !record[field].is_null() && record[field] != now[field]);
    changed.map_or(Ok(()), |field| Err(refuse(format!("`{field}` was {} and is now {}", record[field], now[field]))))
}
