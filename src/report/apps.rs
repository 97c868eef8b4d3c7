//! What the apps add to a report: the gains that an experiment asks for, and their counts.

use super::section::Section;
use super::table::Table;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::apps::dispatch;
use crate::base::units::{grouped, significant};
use crate::experiment::gain;
use crate::results::dataset::{Dataset, Input, Measured, Metric};
use crate::workload::{Column, Summing};

pub fn sections(dataset: &Dataset) -> impl Iterator<Item = Section> {
    gains(dataset).into_iter().chain(counts(dataset))
}

fn gains(dataset: &Dataset) -> Option<Section> {
    let asked = |input: &Input| Some(input.record.as_ref()?.experiment.as_ref()?.gain.clone());
    let mut sentences = Vec::new();
    let mut rows = Vec::new();
    for (input, gain) in
        dataset.inputs.iter().flat_map(|input| asked(input).into_iter().flatten().map(move |gain| (input, gain)))
    {
        let best = |selector: &str| {
            let is_chosen = |point: &&Measured| {
                dataset.get(point.setting, "input") == input.name
                    && gain::selects(selector, |key| dataset.value(point, key))
            };
            let chosen = dataset
                .points
                .iter()
                .filter(is_chosen)
                .filter_map(|point| Some((Summary::of(&point.values(Metric::Mops))?, point)));
            chosen.max_by(|a, b| a.0.mean.total_cmp(&b.0.mean))
        };
        let times = |ratio: f64| format!("{}×", significant(ratio, 3));
        let paper = if gain.paper > 0.0 { times(gain.paper) } else { String::new() };
        let beside = match (paper.as_str(), gain.paper_note.as_str()) {
            ("", "") => String::new(),
            ("", note) => format!(" {note}."),
            (paper, "") => format!(" The paper found {paper}."),
            (paper, note) => format!(" The paper found {paper} ({note})."),
        };
        let Some(((before, _), (after, point))) = best(&gain.baseline).zip(best(&gain.improved)) else {
            sentences.push(format!(
                "{}: not measured, since the run lacks `{}` or `{}`.{beside}",
                gain.title, gain.baseline, gain.improved
            ));
            continue;
        };
        let ratio = times(after.mean / before.mean);
        let origin = Series { dataset, points: vec![point] }.origin();
        let noise = if before.differs_from(&after) == Some(false) { ", which is within the noise" } else { "" };
        sentences.push(format!("{}: {ratio} here ({origin}){noise}.{beside}", gain.title));
        rows.push(vec![gain.title, origin, significant(before.mean, 4), significant(after.mean, 4), ratio, paper]);
    }
    let header = vec!["change", "source", "mops_without", "mops_with", "gain", "paper_gain"];
    let table = Table { stem: "gains", title: "Gains, from the best point on each side", header, rows };
    (!sentences.is_empty()).then_some(Section { sentences, table, figure: None })
}

fn counts(dataset: &Dataset) -> Option<Section> {
    let columns = dataset.summed(Summing::Total);
    let counted = dataset.points.iter().filter(|point| columns.iter().any(|column| point.sum(column).is_some()));
    let points: Vec<Series> = counted.map(|point| Series { dataset, points: vec![point] }).collect();
    let mut sentences = Vec::new();
    let mut rows = Vec::new();
    for (one, name) in points.iter().zip(series::names(&points, CONNECTIONS)) {
        let total = |column: &Column| one.points[0].sum(column).map(|sum| grouped(sum.total as u64));
        if let Some(headline) = dispatch::app_named(one.get("app")).and_then(|app| app.headline.as_ref())
            && let Some(words) = (headline.words)(&total)
        {
            sentences.push(format!("{} ({}): {words}", one.describe(headline.subject), one.origin()));
        }
        let cells = columns.iter().map(|column| total(column).unwrap_or_default());
        rows.push([name, one.points[0].connections.to_string()].into_iter().chain(cells).collect());
    }
    let header = ["series", CONNECTIONS].into_iter().chain(columns.iter().map(|column| column.name)).collect();
    let table = Table { stem: "counts", title: "Counts, over all repeats and their warm-ups", header, rows };
    (!points.is_empty()).then_some(Section { sentences, table, figure: None })
}
