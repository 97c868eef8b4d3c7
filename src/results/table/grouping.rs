//! Finds the columns of another program's table that tell its curves apart, though qpcliff does not know their names.

use std::collections::{BTreeSet, HashMap};

use csv::StringRecord;

use super::sheet::{Sheet, cell};
use crate::base::{Result, pattern};
use crate::results::dataset::all_columns;
use crate::results::field::Field;

/// The columns whose cells name a row's curve; none where the known columns tell all curves apart.
#[derive(Default)]
pub struct Grouping {
    columns: Vec<usize>,
    pub remarks: Vec<String>,
}

impl Grouping {
    /// `axis` is the column of the counts, or else of the sizes.
    pub fn of(sheet: &Sheet, axis: Option<usize>) -> Result<Self> {
        let is_field = |name: &str| Field::of_curve().map(Field::name).any(|field| field == name && field != "rate");
        let counts_repeats = pattern!(
            r"(^|_)(run|trial|rep|repeat|repetition|iter|iteration|round|seed|sample|attempt|try|time|timestamp|date|id|no|note|comment|remark)s?(_|$)|^$"
        );
        let is_unknown = |name: &str| {
            let is_ours = name == "connections" || is_field(name) || all_columns().any(|column| column.name == name);
            !is_ours && !counts_repeats.is_match(name)
        };
        let places =
            |test: &dyn Fn(&str) -> bool| Vec::from_iter((0..sheet.header.len()).filter(|&at| test(&sheet.header[at])));
        let unknown = places(&is_unknown);
        let mut grouping = Self::default();
        if unknown.is_empty() {
            return Ok(grouping);
        }
        let mut rows = Vec::new();
        sheet.each_row(|row, _| {
            rows.extend(cell(row, axis).starts_with(|c: char| c.is_ascii_digit()).then(|| row.clone()));
            Ok(())
        })?;
        let known = places(&is_field);
        for at in unknown {
            let name = &sheet.header[at];
            let point: Vec<usize> = known.iter().chain(&grouping.columns).copied().chain(axis).collect();
            match role(&rows, &point, axis, at) {
                Role::Figure => {}
                Role::Doubtful => grouping.remarks.push(format!(
                    "rows of one point differ in `{name}`, and count as repeats; if it names curves, give --column series={name}"
                )),
                Role::Setting => {
                    grouping.columns.push(at);
                    grouping.remarks.push(format!(
                        "`{name}` tells the rows of a point apart, so it parts the series; if they are repeats, give --column repeat={name}"
                    ));
                }
            }
        }
        if !grouping.columns.is_empty() {
            let is_named_apart =
                |at: usize| Field::names(&Field::ORIGIN[1..]).contains(&sheet.header[at].as_str()) || Some(at) == axis;
            let varies = |&at: &usize| rows.iter().any(|row| cell(row, Some(at)) != cell(&rows[0], Some(at)));
            grouping.columns.splice(..0, known.into_iter().filter(|&at| !is_named_apart(at)).filter(varies));
        }
        Ok(grouping)
    }

    /// Such as `rc-read, msg_size 64`.
    pub fn series(&self, sheet: &Sheet, row: &StringRecord) -> Option<String> {
        let words = |&at: &usize| match cell(row, Some(at)) {
            value if value.starts_with(char::is_alphabetic) => value.into(),
            value => format!("{} {value}", sheet.header[at]),
        };
        (!self.columns.is_empty()).then(|| Vec::from_iter(self.columns.iter().map(words)).join(", "))
    }
}

enum Role {
    /// It was measured, or tells nothing apart.
    Figure,
    Doubtful,
    Setting,
}

/// A setting takes the same few values at each count, and each equally often. A figure does so only by chance.
fn role(rows: &[StringRecord], point: &[usize], axis: Option<usize>, column: usize) -> Role {
    let mut points = HashMap::<Vec<&str>, HashMap<&str, usize>>::new();
    let mut counts = HashMap::<&str, BTreeSet<&str>>::new();
    for row in rows {
        let value = cell(row, Some(column));
        *points.entry(point.iter().map(|&at| cell(row, Some(at))).collect()).or_default().entry(value).or_default() +=
            1;
        counts.entry(value).or_default().insert(cell(row, axis));
    }
    let parted = Vec::from_iter(points.values().filter(|values| values.len() > 1));
    let repeated = points.values().filter(|values| values.values().sum::<usize>() > 1).count();
    let is_words = counts.keys().any(|value| value.starts_with(char::is_alphabetic));
    let recurring = counts.values().filter(|counts| counts.len() > 1).count();
    let is_even = parted.iter().all(|values| BTreeSet::from_iter(values.values()).len() == 1);
    if parted.is_empty() || !is_words && 2 * recurring <= counts.len() {
        Role::Figure
    } else if 2 * parted.len() > repeated && (is_words || is_even && recurring == counts.len()) {
        Role::Setting
    } else {
        Role::Doubtful
    }
}
