//! Where one curve is worse than a baseline, beyond a tolerance and the noise.
//!
//! The noise is learnt from the baseline alone. Were the new figures to count, a large change would pass for its own
//! noise. So the bar for each point is fixed before the new figure is looked at, and a worse figure can never clear it
//! where a milder one does not.

use super::series::Series;
use super::stats::{mean, median, squares, student};
use crate::results::dataset::{Measured, Metric};

/// The chance that noise alone raises an alarm anywhere in one comparison. Each test gets an equal part of it.
const FALSE_ALARMS: f64 = 0.005;
/// The degrees of freedom of a deviation that is taken as known.
const KNOWN: usize = 1000;
/// The median of three or more normal draws scatters about this much more than their mean.
const MEDIAN_PENALTY: f64 = 1.25;
/// A baseline without repeats is at most this many times as noisy as the usual step between its counts.
const MOST_NOISE_IN_STEPS: f64 = 5.0;

/// How sure each test must be, where so many curves are compared.
pub fn confidence<'a>(baselines: impl Iterator<Item = &'a Series<'a>>) -> f64 {
    let tests_of = |curve: &Series| {
        let with = |metric| curve.points.iter().filter(|point| point.has(metric)).count();
        [Metric::Mops, Metric::P99].map(|metric| with(metric) + usize::from(with(metric) > 0)).iter().sum::<usize>()
    };
    1.0 - FALSE_ALARMS / baselines.map(tests_of).sum::<usize>().max(1) as f64
}

pub struct Slowdown {
    /// Not empty.
    pub counts: Vec<u32>,
    /// The figure before and after, at the count where it changed most.
    pub worst: (f64, f64),
}

/// One point of both curves, with the logarithms of its repeats, in ascending order. Lower is worse.
struct Shared {
    count: u32,
    old: Vec<f64>,
    new: Vec<f64>,
}

fn sign(metric: Metric) -> f64 {
    if metric == Metric::P99 { -1.0 } else { 1.0 }
}

fn merits(point: &Measured, metric: Metric) -> Vec<f64> {
    let mut merits = Vec::from_iter(point.undisturbed(metric).iter().map(|value| sign(metric) * value.max(1e-12).ln()));
    merits.sort_by(f64::total_cmp);
    merits
}

impl Shared {
    /// The figure before and after. One pause of a worker multiplies a p99, so the new one is taken from the better
    /// repeats: the best of up to three, and the second best of up to six.
    fn levels(&self, metric: Metric) -> (f64, f64) {
        let middle = |merits| median(merits).unwrap_or_default();
        let last = self.new.len() - 1;
        (middle(&self.old), if metric == Metric::P99 { self.new[last - last / 3] } else { middle(&self.new) })
    }

    /// The standard error of the change, for samples with a deviation of 1.
    fn spread(&self) -> f64 {
        let of = |repeats: usize| if repeats > 2 { MEDIAN_PENALTY } else { 1.0 } / (repeats as f64).sqrt();
        of(self.old.len()).hypot(of(self.new.len()))
    }
}

/// The change that noise may make in one sample, at a confidence.
fn reach_of_noise(shared: &[Shared], metric: Metric, confidence: f64) -> f64 {
    let usual = if metric == Metric::P99 { 0.25 } else { 0.03 };
    let repeated = Vec::from_iter(shared.iter().map(|point| &point.old).filter(|old| old.len() > 1));
    if repeated.is_empty() {
        let steps = Vec::from_iter(shared.windows(2).map(|pair| (pair[0].old[0] - pair[1].old[0]).abs()));
        let most = median(&steps).map_or(usual, |step| MOST_NOISE_IN_STEPS * step);
        return student(confidence, KNOWN) * most.min(usual);
    }
    let variances = Vec::from_iter(repeated.iter().map(|old| squares(old) / (old.len() - 1) as f64));
    // One wild repeat of the throughput must not blind the gate at every count.
    let most = if metric == Metric::P99 { f64::MAX } else { 16.0 * median(&variances).unwrap_or_default() };
    let deviation = mean(&Vec::from_iter(variances.iter().map(|variance| variance.min(most)))).sqrt();
    let freedom = repeated.iter().map(|old| old.len() - 1).sum();
    // Two or three samples say so little of the noise that Student's bound on it would pass anything.
    (student(confidence, freedom) * deviation).min(student(confidence, KNOWN) * usual.max(2.0 * deviation))
}

impl Slowdown {
    /// `least_share` is the share of the old throughput, or of the inverse of the old p99, that is still good enough.
    /// Each count is tested, and so is the curve as a whole.
    pub fn of(old: &Series, new: &Series, metric: Metric, least_share: f64, confidence: f64) -> Option<Self> {
        let share = |old: &&Measured| {
            let new = new.at(old.connections).filter(|new| old.has(metric) && new.has(metric))?;
            Some(Shared { count: old.connections, old: merits(old, metric), new: merits(new, metric) })
        };
        let shared = Vec::from_iter(old.points.iter().filter_map(share));
        let reach = reach_of_noise(&shared, metric, confidence);
        let loss = |point: &Shared| point.levels(metric).0 - point.levels(metric).1;
        let is_worse = |loss: f64, spread: f64| loss > (reach * spread).max(1e-9 - least_share.ln());

        let spread_of_mean =
            shared.iter().map(|point| point.spread().powi(2)).sum::<f64>().sqrt() / shared.len() as f64;
        let is_all_worse = is_worse(mean(&Vec::from_iter(shared.iter().map(loss))), spread_of_mean);
        let stands_out = |point: &&Shared| is_worse(loss(point), if is_all_worse { 0.0 } else { point.spread() });
        let worse = Vec::from_iter(shared.iter().filter(stands_out));
        let (before, after) = worse.iter().max_by(|a, b| loss(a).total_cmp(&loss(b)))?.levels(metric);
        let figure = |merit: f64| (sign(metric) * merit).exp();
        Some(Self { counts: worse.iter().map(|point| point.count).collect(), worst: (figure(before), figure(after)) })
    }
}
