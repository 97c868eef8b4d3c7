//! A curve's throughput at any count that it spans, and two curves side by side at equal counts.

use super::levels;
use super::series::Series;
use super::stats::Ranged;
use crate::results::dataset::{Measured, Metric};

/// Rates that differ by less than this share are the same for any purpose.
const SAME_RATE: f64 = 0.02;

/// The levels at full load, by ascending count. There is at least one.
pub struct Throughput(Vec<(u32, Ranged)>);

impl Throughput {
    /// The series has a sample.
    pub fn of(series: &Series) -> Self {
        let repeats = |point: &&Measured| (point.connections, point.undisturbed(Metric::Mops));
        let (levels, freedom) = levels::estimate(&Vec::from_iter(series.at_full_load().iter().map(repeats)));
        let ranged =
            |level: &levels::Level| Ranged { value: level.mops, interval: (freedom > 0).then_some(level.range) };
        Self(levels.iter().map(|level| (level.count, ranged(level))).collect())
    }

    fn counts(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|(count, _)| *count)
    }

    pub fn largest_count(&self) -> u32 {
        self.0[self.0.len() - 1].0
    }

    fn has(&self, count: u32) -> bool {
        self.0.binary_search_by_key(&count, |(count, _)| *count).is_ok()
    }

    /// Between two counts it follows the line of the plot, whose x axis is logarithmic.
    pub fn at(&self, count: u32) -> Option<Ranged> {
        let next = self.0.partition_point(|(measured, _)| *measured < count);
        let &(later_count, later) = self.0.get(next)?;
        if later_count == count {
            return Some(later);
        }
        let (earlier_count, earlier) = self.0[next.checked_sub(1)?];
        let steps = |count: u32| (f64::from(count) / f64::from(earlier_count)).ln();
        let between = |earlier: f64, later: f64| earlier + (later - earlier) * steps(count) / steps(later_count);
        let interval = earlier.interval.zip(later.interval).map(|(a, b)| (between(a.0, b.0), between(a.1, b.1)));
        Some(Ranged { value: between(earlier.value, later.value), interval })
    }
}

/// One curve's throughput over another's, at each count that they share.
pub struct Match(Vec<(u32, Ranged)>);

/// Whether a ratio is other than 1, beyond the noise.
pub fn is_telling(ratio: Ranged) -> bool {
    (ratio.value - 1.0).abs() >= SAME_RATE && ratio.is_within_noise() != Some(true)
}

impl Match {
    /// With `only`, at that count alone. Curves that were measured at different counts are read between theirs.
    pub fn of(one: &Throughput, other: &Throughput, only: Option<u32>) -> Self {
        let mut counts = only.map_or_else(|| one.counts().filter(|&count| other.has(count)).collect(), |at| vec![at]);
        if only.is_none() && counts.len() < 2 {
            counts = std::collections::BTreeSet::from_iter(one.counts().chain(other.counts())).into_iter().collect();
        }
        let ratio = |count| Some((count, one.at(count)?.over(other.at(count)?)));
        Self(counts.into_iter().filter_map(ratio).filter(|(_, ratio)| !ratio.value.is_nan()).collect())
    }

    pub fn largest(&self) -> Option<(u32, Ranged)> {
        self.0.last().copied()
    }

    /// The largest count at which the curves can be told apart.
    pub fn deciding(&self) -> Option<(u32, Ranged)> {
        self.0.iter().copied().rfind(|(_, ratio)| is_telling(*ratio))
    }

    /// Whether the first ranks above the second. Where no count tells, their means do.
    pub fn is_won(&self) -> bool {
        let on_average = || self.0.iter().map(|(_, ratio)| ratio.value.ln()).sum::<f64>() > 0.0;
        self.deciding().map_or_else(on_average, |(_, ratio)| ratio.value > 1.0)
    }

    /// The last count at which the first is the slower, and the next at which it is the faster.
    pub fn crossover(&self) -> Option<(u32, u32)> {
        let telling = Vec::from_iter(self.0.iter().filter(|(_, ratio)| is_telling(*ratio)));
        let behind = telling.iter().rposition(|(_, ratio)| ratio.value < 1.0)?;
        Some((telling[behind].0, telling.get(behind + 1)?.0))
    }
}
