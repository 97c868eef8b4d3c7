//! The peak, knee and shape of throughput against connections. docs/plots.md states the rule.

use super::levels::{self, Level};
use super::stats::student;

/// A level is at the peak while it keeps this share of it.
const NEAR_PEAK: f64 = 0.9;
/// A cliff keeps at most this share over one doubling of connections.
const CLIFF_KEEPS: f64 = 0.7;
/// A last step of this share, up or down, shows a curve that has not settled.
const UNSETTLED: f64 = 0.05;
/// Makes a figure that is exactly on a threshold count as reaching it.
const ROUNDING: f64 = 1e-9;

words! {
    enum Shape { Flat = "flat", Slope = "slope", Cliff = "cliff" }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cliff {
    pub peak_mops: f64,
    /// A count in the middle of the peak's plateau.
    pub peak_at: u32,
    /// The largest count within 10% of the peak; `None` when flat.
    pub knee: Option<u32>,
    /// The measured count after the knee.
    pub next: Option<u32>,
    /// With repeats, the counts between which the knee lies at 95% confidence.
    pub knee_interval: Option<(u32, u32)>,
    /// The share of the peak lost at the largest count.
    pub drop: f64,
    pub shape: Shape,
    /// The smallest and largest counts measured.
    pub span: (u32, u32),
    /// The curve falls from its first point on, so the true peak and knee may lie before it.
    pub starts_late: bool,
    /// More connections could well change the shape.
    pub ends_early: bool,
    /// The last level is over 10% below the peak, but the repeats do not support a fall.
    pub noisy: bool,
    /// Where a curve that ends near its peak is as low as after a cliff.
    pub dip: Option<u32>,
}

impl Cliff {
    /// `samples` holds each connection count, ascending, with the Mops of its repeats.
    pub fn of(samples: &[(u32, Vec<f64>)]) -> Option<Self> {
        let (levels, freedom) = levels::estimate(samples);
        let first = *levels.first()?;
        let last = *levels.last()?;
        let top = (0..levels.len()).reduce(|best, at| if levels[at].mops > levels[best].mops { at } else { best })?;
        // Strict, because the highest of many noisy levels is compared with the others.
        let sure = student(0.995, freedom);
        let differ = |high: (f64, f64), low: (f64, f64)| high.0 - low.0 > sure * high.1.hypot(low.1);
        let alone = |level: &Level| (level.mops, level.error);

        let on_plateau =
            |level: &Level| near(level.mops, levels[top].mops) && !differ(alone(&levels[top]), alone(level));
        let plateau: Vec<Level> = levels.iter().copied().filter(on_plateau).collect();
        let peak = levels::pool(&plateau);
        let knee = levels.iter().rposition(|level| near(level.mops, peak.0))?;
        let tail = &levels[knee + 1..];
        let falls = !tail.is_empty() && (differ(peak, levels::pool(tail)) || differ(peak, alone(&last)));
        let shape = match falls {
            false => Shape::Flat,
            true if kept_over_worst_doubling(&levels[top..]) <= CLIFF_KEEPS + ROUNDING => Shape::Cliff,
            true => Shape::Slope,
        };

        let steps =
            |high: &Level, low: &Level| low.mops < high.mops * (1.0 - UNSETTLED) && differ(alone(high), alone(low));
        let ends_early = match (shape, &levels[..]) {
            (Shape::Flat, [_, .., before, _]) => steps(&last, before) || steps(&levels[top], &last),
            (Shape::Flat, _) => true,
            _ => shape == Shape::Slope && tail.len() == 1,
        };
        Some(Self {
            peak_mops: peak.0,
            peak_at: plateau[(plateau.len() - 1) / 2].count,
            knee: falls.then(|| levels[knee].count),
            next: falls.then(|| tail[0].count),
            knee_interval: (falls && freedom > 0).then(|| knee_interval(&levels, knee, peak, freedom)),
            drop: if peak.0 > 0.0 { (1.0 - last.mops / peak.0).max(0.0) } else { 0.0 },
            shape,
            span: (first.count, last.count),
            starts_late: falls && first.count > 1 && top == 0 && (knee == 0 || steps(&first, &levels[1])),
            ends_early,
            dip: levels[top..]
                .iter()
                .find(|level| {
                    !falls && level.mops <= CLIFF_KEEPS * peak.0 && level.mops < peak.0 && differ(peak, alone(level))
                })
                .map(|level| level.count),
            noisy: !falls && !tail.is_empty(),
        })
    }
}

fn near(mops: f64, peak: f64) -> bool {
    mops >= peak * (NEAR_PEAK - ROUNDING)
}

/// From the last count that is surely near the peak to the first from which all are surely not.
fn knee_interval(levels: &[Level], knee: usize, (peak, peak_error): (f64, f64), freedom: usize) -> (u32, u32) {
    let t = student(0.975, freedom);
    let reach = |level: &Level| t * level.error.hypot(NEAR_PEAK * peak_error);
    let low = levels[..=knee].iter().rposition(|level| near(level.mops - reach(level), peak)).unwrap_or(0);
    let doubtful = levels.iter().rposition(|level| near(level.mops + reach(level), peak)).unwrap_or(knee);
    (levels[low].count, levels[(doubtful + 1).min(levels.len() - 1)].count)
}

/// The least share of throughput that survives a doubling of connections.
///
/// On log scales the curve is made of straight pieces, so the worst doubling starts or ends at a measured count.
fn kept_over_worst_doubling(levels: &[Level]) -> f64 {
    let logarithms = |level: &Level| (f64::from(level.count).log2(), level.mops.max(f64::MIN_POSITIVE).log2());
    let curve: Vec<(f64, f64)> = levels.iter().map(logarithms).collect();
    let height = |x: f64| match curve.partition_point(|point| point.0 < x) {
        0 => curve[0].1,
        after if after == curve.len() => curve[after - 1].1,
        after => {
            let (x0, y0) = curve[after - 1];
            let (x1, y1) = curve[after];
            y0 + (y1 - y0) * (x - x0) / (x1 - x0)
        }
    };
    curve.iter().flat_map(|&(x, y)| [height(x + 1.0) - y, y - height(x - 1.0)]).fold(0.0, f64::min).exp2()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn once(points: &[(u32, f64)]) -> Cliff {
        Cliff::of(&points.iter().map(|&(count, mops)| (count, vec![mops])).collect::<Vec<_>>()).unwrap()
    }

    /// 15 doublings of 5 repeats with 5% normal noise.
    fn noisy(rng: &mut fastrand::Rng, level: impl Fn(u32) -> f64) -> Vec<(u32, Vec<f64>)> {
        let mut normal = || (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
        (0..15).map(|step| (1 << step, (0..5).map(|_| level(step) * (1.0 + 0.05 * normal())).collect())).collect()
    }

    #[test]
    fn single_samples_follow_the_rule_exactly() {
        let cliff = once(&[(1, 5.0), (2, 10.0), (4, 9.0), (8, 6.3), (16, 6.0)]);
        assert_eq!((cliff.shape, cliff.knee, cliff.next, cliff.peak_mops), (Shape::Cliff, Some(4), Some(8), 10.0));
        assert_eq!((cliff.drop, cliff.knee_interval, cliff.starts_late), (0.4, None, false));
        let slope = once(&[(100, 10.0), (400, 5.0), (1600, 4.0)]);
        assert_eq!((slope.shape, slope.knee, slope.starts_late), (Shape::Slope, Some(100), true));
        let dipping = once(&[(1, 10.0), (2, 3.0), (4, 9.5)]);
        assert_eq!((dipping.shape, dipping.dip), (Shape::Flat, Some(2)));
        let rising = once(&[(1, 1.0), (2, 2.0), (4, 4.0)]);
        assert_eq!((rising.shape, rising.knee, rising.ends_early), (Shape::Flat, None, true));
    }

    #[test]
    fn degenerate_series_are_read_or_refused() {
        assert_eq!(Cliff::of(&[(1, vec![])]), None);
        assert!(once(&[(8, 1.0)]).ends_early);
        assert_eq!(once(&[(1, 0.0), (2, 0.0)]).drop, 0.0);
        assert_eq!(once(&[(1, 1.0), (2, 0.0)]).shape, Shape::Cliff);
    }

    #[test]
    fn one_stray_repeat_sets_neither_peak_nor_fall() {
        for repeats in [2, 3, 5] {
            for (at, stray) in [(2, 20.0), (7, 2.0)] {
                let steady: Vec<f64> = (0..repeats).map(|repeat| 10.0 + 0.01 * f64::from(repeat)).collect();
                let mut samples: Vec<_> = (0..8).map(|step| (1 << step, steady.clone())).collect();
                samples[at].1[0] = stray;
                let cliff = Cliff::of(&samples).unwrap();
                assert!(cliff.shape == Shape::Flat && cliff.peak_mops < 10.1, "{cliff:?}");
            }
        }
    }

    #[test]
    fn noise_neither_makes_a_cliff_nor_moves_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut flat = 0;
        let mut right = 0;
        let mut covered = 0;
        for _ in 0..1000 {
            flat += u32::from(Cliff::of(&noisy(&mut rng, |_| 50.0)).unwrap().shape == Shape::Flat);
            let knee = rng.u32(0..14);
            let floor = 5.0 + 20.0 * rng.f64();
            let cliff = Cliff::of(&noisy(&mut rng, |step| if step <= knee { 50.0 } else { floor })).unwrap();
            right += u32::from(cliff.shape == Shape::Cliff && cliff.knee == Some(1 << knee));
            // This slope crosses 90% of its peak at 2^6.5.
            let slope = Cliff::of(&noisy(&mut rng, |step| 50.0 - 2.0 * f64::from(step.saturating_sub(4)))).unwrap();
            covered += u32::from(slope.knee_interval.is_some_and(|(low, high)| low <= 64 && high >= 128));
        }
        assert!(flat >= 990 && right >= 970 && covered >= 950, "{flat} flat, {right} right, {covered} covered");
    }
}
