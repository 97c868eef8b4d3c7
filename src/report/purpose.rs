//! Which question a report answers.

use crate::analysis::regression::Tolerance;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// What do these samples show?
    Report,
    /// Which input is best, and has anything got worse?
    Comparison(&'a Tolerance),
}
