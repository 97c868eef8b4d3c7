//! All that is known of a dataset before its report is written, and the question that the report answers.

use super::figure::scheme::Wording;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::{BySize, Finding};
use crate::analysis::regression::Tolerance;
use crate::results::dataset::Dataset;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// What do these samples show?
    Report,
    /// Which input is best, and has anything got worse?
    Comparison(&'a Comparison),
}

pub struct Comparison {
    pub tolerance: Tolerance,
    /// Whether the question is the gate's, whose verdict is then the answer.
    pub is_check: bool,
    /// The count to rank at, if the user chose one.
    pub at: Option<u32>,
}

pub struct Reading<'a> {
    pub purpose: Purpose<'a>,
    pub dataset: &'a Dataset,
    pub findings: &'a [Finding<'a>],
    pub families: &'a [BySize<'a>],
    pub explanations: &'a [Explanation],
    pub wording: Wording<'a>,
}
