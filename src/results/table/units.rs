//! The units that other people's tables write in their headers and cells.

use crate::base::{Error, Result, pattern};
use crate::results::dataset::Metric;

/// What a unit measures.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Rate,
    Bandwidth,
    Time,
}

/// A unit's kind, and how many Mops, Gb/s or µs it is.
fn read(unit: &str) -> Option<(Kind, f64)> {
    let power = |prefix: &str| " kmgt".find(&prefix.to_lowercase()).unwrap_or(0) as i32;
    let time = pattern!(r"(?i)^(n|u|µ|μ|m|nano|micro|milli)?(s|secs?|seconds?)$").captures(unit);
    if let Some(found) = time {
        let factor = match found.get(1).map(|prefix| prefix.as_str().to_lowercase()).as_deref() {
            Some("n" | "nano") => 1e-3,
            Some("m" | "milli") => 1e3,
            Some(_) => 1.0,
            None => 1e6,
        };
        return Some((Kind::Time, factor));
    }
    if let Some(found) =
        pattern!(r"(?i)^([kmgt]?)(i?)(bits?|bytes?|b)(/s|/sec|ps)$|^([kmgt])()(bits?)()$").captures(unit)
    {
        let [prefix, binary, word, per] =
            [1, 2, 3, 4].map(|at| found.get(at).or(found.get(at + 4)).map_or("", |part| part.as_str()));
        // `GB/s` and `GBps` count bytes. `GBPS` is only `gbps` in capitals.
        let is_bytes = word == "B" && per != "PS" || word.to_lowercase().starts_with("byte");
        let multiple = if binary.is_empty() { 1e3_f64 } else { 1024.0 }.powi(power(prefix));
        return Some((Kind::Bandwidth, multiple * if is_bytes { 8.0 } else { 1.0 } / 1e9));
    }
    let rate = pattern!(
        r"(?i)^([kmg]?) ?((i?ops?|pps|rps|tps|msgs?|messages|reqs?|requests|reads|writes|packets)(/s|/sec)?|/s)$"
    );
    rate.captures(unit).map(|found| (Kind::Rate, 1e3_f64.powi(power(&found[1])) / 1e6))
}

/// What turns a figure in a unit into one of a metric.
pub fn factor(metric: Metric, unit: &str) -> Result<f64> {
    let (kind, examples) = match metric {
        Metric::Mops => (Kind::Rate, "Mops, Kops or ops/s"),
        Metric::Gbps => (Kind::Bandwidth, "Gb/s, GB/s or MiB/s"),
        _ => (Kind::Time, "us, ns or ms"),
    };
    let refusal = || {
        Error::input(format!("`{unit}` is no unit of `{metric}`"))
            .help(format!("write {examples}, or read the column under another name"))
    };
    read(unit).filter(|(own, _)| *own == kind).map(|(_, factor)| factor).ok_or_else(refusal)
}

/// A header without what it ends with in brackets, and that.
pub fn bracketed(header: &str) -> Option<(&str, &str)> {
    let found = pattern!(r"^(.*)[(\[]([^()\[\]]+)[)\]]\W*$").captures(header)?;
    Some((found.get(1)?.as_str().trim(), found.get(2)?.as_str().trim()))
}

/// The unit in `rate [Kops]` or `p99_ms`. Brackets that hold a remark, as in `rate (mean)`, hold none.
pub fn of_header(header: &str) -> Option<&str> {
    let in_brackets = bracketed(header).map(|(_, unit)| unit).filter(|unit| read(unit).is_some() || unit.contains('/'));
    // A last word such as `reads` or `ops` says what was counted, and not in which unit.
    let is_a_unit = |word: &&str| {
        read(word).is_some_and(|(kind, factor)| kind != Kind::Rate || factor > 1e-6 || word.contains('/'))
    };
    in_brackets.or_else(|| header.trim().rsplit([' ', '_', '-']).next().filter(is_a_unit))
}

/// The metric that a header such as `Throughput (Kops)` or `p99 [ms]` can only mean.
pub fn metric_of(header: &str) -> Option<Metric> {
    let (name, unit) = bracketed(header)?;
    let name = name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    match (read(unit)?.0, name.as_str()) {
        (Kind::Rate, "throughput" | "mops") => Some(Metric::Mops),
        (Kind::Bandwidth, "throughput" | "bandwidth" | "gbps") => Some(Metric::Gbps),
        (Kind::Time, "p50") => Some(Metric::P50),
        (Kind::Time, "p99") => Some(Metric::P99),
        _ => None,
    }
}

/// The number of a cell such as `35.8 Mops`, and its unit if it has one that is known.
pub fn split(cell: &str) -> (&str, Option<&str>) {
    let digits_end = cell.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1);
    let (number, unit) = cell.split_at(digits_end);
    if digits_end > 0 && !unit.is_empty() && read(unit.trim()).is_some() {
        (number, Some(unit.trim()))
    } else {
        (cell, None)
    }
}
