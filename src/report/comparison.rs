//! What `compare` adds to a report.

use super::section::Section;
use super::table::Table;
use crate::analysis::comparison::{self, Change};
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::base::units::significant;
use crate::results::dataset::Dataset;

pub fn sections(dataset: &Dataset) -> Vec<Section> {
    [differences(dataset)].into_iter().chain(changes(dataset)).collect()
}

fn differences(dataset: &Dataset) -> Section {
    const MOST_NAMES: usize = 14;
    let found = comparison::differences(dataset);
    let aspects: Vec<&str> = found.iter().map(|difference| difference.aspect).collect();
    let sentence = match &aspects[..] {
        [] => "Nothing that the inputs record differs, the NIC aside.".into(),
        _ => format!("Besides the NIC, these differ or are not known everywhere: {}.", aspects.join(", ")),
    };
    let rows = found.iter().flat_map(|difference| {
        difference.values.iter().map(|(value, names)| {
            let mut shown = names[..names.len().min(MOST_NAMES)].to_vec();
            shown.extend((names.len() > MOST_NAMES).then(|| format!("{} more", names.len() - MOST_NAMES)));
            vec![difference.aspect.into(), value.clone(), shown.join(", ")]
        })
    });
    let header = vec!["what", "value", "in"];
    let table = Table { stem: "differences", title: "What differs besides the NIC", header, rows: rows.collect() };
    Section { sentences: vec![sentence], table, figure: None }
}

fn changes(dataset: &Dataset) -> Option<Section> {
    let changes = comparison::changes(dataset);
    let points: Vec<Series> = changes.iter().map(|change| change.point.clone()).collect();
    let mut telling = series::telling(&points, CONNECTIONS);
    telling.retain(|&field| field != "input");
    let signed = |share: f64| format!("{:+.1}%", 100.0 * share);
    let row = |change: &Change| {
        let count = Some(change.point.points[0].connections).filter(|&count| count > 0);
        vec![
            change.point.get("input").into(),
            change.point.name(&telling),
            count.map(|count| count.to_string()).unwrap_or_default(),
            significant(change.before.mean, 4),
            significant(change.after.mean, 4),
            signed(change.share()),
            change.exceeds_noise().map_or("unknown", |exceeds| if exceeds { "yes" } else { "no" }).into(),
        ]
    };
    let first_input = &dataset.inputs.first().filter(|_| !changes.is_empty())?.name;
    let mut sentences: Vec<String> = changes
        .chunk_by(|a, b| a.point.get("input") == b.point.get("input"))
        .map(|of_input| faster_or_slower(of_input, first_input))
        .collect();
    let judged: Vec<bool> = changes.iter().filter_map(Change::exceeds_noise).collect();
    let noise = match judged.iter().filter(|&&exceeds| exceeds).count() {
        _ if judged.is_empty() => "Without repeats on both sides, no change can be told from noise.".into(),
        beyond => format!(
            "The change exceeds the noise at {beyond} of the {} points with repeats; chance alone would mark about 1 in 20.",
            judged.len()
        ),
    };
    sentences.push(noise);
    let header = vec!["input", "series", "connections", "mops_before", "mops_after", "change", "exceeds_noise"];
    let rows = changes.iter().map(row).collect();
    let table = Table { stem: "changes", title: "Change from the first input", header, rows };
    Some(Section { sentences, table, figure: None })
}

/// How one input's points, of which there is at least one, compare with the first input's.
fn faster_or_slower(changes: &[Change], first_input: &str) -> String {
    let side = |ratio: fn(&Change) -> f64| {
        let ratios: Vec<f64> = changes.iter().map(ratio).filter(|&ratio| ratio > 1.0).collect();
        let most = ratios.iter().copied().reduce(f64::max).map(|most| format!(", by up to {}×", significant(most, 3)));
        (ratios.len(), most.unwrap_or_default())
    };
    let (faster, by_most) = side(|change| change.after.mean / change.before.mean);
    let (slower, by_least) = side(|change| change.before.mean / change.after.mean);
    format!(
        "{} is faster than {first_input} at {faster} of the {} shared points{by_most}. It is slower at {slower}{by_least}.",
        changes[0].point.get("input"),
        changes.len()
    )
}
