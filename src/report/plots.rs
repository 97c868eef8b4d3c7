//! Which plots a dataset gets, and which series share one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::figure::{Figure, Form, Line, Mark};
use crate::analysis::finding::{BySize, Finding, cliff_of};
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::base::text::slug;
use crate::base::units::bytes;
use crate::results::dataset::{Dataset, Measured, Metric};

/// As many as there are colours and markers.
const MOST_LINES: usize = 8;
const MOST_OF_A_KIND: usize = 6;
/// For a key that the first plots already show as separate lines.
const MOST_OF_A_SIDE_KIND: usize = 2;
const MOST_FIGURES: usize = 20;
const MOST_HEAT_ROWS: usize = 32;
/// How many connection counts a plot against another key shows.
const MOST_COUNTS: usize = 4;

/// What a kind of plot has on its y axis.
struct Quantity {
    stem: &'static str,
    title: &'static str,
    metrics: &'static [Metric],
}

const THROUGHPUT: Quantity = Quantity { stem: "throughput", title: "Throughput", metrics: &[Metric::Mops] };
const BANDWIDTH: Quantity = Quantity { stem: "bandwidth", title: "Bandwidth", metrics: &[Metric::Gbps] };
const LATENCY: Quantity =
    Quantity { stem: "latency", title: "Latency", metrics: &[Metric::P50, Metric::P99, Metric::P999] };

/// The plots, the most telling first, and how many more there could have been.
pub fn choose(dataset: &Dataset, findings: &[Finding], families: &[BySize]) -> (Vec<Figure>, usize) {
    let counts = typical_counts(dataset);
    let along = |key| {
        let mut all = series::along(dataset, key, |p| !p.samples.is_empty() && counts.contains(&p.connections));
        all.retain(|series| series.points.len() > 1);
        (key, all)
    };
    let others = series::swept(dataset).into_iter().map(along);
    let mut others = others.filter(|(_, all)| !all.is_empty()).peekable();
    let swept = findings.iter().any(|finding| finding.series.points.len() > 1);
    let by_connections = (swept || others.peek().is_none())
        .then(|| (CONNECTIONS, findings.iter().map(|finding| finding.series.clone()).collect()));

    let mut album = Album::default();
    for (index, (x, all)) in by_connections.into_iter().chain(others).enumerate() {
        album.most_of_a_kind = if index == 0 { MOST_OF_A_KIND } else { MOST_OF_A_SIDE_KIND };
        album.add(&THROUGHPUT, x, &all);
        if x == CONNECTIONS {
            album.add_heat_maps(families);
        }
        if x == "size" {
            album.add(&BANDWIDTH, x, &all);
        }
        if index == 0 || x == "window" {
            album.add(&LATENCY, x, &all);
        }
    }
    (album.figures, album.left_out)
}

#[derive(Default)]
struct Album {
    figures: Vec<Figure>,
    stems: HashSet<String>,
    most_of_a_kind: usize,
    left_out: usize,
}

impl Album {
    fn add(&mut self, quantity: &Quantity, x: &'static str, all: &[Series]) {
        let has_figures = |point: &&Measured| quantity.metrics.iter().any(|&metric| !point.values(metric).is_empty());
        let all: Vec<Series> = all.iter().filter(|series| series.points.iter().any(has_figures)).cloned().collect();
        let telling = series::telling(&all, x);
        let pages = pages(all, &telling);
        let room = self.room(pages.len());
        for page in &pages[..room] {
            let own = series::telling(page, x);
            let lines: Vec<Line> = page.iter().map(|series| line(series, name(series, &own, x), x, quantity)).collect();
            let shared = |field: &&str| !own.contains(field) && *field != x;
            let apart: Vec<&str> = telling.iter().copied().filter(shared).collect();
            let context = ["verb", "transport", "size", CONNECTIONS].into_iter().filter(shared);
            let context = context.filter(|field| !apart.contains(field) && is_common(page, field));
            let context = page[0].describe(&apart.iter().copied().chain(context).collect::<Vec<_>>());
            let numeric = lines.iter().flat_map(|line| &line.marks).all(|mark| mark.position().is_some());
            let drawn = |metric: &Metric| lines.iter().flat_map(|line| &line.marks).any(|mark| mark.metric == *metric);
            let stem = self.stem(&format!("{} {x} {}", quantity.stem, page[0].describe(&apart)));
            self.figures.push(Figure {
                stem,
                title: titled(&format!("{} against {x}", quantity.title), &context),
                form: if numeric { Form::Lines } else { Form::Bars },
                x_key: x,
                metrics: quantity.metrics.iter().copied().filter(drawn).collect(),
                lines,
            });
        }
    }

    fn add_heat_maps(&mut self, families: &[BySize]) {
        let room = self.room(families.len());
        for family in &families[..room] {
            let rows = family.sizes.iter().step_by(family.sizes.len().div_ceil(MOST_HEAT_ROWS));
            let lines = rows.map(|(size, finding)| line(&finding.series, bytes(*size), CONNECTIONS, &THROUGHPUT));
            let workload = || family.sizes[0].1.series.describe(&["verb", "transport"]);
            let context = if family.name.is_empty() { workload() } else { family.name.clone() };
            let stem = self.stem(&format!("heat map {}", family.name));
            self.figures.push(Figure {
                stem,
                title: titled("Throughput by size and connections", &context),
                form: Form::Heat,
                x_key: CONNECTIONS,
                metrics: THROUGHPUT.metrics.to_vec(),
                lines: lines.collect(),
            });
        }
    }

    /// How many of `wanted` plots of one kind are drawn.
    fn room(&mut self, wanted: usize) -> usize {
        let room = wanted.min(self.most_of_a_kind).min(MOST_FIGURES - self.figures.len());
        self.left_out += wanted - room;
        room
    }

    fn stem(&mut self, words: &str) -> String {
        let base = slug(words);
        let mut numbered = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}-part{number}")));
        numbered.find(|stem| self.stems.insert(stem.clone())).unwrap_or_default()
    }
}

fn titled(title: &str, context: &str) -> String {
    if context.is_empty() { title.into() } else { format!("{title}: {context}") }
}

/// Whether all the series have one value of a field.
fn is_common(page: &[Series], field: &str) -> bool {
    page.iter().all(|series| series.get(field) == page[0].get(field))
}

/// A line's name, which must not give one value of the key that it runs along.
fn name(series: &Series, telling: &[&str], x: &str) -> String {
    let fallback: Vec<&str> = ["verb", "size", CONNECTIONS].into_iter().filter(|&field| field != x).collect();
    series.name(if telling.is_empty() && x != CONNECTIONS { &fallback } else { telling })
}

/// Shares series out among plots. Where they are many, a plot holds those that differ in one field.
fn pages<'a>(all: Vec<Series<'a>>, telling: &[&str]) -> Vec<Vec<Series<'a>>> {
    let within = [CONNECTIONS, "size", "series"].into_iter().find(|field| telling.contains(field));
    let within = within.or(telling.last().copied());
    let apart: Vec<&str> =
        telling.iter().copied().filter(|&field| all.len() > MOST_LINES && Some(field) != within).collect();
    let mut index = HashMap::new();
    let mut groups: Vec<Vec<Series>> = Vec::new();
    for series in all {
        let at = *index.entry(series.describe(&apart)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(series);
    }
    let evenly = |group: &Vec<Series<'a>>| {
        group.chunks(group.len().div_ceil(group.len().div_ceil(MOST_LINES))).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    groups.iter().flat_map(evenly).collect()
}

fn line(series: &Series, name: String, x: &str, quantity: &Quantity) -> Line {
    let mark = |point: &Measured, metric| {
        let x =
            if x == CONNECTIONS { point.connections.to_string() } else { series.dataset.get(point.setting, x).into() };
        Some(Mark { metric, x, y: Summary::of(&point.values(metric))?, warnings: point.warnings.clone() })
    };
    let marks = quantity.metrics.iter().flat_map(|&metric| series.points.iter().filter_map(move |p| mark(p, metric)));
    let mut marks: Vec<Mark> = marks.collect();
    marks.sort_by_cached_key(|mark| mark.position().map_or(u64::MAX, |x| x as u64));
    let cliff = (x == CONNECTIONS && quantity.metrics == THROUGHPUT.metrics).then(|| cliff_of(series)).flatten();
    let knee = cliff.and_then(|cliff| cliff.knee).map(f64::from);
    Line { name, origin: series.origin(), source: series.get("source").into(), marks, knee }
}

/// A few connection counts from the smallest to the largest, among those that most series were measured at.
fn typical_counts(dataset: &Dataset) -> Vec<u32> {
    let mut uses: BTreeMap<u32, usize> = BTreeMap::new();
    dataset.points.iter().filter(|p| !p.samples.is_empty()).for_each(|p| *uses.entry(p.connections).or_default() += 1);
    let most = uses.values().copied().max().unwrap_or(0);
    let common: Vec<u32> = uses.into_iter().filter(|&(_, uses)| uses == most).map(|(count, _)| count).collect();
    let spread = (0..MOST_COUNTS).map(|step| step * common.len().saturating_sub(1) / (MOST_COUNTS - 1));
    spread.filter_map(|at| common.get(at).copied()).collect()
}
