//! What a later input does worse than the first, beyond both a tolerance and the noise.

use serde_json::{Value, json};

use super::comparison::CurvePair;
use super::finding::cliff_of;
use super::levels::{self, Level};
use super::series::{self, CONNECTIONS, Series};
use super::stats::{mean, median, student};
use crate::base::units::{connections, grouped, percent, significant};
use crate::results::dataset::{Measured, Metric};
use crate::results::field::Field;
use crate::workload::key::fraction;

/// The chance that noise alone raises an alarm anywhere in one comparison. Each test gets an equal part of it.
const FALSE_ALARMS: f64 = 0.005;
/// The median distance of normal draws from their median, in deviations.
const MEDIAN_DEVIATION: f64 = 0.6745;
/// Without repeats, the changes of at least so many points of a curve show its noise.
const LEAST_POINTS_FOR_NOISE: usize = 6;

keys! {
    /// How much worse a figure may get, as a share of the old one.
    struct Tolerance as t {
        /// Of throughput.
        mops: f64, fraction(0.0, 1.0), "5%" => 0.05;
        /// Of the knee.
        knee: f64, fraction(0.0, 1.0), "20%" => 0.20;
        /// Of the 99th percentile of latency.
        p99_us: f64, fraction(0.0, 1000.0), "25%" => 0.25;
    }
}

words! {
    enum Worse { Mops = "mops", Knee = "knee", P99 = "p99_us", Missing = "missing", Failed = "failed" }
}

pub struct Regression {
    pub what: Worse,
    /// The later input, and the first one's name for the curve.
    pub input: String,
    pub series: String,
    /// Where it shows; empty for the knee.
    pub counts: Vec<u32>,
    /// The figure before and after, at the count where it changed most.
    pub worst: Option<(f64, f64)>,
}

/// A level of both inputs. For latency it is the inverse, so that lower is worse and interference lowers it.
struct Shared {
    old: Level,
    new: Level,
}

impl Shared {
    fn log_change(&self) -> f64 {
        (self.new.mops.max(f64::MIN_POSITIVE) / self.old.mops).ln()
    }
}

impl Regression {
    pub fn all(pairs: &[CurvePair], tolerance: &Tolerance) -> Vec<Self> {
        let tests_of = |pair: &CurvePair| {
            let with = |metric| pair.old.points.iter().filter(|point| point.has(metric)).count();
            [Metric::Mops, Metric::P99].map(|metric| with(metric) + usize::from(with(metric) > 0)).iter().sum::<usize>()
        };
        let sure = 1.0 - FALSE_ALARMS / pairs.iter().map(tests_of).sum::<usize>().max(1) as f64;
        let old: Vec<Series> = pairs.iter().map(|pair| pair.old.clone()).collect();
        let mut regressions = Vec::new();
        for (pair, series) in pairs.iter().zip(series::names(&old, CONNECTIONS)) {
            let lower_mops = lower_levels(pair, Metric::Mops, 1.0 - tolerance.mops, sure);
            let found = [
                (Worse::Missing, lacking(pair, |old, new| new.is_none_or(|new| lacks_a_figure(old, new)))),
                (Worse::Failed, lacking(pair, |_, new| new.is_some_and(|new| !new.failures.is_empty()))),
                (Worse::Knee, earlier_knee(pair, tolerance.knee, lower_mops.is_some())),
                (Worse::Mops, lower_mops),
                (Worse::P99, lower_levels(pair, Metric::P99, 1.0 / (1.0 + tolerance.p99_us), sure)),
            ];
            for (what, (counts, worst)) in found.into_iter().filter_map(|(what, found)| Some((what, found?))) {
                regressions.push(Self { what, input: pair.later_input.into(), series: series.clone(), counts, worst });
            }
        }
        regressions
    }

    /// The worst figure over the one before.
    pub fn ratio(&self) -> f64 {
        self.worst.map_or(1.0, |(before, after)| after / before)
    }

    pub fn sentence(&self) -> String {
        let at = match self.counts[..] {
            [] | [0] => String::new(),
            [count] => format!(" at {}", connections(count)),
            [first, .., last] => {
                format!(" at {} counts from {} to {}", self.counts.len(), grouped(first.into()), grouped(last.into()))
            }
        };
        let (before, after) = self.worst.unwrap_or_default();
        let from_to = format!("from {} to {}", significant(before, 3), significant(after, 3));
        let what = match self.what {
            Worse::Mops => {
                format!("throughput is lower{at}, by up to {} ({from_to} Mops)", percent(1.0 - self.ratio()))
            }
            Worse::P99 => {
                format!("p99 latency is higher{at}, by up to {}× ({from_to} µs)", significant(self.ratio(), 2))
            }
            Worse::Knee => {
                format!("the knee has come down from {} to {}", grouped(before as u64), connections(after as u32))
            }
            Worse::Missing => format!("figures are missing{at}"),
            Worse::Failed => format!("samples failed{at}"),
        };
        format!("In {}, for {}, {what}.", self.input, self.series)
    }

    pub fn to_json(&self) -> Value {
        let (before, after) = self.worst.unzip();
        json!({
            "metric": self.what, "input": self.input, "series": self.series, "connections": self.counts,
            "before": before, "after": after, "message": self.sentence(),
        })
    }
}

/// The counts of a regression, and its worst figures.
type Found = Option<(Vec<u32>, Option<(f64, f64)>)>;

fn lacks_a_figure(old: &Measured, new: &Measured) -> bool {
    !new.samples.is_empty() && [Metric::Mops, Metric::P99].iter().any(|&metric| old.has(metric) && !new.has(metric))
}

/// The old points that the later input does not make good. A sweep adds counts beside its own knee, so another need
/// not have those.
fn lacking(pair: &CurvePair, is_lacking: impl Fn(&Measured, Option<&Measured>) -> bool) -> Found {
    let old = &pair.old;
    let planned = old.dataset.input_of(old.points[0].setting).and_then(|input| input.record.as_ref()?.planned_counts());
    // Samples without their run.json show an added count only by where it lies.
    let knee = cliff_of(old).and_then(|cliff| cliff.knee).filter(|_| !old.get(Field::APP).is_empty());
    let was_added = |count: u32| match &planned {
        Some(planned) => !planned.contains(&count),
        None => {
            !count.is_power_of_two() && knee.is_some_and(|knee| (knee / 4..knee.saturating_mul(4)).contains(&count))
        }
    };
    let owed = old.points.iter().filter(|point| !point.samples.is_empty() && !was_added(point.connections));
    let counts: Vec<u32> = owed
        .filter(|point| is_lacking(point, pair.new_point(point.connections)))
        .map(|point| point.connections)
        .collect();
    (!counts.is_empty()).then_some((counts, None))
}

/// A flat curve holds all the connections that it was measured at. Without repeats a knee has no interval, and
/// counts only where the throughput is lower too.
fn earlier_knee(pair: &CurvePair, tolerance: f64, is_slower: bool) -> Found {
    let old = cliff_of(&pair.old)?;
    let new = cliff_of(pair.new.as_ref()?)?;
    let before = old.knee.unwrap_or(old.span.1);
    let after = new.knee?;
    let has_evidence = is_slower || new.knee_interval.and(old.peak_interval).is_some();
    let is_beyond_noise = has_evidence && new.edge()?.1 <= old.edge().map_or(before, |(low, _)| low);
    (is_beyond_noise && f64::from(after) < f64::from(before) * (1.0 - tolerance))
        .then(|| (Vec::new(), Some((before.into(), after.into()))))
}

/// The counts whose level keeps less than a share of the old one. Each is tested, and so is the curve as a whole.
fn lower_levels(pair: &CurvePair, metric: Metric, least_share: f64, sure: f64) -> Found {
    let as_rate = |figure: f64| if metric == Metric::P99 { 1.0 / figure.max(1e-9) } else { figure };
    let estimate = |series: &Series| {
        let level =
            |point: &&Measured| (point.connections, point.undisturbed(metric).into_iter().map(as_rate).collect());
        levels::estimate(&series.points.iter().map(level).collect::<Vec<_>>())
    };
    let (old, old_freedom) = estimate(&pair.old);
    let (new, new_freedom) = estimate(pair.new.as_ref()?);
    let with_new =
        |&old: &Level| Some(Shared { old, new: new[new.binary_search_by_key(&old.count, |level| level.count).ok()?] });
    let shared: Vec<Shared> = old.iter().filter(|level| level.mops > 0.0).filter_map(with_new).collect();
    let changes: Vec<f64> = shared.iter().map(Shared::log_change).collect();

    let (errors, freedom): (Vec<f64>, usize) = if old_freedom.min(new_freedom) > 0 {
        (shared.iter().map(|level| level.old.error.hypot(level.new.error)).collect(), old_freedom.min(new_freedom))
    } else if changes.len() >= LEAST_POINTS_FOR_NOISE {
        let middle = median(&changes)?;
        let deviation =
            median(&changes.iter().map(|change| (change - middle).abs()).collect::<Vec<_>>())? / MEDIAN_DEVIATION;
        // A median is worth about a third as many samples as a mean.
        (vec![deviation; changes.len()], changes.len() / 3)
    } else {
        (vec![0.0; changes.len()], 0)
    };
    let is_tolerated = |change: f64| change >= least_share.ln();
    let is_worse = |change: f64, error: f64| !is_tolerated(change) && -change > student(sure, freedom) * error;
    let error_of_mean = errors.iter().map(|error| error * error).sum::<f64>().sqrt() / errors.len() as f64;
    let is_all_worse = is_worse(mean(&changes), error_of_mean);
    let stands_out = |&at: &usize| is_worse(changes[at], if is_all_worse { 0.0 } else { errors[at] });
    let worse: Vec<&Shared> = (0..shared.len()).filter(stands_out).map(|at| &shared[at]).collect();
    let worst = worse.iter().min_by(|a, b| a.log_change().total_cmp(&b.log_change()))?;
    Some((
        worse.iter().map(|level| level.old.count).collect(),
        Some((as_rate(worst.old.mops), as_rate(worst.new.mops))),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::dataset::Dataset;
    use crate::workload::Keyed;

    /// What a curve does with a knee at 256, and factors on its throughput and its p99.
    #[derive(Clone, Copy)]
    struct Truth {
        knee: f64,
        mops: f64,
        p99: f64,
    }

    const OLD: Truth = Truth { knee: 256.0, mops: 1.0, p99: 1.0 };

    /// What is worse in a second run, where each has 15 counts and 3% noise.
    fn worse(rng: &mut fastrand::Rng, repeats: u32, new: Truth) -> Vec<Worse> {
        let mut noise =
            || 1.0 + 0.03 * (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
        let mut dataset = Dataset::empty();
        for (name, truth) in [("old", OLD), ("new", new)] {
            let mut text = String::from("connections,mops,p99_us\n");
            for count in (0..15 * repeats).map(|row| 1 << (row / repeats)) {
                let slowdown = 1.0 + 4.0 * (1.0 - truth.knee / f64::from(count)).max(0.0);
                text += &format!("{count},{},{}\n", 50.0 * truth.mops / slowdown * noise(), 5.0 * truth.p99 * noise());
            }
            dataset.add_csv(name, &text).unwrap();
        }
        let tolerance = Tolerance::from_pairs::<&str, &str>(&[]).unwrap();
        Regression::all(&CurvePair::all(&dataset), &tolerance).iter().map(|regression| regression.what).collect()
    }

    #[test]
    fn noise_raises_at_most_one_false_alarm_in_a_hundred() {
        let mut rng = fastrand::Rng::with_seed(4);
        for repeats in [1, 2, 3, 5] {
            let alarms = (0..1000).filter(|_| !worse(&mut rng, repeats, OLD).is_empty()).count();
            println!("{alarms} false alarms in 1,000 pairs with {repeats} repeats");
            assert!(alarms <= 10, "{alarms} with {repeats} repeats");
        }
    }

    #[test]
    fn what_is_worse_beyond_its_tolerance_is_found() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..50 {
            assert_eq!(worse(&mut rng, 3, Truth { knee: 64.0, ..OLD }), [Worse::Knee, Worse::Mops]);
            assert_eq!(worse(&mut rng, 3, Truth { p99: 3.0, ..OLD }), [Worse::P99]);
            assert_eq!(worse(&mut rng, 3, Truth { mops: 0.92, ..OLD }), [Worse::Mops]);
            assert_eq!(worse(&mut rng, 3, Truth { knee: 1024.0, mops: 1.5, p99: 1.1 }), []);
        }
    }
}
