//! Series turned into one figure: its lines, their names and its title.

use super::figure::{Figure, Form, Line, Mark, Scale};
use crate::analysis::attribution::Attribution;
use crate::analysis::finding::cliff_of;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::results::dataset::{Measured, Metric};
use crate::workload::Warning;

/// Longer lines are thinned to this many points; summary.csv keeps them all.
const MOST_POINTS: usize = 2000;

/// What a kind of plot has on its y axis.
#[derive(Clone, Copy)]
pub struct Quantity {
    pub stem: &'static str,
    pub title: &'static str,
    pub metrics: &'static [Metric],
    pub scale: Scale,
}

pub const THROUGHPUT: Quantity =
    Quantity { stem: "throughput", title: "Throughput", metrics: &[Metric::Mops], scale: Scale::Linear };
pub const RELATIVE: Quantity =
    Quantity { stem: "relative", title: "Share of each peak", scale: Scale::Relative, ..THROUGHPUT };
pub const BANDWIDTH: Quantity =
    Quantity { stem: "bandwidth", title: "Bandwidth", metrics: &[Metric::Gbps], scale: Scale::Linear };
pub const LATENCY: Quantity = Quantity {
    stem: "latency",
    title: "Latency",
    metrics: &[Metric::Mean, Metric::P50, Metric::P99, Metric::P999],
    scale: Scale::Log,
};

impl Quantity {
    /// The one that shows a single metric.
    pub fn of(metric: Metric) -> Self {
        let kind = [THROUGHPUT, BANDWIDTH].into_iter().find(|kind| kind.metrics == [metric]);
        kind.unwrap_or(Self { stem: metric.word(), metrics: &Metric::ALL[metric as usize..][..1], ..LATENCY })
    }

    pub fn is_in(&self, point: &Measured) -> bool {
        self.metrics.iter().any(|&metric| point.has(metric))
    }

    /// `apart` are the fields that set these series apart from those in like figures.
    pub fn figure(&self, stem: String, x: &'static str, page: &[Series], apart: &[&str]) -> Figure {
        let own = series::telling(page, x);
        let lines: Vec<Line> =
            page.iter().zip(series::names(page, x)).map(|(one, name)| self.line(one, name, x)).collect();
        let is_common = |field: &&str| match *field {
            CONNECTIONS => page.iter().all(|one| one.points[0].connections == page[0].points[0].connections),
            _ => page.iter().all(|one| one.get(field) == page[0].get(field)),
        };
        let context = ["verb", "transport", "size", CONNECTIONS].into_iter().filter(is_common);
        let context = context.filter(|field| *field != x && !own.contains(field) && !apart.contains(field));
        let context = page[0].describe(&apart.iter().copied().chain(context).collect::<Vec<_>>());
        let marks = || lines.iter().flat_map(|line| &line.marks);
        Figure {
            stem,
            title: titled(&format!("{} against {x}", self.title), &context),
            form: if marks().all(|mark| mark.position().is_some()) { Form::Lines } else { Form::Bars },
            scale: self.scale,
            x_key: x,
            metrics: self.metrics.iter().copied().filter(|&metric| marks().any(|mark| mark.metric == metric)).collect(),
            lines,
        }
    }

    pub fn line(&self, series: &Series, name: String, x: &str) -> Line {
        let is_throughput = self.metrics == THROUGHPUT.metrics;
        let cliff = (x == CONNECTIONS && is_throughput).then(|| cliff_of(series)).flatten();
        let means = series.points.iter().filter_map(|point| Some(Summary::of(&point.values(Metric::Mops))?.mean));
        let peak = || cliff.as_ref().map_or_else(|| means.fold(0.0, f64::max), |cliff| cliff.peak_mops);
        let factor = if self.scale == Scale::Relative { 100.0 / peak().max(1e-12) } else { 1.0 };
        let mark = |point: &Measured, metric| {
            let values: Vec<f64> = point.values(metric).iter().map(|value| value * factor).collect();
            Some(Mark {
                metric,
                x: series.dataset.value(point, x),
                y: Summary::of(&values)?,
                warnings: point.warnings.clone(),
            })
        };
        let stride = series.points.len().div_ceil(MOST_POINTS);
        let knee = cliff.as_ref().and_then(|cliff| cliff.knee);
        let is_kept = |&(at, point): &(usize, &&Measured)| {
            at % stride == 0 || at + 1 == series.points.len() || Some(point.connections) == knee
        };
        let kept = || series.points.iter().enumerate().filter(is_kept);
        let marks = self.metrics.iter().flat_map(|&metric| kept().filter_map(move |(_, point)| mark(point, metric)));
        let mut marks: Vec<Mark> = marks.collect();
        marks.sort_by_cached_key(|mark| mark.position().map_or(u64::MAX, f64::to_bits));
        // Where the load grows with connections, a knee is not one to rank.
        let load_varies = series.points.iter().any(|point| point.warnings.contains(&Warning::LoadVaries));
        let attribution = cliff.as_ref().map(|cliff| Attribution::of(&series.points, cliff));
        let cpu_bound_from = attribution.filter(Attribution::is_hosts).and_then(|attribution| attribution.cpu_from);
        let knee = knee.filter(|_| !load_varies && cpu_bound_from.is_none()).map(f64::from);
        let credit = series.published().map(|source| source.cited_as);
        Line { name, origin: series.origin(), source: series.get("source").into(), credit, marks, knee, cpu_bound_from }
    }
}

pub fn titled(title: &str, context: &str) -> String {
    if context.is_empty() { title.into() } else { format!("{title}: {context}") }
}
