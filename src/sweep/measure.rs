//! What a sweep needs of whatever measures its points: real hosts, or a model.

use std::rc::Rc;
use std::time::Duration;

use super::progress::Progress;
use super::{Plan, Residency};
use crate::base::Result;
use crate::results::record::TestbedRecord;
use crate::results::sample::Sample;
use crate::workload::Point;

pub trait Measure {
    /// What `run.json` keeps of the hosts.
    fn hosts(&self, points: &[Point]) -> TestbedRecord;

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

    /// Whether samples take no time, as with a model.
    fn is_instant(&self) -> bool {
        false
    }

    /// Where the sweep shows how far it is. Hosts add their set-ups to it.
    fn progress(&self) -> Rc<Progress> {
        Progress::new(Duration::ZERO).into()
    }

    /// Where a point's figures come from. A failed sample says so too.
    fn origin(&self, point: &Point) -> Sample;

    /// Fills in what was got and the outcome of one sample, on the given set of connections.
    /// [`crate::base::Kind::Exhausted`] tells how many connections would fit.
    fn measure(&mut self, point: &Point, residency: Residency, sample: &mut Sample) -> Result<()>;

    /// Replaces lost agents, if that is allowed, and says whether it did.
    fn recover(&mut self) -> Result<bool> {
        Ok(false)
    }
}
