//! What the apps counted.

use super::section::Section;
use super::table::Table;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::apps::dispatch;
use crate::base::units::grouped;
use crate::results::dataset::Dataset;
use crate::workload::{Column, Summing};

/// Its sentences are the apps' own headlines.
pub fn section(dataset: &Dataset) -> Option<Section> {
    let columns = dataset.summed(Summing::Total);
    let counted = dataset.points.iter().filter(|point| columns.iter().any(|column| point.sum(column).is_some()));
    let points: Vec<Series> = counted.map(|point| Series { dataset, points: vec![point] }).collect();
    let total = |one: &Series, column: &Column, shown: fn(u64) -> String| {
        one.points[0].sum(column).map(|sum| shown(sum.total as u64))
    };
    let headline = |one: &Series| {
        let headline = dispatch::app_named(one.get("app"))?.headline.as_ref()?;
        Some(format!(
            "{}: {}",
            one.describe(headline.subject),
            (headline.words)(&|column| total(one, column, grouped))?
        ))
    };
    let names = series::names(&points, CONNECTIONS);
    let rows = |shown: fn(u64) -> String| {
        let row = |(one, name): (&Series, &String)| {
            let cells = columns.iter().map(|column| total(one, column, shown).unwrap_or_default());
            [name.clone(), shown(one.points[0].connections.into())].into_iter().chain(cells).collect()
        };
        points.iter().zip(&names).map(row).collect::<Vec<_>>()
    };
    let header: Vec<&str> =
        ["series", CONNECTIONS].into_iter().chain(columns.iter().map(|column| column.name)).collect();
    let table = Table::new("counts", "Counts, over all repeats and their warm-ups", &header, rows(grouped));
    let table = table.with_csv(&header, rows(|count| count.to_string()));
    (!points.is_empty()).then(|| Section {
        sentences: points.iter().filter_map(headline).collect(),
        table,
        figure: None,
    })
}
