//! Latency under an offered load.

use super::topic::Topic;
use crate::analysis::capacity::typical;
use crate::analysis::finding::Finding;
use crate::analysis::series::{self, RATE, Series};
use crate::base::units::connections;
use crate::report::cells::{figure, rounded};
use crate::report::figure::palette::Palette;
use crate::report::reading::Reading;
use crate::report::table::Table;
use crate::results::dataset::{Dataset, Measured, Metric};
use crate::results::sample::COLUMN;
use crate::workload::wire::FULL_LINK;
use crate::workload::{Rate, Warning};

const GUIDE: [&str; 2] = [
    "In an open loop, requests fall due at the offered load whether or not earlier ones have completed, and latency runs from \
     that moment. A load in percent is a share of what the same connections can serve at most.",
    "`qpcliff cliff --p99 20us` gives the most connections that meet such a target.",
];

/// Such as `60% load` or `2 Mops`.
fn load_in_words(rate: &str) -> String {
    if rate.ends_with('%') { format!("{rate} load") } else { format!("{rate} Mops") }
}

fn p99_in_words(point: &Measured) -> String {
    match point.warnings.contains(&Warning::Overloaded) {
        true => "unbounded, since the load is too high,".into(),
        false => format!("{} µs", rounded(typical(point, Metric::P99))),
    }
}

/// Speaks of the middle one of the loads.
fn answer(findings: &[Finding]) -> Option<String> {
    let open: Vec<&Series> =
        findings.iter().map(|finding| &finding.series).filter(|series| series.is_open_loop()).collect();
    let series = *open.get(open.len() / 2).filter(|series| series.points.iter().all(|point| point.has(Metric::P99)))?;
    let mut ends = vec![series.points[0], series.points[series.points.len() - 1]];
    ends.dedup_by_key(|point| point.connections);
    let ends: Vec<String> =
        ends.iter().map(|point| format!("{} with {}", p99_in_words(point), connections(point.connections))).collect();
    Some(format!("At {} of {}, p99 is {}.", load_in_words(series.get(RATE)), series.traffic(), ends.join(", and ")))
}

/// Says where a load in percent is a share of what the link carries. `link_share` then tells the same share.
fn full_link(dataset: &Dataset) -> Option<String> {
    let fills_link = |point: &&Measured| match dataset.get(point.setting, RATE).parse() {
        Ok(Rate::Share(share)) => point.mean(&COLUMN.link_share) >= Some(FULL_LINK * share.min(1.0)),
        _ => point.warnings.contains(&Warning::LinkBound),
    };
    let most = dataset.points.iter().filter(fills_link).map(|point| point.connections).max()?;
    Some(format!(
        "Up to {}, the link is full before the NIC is, so the most that can be served is the link's.",
        connections(most)
    ))
}

/// A row for each connection count, and a column for each load.
pub fn tell(reading: &Reading, _palette: &mut Palette) -> Option<Topic> {
    let Reading { dataset, findings, .. } = *reading;
    let rate = |point: &Measured| dataset.get(point.setting, RATE);
    let curves = series::along(dataset, RATE, |point| !rate(point).is_empty() && point.has(Metric::P99));
    let names = series::names(&curves, RATE);
    let mut rates: Vec<&str> = Vec::new();
    for point in curves.iter().flat_map(|curve| &curve.points) {
        rates.extend(Some(rate(point)).filter(|rate| !rates.contains(rate)));
    }
    let cell = |curve: &Series, wanted: &str| match curve.points.iter().find(|point| rate(point) == wanted) {
        Some(point) if point.warnings.contains(&Warning::Overloaded) => Warning::Overloaded.to_string(),
        point => rounded(point.and_then(|point| typical(point, Metric::P99))),
    };
    let row = |(curve, name): (&Series, &String)| {
        [name.clone()].into_iter().chain(rates.iter().map(|rate| cell(curve, rate))).collect()
    };
    let exact = curves.iter().zip(&names).flat_map(|(curve, name)| {
        curve.points.iter().map(move |point| {
            let latencies = [Metric::Mops, Metric::P50, Metric::P99, Metric::P999].map(|metric| typical(point, metric));
            let figures = [point.mean(&COLUMN.offered_mops)].into_iter().chain(latencies).map(figure);
            let is_overloaded = point.warnings.contains(&Warning::Overloaded).to_string();
            [name.clone(), point.connections.to_string(), rate(point).into()]
                .into_iter()
                .chain(figures)
                .chain([is_overloaded])
                .collect()
        })
    });
    let header: Vec<String> =
        ["p99 in µs".into()].into_iter().chain(rates.iter().map(|rate| load_in_words(rate))).collect();
    let columns =
        ["series", "connections", "rate", "offered_mops", "mops", "p50_us", "p99_us", "p999_us", "overloaded"];
    let table = Table::new("open-loop", "Latency under load", &header, curves.iter().zip(&names).map(row));
    Some(Topic {
        title: "How latency grows with load and connections".into(),
        answer: [answer(findings)?].into_iter().chain(full_link(dataset)).collect(),
        sections: vec![table.with_csv(&columns, exact).into()],
        guide: GUIDE.into(),
        ..Topic::default()
    })
}
