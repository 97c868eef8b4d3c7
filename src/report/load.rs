//! Latency under an offered load, and the parts of a mix.

use super::section::Section;
use super::summary::{figure, rounded};
use super::table::Table;
use crate::analysis::capacity::typical;
use crate::analysis::finding::Finding;
use crate::analysis::series::{self, RATE, Series};
use crate::analysis::stats::Summary;
use crate::apps::raw::parts;
use crate::base::units::{connections, grouped, percent};
use crate::results::dataset::{Dataset, Measured, Metric};
use crate::results::sample::COLUMN;
use crate::workload::mix::Mix;
use crate::workload::wire::FULL_LINK;
use crate::workload::{Rate, Warning};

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
        findings.iter().map(|finding| &finding.series).filter(|series| !series.get(RATE).is_empty()).collect();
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
pub fn open_loop(dataset: &Dataset, findings: &[Finding]) -> Option<Section> {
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
    let columns = ["series", "connections", RATE, "offered_mops", "mops", "p50_us", "p99_us", "p999_us", "overloaded"];
    let table = Table::new("open-loop", "Latency under load", &header, curves.iter().zip(&names).map(row));
    let sentences = [answer(findings)?].into_iter().chain(full_link(dataset)).collect();
    Some(Section { sentences, table: table.with_csv(&columns, exact), figure: None })
}

/// For each point with a mix, a row for the whole and one for each part.
pub fn parts(findings: &[Finding]) -> Option<Section> {
    let mut rows = Vec::new();
    let mut exact = Vec::new();
    for finding in findings {
        let Ok(mix) = finding.series.get("mix").parse::<Mix>() else { continue };
        for point in &finding.series.points {
            let mean = |metric| Summary::of(&point.values(metric)).map(|repeats| repeats.mean);
            let whole = [Metric::Mops, Metric::P50, Metric::P99].map(mean);
            let of_parts = parts::COLUMNS.iter().map(|columns| columns.each_ref().map(|column| point.mean(column)));
            let names = mix.parts().iter().map(ToString::to_string);
            for (part, figures) in [("all".to_string(), whole)].into_iter().chain(names.zip(of_parts)) {
                let share = figures[0].zip(whole[0]).map(|(own, all)| own / all);
                let shown = [
                    finding.name.clone(),
                    grouped(point.connections.into()),
                    part.clone(),
                    share.map(percent).unwrap_or_default(),
                ];
                rows.push(shown.into_iter().chain(figures.map(rounded)).collect());
                let cells = [finding.name.clone(), point.connections.to_string(), part, figure(share)];
                exact.push(cells.into_iter().chain(figures.map(figure)).collect());
            }
        }
    }
    let table = Table::new(
        "parts",
        "Parts of the mix",
        &["series", "connections", "part", "share", "Mops", "p50 µs", "p99 µs"],
        rows,
    );
    let columns = ["series", "connections", "part", "share", "mops", "p50_us", "p99_us"];
    (!table.rows.is_empty()).then(|| Section::of_table(table.with_csv(&columns, exact)))
}
