//! perftest's text: a banner of settings, then a table for bandwidth or latency.
//!
//! Its MB are 2^20 bytes. It halves the latency of SEND and WRITE, and `-b` sums both directions.

use std::collections::HashMap;

use super::reading::{Parsed, Reading, imported, mark_half_round_trip, no_results, warn_of_both_directions};
use super::scan::{self, bare, figure};
use crate::base::units::{MIB, parse_amount};
use crate::base::{Error, Result};
use crate::results::sample::{COLUMN, Sample};
use crate::workload::key::flag;

/// The label of bandwidth tests.
pub const BANDWIDTH: &str = "perftest";
pub const GBPS_PER_MIB: f64 = MIB as f64 * 8.0 / 1e9;

/// Banner entries and their columns.
static SETTINGS: [(&str, &str); 12] = [
    ("Number of qps", "connections"),
    ("Connection type", "transport"),
    ("Device", COLUMN.nic.name),
    ("TX depth", COLUMN.sq_depth.name),
    ("Post List", "batch"),
    ("CQ Moderation", COLUMN.cq_moderation.name),
    ("Mtu", "mtu"),
    ("Max inline data", COLUMN.inline_bytes.name),
    ("Outstand reads", COLUMN.max_rd_atomic.name),
    ("TOS", "tclass"),
    ("Using SRQ", "srq"),
    ("PCIe relax order", "relaxed_ordering"),
];

/// What the banner of a test has said.
#[derive(Clone, Default)]
pub struct Banner(Sample);

impl Banner {
    /// Reads a test's title, if that is what `text` is.
    pub fn titled(text: &str) -> Option<Self> {
        let title = bare(text);
        let verbs = [
            ("rdmawriteimm", "write-imm"),
            ("rdmawrite", "write"),
            ("rdmaread", "read"),
            ("fetchandadd", "fetch-add"),
            ("cmpandswap", "compare-swap"),
            ("send", "send"),
        ];
        let is_title = title.ends_with("bwtest") || title.ends_with("latencytest");
        let (_, verb) = verbs.into_iter().find(|(name, _)| is_title && title.contains(name))?;
        let mut sample = Sample::default();
        sample.set_key("verb", Some(verb));
        sample.set_key("topology", title.contains("bidirectional").then_some("bidirectional"));
        Some(Self(sample))
    }

    pub fn note(&mut self, name: &str, value: &str) {
        let Some((_, column)) = SETTINGS.iter().find(|(known, _)| bare(known) == bare(name)) else { return };
        let value = value.split('[').next().unwrap_or_default();
        let amount =
            |least: u64| parse_amount(value).ok().filter(|n| (least..1 << 32).contains(n)).map(|n| n.to_string());
        let text = match *column {
            "nic" => Some(value.into()),
            "srq" | "relaxed_ordering" => flag(value).ok().map(|is_on| is_on.to_string()),
            "transport" => Some(value.to_lowercase()),
            "connections" => amount(1),
            _ => amount(0),
        };
        text.into_iter().for_each(|text| self.0.read_cell(column, &text));
    }

    /// One result. `read` gives a figure by its column's bare name, with bandwidths in Gb/s.
    pub fn sample(&self, size: u64, read: impl Fn(&str) -> Option<f64>) -> Sample {
        let gbps = read("bwaverage");
        let mut sample = imported(if gbps.is_some() { BANDWIDTH } else { "perftest latency" });
        sample.fill_from(self.0.clone());
        sample.set_key("size", Some(size));
        sample.ops = read("iterations").map(|iterations| iterations as u64);
        let from_bandwidth = gbps.filter(|_| size > 0).map(|gbps| gbps * 1e3 / 8.0 / size as f64);
        sample.mops = read("msgrate").or(read("tps").map(|tps| tps / 1e6)).or(from_bandwidth);
        if gbps.is_some() {
            sample.gbps = gbps;
            sample.peak_gbps = read("bwpeak").filter(|&peak| peak > 0.0);
        } else {
            sample.min_us = read("tmin");
            sample.max_us = read("tmax");
            sample.p50_us = read("ttypical");
            sample.mean_us = read("tavg");
            sample.p99_us = read("99percentile");
            sample.p999_us = read("999percentile");
            match sample.key("verb") {
                "" => {}
                "send" | "write" | "write-imm" => mark_half_round_trip(&mut sample),
                _ => sample.latency_of = "round-trip".into(),
            }
        }
        warn_of_both_directions(&mut sample);
        sample
    }
}

/// What two reports of one result have in common, in whichever form.
pub fn figures_of(sample: &Sample) -> String {
    let figures =
        [COLUMN.ops, COLUMN.mops, COLUMN.gbps, COLUMN.mean_us, COLUMN.max_us].map(|column| sample.cell(column.name));
    format!("{} {}", sample.key("size"), figures.join(" "))
}

/// A table's columns after the size: each one's bare name, and what turns its unit into ours.
type Headings = Vec<(String, f64)>;

fn columns(line: &str) -> Option<Result<Headings>> {
    let lower = line.to_lowercase().replace("tps average", "tps[]");
    let rest = lower.split_once("bytes")?.1.split_once("iterations")?.1;
    let column = |heading: &str| {
        let (name, unit) = heading.split_once('[')?;
        Some(match unit.trim() {
            "mb/sec" | "mib/sec" => Ok((bare(name), GBPS_PER_MIB)),
            "gb/sec" | "mpps" | "usec" | "%" | "" => Ok((bare(name), 1.0)),
            _ => Err(Error::input(format!("the unit `{}` cannot be converted", scan::excerpt(unit)))
                .help("run perftest without -C, so that it prints microseconds")),
        })
    };
    let all: Result<Headings> =
        [Ok(("iterations".into(), 1.0))].into_iter().chain(rest.split(']').filter_map(column)).collect();
    Some(all).filter(|all| !all.as_ref().is_ok_and(|all| all.len() < 2))
}

#[derive(Default)]
struct OutputReader {
    banner: Banner,
    columns: Headings,
    /// The least of the run's QP numbers with its packet number, which both ends print.
    address: Option<String>,
    /// Headers since the last result. With two, client and server share the stream.
    headers: usize,
    has_results: bool,
    /// How often each size, and each line, has come in this table.
    seen: HashMap<String, usize>,
    parsed: Parsed,
}

pub fn parse(text: &str) -> Option<Result<Parsed>> {
    const SIGNS: [&str; 7] = [
        "#iterations",
        "number of qps",
        "waiting for client to connect",
        "ib resources",
        "ib device",
        "socket connection",
        "couldn't connect to",
    ];
    let mut reader = OutputReader::default();
    let mut lines = text.split_inclusive('\n').zip(1..);
    if let Err(error) =
        lines.try_for_each(|(line, at)| reader.line(line, at).map_err(|e| e.at(format_args!("line {at}"))))
    {
        return Some(Err(error));
    }
    let complaint = scan::complaint(text);
    if reader.parsed.readings.is_empty() {
        let lower = text.to_lowercase();
        return SIGNS.iter().any(|sign| lower.contains(sign)).then(|| Err(no_results("perftest", complaint)));
    }
    let remark =
        complaint.map(|line| format!("the run complained, so results may be missing: `{}`", scan::excerpt(line)));
    reader.parsed.remarks.extend(remark);
    Some(Ok(reader.parsed))
}

impl OutputReader {
    fn line(&mut self, line: &str, at: usize) -> Result<()> {
        if let Some(banner) = Banner::titled(line) {
            // The other end of a run may print its title while this one's banner is under way.
            if self.has_results || banner.0.key("verb") != self.banner.0.key("verb") || self.address.is_some() {
                *self = Self { banner, parsed: std::mem::take(&mut self.parsed), ..Self::default() };
            }
        } else if let Some(columns) = columns(line) {
            self.columns = columns?;
            self.headers = if self.has_results { 1 } else { self.headers + 1 };
            self.seen.clear();
        } else if bare(line).starts_with("size") {
            // Another tool's table begins.
            self.columns.clear();
        } else if line.contains("-----") {
            self.seen.clear();
        } else if !self.settings(line)
            && let Some(words) = scan::numbers(line).filter(|_| !self.columns.is_empty())
        {
            self.result(&words, line, at)?;
        }
        Ok(())
    }

    /// Says whether the line belongs to a banner.
    fn settings(&mut self, line: &str) -> bool {
        let lower = line.to_lowercase();
        if let Some((_, rest)) = lower.split_once(" qpn ") {
            let address: String = rest.split_whitespace().take(3).collect();
            // Results in between mean that this is the next run, whose title was left out.
            let earlier = self.address.take().filter(|_| !std::mem::take(&mut self.has_results));
            self.address = earlier.into_iter().chain([address]).min();
            return true;
        }
        let pieces: Vec<&str> = line.split(':').collect();
        let mut any = false;
        for pair in pieces.windows(2) {
            let name = SETTINGS.iter().map(|(name, _)| name).find(|name| bare(pair[0]).ends_with(&bare(name)));
            if let Some((name, value)) =
                name.zip(pair[1].split([' ', '\t', ';', '\n', '\u{a0}']).find(|word| !word.is_empty()))
            {
                self.banner.note(name, value);
                any = true;
            }
        }
        any
    }

    fn result(&mut self, words: &[String], line: &str, at: usize) -> Result<()> {
        let ends_in_rate = self.columns.last().is_some_and(|(name, _)| name == "msgrate");
        let decimals = words[words.len() - 1].rsplit(['.', ',']).next().map_or(0, str::len);
        let is_torn = !line.ends_with('\n') && ends_in_rate && decimals < 6;
        if words.len() != self.columns.len() + 1 || is_torn {
            if !line.contains(':') {
                self.parsed
                    .remarks
                    .push(format!("line {at} is cut short or does not fit its header, and is passed over"));
            }
            return Ok(());
        }
        let size = parse_amount(&words[0])?;
        let mut figures = HashMap::new();
        for ((name, scale), word) in self.columns.iter().zip(&words[1..]).filter(|(_, word)| !word.contains(['n', 'N']))
        {
            let value = if name == "iterations" { parse_amount(word)? as f64 } else { figure(word)? };
            figures.entry(name.as_str()).or_insert(value * scale);
        }
        let sample = self.banner.sample(size, |name| figures.get(name).copied());
        if sample.ops == Some(0) {
            self.parsed.remarks.push(format!("nothing completed in line {at}, which is passed over"));
            return Ok(());
        }
        let mut numbered = |key: String| {
            let count = self.seen.entry(key.clone()).or_default();
            *count += usize::from(self.headers < 2 || *count == 0);
            format!("{key} {count}")
        };
        let run = self.address.as_ref().map(|address| numbered(format!("{address} {size}")));
        self.parsed.readings.push(Reading { figures: numbered(figures_of(&sample)), sample, run });
        self.has_results = true;
        Ok(())
    }
}
