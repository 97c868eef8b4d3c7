//! What the parser of a tool's output returns.

use super::scan;
use crate::base::Error;
use crate::results::sample::{Sample, Source};
use crate::workload::Warning;

/// One line of figures.
#[derive(Default)]
pub struct Reading {
    pub sample: Sample,
    /// Something that both ends of a run print alike, with this line's place in that run.
    pub run: Option<String>,
    /// The line's figures with the number of equal lines before it in its table; empty if it cannot have a twin.
    pub figures: String,
}

/// What one file holds.
#[derive(Default)]
pub struct Parsed {
    pub readings: Vec<Reading>,
    pub remarks: Vec<String>,
}

/// A tool's output with no figures in it. `complaint` is the line in which the tool says why.
pub fn no_results(tool: &str, complaint: Option<&str>) -> Error {
    match complaint {
        Some(line) => Error::input(format!("this {tool} run failed, and has no results: `{}`", scan::excerpt(line)))
            .help("mend the cause and run it again, or leave this file out"),
        None => Error::input(format!("this {tool} output stops before its first result"))
            .help("use the client's whole output, or leave this file out"),
    }
}

/// The start of a sample that another tool took.
pub fn imported(label: &str) -> Sample {
    Sample { source: Some(Source::Imported), label: label.into(), ..Sample::default() }
}

pub fn mark_half_round_trip(sample: &mut Sample) {
    sample.latency_of = Warning::HalfRoundTrip.to_string();
    sample.warnings.insert(Warning::HalfRoundTrip);
}

pub fn warn_of_both_directions(sample: &mut Sample) {
    sample.warn_if(sample.key("topology") == "bidirectional", Warning::BothDirections);
}
