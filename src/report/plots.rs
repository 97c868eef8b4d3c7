//! Which plots a dataset gets, and which series share one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::chart::{BANDWIDTH, LATENCY, Quantity, RELATIVE, THROUGHPUT, titled};
use super::draw::MOST_PENS;
use super::figure::{Figure, Form, Scale};
use crate::analysis::finding::{self, BySize, Finding};
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::base::text::slug;
use crate::base::units::bytes;
use crate::base::{Error, Result};
use crate::results::dataset::{Dataset, Measured};

/// As many as there are colours. A comparison is worth a fuller plot.
const MOST_LINES: usize = 8;
const MOST_OF_A_KIND: usize = 6;
/// For a key that the first plots already show as separate lines.
const MOST_OF_A_SIDE_KIND: usize = 2;
const MOST_FIGURES: usize = 20;
const MOST_HEAT_ROWS: usize = 32;
/// How many connection counts a plot against another key shows.
const MOST_COUNTS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Report,
    Comparison,
}

/// The plots, the most telling first, and how many more there could have been.
pub fn choose(dataset: &Dataset, findings: &[Finding], families: &[BySize], purpose: Purpose) -> (Vec<Figure>, usize) {
    let counts = typical_counts(dataset);
    let along = |key| {
        let mut all = series::along(dataset, key, |p| {
            is_drawn(dataset, p, key) && (p.connections == 0 || counts.contains(&p.connections))
        });
        all.retain(|series| series.points.len() > 1);
        (key, all)
    };
    let others = series::swept(dataset).into_iter().map(along);
    let mut others = others.filter(|(_, all)| !all.is_empty()).peekable();
    let swept = findings.iter().any(|finding| finding.series.points.len() > 1);
    let by_connections = (swept || others.peek().is_none())
        .then(|| (CONNECTIONS, findings.iter().map(|finding| finding.series.clone()).collect()));

    let comparing = purpose == Purpose::Comparison;
    let mut album = Album { most_lines: if comparing { MOST_PENS } else { MOST_LINES }, ..Album::default() };
    for (index, (x, all)) in by_connections.into_iter().chain(others).enumerate() {
        album.most_of_a_kind = if index == 0 { MOST_OF_A_KIND } else { MOST_OF_A_SIDE_KIND };
        album.add(&THROUGHPUT, x, &all);
        if comparing && index == 0 {
            album.add(&RELATIVE, x, &all);
        } else if x == CONNECTIONS {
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

fn is_drawn(dataset: &Dataset, point: &Measured, x: &str) -> bool {
    !point.samples.is_empty() && !dataset.value(point, x).is_empty()
}

/// The one figure that the user asked for.
pub fn exact(dataset: &Dataset, x: &'static str, quantity: Quantity) -> Result<Figure> {
    let mut all = series::along(dataset, x, |point| is_drawn(dataset, point, x) && quantity.is_in(point));
    if all.iter().any(|series| series.points.len() > 1) {
        all.retain(|series| series.points.len() > 1);
    }
    if all.is_empty() {
        return Err(Error::input(format!("no row has both `{x}` and `{}`", quantity.metrics[0]))
            .help("choose another --x or --y; summary.csv shows what the rows hold"));
    }
    if all.len() > MOST_PENS {
        return Err(Error::input(format!(
            "that figure would have {} lines, and {MOST_PENS} can be told apart",
            all.len()
        ))
        .help(format!("choose with --where; they differ in {}", series::telling(&all, x).join(", "))));
    }
    Ok(quantity.figure(slug(&format!("{} {x}", quantity.stem)), x, &all, &[]))
}

/// The curves of the smallest messages, beside those published for the same generation.
pub fn beside_published(findings: &[Finding], published: &Dataset) -> Option<Figure> {
    let family = |series: &Series| series.get("nic").split(' ').next().unwrap_or_default().to_lowercase();
    let is_own = |finding: &&Finding| ["hardware", "imported"].contains(&finding.series.get("source"));
    let nic = family(&findings.iter().find(is_own)?.series);
    let mut own: Vec<&Finding> = findings.iter().filter(is_own).filter(|own| family(&own.series) == nic).collect();
    let size = |finding: &Finding| finding.series.get("size").parse::<u64>().unwrap_or(0).max(64);
    let smallest = own.iter().map(|finding| size(finding)).min()?;
    own.retain(|finding| size(finding) == smallest);
    let mut theirs = finding::findings(published);
    theirs.retain(|finding| family(&finding.series) == nic);
    let shown = own.iter().copied().take(MOST_LINES).chain(&theirs);
    let lines = shown.map(|finding| THROUGHPUT.line(&finding.series, finding.name.clone(), CONNECTIONS)).collect();
    let title = format!("Beside the published curves for {}", theirs.first()?.series.get("nic"));
    Some(Figure { title, lines, ..THROUGHPUT.figure("published".into(), CONNECTIONS, &[own[0].series.clone()], &[]) })
}

#[derive(Default)]
struct Album {
    figures: Vec<Figure>,
    stems: HashSet<String>,
    most_lines: usize,
    most_of_a_kind: usize,
    left_out: usize,
}

impl Album {
    fn add(&mut self, quantity: &Quantity, x: &'static str, all: &[Series]) {
        let all: Vec<Series> =
            all.iter().filter(|series| series.points.iter().any(|p| quantity.is_in(p))).cloned().collect();
        let telling = series::telling(&all, x);
        let pages = pages(all, &telling, self.most_lines);
        let room = self.room(pages.len());
        for page in &pages[..room] {
            let own = series::telling(page, x);
            let apart: Vec<&str> = telling.iter().copied().filter(|field| !own.contains(field)).collect();
            let stem = self.stem(&format!("{} {x} {}", quantity.stem, page[0].describe(&apart)));
            let mut figure = quantity.figure(stem, x, page, &apart);
            // Generations lie so far apart that the slower ones would hug the axis.
            let tops = || figure.lines.iter().map(|line| line.marks.iter().map(|mark| mark.y.mean).fold(0.0, f64::max));
            let far_apart = tops().fold(0.0, f64::max) > 20.0 * tops().fold(f64::MAX, f64::min);
            if far_apart && self.most_lines > MOST_LINES && figure.scale == Scale::Linear {
                figure.scale = Scale::Log;
            }
            self.figures.push(figure);
        }
    }

    fn add_heat_maps(&mut self, families: &[BySize]) {
        let room = self.room(families.len());
        for family in &families[..room] {
            let rows = family.sizes.iter().step_by(family.sizes.len().div_ceil(MOST_HEAT_ROWS));
            let lines = rows.map(|(size, finding)| THROUGHPUT.line(&finding.series, bytes(*size), CONNECTIONS));
            let workload = || family.sizes[0].1.series.describe(&["verb", "transport"]);
            let context = if family.name.is_empty() { workload() } else { family.name.clone() };
            let stem = self.stem(&format!("heat map {}", family.name));
            self.figures.push(Figure {
                stem,
                title: titled("Throughput by size and connections", &context),
                form: Form::Heat,
                scale: Scale::Linear,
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

/// Shares series out among plots. Where they are many, a plot holds those that differ in one field.
fn pages<'a>(all: Vec<Series<'a>>, telling: &[&str], most: usize) -> Vec<Vec<Series<'a>>> {
    let within = [CONNECTIONS, "size", "series"].into_iter().find(|field| telling.contains(field));
    let within = within.or(telling.last().copied());
    let apart: Vec<&str> = telling.iter().copied().filter(|&field| all.len() > most && Some(field) != within).collect();
    let mut index = HashMap::new();
    let mut groups: Vec<Vec<Series>> = Vec::new();
    for series in all {
        let at = *index.entry(series.describe(&apart)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(series);
    }
    let evenly = |group: &Vec<Series<'a>>| {
        group.chunks(group.len().div_ceil(group.len().div_ceil(most))).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    groups.iter().flat_map(evenly).collect()
}

/// A few connection counts from the smallest to the largest, among those that most series were measured at.
fn typical_counts(dataset: &Dataset) -> Vec<u32> {
    let mut uses: BTreeMap<u32, usize> = BTreeMap::new();
    dataset
        .points
        .iter()
        .filter(|p| is_drawn(dataset, p, CONNECTIONS))
        .for_each(|p| *uses.entry(p.connections).or_default() += 1);
    let most = uses.values().copied().max().unwrap_or(0);
    let common: Vec<u32> = uses.into_iter().filter(|&(_, uses)| uses == most).map(|(count, _)| count).collect();
    let spread = (0..MOST_COUNTS).map(|step| step * common.len().saturating_sub(1) / (MOST_COUNTS - 1));
    spread.filter_map(|at| common.get(at).copied()).collect()
}
