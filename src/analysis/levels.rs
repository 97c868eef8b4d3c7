//! The throughput at each connection count and its error, with stray repeats set aside.
//!
//! Noise is taken to be a share of the throughput, so a few repeats a count add up to a good estimate of it.

use super::stats::{mean, median, squares};

/// A repeat is a stray when it is this many deviations from its count's median, and more than `LEAST_STRAY` of it.
const STRAY_DEVIATIONS: f64 = 4.0;
const LEAST_STRAY: f64 = 0.05;
/// The median distance between two draws of a normal distribution, in deviations.
const MEDIAN_DISTANCE: f64 = 0.9539;
/// How many degrees of freedom the series' noise counts for, beside a count's own.
const POOLED_WEIGHT: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub count: u32,
    pub mops: f64,
    pub repeats: usize,
    /// The standard error of `mops`; zero in a series without repeats.
    pub error: f64,
}

/// The levels that have samples, and the degrees of freedom of their errors.
pub fn estimate(samples: &[(u32, Vec<f64>)]) -> (Vec<Level>, usize) {
    let samples: Vec<_> = samples.iter().filter(|(_, repeats)| !repeats.is_empty()).collect();
    let limit = (STRAY_DEVIATIONS * robust_noise(&samples)).max(LEAST_STRAY);
    let kept: Vec<Vec<f64>> = (0..samples.len()).map(|index| without_strays(&samples, index, limit)).collect();
    let relative_squares = |repeats: &[f64]| squares(repeats) / mean(repeats).powi(2).max(f64::MIN_POSITIVE);
    let freedom: usize = kept.iter().map(|repeats| repeats.len() - 1).sum();
    let pooled = kept.iter().map(|repeats| relative_squares(repeats)).sum::<f64>() / freedom.max(1) as f64;
    let levels = samples.iter().zip(&kept).map(|((count, _), repeats)| {
        let mops = mean(repeats);
        let n = repeats.len() as f64;
        let variance = (relative_squares(repeats) + POOLED_WEIGHT * pooled) / (n - 1.0 + POOLED_WEIGHT);
        Level { count: *count, mops, repeats: repeats.len(), error: mops * (variance / n).sqrt() }
    });
    (levels.collect(), freedom)
}

/// The mean of several levels, weighted by their repeats, and its standard error.
pub fn pool(levels: &[Level]) -> (f64, f64) {
    let total = levels.iter().map(|level| level.repeats as f64).sum::<f64>();
    let weight = |level: &Level| level.repeats as f64 / total;
    let above_first = levels.iter().map(|level| weight(level) * (level.mops - levels[0].mops)).sum::<f64>();
    let variance = levels.iter().map(|level| (weight(level) * level.error).powi(2)).sum::<f64>();
    (levels[0].mops + above_first, variance.sqrt())
}

/// The relative deviation of a sample, from the median distance between successive repeats.
fn robust_noise(samples: &[&(u32, Vec<f64>)]) -> f64 {
    let pairs = samples.iter().flat_map(|(_, repeats)| repeats.windows(2)).filter(|pair| mean(pair) > 0.0);
    let distances: Vec<f64> = pairs.map(|pair| (pair[0] - pair[1]).abs() / mean(pair)).collect();
    median(&distances).unwrap_or(0.0) / MEDIAN_DISTANCE
}

fn without_strays(samples: &[&(u32, Vec<f64>)], index: usize, limit: f64) -> Vec<f64> {
    let repeats = &samples[index].1;
    let middle = median(repeats).unwrap_or_default();
    let kept: Vec<f64> = repeats.iter().copied().filter(|mops| (mops - middle).abs() <= limit * middle).collect();
    if kept.len() * 2 > repeats.len() {
        return kept;
    }
    // Two repeats that disagree have no majority, so the counts on either side vote.
    if let [first, second] = repeats[..] {
        let around = samples[index.saturating_sub(1)..samples.len().min(index + 2)].iter();
        let around: Vec<f64> = around.flat_map(|(_, repeats)| repeats).copied().collect();
        let middle = median(&around).unwrap_or(middle);
        return vec![if (first - middle).abs() <= (second - middle).abs() { first } else { second }];
    }
    repeats.clone()
}
