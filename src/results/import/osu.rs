//! The OSU micro-benchmarks. Their MB are 10^6 bytes, and their ping-pong latency is half a round trip.

use std::collections::BTreeMap;

use super::reading::{Parsed, Reading, imported, mark_half_round_trip, no_results, warn_of_both_directions};
use super::scan::{self, bare, figure, number_after};
use crate::base::Result;
use crate::base::units::parse_amount;
use crate::results::sample::Sample;

/// Puts a figure into a sample, in our unit.
type Store = fn(&mut Sample, f64);

const BANDWIDTH: Store = |sample, megabytes| sample.gbps = Some(megabytes * 8e-3);
const MEAN_LATENCY: Store = |sample, us| sample.mean_us = Some(us);

/// Headings, as [`bare`] spells them, and where their figures go. One that another ends with comes after it.
const HEADINGS: [(&str, Option<Store>); 14] = [
    ("bandwidthmbs", Some(BANDWIDTH)),
    ("bibandwidthmbs", Some(BANDWIDTH)),
    ("mbs", Some(BANDWIDTH)),
    ("messagess", Some(|sample, messages| sample.mops = Some(messages * 1e-6))),
    ("avglatencyus", Some(MEAN_LATENCY)),
    ("minlatencyus", Some(|sample, us| sample.min_us = Some(us))),
    ("maxlatencyus", Some(|sample, us| sample.max_us = Some(us))),
    ("latencyus", Some(MEAN_LATENCY)),
    ("p50taillatus", Some(|sample, us| sample.p50_us = Some(us))),
    ("p90taillatus", None),
    ("p95taillatus", None),
    ("p99taillatus", Some(|sample, us| sample.p99_us = Some(us))),
    ("iterations", None),
    ("validation", None),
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
fn headings(line: &str) -> Vec<Option<Store>> {
    let line = bare(line.rsplit('#').next().unwrap_or_default());
    let mut rest = line.strip_prefix("size").unwrap_or_default();
    let mut columns = Vec::new();
    while let Some((heading, store)) = HEADINGS.iter().find(|(heading, ..)| rest.starts_with(heading)) {
        columns.push(*store);
        rest = &rest[heading.len()..];
    }
    columns
}

fn read(text: &str) -> Result<Parsed> {
    let mut test = imported("");
    let mut columns = Vec::new();
    let mut parsed = Parsed::default();
    // Lines that set tables of one test apart, the latest of each kind.
    let mut settings = BTreeMap::<bool, String>::new();
    for (line, at) in text.lines().zip(1..) {
        let lower = line.to_lowercase();
        let found = headings(line);
        if let Some(title) = title(line) {
            settings.clear();
            test = imported(&title);
            test.set_key("topology", lower.contains("bi-directional").then_some("bidirectional"));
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
                test.set_key(column, number_after(&lower, name).and_then(|n| n.parse::<u32>().ok()).filter(|&n| n > 0));
            }
        } else if let Some(words) = scan::numbers(line).filter(|_| !columns.is_empty()) {
            if words.len() > columns.len() {
                let mut reading = reading(&test, &columns, &words).map_err(|e| e.at(format_args!("line {at}")))?;
                settings.values().for_each(|setting| reading.sample.label += &format!(", {setting}"));
                parsed.readings.push(reading);
            } else if !line.contains(':') {
                parsed.remarks.push(format!("line {at} is cut short, and is passed over"));
            }
        }
    }
    if parsed.readings.is_empty() { Err(no_results("OSU", scan::complaint(text))) } else { Ok(parsed) }
}

fn reading(test: &Sample, columns: &[Option<Store>], words: &[String]) -> Result<Reading> {
    let size = parse_amount(&words[0])?;
    let mut sample = test.clone();
    sample.set_key("size", Some(size));
    for (store, word) in columns.iter().zip(&words[1..]) {
        if let Some(store) = store {
            store(&mut sample, figure(word)?);
        }
    }
    sample.mops = sample.mops.or(sample.gbps.filter(|_| size > 0).map(|gbps| gbps * 1e3 / 8.0 / size as f64));
    let ping_pongs = ["mpilatency", "multilatency", "cudalatency", "rocmlatency", "threadedlatency"];
    if ping_pongs.iter().any(|ending| bare(&test.label).ends_with(ending)) {
        mark_half_round_trip(&mut sample);
    }
    warn_of_both_directions(&mut sample);
    Ok(Reading { sample, ..Reading::default() })
}
