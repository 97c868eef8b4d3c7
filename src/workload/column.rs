//! What is known about a column of the samples, be it one that every run has or an app's own.

use std::sync::{Mutex, PoisonError};

/// How the repeats of a point are put together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Summing {
    /// summary.csv has their mean.
    Mean,
    /// The report's table of counts has their sum.
    Total,
    /// `compare` lists the values that occur.
    Distinct,
    /// It belongs to its row alone.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Column {
    pub name: &'static str,
    /// Empty for a count, a share or a word.
    pub unit: &'static str,
    pub summing: Summing,
}

impl Column {
    /// A number of events, which adds up over workers and over repeats.
    pub const fn count(name: &'static str) -> Self {
        Self { name, unit: "", summing: Summing::Total }
    }

    /// A column of figures that a user has named. Such columns are few, so each lives as long as the program.
    pub fn of_user(name: &str) -> &'static Self {
        static KNOWN: Mutex<Vec<&'static Column>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().copied().find(|column| column.name == name).unwrap_or_else(|| {
            let column =
                &*Box::leak(Box::new(Self { name: String::from(name).leak(), unit: "", summing: Summing::Mean }));
            known.push(column);
            column
        })
    }
}
