//! Other tools' output, turned into rows. What a file does not say stays empty.

mod iperf;
mod osu;
mod perftest;
mod perftest_json;
mod rdma_bench;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use super::row::Row;
use crate::base::error::suggest;
use crate::base::text::{normal_name, one_line};
use crate::base::{Error, Result};
use crate::workload::{Keyed, Point, Warning};

/// The columns that imported rows add.
pub const COLUMNS: [&str; 8] =
    ["mean_us", "min_us", "max_us", "latency_of", "peak_gbps", "cq_moderation", "tool", "file"];
/// What `--set` may say besides the workload keys.
const ORIGIN: [&str; 4] = ["nic", "peer_nic", "path", "label"];

const KNOWN_FORMS: &str = "give the output of perftest (with its `#bytes` line), the OSU benchmarks, `iperf3 -J` or \
                           rdma_bench; `plot` and `compare` read CSV files directly";

/// One line of figures.
#[derive(Default)]
struct Reading {
    row: Row,
    /// Something that both ends of a run print alike, with this line's place in that run.
    run: Option<String>,
    /// The line's figures with the number of equal lines before it in its table; empty if it cannot have a twin.
    figures: String,
}

/// What one file holds.
#[derive(Default)]
struct Parsed {
    readings: Vec<Reading>,
    remarks: Vec<String>,
}

/// Returns `None` for another tool's output.
type Parser = fn(&str) -> Option<Result<Parsed>>;

const PARSERS: [(&str, Parser); 5] = [
    ("iperf3", iperf::parse),
    ("perftest", perftest_json::parse),
    ("osu", osu::parse),
    ("rdma_bench", rdma_bench::parse),
    ("perftest", perftest::parse),
];

/// The rows of many files, each run counted once.
#[derive(Default)]
pub struct Import {
    given: Vec<(String, String)>,
    rows: Vec<Row>,
    by_run: HashMap<String, usize>,
    /// Also says whether that row's run is known.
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
        let (mut readings, mut remarks, mut errors) = (Vec::new(), Vec::new(), Vec::new());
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
            reading.row.set("tool", tool);
            reading.row.set("file", name);
            for (key, value) in &self.given {
                let own = reading.row.get(key);
                if !own.is_empty() && own != value && !ORIGIN.contains(&key.as_str()) {
                    overruled.insert(format!("it says {key}={own}, which --set cannot change"));
                }
            }
            self.enter(reading);
        }
        remarks.extend(overruled);
        Ok(remarks)
    }

    fn enter(&mut self, Reading { row, run, figures }: Reading) {
        let agrees = |&&(at, run_known): &&(usize, bool)| !(run_known && run.is_some()) && self.rows[at].agrees(&row);
        let by_figures = || self.by_figures.get(&figures).filter(agrees).map(|&(at, _)| at);
        if let Some(twin) = run.as_ref().and_then(|run| self.by_run.get(run).copied()).or_else(by_figures) {
            self.rows[twin].fill_from(&row);
            self.twins += 1;
            return;
        }
        if !figures.is_empty() {
            self.by_figures.insert(figures, (self.rows.len(), run.is_some()));
        }
        self.by_run.extend(run.map(|run| (run, self.rows.len())));
        self.rows.push(row);
    }

    pub fn finish(mut self) -> Vec<Row> {
        // Whether perftest's runs differ in a column, among those that agree in another.
        let differs = |column: &str, among: &str| {
            let own =
                self.rows.iter().filter(|row| row.get("label") == perftest::BANDWIDTH && !row.get(column).is_empty());
            let mut firsts = HashMap::new();
            own.into_iter().any(|row| *firsts.entry(row.get(among)).or_insert(row.get(column)) != row.get(column))
        };
        let counts = differs("connections", "label");
        // These are for each QP and so are no keys of ours, yet runs that differ in them are no repeats.
        let flags: Vec<_> = [("sq_depth", "-t"), ("cq_moderation", "-Q")]
            .into_iter()
            .filter(|(column, _)| differs(column, "size"))
            .collect();
        let mut repeats = HashMap::<Vec<String>, u32>::new();
        for row in &mut self.rows {
            let fills_each_qp = row.get("label") == perftest::BANDWIDTH;
            row.warn((fills_each_qp && counts).then_some(Warning::LoadVaries));
            for (key, value) in &self.given {
                if row.get(key).is_empty() || ORIGIN.contains(&key.as_str()) {
                    row.set(key, value);
                }
            }
            for (column, flag) in &flags {
                if fills_each_qp && !row.get(column).is_empty() {
                    row.set("label", format!("{} {flag} {}", row.get("label"), row.get(column)));
                }
            }
            let columns = ORIGIN.into_iter().chain(Point::KEYS.iter().map(|key| key.name));
            let repeat = repeats.entry(columns.map(|column| row.get(column).into()).collect()).or_default();
            row.set("repeat", *repeat);
            *repeat += 1;
            row.set("source", "imported");
            row.set("status", "ok");
        }
        self.rows
    }
}

fn setting(set: &str) -> Result<(String, String)> {
    let (key, value) = set.split_once('=').ok_or_else(|| Error::input("there is no `=`").help("write KEY=VALUE"))?;
    let key = normal_name(key);
    if ORIGIN.contains(&key.as_str()) {
        return Ok((key, one_line(value.trim())));
    }
    if !Point::has(&key) {
        let known = ORIGIN.into_iter().chain(Point::KEYS.iter().map(|key| key.name));
        return Err(Error::input(format!("unknown key `{key}`")).help(suggest(&key, known)));
    }
    let value = Point::spelled(&key, value)?;
    Ok((key, value))
}

/// A tool's output with no figures in it. `complaint` is the line in which the tool says why.
fn no_results(tool: &str, complaint: Option<&str>) -> Error {
    match complaint {
        Some(line) => Error::input(format!("this {tool} run failed, and has no results: `{}`", scan::excerpt(line)))
            .help("mend the cause and run it again, or leave this file out"),
        None => Error::input(format!("this {tool} output stops before its first result"))
            .help("use the client's whole output, or leave this file out"),
    }
}
