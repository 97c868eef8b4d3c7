//! The peak, knee and shape of throughput against connections. docs/cliffs.md states the rule.

use super::levels::{self, Level};
use super::stats::student;

/// A level is at the peak while it keeps this share of it.
const NEAR_PEAK: f64 = 0.9;
/// A cliff keeps at most this share over one doubling of connections.
const CLIFF_KEEPS: f64 = 0.7;
/// However much its repeats scatter, a level is trusted to be this share of its best when the peak is sought.
const LEAST_ASSURED: f64 = 0.75;
/// A last step of this share, up or down, shows a curve that has not settled.
const UNSETTLED: f64 = 0.05;
/// Makes a figure that is exactly on a threshold count as reaching it.
const ROUNDING: f64 = 1e-9;
/// How sure a difference must be. It is strict, because the levels that are compared were chosen for differing.
const SURE_OF_A_FALL: f64 = 0.9975;
/// How sure it must be that the worst doubling loses as much as a cliff does.
const SURE_OF_A_STEP: f64 = 0.9;

words! {
    enum Shape { Flat = "flat", Slope = "slope", Cliff = "cliff" }
}

/// Why a slope may yet be a cliff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HiddenCliff {
    /// These two counts differ by as much as a cliff does, and are more than a doubling apart.
    BetweenCounts(u32, u32),
    /// A doubling seems to lose as much as a cliff does, but not beyond the noise.
    InTheNoise,
}

/// A doubling of connections, and the share of throughput that is lost over it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Doubling {
    pub from: u32,
    pub to: u32,
    pub loss: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cliff {
    pub peak_mops: f64,
    /// With repeats, where the peak lies at 95% confidence.
    pub peak_interval: Option<(f64, f64)>,
    /// A count in the middle of the peak's plateau.
    pub peak_at: u32,
    /// The largest count within 10% of the peak; `None` when flat.
    pub knee: Option<u32>,
    /// The measured count after the knee.
    pub next: Option<u32>,
    /// With repeats, the counts between which the knee lies at 95% confidence.
    pub knee_interval: Option<(u32, u32)>,
    /// The counts at which more repeats could narrow that interval, or show a fall that the noise hides.
    pub doubtful_counts: Vec<u32>,
    /// The share of the peak lost at the largest count.
    pub drop: f64,
    pub shape: Shape,
    /// The doubling that loses most; `None` when flat.
    pub steepest: Option<Doubling>,
    pub hidden_cliff: Option<HiddenCliff>,
    /// The smallest and largest counts measured.
    pub span: (u32, u32),
    /// The curve falls from its first point on, so the true peak and knee may lie before it.
    pub starts_late: bool,
    /// More connections could well change the shape.
    pub ends_early: bool,
    /// The last level is over 10% below the peak, but the repeats do not support a fall.
    pub noisy: bool,
    /// Where the curve is as low as after a cliff, and later returns to its peak.
    pub dip: Option<u32>,
}

/// A throughput, and its standard error as a share of it.
type Estimate = (f64, f64);

fn alone(level: &Level) -> Estimate {
    (level.mops, level.error)
}

fn near(mops: f64, peak: f64) -> bool {
    mops >= peak * (NEAR_PEAK - ROUNDING)
}

impl Cliff {
    /// `samples` holds each connection count, ascending, with the Mops of its repeats.
    pub fn of(samples: &[(u32, Vec<f64>)]) -> Option<Self> {
        let (levels, freedom) = levels::estimate(samples);
        let first = *levels.first()?;
        let last = *levels.last()?;
        let sure = student(SURE_OF_A_FALL, freedom);
        let differ = |high: Estimate, low: Estimate| high.0 > low.0 * (sure * high.1.hypot(low.1)).exp();

        // The highest of many noisy levels is a lucky one, so the peak is the mean of all that cannot be told from it.
        let assured = |at: usize| levels[at].range.0.max(LEAST_ASSURED * levels[at].mops);
        let top = (0..levels.len()).reduce(|best, at| if assured(at) > assured(best) { at } else { best })?;
        let on_plateau =
            |level: &Level| level.mops >= CLIFF_KEEPS * levels[top].mops && !differ(alone(&levels[top]), alone(level));
        let plateau: Vec<Level> = levels.iter().copied().filter(on_plateau).collect();
        let peak = levels::pool(&plateau);
        let knee = levels.iter().rposition(|level| near(level.mops, peak.0))?;

        let tail = &levels[knee + 1..];
        let is_trusted = |level: &Level| !level.if_all_disturbed.is_some_and(|mops| near(mops, peak.0));
        let trusted: Vec<Level> = tail.iter().copied().filter(is_trusted).collect();
        let falls = trusted.last().is_some_and(|end| differ(peak, levels::pool(&trusted)) || differ(peak, alone(end)));
        let from_top = &levels[top.min(knee)..];
        let (shape, hidden_cliff) = match falls {
            true => steepness(from_top, levels[knee].count, freedom),
            false => (Shape::Flat, None),
        };

        let bounds = (falls && freedom > 0).then(|| knee_bounds(&levels, knee, peak, freedom));
        let doubtful = match bounds {
            Some((low, high)) => &levels[low + 1..high],
            None if falls => &[],
            None => tail,
        };
        let steps =
            |high: &Level, low: &Level| low.mops < high.mops * (1.0 - UNSETTLED) && differ(alone(high), alone(low));
        let ends_early = match (shape, &levels[..]) {
            (Shape::Flat, [_, .., before, _]) => steps(&last, before) || steps(&levels[top], &last),
            (Shape::Flat, _) => true,
            _ => shape == Shape::Slope && tail.len() == 1,
        };
        let is_dip =
            |level: &&Level| level.mops <= CLIFF_KEEPS * peak.0 && is_trusted(level) && differ(peak, alone(level));
        let peak_factor = (student(0.975, freedom) * peak.1).exp();
        let reached_peak = levels[..=knee].iter().skip_while(|level| !near(level.mops, peak.0));
        Some(Self {
            peak_mops: peak.0,
            peak_interval: (freedom > 0).then(|| (peak.0 / peak_factor, peak.0 * peak_factor)),
            peak_at: plateau[(plateau.len() - 1) / 2].count,
            knee: falls.then(|| levels[knee].count),
            next: falls.then(|| tail[0].count),
            knee_interval: bounds.map(|(low, high)| (levels[low].count, levels[high].count)),
            doubtful_counts: doubtful.iter().map(|level| level.count).collect(),
            drop: if peak.0 > 0.0 { (1.0 - last.mops / peak.0).max(0.0) } else { 0.0 },
            shape,
            steepest: falls.then(|| worst_doubling(from_top, levels[knee].count, 0.0)),
            hidden_cliff,
            span: (first.count, last.count),
            starts_late: falls && first.count > 1 && top == 0 && (knee == 0 || steps(&first, &levels[1])),
            ends_early,
            dip: reached_peak.filter(is_dip).map(|level| level.count).next(),
            noisy: !falls && !tail.is_empty(),
        })
    }

    /// The counts between which the fall starts: at 95% confidence where there are repeats.
    pub fn edge(&self) -> Option<(u32, u32)> {
        self.knee_interval.or(self.knee.zip(self.next))
    }
}

/// The last level that is surely near the peak, and the first past the knee that surely is not.
fn knee_bounds(levels: &[Level], knee: usize, (peak, peak_error): Estimate, freedom: usize) -> (usize, usize) {
    let peak_reach = student(0.975, freedom) * NEAR_PEAK * peak * peak_error;
    let lowest = |level: &Level| level.mops - (level.mops - level.range.0).hypot(peak_reach);
    let highest = |level: &Level| level.mops + (level.range.1 - level.mops).hypot(peak_reach);
    let low = levels[..=knee].iter().rposition(|level| near(lowest(level), peak)).unwrap_or(0);
    let high = (knee + 1..levels.len()).find(|&at| !near(highest(&levels[at]), peak)).unwrap_or(levels.len() - 1);
    (low, high)
}

/// Whether a fall is a cliff or a slope.
fn steepness(levels: &[Level], knee: u32, freedom: usize) -> (Shape, Option<HiddenCliff>) {
    let is_steep = |deviations| 1.0 - worst_doubling(levels, knee, deviations).loss <= CLIFF_KEEPS + ROUNDING;
    if is_steep(student(SURE_OF_A_STEP, freedom)) {
        return (Shape::Cliff, None);
    }
    let wide_step = levels.windows(2).find(|pair| {
        let is_wide = u64::from(pair[1].count) > 2 * u64::from(pair[0].count);
        pair[1].count > knee && is_wide && pair[1].mops <= CLIFF_KEEPS * pair[0].mops
    });
    let between_counts = wide_step.map(|pair| HiddenCliff::BetweenCounts(pair[0].count, pair[1].count));
    (Shape::Slope, between_counts.or(is_steep(0.0).then_some(HiddenCliff::InTheNoise)))
}

/// The doubling that loses most among those that end past the knee, with so many `deviations` of its noise in its
/// favour. One that reaches beyond the levels is cut short.
///
/// On log scales the curve is made of straight pieces, so the worst doubling starts or ends at a measured count.
fn worst_doubling(levels: &[Level], knee: u32, deviations: f64) -> Doubling {
    let doublings = |count: u32| f64::from(count).log2();
    let height = |level: &Level| level.mops.max(f64::MIN_POSITIVE).ln();
    let at = |x: f64| {
        let after = levels.partition_point(|level| doublings(level.count) < x);
        let from = &levels[after.saturating_sub(1)];
        let to = &levels[after.min(levels.len() - 1)];
        let width = doublings(to.count) - doublings(from.count);
        let part = if width > 0.0 { (x - doublings(from.count)) / width } else { 0.0 };
        (height(from) + part * (height(to) - height(from)), from.error + part * (to.error - from.error))
    };
    let kept_up_to = |end: f64| {
        let (start_height, start_error) = at(end - 1.0);
        let (end_height, end_error) = at(end);
        end_height - start_height + deviations * start_error.hypot(end_error)
    };
    let plateau_end = levels.partition_point(|level| level.count <= knee);
    let ends = levels[plateau_end..].iter().map(|level| doublings(level.count));
    let ends = ends.chain(levels[plateau_end - 1..].iter().map(|level| doublings(level.count) + 1.0));
    let end = ends.min_by(|&a, &b| kept_up_to(a).total_cmp(&kept_up_to(b))).expect("a fall has a level past its knee");
    let count = |x: f64| (x.exp2().round() as u32).clamp(levels[0].count, levels[levels.len() - 1].count);
    Doubling { from: count(end - 1.0), to: count(end), loss: 1.0 - kept_up_to(end).min(0.0).exp() }
}

#[cfg(test)]
mod tests;
