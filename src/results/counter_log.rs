//! `counters.csv`: a row for each counter that moved on a host during a sample. qpcliff never reads it.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use super::folder::COUNTERS;
use super::sample::Sample;
use crate::base::{Context, Kind, Result, text};

/// The sample's own columns that are repeated here, to know it by.
const OF_SAMPLE: [&str; 4] = ["started_at", "connections", "repeat", "control"];

/// Adds the counters of the sample that stands in a `line` of a `file`.
pub fn append(folder: &Path, file: &str, line: usize, sample: &Sample) -> Result<()> {
    if sample.counters.iter().all(|moved| moved.is_empty()) {
        return Ok(());
    }
    let path = folder.join(COUNTERS);
    let write = || -> csv::Result<()> {
        let mut log = OpenOptions::new().create(true).append(true).open(&path)?;
        let mut rows = csv::Writer::from_writer(Vec::new());
        if log.metadata()?.len() == 0 {
            rows.write_record(["file", "line"].iter().chain(&OF_SAMPLE).chain(&["rank", "host", "counter", "change"]))?;
        }
        let of_sample = OF_SAMPLE.map(|column| sample.cell(column));
        for (rank, (moved, host)) in sample.counters.iter().zip(sample.hosts.split(';')).enumerate() {
            for (counter, change) in moved {
                rows.serialize((file, line, &of_sample, rank, text::cell(host), text::cell(counter), change))?;
            }
        }
        rows.flush()?;
        Ok(log.write_all(rows.get_ref())?)
    };
    write()
        .cannot(format_args!("write to {}", path.display()))
        .map_err(|error| error.kind(Kind::Lost).help(text::WRITE_HELP))
}
