//! What a curve is given after its passes: new counts beside its knee, and further samples where the doubt is.

use super::ledger::{StoredSample, undisturbed};
use super::plan::{Stage, bisection_steps};
use super::runner::{NOTABLE, Sweep};
use crate::analysis::cliff::{Cliff, HiddenCliff};
use crate::base::Result;
use crate::workload::{Limit, Method, Point, Warning};

/// Enough to reach any `precision`, and an end to a knee that noise keeps moving.
const MOST_NEW_COUNTS: usize = 12;
/// A knee that is the host's is narrowed down only to this share, which is enough to tell that it is.
const HOSTS_PRECISION: f64 = 0.25;
/// A count takes at most so many further samples, so that no single one uses up the budget.
const MOST_FURTHER_SAMPLES: usize = 8;

enum Step {
    Repeat(u32),
    /// Measures a new count, once an old one has shown whether the hosts have drifted since the passes.
    Add(u32),
}

/// What a curve has so far.
struct Curve<'a> {
    method: &'a Method,
    /// The experiment's own counts.
    planned: &'a [u32],
    /// The smallest count that has the full load, which need not be among them.
    first_full_load: u32,
    /// Those at full load, unless they are too few.
    levels: Vec<(u32, Vec<StoredSample>)>,
}

impl Curve<'_> {
    fn largest(&self) -> u32 {
        self.planned[self.planned.len() - 1]
    }

    fn counts(&self) -> impl Iterator<Item = u32> {
        self.levels.iter().map(|(count, _)| *count).filter(|&count| count <= self.largest())
    }

    fn new_counts(&self) -> Vec<u32> {
        self.counts().filter(|count| self.planned.binary_search(count).is_err()).collect()
    }

    fn cliff(&self) -> Option<Cliff> {
        let level = |(count, samples): &(u32, Vec<StoredSample>)| match undisturbed(samples) {
            mops if mops.is_empty() => (*count, samples.iter().map(|sample| sample.mops).collect()),
            mops => (*count, mops),
        };
        Cliff::of(&self.levels.iter().map(level).collect::<Vec<_>>())
    }

    fn has_budget(&self) -> bool {
        let further = |(_, samples): &(u32, Vec<_>)| samples.len().saturating_sub(self.method.repeats as usize);
        self.levels.iter().map(further).sum::<usize>() < self.method.budget as usize
    }

    /// Repeats the least measured of the counts that need it, given each with its number of undisturbed samples.
    fn repeat(&self, needs_more: impl Fn(u32, usize) -> bool) -> Option<Step> {
        let most = self.method.repeats as usize + MOST_FURTHER_SAMPLES;
        let open = self.levels.iter().filter(|(count, samples)| *count <= self.largest() && samples.len() < most);
        let needy = open.filter(|(count, samples)| needs_more(*count, undisturbed(samples).len()));
        let (count, _) = needy.min_by_key(|(_, samples)| samples.len())?;
        self.has_budget().then_some(Step::Repeat(*count))
    }

    /// Adds the count in the middle of a gap that is wider than a share of its start.
    fn halve(&self, (low, high): (u32, u32), share: f64) -> Option<Step> {
        let may_add = self.method.refine && high <= self.largest() && self.new_counts().len() < MOST_NEW_COUNTS;
        let middle = (f64::from(low) * f64::from(high)).sqrt().round() as u32;
        (may_add && is_wider((low, high), share)).then(|| Step::Add(middle.clamp(low + 1, high - 1)))
    }

    /// A count that lies just at 90% of the peak stays in doubt however often it is measured. The interval then
    /// narrows only through new counts on either side of it.
    fn narrow_interval(&self, cliff: &Cliff) -> Option<Step> {
        let precision = self.method.precision;
        let is_doubtful = |count| cliff.doubtful_counts.contains(&count);
        let Some((low, high)) = cliff.knee_interval else { return self.repeat(|count, _| is_doubtful(count)) };
        if !is_wider((low, high), precision) || !self.has_budget() {
            return None;
        }
        let within: Vec<u32> = self.counts().filter(|count| (low..=high).contains(count)).collect();
        let width = |(low, high): &(u32, u32)| f64::from(*high) / f64::from(*low);
        let widest = within.windows(2).map(|pair| (pair[0], pair[1])).max_by(|a, b| width(a).total_cmp(&width(b)));
        self.repeat(|count, undisturbed| is_doubtful(count) && undisturbed < 2 * self.method.repeats as usize)
            .or_else(|| self.halve(widest?, precision / 2.0))
            .or_else(|| self.repeat(|count, _| is_doubtful(count)))
    }

    /// The new counts that the gap after the knee still needs.
    fn steps_left(&self, cliff: &Cliff) -> f64 {
        cliff.knee.zip(cliff.next).map_or(0.0, |gap| bisection_steps(self.method, gap))
    }

    /// A curve that falls from its first count on may have its peak at fewer connections, still at full load.
    fn start_earlier(&self, cliff: &Cliff) -> Option<Step> {
        let has_room = self.first_full_load < cliff.span.0
            && is_wider((self.first_full_load, cliff.span.0), self.method.precision);
        (self.method.refine && cliff.starts_late && has_room).then_some(Step::Add(self.first_full_load))
    }

    fn is_cpu_bound(&self, count: u32) -> bool {
        let samples = self.levels.iter().filter(|(own, _)| *own == count).flat_map(|(_, samples)| samples);
        2 * samples.clone().filter(|sample| sample.limit == Some(Limit::Cpu)).count() > samples.count()
    }

    fn narrow_knee(&self, cliff: &Cliff) -> Option<Step> {
        match cliff.knee.zip(cliff.next) {
            Some(gap) if self.is_cpu_bound(gap.1) => self.halve(gap, HOSTS_PRECISION.max(self.method.precision)),
            gap => gap.and_then(|gap| self.halve(gap, self.method.precision)).or_else(|| self.narrow_interval(cliff)),
        }
    }

    /// Repeats the counts at both ends of the steepest doubling, while noise hides whether that is a cliff.
    fn settle_shape(&self, cliff: &Cliff) -> Option<Step> {
        let steepest = cliff.steepest.filter(|_| cliff.hidden_cliff == Some(HiddenCliff::InTheNoise))?;
        let nearest = |end: u32| self.counts().min_by_key(|count| count.abs_diff(end));
        self.repeat(|count, _| [steepest.from, steepest.to].map(nearest).contains(&Some(count)))
    }

    fn next_step(&self, cliff: &Cliff) -> Option<Step> {
        // A count with no undisturbed sample would lead the bisection astray.
        self.repeat(|_, undisturbed| undisturbed == 0)
            .or_else(|| self.start_earlier(cliff))
            .or_else(|| self.narrow_knee(cliff))
            .or_else(|| self.settle_shape(cliff))
            .or_else(|| self.repeat(|_, undisturbed| undisturbed < self.method.repeats as usize))
    }
}

/// Whether a gap has room for a count, and is wider than a share of its start.
fn is_wider((low, high): (u32, u32), share: f64) -> bool {
    high - low > 1 && f64::from(high) > f64::from(low) * (1.0 + share)
}

impl<'a> Sweep<'a> {
    fn curve<'c>(&self, series: &Point, planned: &'c [u32]) -> Curve<'c>
    where
        'a: 'c,
    {
        let mut levels = self.ledger.levels(series);
        let mut first_full_load = planned[0];
        let first_full = levels.partition_point(|(_, samples)| !samples[0].has_full_load);
        if first_full > 0 && first_full + 1 < levels.len() {
            let between = Vec::from_iter(levels[first_full - 1].0..=levels[first_full].0);
            let reduced = between.partition_point(|&count| !self.has_full_load(&series.with_connections(count)));
            first_full_load = between[reduced.min(between.len() - 1)];
            levels.drain(..first_full);
        }
        Curve { method: self.method, planned, first_full_load, levels }
    }

    /// Each step follows from the stored samples alone, so a resumed run goes on where it stopped.
    pub(super) fn refine(&mut self, stage: &Stage, series: &Point, planned: &[u32]) -> Result<()> {
        let method = self.method;
        for count in self.curve(series, planned).new_counts().into_iter().filter(|_| method.refine) {
            self.complete(stage, &series.with_connections(count), None)?;
        }
        loop {
            let curve = self.curve(series, planned);
            let Some(cliff) = curve.cliff() else { return Ok(()) };
            let has_worked = match curve.next_step(&cliff).map(|step| (step, self.ledger.drift(series, method.repeats)))
            {
                Some((Step::Repeat(count), _)) => self.repeat(stage, &series.with_connections(count))?.is_some(),
                Some((Step::Add(_), None)) => self.repeat(stage, &series.with_connections(cliff.peak_at))?.is_some(),
                Some((Step::Add(count), Some(drift))) => {
                    self.reserve_steps(series, (curve.steps_left(&cliff) - 1.0).max(0.0));
                    let warning = ((drift - 1.0).abs() > NOTABLE).then_some(Warning::Unsteady);
                    self.complete(stage, &series.with_connections(count), warning)?
                }
                None => return Ok(()),
            };
            if !has_worked {
                return Ok(());
            }
        }
    }

    /// Counts the bisection that a curve's samples so far call for into the time left.
    pub(super) fn estimate_bisection(&self, series: &Point, planned: &[u32]) {
        if !self.method.refine {
            return;
        }
        let curve = self.curve(series, planned);
        self.reserve_steps(series, curve.cliff().map_or(0.0, |cliff| curve.steps_left(&cliff)));
    }

    /// A step is the repeats of a new count, and one sample of the peak.
    pub(super) fn reserve_steps(&self, series: &Point, steps: f64) {
        let samples = steps * f64::from(self.method.repeats + 1);
        self.progress.estimate.borrow_mut().reserve(series.series_identity(), samples);
    }

    /// Takes one sample of a point beyond its repeats.
    fn repeat(&mut self, stage: &Stage, point: &Point) -> Result<Option<StoredSample>> {
        self.progress.expect(1);
        self.sample(stage, point, self.ledger.next_repeat(point).max(self.method.repeats), None)
    }

    /// Measures the repeats that a point lacks, and says whether it has them all now.
    fn complete(&mut self, stage: &Stage, point: &Point, warning: Option<Warning>) -> Result<bool> {
        let missing = self.missing(point);
        self.progress.expect(missing.len());
        for repeat in missing {
            self.sample(stage, point, repeat, warning)?;
        }
        Ok(self.missing(point).is_empty())
    }
}
