//! What `compare` adds to a report.

use super::section::Section;
use super::table::Table;
use crate::analysis::comparison::{self, Change};
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::base::units::{percent, significant};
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
    let largest = changes.iter().map(|change| change.share().abs()).reduce(f64::max)?;
    let judged: Vec<bool> = changes.iter().filter_map(Change::exceeds_noise).collect();
    let noise = match judged.iter().filter(|&&exceeds| exceeds).count() {
        _ if judged.is_empty() => "Without repeats on both sides, none can be told from noise.".into(),
        beyond => format!(
            "{beyond} of the {} with repeats exceed the noise; chance alone would mark about 1 in 20.",
            judged.len()
        ),
    };
    let sentence =
        format!("{} points match the first input's, and changed by up to {}. {noise}", changes.len(), percent(largest));
    let header = vec!["input", "series", "connections", "mops_before", "mops_after", "change", "exceeds_noise"];
    let rows = changes.iter().map(row).collect();
    let table = Table { stem: "changes", title: "Change from the first input", header, rows };
    Some(Section { sentences: vec![sentence], table, figure: None })
}
