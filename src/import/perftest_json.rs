//! perftest's `--out_json`. Before release 24.01 it is not valid JSON, so it is read as a run of `name: value` pairs.

use std::collections::HashMap;

use serde_json::Value;

use super::banner::{Banner, GBPS_PER_MIB, figures_of};
use super::reading::{Parsed, Reading, no_results};
use super::scan::{bare, figure};
use crate::base::Result;
use crate::base::units::parse_amount;

pub fn parse(text: &str) -> Option<Result<Parsed>> {
    let lower = text.to_lowercase();
    (lower.contains("test_info") || lower.contains("msgsize") && lower.contains("n_iterations")).then(|| read(text))
}

/// Valid JSON may have been sorted, so the names that the others depend on are put first again.
fn in_order(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| !["testinfo", "test", "msgsize"].contains(&bare(name).as_str()));
            fields.iter().map(|(name, value)| format!("\n{name}:{}\n", in_order(value))).collect()
        }
        Value::Array(items) => items.iter().map(in_order).collect(),
        other => other.to_string(),
    }
}

fn read(text: &str) -> Result<Parsed> {
    // JSON keeps only the last of a repeated name, and perftest may repeat `results`.
    let sorted = serde_json::from_str(text).ok().filter(|_| text.matches("\"results\"").count() < 2);
    let text = sorted.as_ref().map_or(text.into(), in_order);
    let pairs = text.split([',', '{', '}', '\n']).filter_map(|pair| pair.split_once(':'));
    let mut banner = Banner::default();
    let mut results = Vec::<(Banner, u64, HashMap<String, f64>)>::new();
    let mut in_result = false;
    for (name, value) in pairs.map(|(name, value)| (name.trim().trim_matches('"'), value.trim().trim_matches('"'))) {
        let (spelled, name) = (name, bare(name));
        match (name.as_str(), results.last_mut()) {
            ("test", _) => (banner, in_result) = (Banner::titled(value).unwrap_or_default(), false),
            ("msgsize", _) => {
                results.push((banner.clone(), parse_amount(value)?, HashMap::new()));
                in_result = true;
            }
            (_, Some((_, _, figures))) if in_result => figures.extend(figure(value).ok().map(|value| (name, value))),
            _ => banner.note(spelled, value),
        }
    }
    let has_figures =
        |figures: &HashMap<String, f64>| ["msgrate", "tavg", "ttypical"].iter().any(|n| figures.contains_key(*n));
    let readings: Vec<Reading> = results.iter().filter(|(_, _, figures)| has_figures(figures)).map(reading).collect();
    if readings.is_empty() { Err(no_results("perftest", None)) } else { Ok(Parsed { readings, ..Parsed::default() }) }
}

fn reading((banner, size, figures): &(Banner, u64, HashMap<String, f64>)) -> Reading {
    // The file names no unit. The message rate shows which of perftest's two it is, since they lie 119 times apart.
    let from_rate = figures.get("msgrate").map(|mops| mops * *size as f64 * 8.0 / 1e3);
    let in_gbps = from_rate.zip(figures.get("bwaverage")).is_some_and(|(gbps, stated)| *stated < 10.0 * gbps);
    let scale = if in_gbps { 1.0 } else { GBPS_PER_MIB };
    let sample = banner.sample(*size, |name| match name {
        "bwaverage" | "bwpeak" => figures.get(name).map(|value| value * scale),
        "iterations" => figures.get("niterations").copied(),
        "99percentile" => figures.get("percentile99").copied(),
        "999percentile" => figures.get("percentile999").copied(),
        "tps" => figures.get("tpsaverage").copied(),
        _ => figures.get(name).copied(),
    });
    Reading {
        figures: format!("{} 0", figures_of(&sample)),
        sample,
        traits: banner.traits.clone(),
        ..Reading::default()
    }
}
