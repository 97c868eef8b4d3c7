//! Which point is measured next: probes, passes and bisection, and what a resumed run still lacks.

pub mod controls;
mod ledger;
pub mod plan;
mod progress;
pub mod resume;
mod runner;
mod saturation;

pub use ledger::Ledger;
pub use plan::{Plan, Residency};
pub use runner::Sweep;

use serde_json::Value;

use crate::base::Result;
use crate::results::row::Row;
use crate::workload::Point;

/// Whatever can measure a point.
pub trait Measure {
    /// What `run.json` keeps of the hosts.
    fn hosts(&self, points: &[Point]) -> Value;

    /// Refuses a plan that cannot be measured, or with `skip` cuts it down to what can.
    fn admit(&mut self, plan: Plan, _skip: bool) -> Result<Plan> {
        Ok(plan)
    }

    /// Whether all of a plan could be measured.
    fn can_hold(&mut self, _plan: &Plan) -> Result<bool> {
        Ok(true)
    }

    /// A larger number of workers than a point has, if the hosts have the cores.
    fn more_workers(&self, _point: &Point) -> Option<u32> {
        None
    }

    /// A device whose provider cannot tune its queues, if there is one.
    fn without_tuning(&self) -> Option<String> {
        None
    }

    /// Whether samples take no time, so that there is no progress to show.
    fn is_instant(&self) -> bool {
        false
    }

    /// Where a point's figures come from. A failed row says so too.
    fn origin(&self, point: &Point) -> Row;

    /// Fills in what was got and the outcome of one sample, on the given set of connections.
    /// [`crate::base::Kind::Exhausted`] tells how many connections would fit.
    fn measure(&mut self, point: &Point, residency: Residency, row: &mut Row) -> Result<()>;

    /// Replaces lost agents, if that is allowed, and says whether it did.
    fn recover(&mut self) -> Result<bool> {
        Ok(false)
    }
}

#[cfg(test)]
mod tests;
