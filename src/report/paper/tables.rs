//! The tables of a figure file.

use super::file::TableKind;
use super::renaming::Renaming;
use crate::analysis::finding::{Finding, findings};
use crate::analysis::gain::MeasuredGain;
use crate::analysis::ranking::Ranking;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::set_up::SetUps;
use crate::base::units::{percent, significant};
use crate::base::{Error, Result};
use crate::report::figure::scheme::{SET_UP, Wording};
use crate::report::summary::{self, CLIFF_COLUMNS};
use crate::report::table::Table;
use crate::report::topics::{gains, ranking};
use crate::results::dataset::Dataset;
use crate::results::field::Field;
use crate::results::sample::Source;

/// The table, and the notes that say whose figures it holds.
pub fn table(dataset: &Dataset, kind: TableKind, renaming: &mut Renaming) -> Result<(Table, Vec<String>)> {
    let findings = findings(dataset);
    let set_ups = SetUps::of(dataset);
    let wording = Wording { set_ups: &set_ups };
    let (mut table, lacking) = match kind {
        TableKind::Knees => (knees(&findings, wording), "no row has both a connection count and a rate"),
        TableKind::Ranking => {
            (ranking::table(&Ranking::all(&findings, &set_ups, None)), "no two inputs share a workload")
        }
        TableKind::Gains => (gains::table(&MeasuredGain::all(dataset)), "no input's experiment has a [[gain]]"),
    };
    if table.rows.is_empty() {
        return Err(
            Error::input(format!("the table would be empty, since {lacking}")).help("check `inputs`, `where` and `of`")
        );
    }
    table.rows.iter_mut().flatten().for_each(|cell| renaming.rename(cell, &[]));
    let note = |curve: &[_]| {
        let series = Series { dataset, points: vec![&curve[0]] };
        let mut name = wording.of(&series, &[SET_UP]);
        renaming.rename(&mut name, &[]);
        match series.source()? {
            Source::Published => Some((format!("published by {}", series.published()?.cited_as), name)),
            Source::Software => Some(("from a software device, not a real NIC".into(), name)),
            Source::Model => Some(("from a model, not a real NIC".into(), name)),
            _ => None,
        }
    };
    let mut origins: Vec<(String, String)> = dataset.curves().filter_map(note).collect();
    origins.sort();
    origins.dedup();
    let sentence = |alike: &[(String, String)]| match alike.len() == set_ups.names.len() {
        true => format!("All figures are {}.", alike[0].0),
        false => {
            format!("{}: {}.", alike.iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", "), alike[0].0)
        }
    };
    Ok((table, origins.chunk_by(|a, b| a.0 == b.0).map(sentence).collect()))
}

/// A row for each curve, with a column for each thing that tells them apart.
fn knees(findings: &[Finding], wording: Wording) -> Table {
    let curves: Vec<Series> = findings.iter().map(|finding| finding.series.clone()).collect();
    let mut facets = wording.facets(&curves, CONNECTIONS);
    facets.retain(|&facet| facet != SET_UP);
    facets.insert(0, SET_UP);
    let start = |finding: &Finding, is_exact: bool| -> Vec<String> {
        let value = |&facet: &Field| match facet {
            SET_UP => wording.of(&finding.series, &[SET_UP]),
            _ if is_exact => finding.series.get(facet).into(),
            _ => series::shown(facet, finding.series.get(facet)),
        };
        facets.iter().map(value).collect()
    };
    let shown = |finding: &Finding| {
        let cliff = &finding.cliff;
        let figures = [
            significant(cliff.peak_mops, 3),
            summary::knee(finding),
            summary::edge(finding),
            percent(cliff.drop),
            finding.qualified_shape(),
        ];
        start(finding, false).into_iter().chain(figures).collect()
    };
    let exact = |finding: &Finding| start(finding, true).into_iter().chain(summary::cliff_cells(finding)).collect();
    let header = [&Field::names(&facets)[..], &["peak (Mops)", "knee", "interval", "drop", "shape"]].concat();
    Table::new("", "", &header, findings.iter().map(shown))
        .with_csv(&[&Field::names(&facets)[..], &CLIFF_COLUMNS].concat(), findings.iter().map(exact))
}
