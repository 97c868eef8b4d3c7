//! What a plot shows, apart from how it is drawn.

use super::summary::figure;
use super::table;
use crate::analysis::stats::Summary;
use crate::results::dataset::Metric;
use crate::workload::{Warning, warning};

/// The choices that fit a plot to a page. Lengths are in points.
#[derive(Clone, Debug)]
pub struct Style {
    pub width: f64,
    pub font_size: f64,
    /// Replaces each plot's own title; an empty one leaves it out.
    pub title: Option<String>,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    /// Replace the names of the first lines.
    pub labels: Vec<String>,
}

impl Default for Style {
    fn default() -> Self {
        Self { width: 504.0, font_size: 9.0, title: None, x_label: None, y_label: None, labels: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Lines,
    /// For an x key whose values are words.
    Bars,
    /// A row of cells for each line, shaded by its share of that line's highest.
    Heat,
}

/// Of the y axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Linear,
    Log,
    /// Linear, in percent of each line's peak.
    Relative,
}

pub struct Figure {
    /// The name of its files.
    pub stem: String,
    pub title: String,
    pub form: Form,
    pub scale: Scale,
    pub x_key: &'static str,
    /// A panel each, side by side, on one y axis.
    pub metrics: Vec<Metric>,
    pub lines: Vec<Line>,
}

/// One series.
pub struct Line {
    pub name: String,
    /// Its NIC, source and path.
    pub origin: String,
    pub source: String,
    pub credit: Option<&'static str>,
    /// In the order of x.
    pub marks: Vec<Mark>,
    pub knee: Option<f64>,
    /// Set in the place of `knee` where the host's CPU hides the NIC's.
    pub cpu_bound_from: Option<u32>,
}

/// One point in one panel.
pub struct Mark {
    pub metric: Metric,
    /// The value of the x key.
    pub x: String,
    pub y: Summary,
    pub warnings: Vec<Warning>,
}

impl Mark {
    pub fn position(&self) -> Option<f64> {
        self.x.parse().ok().filter(|x: &f64| (0.0..1e19).contains(x))
    }
}

impl Figure {
    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.lines.iter().flat_map(|line| &line.marks)
    }

    /// The numbers behind the plot.
    pub fn csv(&self) -> Vec<u8> {
        let header = ["series", "origin", self.x_key, "metric", "mean", "min", "max", "repeats", "warnings", "credit"];
        let rows = self.lines.iter().flat_map(|line| {
            line.marks.iter().map(|mark| {
                let mut row = vec![line.name.clone(), line.origin.clone(), mark.x.clone()];
                row.push(if self.scale == Scale::Relative {
                    "percent_of_peak".into()
                } else {
                    mark.metric.to_string()
                });
                row.extend([mark.y.mean, mark.y.min, mark.y.max].map(Some).map(figure));
                row.extend([mark.y.repeats.to_string(), warning::join(&mark.warnings.iter().copied().collect())]);
                row.push(line.credit.unwrap_or_default().into());
                row
            })
        });
        table::csv(&header, rows)
    }
}
