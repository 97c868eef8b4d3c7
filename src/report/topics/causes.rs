//! The stored controls of a run, as a part of its report.

use super::topic::{Section, Topic};
use crate::analysis::explanation::{ControlResult, Explanation};
use crate::analysis::finding::listed;
use crate::base::units::{percent, significant};
use crate::report::figure::chart::THROUGHPUT;
use crate::report::figure::palette::Palette;
use crate::report::figure::{Figure, Form, Line, Look, Mark, REPEATS_SPAN};
use crate::report::reading::Reading;
use crate::report::table::Table;
use crate::results::field::Field;

const MOST_DRAWN: usize = 8;
const HEADER: [&str; 9] =
    ["series", "control", "change", "mops", "recovery", "limit", "waiting", "loss_events", "warnings"];

pub fn section(all: &[Explanation]) -> Section {
    let sentence = |one: &Explanation| match one.origin() {
        origin if origin.is_empty() => format!("{}: {}", one.series, one.sentence()),
        origin => format!("{} ({origin}): {}", one.series, one.sentence()),
    };
    let rows = |share: fn(f64) -> String| {
        let row = move |series: &str, one: &ControlResult| {
            vec![
                series.into(),
                one.control.to_string(),
                one.change.clone(),
                significant(one.mops.mean, 4),
                one.recovery.map(share).unwrap_or_default(),
                one.limit.map(|limit| limit.to_string()).unwrap_or_default(),
                one.waiting.map(share).unwrap_or_default(),
                one.loss_events.map(|events| events.round().to_string()).unwrap_or_default(),
                listed(&one.warnings.iter().copied().collect()),
            ]
        };
        all.iter().flat_map(move |curve| curve.results().iter().map(move |one| row(&curve.series, one)))
    };
    let table = Table::new("evidence", "Evidence for the cause", &HEADER, rows(percent)).without_empty_columns();
    let table = table.with_csv(&HEADER, rows(|share| format!("{share:.3}")));
    Section { sentences: all.iter().map(sentence).collect(), table }
}

/// A panel for each curve.
fn bars(all: &[Explanation]) -> Option<Figure> {
    let explained: Vec<&Explanation> = all.iter().filter(|curve| !curve.results().is_empty()).collect();
    let panel = |curve: &&Explanation| {
        let shown = curve.results().iter().filter(|one| !one.control.is_reference());
        let line = Line {
            name: curve.series.clone(),
            origin: curve.origin(),
            source: curve.origin[1].clone(),
            look: Look::nth(0),
            marks: shown.map(|one| Mark::of_repeats(one.control.to_string(), one.mops, &one.warnings)).collect(),
            ..Line::default()
        };
        THROUGHPUT.panel(format!("{}: {}", curve.series, curve.cause), vec![line])
    };
    let which =
        if explained.len() > MOST_DRAWN { format!(", for the first {MOST_DRAWN} curves") } else { String::new() };
    (!explained.is_empty()).then(|| Figure {
        stem: "explanation".into(),
        title: format!("Before the knee, after it, and after it with one change{which}"),
        form: Form::Bars,
        x_key: Field::of_words("control"),
        panels: explained.iter().take(MOST_DRAWN).map(panel).collect(),
        legend: Vec::new(),
        whiskers: REPEATS_SPAN,
    })
}

pub fn tell(reading: &Reading, _palette: &mut Palette) -> Option<Topic> {
    let all = Some(reading.explanations).filter(|all| !all.is_empty())?;
    let section = section(all);
    let brief = section.sentences.iter().flat_map(|sentence| [sentence, "\n"]).collect();
    Some(Topic { figures: Vec::from_iter(bars(all)), sections: vec![section], brief, ..Topic::default() })
}
