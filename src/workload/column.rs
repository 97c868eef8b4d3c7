//! What is known about a column of the samples, be it one that every run has or an app's own.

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
}
