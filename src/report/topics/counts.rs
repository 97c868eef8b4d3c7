//! What the apps counted.

use super::topic::Topic;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::base::units::grouped;
use crate::report::figure::palette::Palette;
use crate::report::reading::Reading;
use crate::report::table::Table;
use crate::workload::{Column, Summing};

pub fn tell(reading: &Reading, _palette: &mut Palette) -> Option<Topic> {
    let dataset = reading.dataset;
    let columns = dataset.summed(Summing::Total);
    let counted = dataset.points.iter().filter(|point| columns.iter().any(|column| point.total(column).is_some()));
    let points: Vec<Series> = counted.map(|point| Series { dataset, points: vec![point] }).collect();
    let total = |one: &Series, column: &Column, shown: fn(u64) -> String| {
        one.points[0].total(column).map(|total| shown(total as u64))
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
        ["series", "connections"].into_iter().chain(columns.iter().map(|column| column.name)).collect();
    let table = Table::new("counts", "Counts, over all repeats and their warm-ups", &header, rows(grouped));
    let table = table.with_csv(&header, rows(|count| count.to_string()));
    (!points.is_empty()).then(|| Topic { sections: vec![table.into()], ..Topic::default() })
}
