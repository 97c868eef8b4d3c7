//! An experiment file and its overrides, turned into validated points.

pub mod builtin;
mod choices;
pub mod cluster;
mod file;
mod grid;
mod list;

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

pub use self::choices::Choices;
use self::choices::OpenKeys;
use self::cluster::Cluster;
use self::file::{Document, Entry};
use crate::base::units::MIB;
use crate::base::{Error, Result, text};
use crate::workload::{Gain, Keyed, Method, Point};

const MAX_FILE_BYTES: u64 = MIB;

pub struct Experiment {
    pub name: String,
    pub description: String,
    /// As they were asked for.
    pub points: Vec<Point>,
    open_keys: Vec<OpenKeys>,
    pub method: Method,
    pub cluster: Cluster,
    gains: Vec<Gain>,
    /// Each `[[workload]]` table, with its ranges expanded and its defaults filled in.
    workloads: Vec<Map<String, Value>>,
}

/// What the command line changes in an experiment.
#[derive(Default)]
pub struct Overrides<'a> {
    /// `KEY=VALUE` texts; a later one wins.
    pub sets: Vec<String>,
    pub cluster_file: Option<&'a Path>,
}

impl Experiment {
    /// Loads a file or, if there is no such file, the built-in experiment of that name.
    pub fn load(name: &str, overrides: &Overrides) -> Result<Self> {
        let path = Path::new(name);
        let content = if path.exists() && !path.is_dir() || name.ends_with(".toml") {
            text::read(path, MAX_FILE_BYTES)?
        } else {
            builtin::find(name)
                .map_err(|error| Error { message: format!("{}, and no such file", error.message), ..error })?
                .to_string()
        };
        Self::parse(name, &content, overrides)
    }

    pub fn parse(origin: &str, content: &str, overrides: &Overrides) -> Result<Self> {
        Self::resolve(origin, Document::parse(origin, content)?, overrides)
    }

    /// The experiment that [`Self::record`] gave.
    pub fn from_record(record: &Value, overrides: &Overrides) -> Result<Self> {
        let tables = record["workload"].as_array().ok_or_else(|| {
            Error::input("it records no experiment").help("only what `qpcliff run` measured can be measured further")
        })?;
        let hosts = record["cluster"]["host"].as_object().into_iter().flatten();
        let document = Document {
            workloads: tables.iter().map(Entry::from_record).collect(),
            measure: Entry::from_record(&record["measure"]),
            cluster: Entry::from_record(&record["cluster"]),
            hosts: hosts
                .map(|(name, settings)| (name.clone(), "run.json".into(), Entry::from_record(settings)))
                .collect(),
            ..Document::default()
        };
        Self::resolve("run.json", document, overrides)
    }

    fn resolve(origin: &str, mut document: Document, overrides: &Overrides) -> Result<Self> {
        if let Some(path) = overrides.cluster_file {
            document.take_cluster_from(path)?;
        }
        for set in &overrides.sets {
            document.apply(Entry::from_set(set)?)?;
        }
        let method = file::settings(&document.measure)?;
        let cluster = Cluster::from_document(&document)?;
        let grid::Grid { points, open_keys, records: workloads } =
            grid::expand(&document.workloads, cluster.hosts.len())?;
        let stem = Path::new(origin).file_stem().unwrap_or_default().to_string_lossy();
        let name = text::one_line(document.name.as_deref().unwrap_or(&stem));
        Ok(Self {
            name,
            description: document.description.unwrap_or_default(),
            points,
            open_keys,
            method,
            cluster,
            gains: document.gains,
            workloads,
        })
    }

    /// The distinct points that are measured, given what the run chose. `can_tune` is whether all providers can.
    pub fn points_with(&self, choices: &Choices, can_tune: bool) -> Vec<Point> {
        let chosen = |(point, open): (&Point, &OpenKeys)| {
            choices.apply(point, OpenKeys { queues: open.queues || !can_tune, ..*open })
        };
        let mut seen = HashSet::new();
        self.points.iter().zip(&self.open_keys).map(chosen).filter(|point| seen.insert(point.identity())).collect()
    }

    pub fn uses_verbs(&self) -> bool {
        self.points.iter().any(Point::uses_verbs)
    }

    /// The resolved experiment, as `run.json` keeps it.
    pub fn record(&self) -> Value {
        json!({
            "name": self.name,
            "description": self.description,
            "workload": self.workloads,
            "gain": self.gains,
            "measure": typed_pairs(&self.method),
            "cluster": self.cluster.record(),
        })
    }
}

fn typed_pairs<K: Keyed>(keyed: &K) -> Map<String, Value> {
    K::KEYS
        .iter()
        .filter_map(|key| Some((key.name.into(), crate::workload::key::typed(&keyed.get(key.name)?))))
        .collect()
}

#[cfg(test)]
mod tests;
