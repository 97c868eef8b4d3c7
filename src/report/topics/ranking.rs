//! Which set-up scales best: the answer, its table and its figure.

use super::topic::Topic;
use crate::analysis::ranking::{Entry, Lead, Ranking};
use crate::analysis::series::shown;
use crate::analysis::set_up::SetUps;
use crate::analysis::stats::Ranged;
use crate::base::units::{bytes, grouped, significant};
use crate::host::generation;
use crate::report::cells::figure;
use crate::report::figure::palette::{MOST_LOOKS, Palette};
use crate::report::figure::scheme::SET_UP;
use crate::report::figure::style::Scale;
use crate::report::figure::{Figure, Form, INTERVAL_SPAN, LegendEntry, Line, Mark, Panel};
use crate::report::reading::{Purpose, Reading};
use crate::report::table::Table;
use crate::results::field::Field;
use crate::workload::point::FOLLOWERS;

const GUIDE: [&str; 2] = [
    "Set-ups are ranked by the connections that they hold, and where those cannot be told apart, by their peak. Only like \
     workloads are ranked against each other.",
    "≥ marks a curve that shows no fall of the NIC's up to that count.",
];
/// The most bars that a panel has room for.
const MOST_BARS: usize = 12;

fn times(ratio: f64) -> String {
    format!("{}×", significant(ratio, if (0.8..1.25).contains(&ratio) { 3 } else { 2 }))
}

/// The keys other than the size in which the rankings' workloads differ, with this one's values.
fn kind(ranking: &Ranking, all: &[Ranking]) -> String {
    let is_telling =
        |term: &&(Field, String)| term.0 != Field::SIZE && all.iter().any(|other| !other.workload.contains(term));
    let is_own = |(key, _): &&(Field, String)| !FOLLOWERS.contains(&key.name());
    let terms = |keep: &dyn Fn(&&(Field, String)) -> bool| {
        let term = |(key, value): &(Field, String)| {
            if *key == Field::SERIES { value.clone() } else { format!("{key}={}", shown(*key, value)) }
        };
        ranking.workload.iter().filter(is_telling).filter(keep).map(term).collect::<Vec<_>>().join(" ")
    };
    // A key whose default follows the others is named only if nothing else tells two workloads apart.
    let without_followers = |one: &Ranking| one.workload.iter().filter(is_own).cloned().collect::<Vec<_>>();
    let twins = all.iter().filter(|other| without_followers(other) == without_followers(ranking)).count();
    terms(&|term| twins > 1 || is_own(term))
}

/// Such as `64 B` or `64 B, verb=read`.
fn workload(ranking: &Ranking, all: &[Ranking]) -> String {
    let parts = [ranking.size().map(bytes).unwrap_or_default(), kind(ranking, all)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

fn sentence(ranking: &Ranking, all: &[Ranking]) -> String {
    let best = &ranking.entries[0];
    let last = &ranking.last().label;
    let at = match (ranking.size().map(bytes), kind(ranking, all)) {
        (Some(size), kind) if !kind.is_empty() => format!(" at {size} with {kind}"),
        (Some(size), _) => format!(" at {size}"),
        (None, kind) if !kind.is_empty() => format!(" with {kind}"),
        (None, _) => String::new(),
    };
    let peak = times(ranking.peak_ratio(best).value);
    match (ranking.lead(), ranking.knee_ratio(best)) {
        (Some(Lead::Knee), Some(knee)) => format!(
            "{} holds {}{} the connections of {last}{at}, {}.",
            best.label,
            if best.knee().is_some() { "" } else { "at least " },
            times(knee.value),
            if ranking.has_other_peak(best) { format!("and {peak} its peak") } else { "with the same peak".into() }
        ),
        (Some(_), _) => {
            format!("{} has {peak} the peak of {last}{at}, and cannot be shown to hold more connections.", best.label)
        }
        (None, _) => {
            let labels: Vec<&str> =
                ranking.entries[..ranking.entries.len() - 1].iter().map(|entry| entry.label.as_str()).collect();
            format!("{} and {last} cannot be told apart{at}, in knee or in peak.", labels.join(", "))
        }
    }
}

/// Names the set-up that is best wherever one is, or else each that is best somewhere.
pub fn answer(all: &[Ranking]) -> Option<String> {
    const MOST_WINNERS: usize = 2;
    let leading_in = |lead| all.iter().filter(move |ranking| ranking.lead() == Some(lead));
    let lead = if leading_in(Lead::Knee).next().is_some() { Lead::Knee } else { Lead::Peak };
    let mut winners: Vec<&Ranking> = Vec::new();
    for ranking in leading_in(lead) {
        winners
            .extend(winners.iter().all(|known| known.entries[0].label != ranking.entries[0].label).then_some(ranking));
    }
    Some(match winners[..] {
        [] => sentence(all.first()?, all),
        [only] if only.entries[0].finding.series.published().is_some() => {
            format!("Within one study, {}", sentence(only, all))
        }
        [only] if lead == Lead::Knee => {
            format!("{} scales best. {}", only.entries[0].label, sentence(only, all))
        }
        [only] => sentence(only, all),
        _ => {
            let sentences: Vec<String> =
                winners.iter().take(MOST_WINNERS).map(|ranking| sentence(ranking, all)).collect();
            format!("None is best at every workload. {}", sentences.join(" "))
        }
    })
}

fn connections_held(entry: &Entry) -> String {
    format!("{}{}", if entry.knee().is_some() { "" } else { "≥ " }, grouped(entry.holds().value as u64))
}

/// Such as `2,543: 8.4× (7.9 to 8.9)`.
fn cell(figure: String, ratio: Option<Ranged>) -> String {
    let number = |ratio: f64| times(ratio).replace('×', "");
    match ratio {
        Some(Ranged { value, interval: Some((low, high)) }) if high.is_finite() => {
            format!("{figure}: {} ({} to {})", times(value), number(low), number(high))
        }
        Some(Ranged { interval: Some((low, _)), .. }) => format!("{figure}: ≥ {}", times(low)),
        Some(Ranged { value, .. }) => format!("{figure}: {}", times(value)),
        None => figure,
    }
}

/// A row for each set-up's knee and one for its peak, and a column for each size.
pub fn table(all: &[Ranking]) -> Table {
    let mut sizes: Vec<Option<u64>> = all.iter().map(Ranking::size).collect();
    sizes.dedup();
    let mut rows: Vec<Vec<String>> = Vec::new();
    for (figure, of_knee) in [("connections held", true), ("peak Mops", false)] {
        for ranking in all {
            let kind = kind(ranking, all);
            let column = 3 + sizes.iter().position(|&size| size == ranking.size()).unwrap_or(0);
            for entry in &ranking.entries {
                let start = [figure.into(), kind.clone(), entry.label.clone()];
                let at = rows.iter().position(|row| row[..3] == start).unwrap_or(rows.len());
                rows.extend(
                    (at == rows.len()).then(|| start.into_iter().chain(sizes.iter().map(|_| String::new())).collect()),
                );
                let (text, ratio) = match of_knee {
                    true => (connections_held(entry), ranking.knee_ratio(entry)),
                    false => (significant(entry.peak().value, 3), Some(ranking.peak_ratio(entry))),
                };
                rows[at][column] =
                    cell(text, ratio.filter(|_| entry.label != ranking.last().label && ranking.lead().is_some()));
            }
        }
    }
    let sizes = sizes.iter().map(|size| size.map_or("any size".into(), bytes));
    let header: Vec<String> = ["figure", "workload", "set-up"].map(String::from).into_iter().chain(sizes).collect();
    let table = Table::new(
        "ranking",
        "Ranking, with each figure's ratio to the last, and that ratio's interval",
        &header,
        rows,
    );
    let exact = |ranking: &Ranking, (entry, rank): (&Entry, usize)| {
        let with_interval = |ranged: Option<Ranged>| {
            let (low, high) = ranged.and_then(|ranged| ranged.interval).unzip();
            [ranged.map(|ranged| ranged.value), low, high.filter(|high| high.is_finite())].map(figure)
        };
        let is_last = entry.label == ranking.last().label;
        let exactly_one = |ratio: Ranged| Ranged { interval: ratio.interval.filter(|_| !is_last), ..ratio };
        let knee_ratio = ranking.knee_ratio(entry).filter(|_| entry.knee().is_some()).map(exactly_one);
        let figures = [entry.knee(), knee_ratio, Some(entry.peak()), Some(exactly_one(ranking.peak_ratio(entry)))];
        let size = ranking.size().map(|size| size.to_string()).unwrap_or_default();
        let start = [kind(ranking, all), size, rank.to_string(), entry.label.clone(), entry.finding.series.origin()];
        start.into_iter().chain(figures.into_iter().flat_map(with_interval)).collect::<Vec<_>>()
    };
    let exact_header = [
        "workload",
        "size",
        "rank",
        "label",
        "source",
        "knee",
        "knee_low",
        "knee_high",
        "knee_ratio",
        "knee_ratio_low",
        "knee_ratio_high",
        "peak_mops",
        "peak_low",
        "peak_high",
        "peak_ratio",
        "peak_ratio_low",
        "peak_ratio_high",
    ];
    let rows = all.iter().flat_map(|ranking| ranking.entries.iter().zip(1..).map(move |ranked| exact(ranking, ranked)));
    table.without_empty_columns().with_csv(&exact_header, rows)
}

/// The knee and the peak of each set-up, for each workload.
fn bars(all: &[Ranking], set_ups: &SetUps, palette: &mut Palette) -> Option<Figure> {
    let mut drawn: Vec<&Ranking> = all.iter().collect();
    // Those with a winner come first, and among them one of each size.
    drawn.sort_by_cached_key(|ranking| {
        let of_its_size = all.iter().filter(|other| other.size() == ranking.size());
        (ranking.lead().is_none(), of_its_size.take_while(|other| other.workload != ranking.workload).count())
    });
    let with_winner = drawn.iter().filter(|ranking| ranking.lead().is_some()).count();
    drawn.truncate((MOST_BARS / drawn.first()?.entries.len()).min(with_winner).max(1));
    drawn.sort_by_key(|ranking| ranking.size());
    let mut entries: Vec<&Entry> = drawn.iter().flat_map(|ranking| &ranking.entries).collect();
    entries
        .sort_by_key(|entry| (generation::age_rank(&entry.label), set_ups.index(&entry.finding.series), &entry.label));
    entries.dedup_by_key(|entry| &entry.label);
    entries.truncate(MOST_LOOKS);
    let names: Vec<String> = entries.iter().map(|entry| set_ups.name(&entry.finding.series).into()).collect();
    let places = palette.places(SET_UP.name(), &names);
    let panel = |metric, title: &str, label: &str, mark: &dyn Fn(String, &Entry) -> Mark| {
        let line = |(first, &place): (&&Entry, &usize)| {
            let own = |ranking: &&Ranking| {
                Some(mark(workload(ranking, all), ranking.entries.iter().find(|entry| entry.label == first.label)?))
            };
            let marks = drawn.iter().filter_map(own).collect();
            let name = first.label.clone();
            Line {
                set_up: name.clone(),
                look: palette.look(&name, place),
                name,
                marks,
                ..Line::of(&first.finding.series)
            }
        };
        let lines = entries.iter().zip(&places).map(line).collect();
        Panel { title: title.into(), metric, label: label.into(), scale: Scale::Linear, lines }
    };
    let panels = vec![
        panel("knee", "Connections held before the fall", "connections", &|x, entry| {
            Mark::of_estimate(x, entry.holds(), connections_held(entry))
        }),
        panel("peak_mops", "Peak throughput", "Mops", &|x, entry| {
            Mark::of_estimate(x, entry.peak(), significant(entry.peak().value, 2))
        }),
    ];
    let which = if all.len() > drawn.len() {
        format!(", for {} of the {} workloads", drawn.len(), all.len())
    } else {
        String::new()
    };
    Some(Figure {
        stem: "knee-and-peak".into(),
        title: format!("Knee and peak of each set-up{which}"),
        form: Form::Bars,
        x_key: Field::of_words("workload"),
        legend: panels[0].lines.iter().map(LegendEntry::of).collect(),
        panels,
        whiskers: INTERVAL_SPAN,
    })
}

pub fn tell(reading: &Reading, palette: &mut Palette) -> Option<Topic> {
    let is_comparing = reading.dataset.inputs.len() > 1 || matches!(reading.purpose, Purpose::Comparison(_));
    let rankings = if is_comparing { Ranking::all(reading.findings, reading.wording.set_ups) } else { Vec::new() };
    Some(Topic {
        title: "Which NIC scales best".into(),
        answer: vec![answer(&rankings)?],
        joins_answer: true,
        figures: Vec::from_iter(bars(&rankings, reading.wording.set_ups, palette)),
        sections: vec![table(&rankings).into()],
        guide: GUIDE.into(),
        ..Topic::default()
    })
}
