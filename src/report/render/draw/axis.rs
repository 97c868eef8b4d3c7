//! Scales and their ticks. Each one covers its data, unless the user has given it limits.

use crate::analysis::series::shown;
use crate::base::units::{compact, grouped, significant};
use crate::results::field::Field;
use crate::workload::point::BYTE_KEYS;

/// Keys that count from zero in even steps.
const LINEAR_KEYS: [Field; 3] = [Field::TCLASS, Field::SERVICE_LEVEL, Field::RATE];

pub struct Axis {
    low: f64,
    high: f64,
    /// On a log axis, where zero is drawn.
    floor: Option<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// The share of the axis at which a value lies.
    pub fn share(&self, value: f64) -> f64 {
        (self.floor.map_or(value, |floor| value.max(floor).log2()) - self.low) / (self.high - self.low)
    }

    pub fn holds(&self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.share(value))
    }

    /// From zero to a round number.
    pub fn linear(most: f64) -> Self {
        Self::even(0.0, if most > 1e-12 { most * 1.03 } else { 1.0 })
    }

    /// Even steps, from a round number to a round number.
    fn even(least: f64, most: f64) -> Self {
        let span = most - least;
        let decade = 10f64.powf((span / 6.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().map(|m| m * decade).find(|step| span / step <= 7.0).unwrap_or(10.0 * decade);
        let first = (least / step).floor() as u64;
        let last = (most / step).ceil() as u64;
        let label = |value: f64| if step >= 1.0 { grouped(value as u64) } else { significant(value, 6) };
        let ticks = (first..=last).map(|n| n as f64 * step).map(|value| (value, label(value)));
        Self { low: first as f64 * step, high: last as f64 * step, floor: None, ticks: ticks.collect() }
    }

    /// The axis that `make` gives for the values between two limits, cut to just those.
    pub fn between((low, high): (f64, f64), make: impl Fn(&[f64]) -> Self) -> Self {
        let whole = make(&[low, high]);
        let mut axis = match whole.floor {
            Some(_) => Self { low: low.log2(), high: high.log2(), floor: Some(low / 2.0), ..whole },
            None => Self { low, high, ..Self::even(low, high) },
        };
        axis.ticks.retain(|(value, _)| (low * (1.0 - 1e-9)..=high * (1.0 + 1e-9)).contains(value));
        if axis.ticks.len() < 2 {
            axis.ticks = [low, high].map(|value| (value, significant(value, 6))).into();
        }
        axis
    }

    /// Powers of ten, with 2 and 5 between them where there are few.
    pub fn decades(values: &[f64]) -> Self {
        let (least, most) = positive_range(values);
        let multiples: &[f64] = if most / least > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let powers = least.log10().floor() as i32 - 1..=most.log10().ceil() as i32 + 1;
        let round: Vec<f64> = powers.flat_map(|power| multiples.iter().map(move |m| m * 10f64.powi(power))).collect();
        let round = &round[round.partition_point(|&v| v < least) - 1..=round.partition_point(|&v| v <= most)];
        let ticks = round
            .iter()
            .map(|&value| (value, if value >= 1e3 { grouped(value.round() as u64) } else { significant(value, 3) }))
            .collect();
        Self { low: round[0].log2(), high: round[round.len() - 1].log2(), floor: Some(round[0]), ticks }
    }

    /// For the values of a numeric key: powers of two, with zero a step to the left of the rest. A narrow panel writes 4K for 4,096.
    pub fn of_key(key: Field, values: &[f64], is_narrow: bool) -> Self {
        let (least, most) = positive_range(values);
        if LINEAR_KEYS.contains(&key) {
            // The last tick's label must not run into the next panel's first.
            let axis = Self::linear(most);
            return Self { high: if is_narrow { 1.06 * axis.high } else { axis.high }, ..axis };
        }
        let floor = if values.contains(&0.0) { least / 2.0 } else { least };
        let mut ticks: Vec<f64> =
            (0..64).map(|power| 2f64.powi(power)).filter(|v| (least..=most).contains(v)).collect();
        if ticks.len() < 3 {
            ticks = values.iter().copied().filter(|&value| value > 0.0).collect();
        }
        ticks.extend(values.contains(&0.0).then_some(0.0));
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        let label = |value: f64| {
            if BYTE_KEYS.contains(&key.name()) || is_narrow { compact(value as u64) } else { grouped(value as u64) }
        };
        let margin = ((most / floor).log2() * 0.035).max(0.05);
        let ticks = ticks.into_iter().map(|value| (value, label(value))).collect();
        Self { low: floor.log2() - margin, high: most.log2() + margin, floor: Some(floor), ticks }
    }

    /// The n-th word is at n.
    pub fn of_words(key: Field, words: &[&str]) -> Self {
        let ticks = words.iter().enumerate().map(|(at, word)| (at as f64, shown(key, word))).collect();
        Self { low: -0.5, high: words.len() as f64 - 0.5, floor: None, ticks }
    }
}

fn positive_range(values: &[f64]) -> (f64, f64) {
    let positive = || values.iter().copied().filter(|&value| value > 1e-12);
    (positive().reduce(f64::min).unwrap_or(1.0), positive().reduce(f64::max).unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> Vec<&str> {
        axis.ticks.iter().map(|(_, label)| label.as_str()).collect()
    }

    #[test]
    fn narrow_and_degenerate_ranges_get_ticks() {
        assert_eq!(labels(&Axis::linear(0.25)), ["0", "0.05", "0.1", "0.15", "0.2", "0.25", "0.3"]);
        assert_eq!(labels(&Axis::decades(&[3.0, 4.0])), ["2", "5"]);
        assert_eq!(labels(&Axis::decades(&[0.0])), ["0.5", "1", "2"]);
        assert_eq!(labels(&Axis::of_key(Field::SIZE, &[0.0, 1024.0, 4096.0], false)), ["0", "1K", "2K", "4K"]);
        assert!((Axis::of_key(Field::CONNECTIONS, &[100.0], false).share(100.0) - 0.5).abs() < 1e-9);
    }
}
