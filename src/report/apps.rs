//! What the apps add to a report: the gains that an experiment asks for, and their counts.

use super::section::Section;
use super::table::Table;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::base::units::{grouped, significant};
use crate::results::dataset::{COUNTS, Dataset, Input, Measured, Metric};
use crate::workload::{Gain, gain};

pub fn sections(dataset: &Dataset) -> impl Iterator<Item = Section> {
    gains(dataset).into_iter().chain(counts(dataset))
}

fn gains(dataset: &Dataset) -> Option<Section> {
    let asked =
        |input: &Input| serde_json::from_value::<Vec<Gain>>(input.record.as_ref()?["experiment"]["gain"].clone()).ok();
    let (mut sentences, mut rows) = (Vec::new(), Vec::new());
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
        let (ratio, origin) = (times(after.mean / before.mean), Series { dataset, points: vec![point] }.origin());
        let noise = if before.differs_from(&after) == Some(false) { ", which is within the noise" } else { "" };
        sentences.push(format!("{}: {ratio} here ({origin}){noise}.{beside}", gain.title));
        rows.push(vec![gain.title, origin, significant(before.mean, 4), significant(after.mean, 4), ratio, paper]);
    }
    let header = vec!["change", "source", "mops_without", "mops_with", "gain", "paper_gain"];
    let table = Table { stem: "gains", title: "Gains, from the best point on each side", header, rows };
    (!sentences.is_empty()).then_some(Section { sentences, table, figure: None })
}

fn counts(dataset: &Dataset) -> Option<Section> {
    let counted = dataset.points.iter().filter(|point| !point.counts.is_empty());
    let points: Vec<Series> = counted.map(|point| Series { dataset, points: vec![point] }).collect();
    let count = |one: &Series, column: &str| {
        one.points[0].counts.iter().find(|(own, _)| *own == column).map(|(_, sum)| grouped(*sum))
    };
    let columns: Vec<&str> =
        COUNTS.into_iter().filter(|column| points.iter().any(|one| count(one, column).is_some())).collect();
    let (mut sentences, mut rows) = (Vec::new(), Vec::new());
    for (one, name) in points.iter().zip(series::names(&points, CONNECTIONS)) {
        if let Some((violations, tries)) = count(one, "violations").zip(count(one, "tries")) {
            let subject = one.describe(&["probe", "size"]);
            sentences.push(format!("{subject} ({}): {violations} violations in {tries} tries.", one.origin()));
        }
        let cells = columns.iter().map(|column| count(one, column).unwrap_or_default());
        rows.push([name, one.points[0].connections.to_string()].into_iter().chain(cells).collect());
    }
    let header = [&["series", CONNECTIONS][..], &columns].concat();
    let table = Table { stem: "counts", title: "Counts, over all repeats and their warm-ups", header, rows };
    (!points.is_empty()).then_some(Section { sentences, table, figure: None })
}
