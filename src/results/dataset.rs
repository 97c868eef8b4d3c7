//! Measurements in memory, whichever files they came from.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::folder::{self, RECORD, SAMPLES};
use super::{published, samples};
use crate::base::error::suggest;
use crate::base::text::{self, one_line};
use crate::base::units::MIB;
use crate::base::{Error, Result};
use crate::note;
use crate::workload::{Keyed, Limit, Point, Warning};

pub const FILE_LIMIT: u64 = 256 * MIB;
/// How many of a file's oddities are spelled out.
const MOST_REMARKS: usize = 5;

/// The fields that say where a figure came from. Rows that differ in one are never merged.
pub const ORIGIN: [&str; 6] = ["series", "input", "label", "source", "nic", "path"];

/// The columns in which apps count things. Repeats add up.
pub const COUNTS: [&str; 8] = ["tries", "violations", "gets", "misses", "puts", "issued", "unique", "retries"];

/// What describes a curve against connections: [`ORIGIN`], then every other workload key.
pub fn fields() -> impl Iterator<Item = &'static str> {
    ORIGIN.into_iter().chain(Point::KEYS.iter().map(|key| key.name).filter(|&name| name != "connections"))
}

words! {
    /// A column of figures.
    enum Metric { Mops = "mops", Gbps = "gbps", Mean = "mean_us", P50 = "p50_us", P99 = "p99_us", P999 = "p999_us" }
}

/// A text that the dataset holds once. The default is the empty text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word(u32);

/// A word for each of [`fields`].
pub type Setting = Box<[Word]>;

/// One repeat's figure for each [`Metric`], NaN where there is none.
pub type Sample = [f64; Metric::ALL.len()];

/// The repeats of one point.
#[derive(Debug, Default)]
pub struct Measured {
    /// An index into [`Dataset::settings`].
    pub setting: usize,
    /// 0 where another tool or a paper does not say.
    pub connections: u32,
    /// How many hosts the rows name.
    pub hosts: usize,
    pub samples: Vec<Sample>,
    pub counts: Vec<(&'static str, u64)>,
    pub warnings: Vec<Warning>,
    /// What limited each sample whose row says so.
    pub limits: Vec<Limit>,
    /// The repeats that failed and were not made good, each with its error.
    pub failures: Vec<(Option<u32>, Word)>,
}

impl Measured {
    pub fn has(&self, metric: Metric) -> bool {
        self.samples.iter().any(|sample| !sample[metric as usize].is_nan())
    }

    pub fn values(&self, metric: Metric) -> Vec<f64> {
        self.samples.iter().map(|sample| sample[metric as usize]).filter(|value| !value.is_nan()).collect()
    }
}

#[derive(Default)]
pub struct Input {
    /// What its rows have as `input`.
    pub name: String,
    /// As the user gave it.
    pub given: String,
    /// The CSV file that was read.
    pub file: PathBuf,
    /// Its `run.json`.
    pub record: Option<Value>,
    /// The values in some columns that name no series.
    pub got: HashMap<&'static str, BTreeSet<String>>,
}

impl Input {
    pub fn is_imported(&self) -> bool {
        self.record.as_ref().is_some_and(|record| !record["imported"].is_null())
    }
}

pub struct Dataset {
    pub inputs: Vec<Input>,
    /// In the order in which they first appear.
    pub settings: Vec<Setting>,
    /// By setting, then by connections.
    pub points: Vec<Measured>,
    fields: Vec<&'static str>,
    texts: Vec<Rc<str>>,
    words: HashMap<Rc<str>, Word>,
}

impl Dataset {
    /// Reads a run folder, `published`, or any CSV file with the columns `connections` and `mops`.
    pub fn load(input: &str) -> Result<Self> {
        Self::load_all(&[input])
    }

    /// Reads several inputs, whose series stay apart. One that is given twice counts once.
    pub fn load_all(inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let mut dataset = Self::empty();
        let mut paths: Vec<&Path> = Vec::new();
        let mut series = Vec::new();
        for path in inputs.iter().map(AsRef::as_ref) {
            match published::select(&path.to_string_lossy()) {
                Some(selected) => series.extend(selected?),
                None if paths.contains(&path) => {}
                None => paths.push(path),
            }
        }
        for path in &paths {
            let unique = paths.iter().filter(|other| short_name(other) == short_name(path)).count() == 1;
            dataset.add_path(path, &if unique { short_name(path) } else { path.display().to_string() })?;
        }
        if !series.is_empty() {
            dataset.add_csv(published::NAME, &published::csv(&series))?;
        }
        Ok(dataset)
    }

    pub fn empty() -> Self {
        let (inputs, settings, points, texts, words) = Default::default();
        let mut dataset = Self { inputs, settings, points, fields: fields().collect(), texts, words };
        dataset.intern("");
        dataset
    }

    fn add_path(&mut self, path: &Path, name: &str) -> Result<()> {
        let file = if path.is_dir() { path.join(SAMPLES) } else { path.to_path_buf() };
        if path.is_dir() && !file.exists() {
            return Err(Error::input(format!("{} holds no {SAMPLES}", path.display()))
                .help("give a folder that `qpcliff run` wrote, or a CSV file"));
        }
        let record = (path.is_dir() && path.join(RECORD).exists()).then(|| folder::read_record(path)).transpose()?;
        let input = Input {
            name: one_line(name),
            given: path.display().to_string(),
            file: file.clone(),
            record,
            ..Input::default()
        };
        let remarks = self.add(input, &text::read(&file, FILE_LIMIT)?).map_err(|error| error.at(file.display()))?;
        remarks.iter().take(MOST_REMARKS).for_each(|remark| note!("warning: {}: {remark}", file.display()));
        if remarks.len() > MOST_REMARKS {
            note!("warning: {}: and {} more like these", file.display(), remarks.len() - MOST_REMARKS);
        }
        Ok(())
    }

    /// Adds the rows of a CSV text, with `name` as their `input`. Returns what the user should be told about them.
    pub fn add_csv(&mut self, name: &str, text: &str) -> Result<Vec<String>> {
        self.add(Input { name: name.into(), given: name.into(), ..Input::default() }, text)
    }

    fn add(&mut self, mut input: Input, text: &str) -> Result<Vec<String>> {
        let remarks = samples::read(self, &mut input, text)?;
        self.points.sort_by_key(|point| (point.setting, point.connections));
        self.inputs.push(input);
        Ok(remarks)
    }

    /// Keeps the points at which a field has one of some values, which commas separate.
    pub fn narrow(&mut self, field: &str, values: &str) -> Result<()> {
        if field != "connections" && self.position(field).is_none() {
            return Err(
                Error::input(format!("unknown key `{field}`")).help(suggest(field, fields().chain(["connections"])))
            );
        }
        let spelled = |text: &str| Point::spelled(field, text).unwrap_or_else(|_| text.trim().into()).to_lowercase();
        let wanted: Vec<String> = values.split(',').chain([values]).map(spelled).collect();
        let (kept, others): (Vec<_>, Vec<_>) = std::mem::take(&mut self.points)
            .into_iter()
            .partition(|point| wanted.contains(&self.value(point, field).to_lowercase()));
        if kept.is_empty() {
            let known: BTreeSet<String> = others.iter().map(|point| self.value(point, field)).collect();
            let known: Vec<String> = known.into_iter().filter(|value| !value.is_empty()).take(30).collect();
            let help =
                if known.is_empty() { "no row states it".into() } else { format!("choose from {}", known.join(", ")) };
            return Err(Error::input("no row is left").help(help));
        }
        let (settings, mut last) = (std::mem::take(&mut self.settings), None);
        self.points = kept;
        for point in &mut self.points {
            if last.replace(point.setting) != Some(point.setting) {
                self.settings.push(settings[point.setting].clone());
            }
            point.setting = self.settings.len() - 1;
        }
        Ok(())
    }

    /// Refuses inputs that are nothing but a header.
    pub fn require_rows(&self) -> Result<()> {
        match self.inputs.first().filter(|_| self.points.is_empty()) {
            Some(input) => Err(Error::input(format!("{} has no rows under its header", input.file.display()))
                .help("check that it is the right file; if a run was cut short, resume it")),
            None => Ok(()),
        }
    }

    pub(super) fn intern(&mut self, text: &str) -> Word {
        self.words.get(text).copied().unwrap_or_else(|| {
            let (word, text) = (Word(self.texts.len() as u32), Rc::<str>::from(text));
            self.texts.push(text.clone());
            self.words.insert(text, word);
            word
        })
    }

    pub fn text(&self, word: Word) -> &str {
        &self.texts[word.0 as usize]
    }

    /// Where a field stands in a [`Setting`].
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|&known| known == field)
    }

    /// A setting's value of a field; empty where it is not known.
    pub fn get(&self, setting: usize, field: &str) -> &str {
        self.position(field).map_or("", |at| self.text(self.settings[setting][at]))
    }

    /// A point's value of a field or of `connections`; empty where it is not known.
    pub fn value(&self, point: &Measured, field: &str) -> String {
        match field {
            "connections" if point.connections > 0 => point.connections.to_string(),
            _ => self.get(point.setting, field).into(),
        }
    }

    /// The points of each setting.
    pub fn curves(&self) -> impl Iterator<Item = &[Measured]> {
        self.points.chunk_by(|a, b| a.setting == b.setting)
    }
}

/// A folder's name, or a file's without its extension.
fn short_name(path: &Path) -> String {
    let whole = path.canonicalize().ok().filter(|_| path.is_dir());
    let name = whole.as_deref().map_or(path.file_stem(), Path::file_name);
    name.unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
