//! Means, medians and Student's intervals.

use std::cell::RefCell;
use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

/// The value below which a share of the values lie, interpolated between the two nearest.
pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = sorted.len().checked_sub(1)? as f64 * share;
    let below = sorted[place.floor() as usize];
    Some(below + place.fract() * (sorted[place.ceil() as usize] - below))
}

/// The sum of squared distances from the mean.
pub fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// The quantile of Student's t. Past 1,000 degrees of freedom it changes by under 0.3%.
pub fn student(probability: f64, freedom: usize) -> f64 {
    thread_local! {
        /// A quantile is found by iteration, and every point of a run asks for the same few.
        static KNOWN: RefCell<HashMap<(u64, usize), f64>> = RefCell::default();
    }
    let freedom = freedom.min(1000);
    let find = || StudentsT::new(0.0, 1.0, freedom as f64).map_or(0.0, |t| t.inverse_cdf(probability));
    KNOWN.with_borrow_mut(|known| *known.entry((probability.to_bits(), freedom)).or_insert_with(find))
}

/// A figure, and where it lies at 95% confidence if that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranged {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

impl Ranged {
    /// Its ratio to another, whose interval spans all ratios of the two intervals.
    pub fn over(self, other: Self) -> Self {
        let interval = self.interval.zip(other.interval).map(|(own, others)| (own.0 / others.1, own.1 / others.0));
        Self { value: self.value / other.value, interval }
    }

    /// Whether a ratio cannot be told from 1, if there is an interval to tell by.
    pub fn is_within_noise(self) -> Option<bool> {
        self.interval.map(|(low, high)| low < 1.0 && 1.0 < high || self.value == 1.0)
    }
}

/// The repeats of one figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub repeats: usize,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    squares: f64,
}

impl Summary {
    pub fn of(values: &[f64]) -> Option<Self> {
        let min = values.iter().copied().reduce(f64::min)?;
        let max = values.iter().copied().reduce(f64::max)?;
        Some(Self { repeats: values.len(), mean: mean(values), min, max, squares: squares(values) })
    }

    /// The same repeats, each multiplied by a positive factor.
    pub fn scaled(self, factor: f64) -> Self {
        let [mean, min, max] = [self.mean, self.min, self.max].map(|figure| figure * factor);
        Self { mean, min, max, squares: self.squares * factor * factor, ..self }
    }

    /// How far the difference of two means may be off at 95% confidence, by Welch. One sample shows no noise to judge by.
    fn reach_of_difference(&self, other: &Self) -> Option<f64> {
        let spread = |own: &Self| {
            let freedom = Some(own.repeats as f64 - 1.0).filter(|&freedom| freedom > 0.0)?;
            Some((own.squares / freedom / own.repeats as f64, freedom))
        };
        let ((a, a_freedom), (b, b_freedom)) = spread(self).zip(spread(other))?;
        let freedom = (a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom);
        Some(student(0.975, (freedom.round() as usize).max(1)) * (a + b).sqrt())
    }

    pub fn differs_from(&self, other: &Self) -> Option<bool> {
        Some((self.mean - other.mean).abs() > self.reach_of_difference(other)?)
    }

    /// Its mean over another's, with the interval taken on a log scale.
    pub fn over(&self, other: &Self) -> Ranged {
        let value = self.mean / other.mean;
        let reach = self.scaled(1.0 / self.mean).reach_of_difference(&other.scaled(1.0 / other.mean));
        Ranged { value, interval: reach.map(|reach| (value / reach.exp(), value * reach.exp())) }
    }

    /// Where the mean lies at 95% confidence. One sample gives no interval.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let freedom = Some(self.repeats - 1).filter(|&freedom| freedom > 0)?;
        let reach = student(0.975, freedom) * (self.squares / (freedom * self.repeats) as f64).sqrt();
        Some(((self.mean - reach).max(0.0), self.mean + reach))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let (low, high) = Summary::of(&[9.0, 10.0, 11.0]).unwrap().interval().unwrap();
        assert!((low - 7.516).abs() < 1e-3 && (high - 12.484).abs() < 1e-3, "{low} {high}");
        assert_eq!(Summary::of(&[1.0]).unwrap().interval(), None);
        assert_eq!([median(&[]), median(&[4.0, 1.0]), median(&[9.0, 1.0, 2.0])], [None, Some(2.5), Some(2.0)]);
    }
}
