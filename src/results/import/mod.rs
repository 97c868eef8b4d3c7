//! Other tools' output, turned into samples. What a file does not say stays empty.

mod iperf;
mod osu;
mod perftest;
mod perftest_json;
mod rdma_bench;
mod reading;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use self::reading::{Parsed, Reading};
use super::sample::{COLUMN, Sample, SampleStatus};
use crate::base::error::suggest;
use crate::base::text::{normal_name, one_line};
use crate::base::{Error, Result};
use crate::workload::{Keyed, Point, Warning};

/// What `--set` may say besides the workload keys.
const ORIGIN: [&str; 4] = ["nic", "peer_nic", "path", "label"];

const KNOWN_FORMS: &str = "give the output of perftest (with its `#bytes` line), the OSU benchmarks, `iperf3 -J` or \
                           rdma_bench; `plot` and `compare` read CSV files directly";

/// Returns `None` for another tool's output.
type Parser = fn(&str) -> Option<Result<Parsed>>;

const PARSERS: [(&str, Parser); 5] = [
    ("iperf3", iperf::parse),
    ("perftest", perftest_json::parse),
    ("osu", osu::parse),
    ("rdma_bench", rdma_bench::parse),
    ("perftest", perftest::parse),
];

/// The samples of many files, each run counted once.
#[derive(Default)]
pub struct Import {
    given: Vec<(String, String)>,
    samples: Vec<Sample>,
    by_run: HashMap<String, usize>,
    /// Also says whether that sample's run is known.
    by_figures: HashMap<String, (usize, bool)>,
    pub twins: usize,
}

impl Import {
    /// `sets` are `KEY=VALUE` texts, for what the files leave unsaid.
    pub fn new(sets: &[String]) -> Result<Self> {
        let given = sets.iter().map(|set| setting(set).map_err(|error| error.at(format_args!("--set {set}"))));
        Ok(Self { given: given.collect::<Result<_>>()?, ..Self::default() })
    }

    /// Adds one file's text, and returns what the user should be told about it.
    pub fn add(&mut self, name: &str, text: &str) -> Result<Vec<String>> {
        let text = scan::without_colours(text);
        let mut readings = Vec::new();
        let mut remarks = Vec::new();
        let mut errors = Vec::new();
        // A job's log may hold the output of several tools.
        for (tool, parsed) in PARSERS.iter().filter_map(|(tool, parse)| Some((tool, parse(&text)?))) {
            match parsed {
                Ok(parsed) => {
                    readings.extend(parsed.readings.into_iter().map(|reading| (tool, reading)));
                    remarks.extend(parsed.remarks);
                }
                Err(error) => errors.push(error),
            }
        }
        if readings.is_empty() {
            let cause = if text.trim().is_empty() { "it is empty" } else { "it holds no results that qpcliff knows" };
            return Err(errors.into_iter().next().unwrap_or_else(|| Error::input(cause).help(KNOWN_FORMS)));
        }
        remarks.extend(errors.into_iter().map(|error| error.message));
        let mut overruled = BTreeSet::new();
        for (tool, mut reading) in readings {
            reading.sample.tool = tool.to_string();
            reading.sample.file = name.into();
            for (key, value) in &self.given {
                let own = reading.sample.key(key);
                if !own.is_empty() && own != value && !ORIGIN.contains(&key.as_str()) {
                    overruled.insert(format!("it says {key}={own}, which --set cannot change"));
                }
            }
            self.enter(reading);
        }
        remarks.extend(overruled);
        Ok(remarks)
    }

    fn enter(&mut self, Reading { sample, run, figures }: Reading) {
        let agrees =
            |&&(at, run_known): &&(usize, bool)| !(run_known && run.is_some()) && self.samples[at].agrees(&sample);
        let by_figures = || self.by_figures.get(&figures).filter(agrees).map(|&(at, _)| at);
        if let Some(twin) = run.as_ref().and_then(|run| self.by_run.get(run).copied()).or_else(by_figures) {
            self.samples[twin].fill_from(sample);
            self.twins += 1;
            return;
        }
        if !figures.is_empty() {
            self.by_figures.insert(figures, (self.samples.len(), run.is_some()));
        }
        self.by_run.extend(run.map(|run| (run, self.samples.len())));
        self.samples.push(sample);
    }

    pub fn finish(mut self) -> Vec<Sample> {
        // Whether perftest's runs differ in a column, among those that agree in another.
        let differs = |column: &str, among: &str| {
            let runs = self.samples.iter().filter(|sample| sample.label == perftest::BANDWIDTH);
            let mut values =
                runs.map(|sample| (sample.cell(among), sample.cell(column))).filter(|(_, own)| !own.is_empty());
            let mut firsts = HashMap::new();
            values.any(|(group, own)| *firsts.entry(group).or_insert_with(|| own.clone()) != own)
        };
        let counts_differ = differs("connections", COLUMN.label.name);
        // These are for each QP and so are no keys of ours, yet runs that differ in them are no repeats.
        let flags = [(COLUMN.sq_depth.name, "-t"), (COLUMN.cq_moderation.name, "-Q")];
        let flags: Vec<_> = flags.into_iter().filter(|(column, _)| differs(column, "size")).collect();
        let mut repeats = HashMap::<Vec<String>, u32>::new();
        for sample in &mut self.samples {
            let fills_each_qp = sample.label == perftest::BANDWIDTH;
            sample.warn_if(fills_each_qp && counts_differ, Warning::LoadVaries);
            for (key, value) in &self.given {
                if sample.key(key).is_empty() {
                    sample.read_cell(key, value);
                }
            }
            for (column, flag) in &flags {
                if fills_each_qp && !sample.cell(column).is_empty() {
                    sample.label += &format!(" {flag} {}", sample.cell(column));
                }
            }
            let columns = ORIGIN.into_iter().chain(Point::keys().iter().map(|key| key.name));
            let repeat = repeats.entry(columns.map(|column| sample.cell(column)).collect()).or_default();
            sample.repeat = Some(*repeat);
            *repeat += 1;
            sample.status = Some(SampleStatus::Ok);
        }
        self.samples
    }
}

fn setting(set: &str) -> Result<(String, String)> {
    let (key, value) = set.split_once('=').ok_or_else(|| Error::input("there is no `=`").help("write KEY=VALUE"))?;
    let key = normal_name(key);
    if ORIGIN.contains(&key.as_str()) {
        return Ok((key, one_line(value.trim())));
    }
    if !Point::has(&key) {
        let known = ORIGIN.into_iter().chain(Point::keys().iter().map(|key| key.name));
        return Err(Error::input(format!("unknown key `{key}`")).help(suggest(&key, known)));
    }
    let value = Point::spelled(&key, value)?;
    Ok((key, value))
}
