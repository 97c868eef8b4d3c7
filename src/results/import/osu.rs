//! The OSU micro-benchmarks. Their MB are 10^6 bytes, and their ping-pong latency is half a round trip.

use std::collections::BTreeMap;

use super::scan::{self, bare, figure, number_after};
use super::{Parsed, Reading, no_results};
use crate::base::Result;
use crate::base::units::parse_amount;
use crate::results::row::Row;
use crate::workload::Warning;

/// Headings, as [`bare`] spells them, with their column and scale. One that another ends with comes after it.
const HEADINGS: [(&str, &str, f64); 14] = [
    ("bandwidthmbs", "gbps", 8e-3),
    ("bibandwidthmbs", "gbps", 8e-3),
    ("mbs", "gbps", 8e-3),
    ("messagess", "mops", 1e-6),
    ("avglatencyus", "mean_us", 1.0),
    ("minlatencyus", "min_us", 1.0),
    ("maxlatencyus", "max_us", 1.0),
    ("latencyus", "mean_us", 1.0),
    ("p50taillatus", "p50_us", 1.0),
    ("p90taillatus", "", 1.0),
    ("p95taillatus", "", 1.0),
    ("p99taillatus", "p99_us", 1.0),
    ("iterations", "", 1.0),
    ("validation", "", 1.0),
];

pub fn parse(text: &str) -> Option<Result<Parsed>> {
    text.lines().any(|line| title(line).is_some() || !headings(line).is_empty()).then(|| read(text))
}

/// A test's name, without its version.
fn title(line: &str) -> Option<String> {
    let words = line.split_whitespace().skip_while(|word| !word.trim_start_matches('#').eq_ignore_ascii_case("osu"));
    let words: Vec<&str> = words.collect();
    let end = words.iter().position(|word| word.eq_ignore_ascii_case("test"))?;
    Some(words[..end].join(" ").trim_start_matches('#').into())
}

/// The columns after the size, as far as they are known.
fn headings(line: &str) -> Vec<(&'static str, f64)> {
    let line = bare(line.rsplit('#').next().unwrap_or_default());
    let (mut rest, mut columns) = (line.strip_prefix("size").unwrap_or_default(), Vec::new());
    while let Some((heading, column, scale)) = HEADINGS.iter().find(|(heading, ..)| rest.starts_with(heading)) {
        columns.push((*column, *scale));
        rest = &rest[heading.len()..];
    }
    columns
}

fn read(text: &str) -> Result<Parsed> {
    let (mut test, mut columns, mut parsed) = (Row::default(), Vec::new(), Parsed::default());
    // Lines that set tables of one test apart, the latest of each kind.
    let mut settings = BTreeMap::<bool, String>::new();
    for (line, at) in text.lines().zip(1..) {
        let (lower, found) = (line.to_lowercase(), headings(line));
        if let Some(title) = title(line) {
            (test, settings) = Default::default();
            test.set_known("topology", lower.contains("bi-directional").then_some("bidirectional"));
            test.set("label", title);
            columns.clear();
        } else if !found.is_empty() {
            columns = found;
        } else if lower.contains("iterations") {
            // Another tool's table begins.
            columns.clear();
        } else if lower.contains("buffer on") || lower.contains("datatype:") {
            settings.insert(lower.contains("datatype:"), scan::excerpt(line.trim_matches(['#', ' ', '.'])));
        } else if lower.contains("pairs") || lower.contains("window size") {
            for (name, column) in [("pairs", "connections"), ("window size", "window")] {
                test.set_known(
                    column,
                    number_after(&lower, name).and_then(|n| n.parse::<u32>().ok()).filter(|&n| n > 0),
                );
            }
        } else if let Some(words) = scan::numbers(line).filter(|_| !columns.is_empty()) {
            if words.len() > columns.len() {
                let mut reading = reading(&test, &columns, &words).map_err(|e| e.at(format_args!("line {at}")))?;
                settings
                    .values()
                    .for_each(|setting| reading.row.set("label", format!("{}, {setting}", reading.row.get("label"))));
                parsed.readings.push(reading);
            } else if !line.contains(':') {
                parsed.remarks.push(format!("line {at} is cut short, and is passed over"));
            }
        }
    }
    if parsed.readings.is_empty() { Err(no_results("OSU", scan::complaint(text))) } else { Ok(parsed) }
}

fn reading(test: &Row, columns: &[(&str, f64)], words: &[String]) -> Result<Reading> {
    let (mut row, size) = (test.clone(), parse_amount(&words[0])?);
    row.set("size", size);
    for ((column, scale), word) in columns.iter().zip(&words[1..]).filter(|((column, _), _)| !column.is_empty()) {
        row.set_exact(column, Some(figure(word)? * scale));
    }
    if row.get("mops").is_empty() {
        row.set_exact("mops", row.figure("gbps").map(|gbps| gbps * 1e3 / 8.0 / size as f64));
    }
    let name = bare(test.get("label"));
    let is_ping_pong = ["mpilatency", "multilatency", "cudalatency", "rocmlatency", "threadedlatency"];
    if is_ping_pong.iter().any(|ending| name.ends_with(ending)) {
        row.set_half_round_trip();
    }
    row.warn((row.get("topology") == "bidirectional").then_some(Warning::BothDirections));
    Ok(Reading { row, ..Reading::default() })
}
