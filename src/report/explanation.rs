//! The stored controls of a run, as a part of its report.

use super::figure::{Figure, Form, Line, Mark, Scale};
use super::section::Section;
use super::table::Table;
use crate::analysis::explanation::{ControlResult, Explanation};
use crate::analysis::finding::listed;
use crate::base::units::{percent, significant};
use crate::results::dataset::Metric;

const MOST_DRAWN: usize = 8;

pub fn section(all: &[Explanation]) -> Option<Section> {
    let sentence = |one: &Explanation| match one.origin() {
        origin if origin.is_empty() => format!("{}: {}", one.series, one.sentence()),
        origin => format!("{} ({origin}): {}", one.series, one.sentence()),
    };
    let row = |series: &str, one: &ControlResult| {
        vec![
            series.into(),
            one.control.to_string(),
            one.change.clone(),
            significant(one.mops.mean, 4),
            one.recovery.map(percent).unwrap_or_default(),
            one.limit.map(|limit| limit.to_string()).unwrap_or_default(),
            one.waiting.map(percent).unwrap_or_default(),
            one.loss_events.map(|events| events.round().to_string()).unwrap_or_default(),
            listed(&one.warnings.iter().copied().collect()),
        ]
    };
    let rows = all.iter().flat_map(|curve| curve.results().iter().map(|one| row(&curve.series, one))).collect();
    let header = vec!["series", "control", "change", "mops", "recovery", "limit", "waiting", "loss_events", "warnings"];
    let mark = |one: &ControlResult| Mark {
        metric: Metric::Mops,
        x: one.control.to_string(),
        y: one.mops,
        warnings: one.warnings.clone(),
    };
    let line = |curve: &Explanation| Line {
        name: format!("{}: {}", curve.series, curve.cause),
        origin: curve.origin(),
        source: curve.origin[1].clone(),
        credit: None,
        marks: curve.results().iter().filter(|one| !one.control.is_reference()).map(mark).collect(),
        knee: None,
        cpu_bound_from: None,
    };
    let lines: Vec<Line> = all.iter().filter(|curve| !curve.results().is_empty()).take(MOST_DRAWN).map(line).collect();
    let figure = (!lines.is_empty()).then(|| Figure {
        stem: "explanation".into(),
        title: "Before the knee, after it, and after it with one change".into(),
        form: Form::Bars,
        scale: Scale::Linear,
        x_key: "control",
        metrics: vec![Metric::Mops],
        lines,
    });
    let table = Table { stem: "evidence", title: "Evidence for the cause", header, rows };
    (!all.is_empty()).then(|| Section { sentences: all.iter().map(sentence).collect(), table, figure })
}
