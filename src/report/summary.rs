//! The tables: a row a point, a row a series, and the knee by size.

use super::cells::{count, figure, rounded};
use super::table::{self, Table};
use crate::analysis::attribution::Culprit;
use crate::analysis::capacity::typical;
use crate::analysis::finding::{BySize, Finding, listed};
use crate::analysis::stats::Summary;
use crate::base::units::{percent, significant};
use crate::results::dataset::{Dataset, Measured, Metric};
use crate::results::field::Field;
use crate::workload::{Summing, warning};

/// summary.csv: each point's means, and the 95% interval of its throughput.
pub fn csv(dataset: &Dataset) -> Vec<u8> {
    let known = |&(at, field): &(usize, Field)| match field {
        Field::INPUT => dataset.inputs.len() > 1,
        _ => dataset.settings.iter().any(|setting| !dataset.text(setting[at]).is_empty()),
    };
    let (positions, fields): (Vec<usize>, Vec<Field>) = Field::of_curve().enumerate().filter(known).unzip();
    let mut header = Field::names(&fields);
    header.extend(["connections", "repeats", "failed", "mops", "mops_low", "mops_high", "mops_min", "mops_max"]);
    let others = &Metric::ALL[1..];
    header.extend(others.iter().map(|metric| metric.word()).chain(["warnings"]));
    let averaged = dataset.summed(Summing::Mean);
    header.extend(averaged.iter().map(|column| column.name));
    let rows = dataset.points.iter().map(|point| {
        let setting = &dataset.settings[point.setting];
        let mut row: Vec<String> = positions.iter().map(|&at| dataset.text(setting[at]).into()).collect();
        row.push(dataset.value(point, Field::CONNECTIONS));
        row.extend([point.samples.len(), point.failures.len()].map(|n| n.to_string()));
        let mops = Summary::of(&point.values(Metric::Mops));
        let (low, high) = mops.and_then(|mops| mops.interval()).unzip();
        row.extend([mops.map(|m| m.mean), low, high, mops.map(|m| m.min), mops.map(|m| m.max)].map(figure));
        row.extend(others.iter().map(|&metric| figure(Summary::of(&point.values(metric)).map(|m| m.mean))));
        row.push(warning::join(&point.warnings.iter().copied().collect()));
        row.extend(averaged.iter().map(|column| figure(point.mean(column))));
        row
    });
    table::csv(&header, rows)
}

/// Each point's means. An imported file may hold a single figure, which no plot or cliff would show.
pub fn points(dataset: &Dataset) -> Table {
    let has = |&metric: &Metric| dataset.points.iter().any(|point| point.has(metric));
    let metrics: Vec<Metric> = Metric::ALL.iter().copied().filter(has).collect();
    let keys = [Field::LABEL, Field::VERB, Field::TRANSPORT, Field::CONNECTIONS, Field::SIZE];
    let row = |point: &Measured| {
        let means = metrics.iter().map(|&metric| figure(Summary::of(&point.values(metric)).map(|own| own.mean)));
        keys.iter().map(|&key| dataset.value(point, key)).chain(means).collect()
    };
    let header: Vec<&str> =
        keys.map(Field::name).into_iter().chain(metrics.iter().map(|metric| metric.word())).collect();
    Table::new("points", "Points", &header, dataset.points.iter().map(row))
}

/// The knee, with `≤` if it is only an upper bound.
pub fn knee(finding: &Finding) -> String {
    format!("{}{}", if finding.knee_is_upper_bound() { "≤ " } else { "" }, count(finding.cliff.knee))
}

/// The counts between which a fall starts.
pub fn edge(finding: &Finding) -> String {
    finding.cliff.edge().map_or("-".into(), |(low, high)| format!("{} to {}", count(Some(low)), count(Some(high))))
}

/// The payload that the peak carries, if the size of a message is known.
fn peak_gbps(finding: &Finding) -> Option<f64> {
    let point = finding.series.points[0];
    Some(finding.cliff.peak_mops * typical(point, Metric::Gbps)? / typical(point, Metric::Mops)?)
        .filter(|gbps| gbps.is_finite())
}

/// A row for each curve.
pub fn cliffs(findings: &[&Finding]) -> Table {
    let row = |finding: &&Finding| {
        let cliff = &finding.cliff;
        vec![
            finding.name.clone(),
            finding.series.origin(),
            significant(cliff.peak_mops, 3),
            rounded(peak_gbps(finding)),
            knee(finding),
            edge(finding),
            percent(cliff.drop),
            finding.qualified_shape(),
            finding.attribution.culprit.map_or("-", Culprit::word).into(),
            listed(&finding.warnings()),
        ]
    };
    let header = ["series", "source", "peak Mops", "Gb/s", "knee", "interval", "drop", "shape", "whose", "warnings"];
    let exact = findings.iter().map(|finding| [finding.name.clone()].into_iter().chain(cliff_cells(finding)).collect());
    let table = Table::new("cliffs", "Cliffs", &header, findings.iter().map(row)).without_empty_columns();
    table.with_csv(&[&["series"][..], &CLIFF_COLUMNS].concat(), exact)
}

pub const CLIFF_COLUMNS: [&str; 13] = [
    "source",
    "nic",
    "path",
    "peak_mops",
    "knee",
    "next",
    "knee_low",
    "knee_high",
    "drop",
    "shape",
    "warnings",
    "attributed_to",
    "knee_is_upper_bound",
];

pub fn cliff_cells(finding: &Finding) -> impl Iterator<Item = String> {
    let cliff = &finding.cliff;
    let (low, high) = cliff.knee_interval.unzip();
    let origin = [Field::SOURCE, Field::NIC, Field::PATH].map(|field| finding.series.get(field).to_string());
    let counts = [cliff.knee, cliff.next, low, high].map(|count| count.map(|n| n.to_string()).unwrap_or_default());
    let culprit = finding.attribution.culprit.map_or("", Culprit::word).into();
    let verdict = [format!("{:.3}", cliff.drop), finding.qualified_shape(), listed(&finding.warnings()), culprit];
    origin
        .into_iter()
        .chain([significant(cliff.peak_mops, 4)])
        .chain(counts)
        .chain(verdict)
        .chain([finding.knee_is_upper_bound().to_string()])
}

pub fn knees_by_size(families: &[BySize]) -> Table {
    let rows = families.iter().flat_map(|family| {
        family.sizes.iter().map(|(size, finding)| {
            [family.name.clone(), size.to_string()].into_iter().chain(cliff_cells(finding)).collect()
        })
    });
    let header = [&["series", "size"][..], &CLIFF_COLUMNS].concat();
    Table::new("knee-by-size", "Knee by message size", &header, rows)
}
