//! Which point is measured next: probes, passes and bisection, and what a resumed run still lacks.

mod ledger;
pub mod plan;
mod progress;
pub mod resume;
mod runner;

pub use ledger::Ledger;
pub use plan::{Plan, Residency};
pub use runner::Sweep;

use crate::base::Result;
use crate::results::row::Row;
use crate::workload::Point;

/// Whatever can measure a point.
pub trait Measure {
    /// Where a point's figures come from. A failed row says so too.
    fn origin(&self, point: &Point) -> Row;

    /// Fills in what was got and the outcome of one sample, on the given set of connections.
    /// [`crate::base::Kind::Exhausted`] tells how many connections would fit.
    fn measure(&mut self, point: &Point, residency: Residency, row: &mut Row) -> Result<()>;

    /// Replaces lost agents, if that is allowed, and says whether it did.
    fn recover(&mut self) -> Result<bool>;
}

#[cfg(test)]
mod tests;
