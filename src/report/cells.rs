//! Figures as the cells of tables.

use crate::base::units::{grouped, significant};

/// A figure in a CSV file.
pub fn figure(value: Option<f64>) -> String {
    value.map(|value| significant(value, 7)).unwrap_or_default()
}

/// A figure in a table that people read.
pub fn rounded(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| if value < 1e3 { significant(value, 3) } else { grouped(value.round() as u64) })
}

pub fn count(count: Option<u32>) -> String {
    count.map_or("-".into(), |count| grouped(count.into()))
}
