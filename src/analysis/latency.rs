//! Where latency steps up, for curves that have no throughput.

use serde_json::{Value, json};

use super::capacity::typical;
use super::series::{self, CONNECTIONS, Series};
use crate::base::units::{connections, grouped, significant};
use crate::results::dataset::{Dataset, Measured, Metric};
use crate::results::field::Field;

/// With a fixed load, a cliff's loss of 30% makes each request wait this many times as long.
const STEP: f64 = 1.0 / 0.7;
/// The first that a curve has is read.
const METRICS: [Metric; 3] = [Metric::P50, Metric::Mean, Metric::P99];

pub struct LatencyCurve<'a> {
    pub name: String,
    pub series: Series<'a>,
    metric: Metric,
    /// The neighbouring counts between which it grows most, each with its latency, if that is a step.
    step: Option<[(u32, f64); 2]>,
}

impl<'a> LatencyCurve<'a> {
    pub fn all(dataset: &'a Dataset) -> Vec<Self> {
        let has_latency = |point: &Measured| point.connections > 0 && METRICS.iter().any(|&metric| point.has(metric));
        let mut all = series::along(dataset, CONNECTIONS, has_latency);
        all.retain(|series| series.points.len() > 1);
        let names = series::names(&all, CONNECTIONS);
        let curve = |(series, name): (Series<'a>, String)| {
            let metric = METRICS.into_iter().find(|&metric| series.points.iter().any(|point| point.has(metric)))?;
            let levels = Vec::from_iter(
                series.points.iter().filter_map(|point| Some((point.connections, typical(point, metric)?))),
            );
            let growth = |pair: &[(u32, f64); 2]| pair[1].1 / pair[0].1;
            let steps = levels.windows(2).map(|pair| [pair[0], pair[1]]).filter(|pair| growth(pair) >= STEP);
            Some(Self { step: steps.max_by(|a, b| growth(a).total_cmp(&growth(b))), name, series, metric })
        };
        all.into_iter().zip(names).filter_map(curve).collect()
    }

    pub fn sentence(&self) -> String {
        let metric = self.metric;
        match self.step {
            Some([(from, low), (to, high)]) => format!(
                "Latency steps up between {} and {}, where `{metric}` goes from {} to {}.",
                grouped(from.into()),
                connections(to),
                significant(low, 3),
                significant(high, 3)
            ),
            None => format!("Latency has no step: `{metric}` never grows by 43% from one count to the next."),
        }
    }

    /// The keys of a finding that it can answer.
    pub fn to_json(&self) -> Value {
        let [knee, next] = [0, 1].map(|end| self.step.map(|step| step[end].0));
        json!({
            "series": self.name, "source": self.series.get(Field::SOURCE), "peak_mops": null, "knee": knee, "next": next,
            "verdict": self.sentence(),
        })
    }
}
