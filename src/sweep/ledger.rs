//! What a run folder holds so far, kept in step with its files.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::base::{Error, Result};
use crate::results::folder::{CONTROL, CONTROLS, EXPLAINS, Journal, SAMPLES};
use crate::results::row::Row;
use crate::workload::{Limit, Point};

/// Mops, by connection count and repeat.
type Curve = BTreeMap<u32, BTreeMap<u32, f64>>;

pub struct ControlSample {
    pub mops: f64,
    pub limit: Option<Limit>,
}

pub struct Ledger {
    samples: Journal,
    controls: Journal,
    curves: HashMap<String, Curve>,
    /// Each control's samples, by its name, the curve that it explains if any, and its point.
    controlled: HashMap<[String; 3], Vec<ControlSample>>,
}

fn enter_sample(curves: &mut HashMap<String, Curve>, row: &Row) -> Result<()> {
    if let Some(mops) = row.figure("mops").filter(|_| row.is_ok()) {
        let point = row.point()?;
        let repeat = row.get("repeat").parse().map_err(|_| Error::input("`repeat` is not a number"))?;
        curves.entry(point.series_identity()).or_default().entry(point.connections).or_default().insert(repeat, mops);
    }
    Ok(())
}

fn enter_control(controlled: &mut HashMap<[String; 3], Vec<ControlSample>>, row: &Row) -> Result<()> {
    if let Some(mops) = row.figure("mops").filter(|_| row.is_ok()) {
        controlled
            .entry([row.get(CONTROL).into(), row.get(EXPLAINS).into(), row.point()?.identity()])
            .or_default()
            .push(ControlSample { mops, limit: row.limit() });
    }
    Ok(())
}

impl Ledger {
    /// `columns` are those that the run's apps add.
    pub fn open(folder: &Path, columns: &[&str]) -> Result<Self> {
        let (mut curves, mut controlled) = (HashMap::new(), HashMap::new());
        let samples = Journal::open(folder.join(SAMPLES), columns, |row| enter_sample(&mut curves, &row))?;
        let columns = [columns, &[CONTROL, EXPLAINS]].concat();
        let controls = Journal::open(folder.join(CONTROLS), &columns, |row| enter_control(&mut controlled, &row))?;
        Ok(Self { samples, controls, curves, controlled })
    }

    /// Stores a row: a control if it names one, and else a sample.
    pub fn add(&mut self, row: &Row) -> Result<()> {
        if row.get(CONTROL).is_empty() {
            self.samples.append(std::slice::from_ref(row)).and_then(|()| enter_sample(&mut self.curves, row))
        } else {
            self.controls.append(std::slice::from_ref(row)).and_then(|()| enter_control(&mut self.controlled, row))
        }
    }

    fn repeats(&self, point: &Point) -> Option<&BTreeMap<u32, f64>> {
        self.curves.get(&point.series_identity())?.get(&point.connections)
    }

    pub fn has_samples(&self) -> bool {
        !self.curves.is_empty()
    }

    pub fn has(&self, point: &Point, repeat: u32) -> bool {
        self.repeats(point).is_some_and(|repeats| repeats.contains_key(&repeat))
    }

    /// The repeat after the highest that a point has.
    pub fn next_repeat(&self, point: &Point) -> u32 {
        self.repeats(point).and_then(BTreeMap::last_key_value).map_or(0, |(repeat, _)| repeat + 1)
    }

    /// A series' counts in ascending order, each with its samples.
    pub fn levels(&self, series: &Point) -> Vec<(u32, Vec<f64>)> {
        let curve = self.curves.get(&series.series_identity()).into_iter().flatten();
        curve.map(|(count, repeats)| (*count, repeats.values().copied().collect())).collect()
    }

    pub fn control(&self, name: &str, explains: &str, point: &Point) -> &[ControlSample] {
        self.controlled.get(&[name.into(), explains.into(), point.identity()]).map_or(&[], Vec::as_slice)
    }
}
