//! What a run folder holds so far, kept in step with its files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::plan::{Plan, Stage};
use crate::analysis::levels::agreeing;
use crate::base::{Context, Error, Result};
use crate::results::counter_log;
use crate::results::folder::{CONTROLS, SAMPLES};
use crate::results::journal::Journal;
use crate::results::sample::{self, Part, Sample};
use crate::workload::{Column, Limit, Point, Warning};

#[derive(Default)]
struct StoredSeries {
    /// By connection count and repeat.
    samples: BTreeMap<u32, BTreeMap<u32, StoredSample>>,
    /// The QPs that existed during its first sample.
    resident_qps: Option<u32>,
    /// The count and the repeat of its latest sample.
    latest: (u32, u32),
}

#[derive(Clone, Copy)]
pub struct StoredSample {
    pub mops: f64,
    pub limit: Option<Limit>,
    pub is_disturbed: bool,
    pub has_full_load: bool,
    /// What the handicap cost the host that it cost most.
    pub handicap_loss: Option<f64>,
}

impl StoredSample {
    pub(super) fn of(sample: &Sample) -> Option<Self> {
        Some(Self {
            mops: sample.mops.filter(|_| sample.is_ok())?,
            limit: sample.limit,
            is_disturbed: sample.warnings.contains(&Warning::Disturbed),
            has_full_load: !sample.warnings.iter().any(|warning| warning.is_of_too_few_connections()),
            handicap_loss: sample.handicap_loss.into_iter().chain(sample.peer_handicap_loss).reduce(f64::max),
        })
    }
}

/// The Mops of the samples that were not disturbed.
pub fn undisturbed(samples: &[StoredSample]) -> Vec<f64> {
    samples.iter().filter(|sample| !sample.is_disturbed).map(|sample| sample.mops).collect()
}

pub struct Ledger {
    folder: PathBuf,
    /// Whether the run had any sample when this was opened, in whichever turn.
    pub had_samples: bool,
    samples: Journal,
    controls: Journal,
    curves: HashMap<String, StoredSeries>,
    /// Each control's samples, by its name, the curve that it explains if any, and its point.
    controlled: HashMap<[String; 3], Vec<StoredSample>>,
}

fn enter_sample(curves: &mut HashMap<String, StoredSeries>, sample: &Sample) -> Result<()> {
    if let Some(stored) = StoredSample::of(sample) {
        let point = sample.point()?;
        let repeat = sample.repeat.ok_or_else(|| Error::input("`repeat` is not a number"))?;
        let series = curves.entry(point.series_identity()).or_default();
        series.samples.entry(point.connections).or_default().insert(repeat, stored);
        series.latest = (point.connections, repeat);
        series.resident_qps = series.resident_qps.or(sample.resident_qps);
    }
    Ok(())
}

fn enter_control(controlled: &mut HashMap<[String; 3], Vec<StoredSample>>, sample: &Sample) -> Result<()> {
    if let Some(stored) = StoredSample::of(sample) {
        let key = [sample.control.clone(), sample.explains.clone(), sample.point()?.identity()];
        controlled.entry(key).or_default().push(stored);
    }
    Ok(())
}

impl Ledger {
    pub fn open(folder: &Path, app_columns: &[&Column]) -> Result<Self> {
        Self::of_turn(folder, app_columns, None)
    }

    /// With a `label`, it knows only the samples that have it: those of one host's turn under test.
    pub fn of_turn(folder: &Path, app_columns: &[&Column], label: Option<&str>) -> Result<Self> {
        let mut curves = HashMap::new();
        let mut controlled = HashMap::new();
        let mut has_samples = false;
        let is_own = |sample: &Sample| label.is_none_or(|label| sample.label == label);
        let samples = Journal::open(folder.join(SAMPLES), &sample::header(app_columns, None), |sample| {
            has_samples |= sample.is_ok();
            if is_own(&sample) { enter_sample(&mut curves, &sample) } else { Ok(()) }
        })?;
        let columns = sample::header(app_columns, Some(Part::Control));
        let controls = Journal::open(folder.join(CONTROLS), &columns, |sample| {
            if is_own(&sample) { enter_control(&mut controlled, &sample) } else { Ok(()) }
        })?;
        Ok(Self { folder: folder.into(), had_samples: has_samples, samples, controls, curves, controlled })
    }

    /// Stores a sample, among the controls if it names one.
    pub fn add(&mut self, sample: &Sample) -> Result<()> {
        if sample.control.is_empty() {
            self.samples.append(std::slice::from_ref(sample))?;
            enter_sample(&mut self.curves, sample)?;
            counter_log::append(&self.folder, SAMPLES, self.samples.last_line(), sample)
        } else {
            self.controls.append(std::slice::from_ref(sample))?;
            enter_control(&mut self.controlled, sample)?;
            counter_log::append(&self.folder, CONTROLS, self.controls.last_line(), sample)
        }
    }

    /// The QPs that existed during the first sample of a point's series.
    pub fn first_resident_qps(&self, point: &Point) -> Option<u32> {
        self.curves.get(&point.series_identity())?.resident_qps
    }

    /// If a series' latest sample repeats a count beyond `repeats`, its rate as a share of that count's earlier ones.
    pub fn drift(&self, series: &Point, repeats: u32) -> Option<f64> {
        let stored = self.curves.get(&series.series_identity())?;
        let (count, repeat) = stored.latest;
        let latest = stored.samples[&count].get(&repeat).filter(|_| repeat >= repeats)?;
        let earlier = Vec::from_iter(stored.samples[&count].range(..repeat).map(|(_, sample)| *sample));
        let level = agreeing(&undisturbed(&earlier)).filter(|_| !latest.is_disturbed);
        Some(level.map_or(1.0, |level| latest.mops / level.mean))
    }

    fn repeats(&self, point: &Point) -> Option<&BTreeMap<u32, StoredSample>> {
        self.curves.get(&point.series_identity())?.samples.get(&point.connections)
    }

    /// Reads a copy of the folder, since opening the folder itself would mend its files.
    pub fn of_copy(folder: &Path, app_columns: &[&Column], label: Option<&str>) -> Result<Self> {
        let copy = tempfile::tempdir().cannot("create a temporary folder")?;
        for file in [SAMPLES, CONTROLS].into_iter().filter(|file| folder.join(file).exists()) {
            std::fs::copy(folder.join(file), copy.path().join(file)).cannot(format_args!("copy {file}"))?;
        }
        Self::of_turn(copy.path(), app_columns, label).map_err(|mut error| {
            error.message = error.message.replace(&*copy.path().to_string_lossy(), &folder.to_string_lossy());
            error
        })
    }

    /// How many of a plan's samples are yet to be taken, and how many connections are made for them.
    pub fn lacks(&self, plan: &Plan, repeats: u32) -> (usize, u64) {
        let missing = |point: &Point| (0..repeats).filter(|&repeat| !self.has(point, repeat)).count();
        let connections =
            |stage: &Stage| stage.connections_for(stage.points().map(|point| (point.clone(), missing(&point))));
        (plan.points().map(|point| missing(&point)).sum(), plan.stages.iter().map(connections).sum())
    }

    pub fn has(&self, point: &Point, repeat: u32) -> bool {
        self.repeats(point).is_some_and(|repeats| repeats.contains_key(&repeat))
    }

    /// The repeat after the highest that a point has.
    pub fn next_repeat(&self, point: &Point) -> u32 {
        self.repeats(point).and_then(BTreeMap::last_key_value).map_or(0, |(repeat, _)| repeat + 1)
    }

    /// A series' counts in ascending order, each with its samples.
    pub fn levels(&self, series: &Point) -> Vec<(u32, Vec<StoredSample>)> {
        let curve = self.curves.get(&series.series_identity()).into_iter().flat_map(|series| &series.samples);
        curve.map(|(count, repeats)| (*count, repeats.values().copied().collect())).collect()
    }

    pub fn control(&self, name: &str, explains: &str, point: &Point) -> &[StoredSample] {
        self.controlled.get(&[name.into(), explains.into(), point.identity()]).map_or(&[], Vec::as_slice)
    }
}
