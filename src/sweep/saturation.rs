//! Whether a curve has load enough to saturate the NIC, and raising the load until it has.

use super::runner::{NOTABLE, Sweep};
use super::{Plan, Residency};
use crate::apps::dispatch;
use crate::base::Result;
use crate::experiment::Choices;
use crate::workload::point::MAX_WINDOW;
use crate::workload::{Chosen, Limit, Point, Warning};

const PROBE: &str = "saturation";
/// Far more requests in flight outgrow the NIC's caches by themselves.
const MOST_CHOSEN_WINDOW: u32 = 1024;

/// What a curve does at its lowest count with full load.
#[derive(Clone, Copy)]
pub struct Saturation {
    pub mops: f64,
    pub is_cpu_bound: bool,
    /// Whether twice the window gives a notably higher rate.
    pub rises: bool,
}

impl Sweep<'_> {
    /// Raises what the experiment leaves open until the NIC limits every curve, or no more is possible.
    /// `plan_with` gives the plan that some choices make.
    pub fn choose_load(&mut self, mut choices: Choices, plan_with: impl Fn(&Choices) -> Plan) -> Result<Choices> {
        'raising: loop {
            let plan = plan_with(&choices);
            for (series, counts) in plan.curves().filter(|(series, _)| series.is_raw() && series.uses_verbs()) {
                let Some(raised) = self.more_load(series, counts, choices)? else { continue };
                let raised_plan = plan_with(&raised);
                let is_open = raised_plan.curves().all(|(other, _)| other != series);
                if is_open && self.measurer.can_hold(&raised_plan)? {
                    choices = raised;
                    continue 'raising;
                }
            }
            return Ok(choices);
        }
    }

    /// The choices that would give a curve more load, if it needs that.
    ///
    /// `batch` is never raised: longer bursts spread a cache miss over several requests, and so move the knee.
    fn more_load(&mut self, series: &Point, counts: &[u32], choices: Choices) -> Result<Option<Choices>> {
        Ok(match self.probe(series, counts)? {
            Some(Saturation { is_cpu_bound: true, .. }) => {
                self.measurer.more_workers(series).map(|workers| Choices { workers: Some(workers), ..choices })
            }
            Some(Saturation { rises: true, .. }) if series.window < MOST_CHOSEN_WINDOW => {
                Some(Choices { window: Some(2 * series.window), ..choices })
            }
            _ => None,
        })
    }

    /// Doubles the window at a low count, on connections of its own. A rise is measured again before it is believed.
    /// An open loop is probed as a closed one.
    /// Gives `None` if the window cannot be doubled, or a sample failed.
    pub(super) fn probe(&mut self, series: &Point, counts: &[u32]) -> Result<Option<Saturation>> {
        let series = &series.in_closed_loop();
        let window = 2 * series.window;
        let doubled = |count| Point { window, resident: Chosen::EXACT, ..series.with_connections(count) };
        if !series.has_window()
            || u64::from(window) > MAX_WINDOW
            || dispatch::validate(&doubled(1), usize::MAX).is_err()
        {
            return Ok(None);
        }
        let is_full_load =
            |&count: &u32| !self.measurer.origin(&doubled(count)).warnings.contains(&Warning::ReducedLoad);
        let count = counts.iter().copied().find(is_full_load).unwrap_or(counts[counts.len() - 1]);
        let pair = [Point { window: series.window, ..doubled(count) }, doubled(count)];
        if !self.measurer.can_hold(&Plan::of(&pair))? {
            return Ok(None);
        }
        let mut saturation = None;
        for (round, order) in [[0, 1], [1, 0]].into_iter().enumerate() {
            for point in order.map(|index| &pair[index]) {
                if self.ledger.control(PROBE, "", point).len() <= round {
                    self.progress.expect(1);
                    let mut sample =
                        self.take(point, |_| Residency { serves: &pair, connections: count, fresh: false })?;
                    sample.control = PROBE.into();
                    self.store(point, round as u32, sample)?;
                }
            }
            saturation = self.saturation_of(&pair);
            if !saturation.is_some_and(|saturation| saturation.rises) {
                break;
            }
        }
        Ok(saturation)
    }

    /// Interference only lowers a sample, so the best of each side counts.
    fn saturation_of(&self, [plain, doubled]: &[Point; 2]) -> Option<Saturation> {
        let best = |point| self.ledger.control(PROBE, "", point).iter().max_by(|a, b| a.mops.total_cmp(&b.mops));
        let (plain, doubled) = best(plain).zip(best(doubled))?;
        Some(Saturation {
            mops: plain.mops,
            is_cpu_bound: plain.limit == Some(Limit::Cpu),
            rises: doubled.mops > plain.mops * (1.0 + NOTABLE),
        })
    }
}
