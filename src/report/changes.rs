//! What `compare` says of later inputs against the first, and of what differs besides the NIC.

use super::section::Section;
use super::summary::figure;
use super::table::Table;
use crate::analysis::comparison::{self, Change, CurvePair};
use crate::analysis::regression::Regression;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::set_up::SetUps;
use crate::base::units::{grouped, significant};
use crate::results::dataset::{Dataset, Metric};

/// The most regressions that are spelled out.
const MOST_TOLD: usize = 20;

pub fn differences(dataset: &Dataset, set_ups: &SetUps) -> Section {
    const MOST_NAMES: usize = 14;
    let found = comparison::differences(dataset, set_ups);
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
    let table = Table::new("differences", "What differs besides the NIC", &["what", "value", "in"], rows);
    Section { sentences: vec![sentence], table, figure: None }
}

/// Whether anything has got worse, and what. `pairs` is not empty.
pub fn verdict(pairs: &[CurvePair], regressions: &[Regression]) -> Vec<String> {
    let first = pairs[0].old.get("input");
    if regressions.is_empty() {
        let points =
            pairs.iter().flat_map(|pair| pair.old.points.iter().filter_map(|point| pair.new_point(point.connections)));
        let points = grouped(points.count() as u64);
        return vec![format!(
            "Nothing is worse than in {first} beyond the tolerance and the noise, at {points} shared points."
        )];
    }
    let mut sentences = vec![format!("Something is worse than in {first}, beyond the tolerance and the noise.")];
    sentences.extend(regressions.iter().take(MOST_TOLD).map(Regression::sentence));
    let rest = regressions.len().saturating_sub(MOST_TOLD);
    sentences.extend((rest > 0).then(|| format!("--json lists these and {rest} more.")));
    sentences
}

/// Each point that a later input shares with the first.
pub fn section(pairs: &[CurvePair], regressions: &[Regression]) -> Option<Section> {
    let changes = Some(Change::all(pairs)).filter(|changes| !changes.is_empty())?;
    let points: Vec<Series> = changes.iter().map(|change| change.point.clone()).collect();
    let mut telling = series::telling(&points, CONNECTIONS);
    telling.retain(|field| !["input", "nic"].contains(field));
    let rows = |share: fn(f64) -> String| {
        let row = |change: &Change| {
            let [mops, p99] = [Metric::Mops, Metric::P99].map(|metric| match change.of(metric) {
                Some((before, after)) => {
                    [significant(before.mean, 4), significant(after.mean, 4), share(after.mean / before.mean - 1.0)]
                }
                None => Default::default(),
            });
            let exceeds_noise = change.of(Metric::Mops).and_then(|(before, after)| before.differs_from(&after));
            let exceeds_noise = exceeds_noise.map_or("unknown", |exceeds| if exceeds { "yes" } else { "no" });
            let point = &change.point;
            let start =
                [point.get("input").into(), point.name(&telling), point.dataset.value(point.points[0], CONNECTIONS)];
            start.into_iter().chain(mops).chain([exceeds_noise.into()]).chain(p99).collect()
        };
        changes.iter().map(row).collect::<Vec<_>>()
    };
    let header = [
        "input",
        "series",
        "connections",
        "mops_before",
        "mops_after",
        "change",
        "exceeds_noise",
        "p99_us_before",
        "p99_us_after",
        "p99_change",
    ];
    let table =
        Table::new("changes", "Change from the first input", &header, rows(|share| format!("{:+.1}%", 100.0 * share)));
    let table =
        table.without_empty_columns().with_csv(&header, rows(|share| figure(Some((1e4 * share).round() / 1e4))));
    Some(Section { sentences: verdict(pairs, regressions), table, figure: None })
}
