//! The sentences that the terminal and the report share.

use std::collections::BTreeMap;

use crate::analysis::attribution::Culprit;
use crate::analysis::finding::{BySize, Finding};
use crate::analysis::series::Series;
use crate::base::units::{bytes, grouped};
use crate::results::dataset::Dataset;
use crate::workload::Warning;

/// How many different errors are quoted.
const MOST_ERRORS: usize = 5;

pub struct Prose {
    /// A series, and where its cliff is.
    pub answers: Vec<(String, String)>,
    /// What holds for several series.
    pub remarks: Vec<String>,
    /// Whose published figures are shown, and their caveats.
    pub credits: Vec<(String, String)>,
    /// A warning or a failure, and what it means.
    pub warnings: Vec<(String, String)>,
}

impl Prose {
    /// Speaks of at most `most` series.
    pub fn of(dataset: &Dataset, findings: &[Finding], families: &[BySize], most: usize) -> Self {
        let swept: Vec<&Finding> = findings.iter().filter(|finding| finding.series.points.len() > 1).collect();
        let told = if swept.is_empty() { findings.iter().collect() } else { swept };
        let applies_to_all = |&text: &&str| {
            let flat_and_unmarked = |finding: &Finding| finding.cliff.knee.is_none() && finding.provenance().is_none();
            let alike = |finding: &Finding| finding.series.get("source") == told[0].series.get("source");
            told.iter().all(|f| alike(f) && (f.provenance() == Some(text) || flat_and_unmarked(f)))
        };
        let shared = told.iter().find_map(|finding| finding.provenance()).filter(applies_to_all);
        let answer = |finding: &&Finding| {
            let own = finding.provenance().filter(|_| shared.is_none());
            let sentence = finding.reading() + &own.map(|own| format!(" {own}")).unwrap_or_default();
            (format!("{} ({})", finding.name, finding.series.origin()), sentence)
        };
        let mut remarks: Vec<String> = families.iter().filter_map(cliff_by_size).take(most).collect();
        remarks.extend(shared.map(String::from));
        if findings.is_empty() && dataset.points.iter().any(|point| !point.samples.is_empty()) {
            remarks.push("No row has both a connection count and a rate, so there is no cliff to find.".into());
        } else if findings.is_empty() {
            remarks.push("No sample succeeded, so there is no cliff to find.".into());
        } else if findings.len() > most {
            remarks.push(format!("Only {most} of {} series are shown; `qpcliff cliff` lists all.", findings.len()));
        }
        Self {
            answers: told.iter().take(most).map(answer).collect(),
            remarks,
            credits: Vec::new(),
            warnings: warnings(dataset),
        }
        .crediting(dataset, |_| true)
    }

    /// Credits the published series whose name `is_shown`.
    pub fn crediting(mut self, dataset: &Dataset, is_shown: impl Fn(&str) -> bool) -> Self {
        for curve in dataset.curves().map(|curve| Series { dataset, points: vec![&curve[0]] }) {
            let Some(source) = curve.published().filter(|_| is_shown(curve.get("series"))) else { continue };
            if !self.credits.iter().any(|(prefix, _)| prefix == source.prefix) {
                self.credits.push((source.prefix.into(), format!("{}. {}", source.credit, source.caveat)));
            }
        }
        self
    }
}

fn cliff_by_size(family: &BySize) -> Option<String> {
    let subject = if family.name.is_empty() { "The".into() } else { format!("For {}, the", family.name) };
    let (largest, finding) = family.sizes.last()?;
    if family.sizes.iter().any(|(_, finding)| finding.attribution.culprit == Some(Culprit::Cpu)) {
        return None;
    }
    match family.gone_from() {
        Some(size) => Some(format!("{subject} fall is gone from {} messages on.", bytes(size))),
        None => finding
            .cliff
            .knee
            .map(|_| format!("{subject} fall is still there at {}, the largest size.", bytes(*largest))),
    }
}

fn warnings(dataset: &Dataset) -> Vec<(String, String)> {
    let mut marked: BTreeMap<Warning, u64> = BTreeMap::new();
    let mut errors: BTreeMap<&str, u64> = BTreeMap::new();
    for point in &dataset.points {
        point.warnings.iter().for_each(|&warning| *marked.entry(warning).or_default() += 1);
        point.failures.iter().for_each(|&(_, error)| *errors.entry(dataset.text(error)).or_default() += 1);
    }
    let total = grouped(dataset.points.len() as u64);
    let explain = |(warning, points): (Warning, u64)| {
        (format!("{warning} ({} of {total} points)", grouped(points)), warning.meaning().to_string())
    };
    let mut lines: Vec<_> = marked.into_iter().map(explain).collect();
    let failed = |samples: u64| format!("failed ({} sample{})", grouped(samples), if samples == 1 { "" } else { "s" });
    lines.extend(errors.iter().take(MOST_ERRORS).map(|(error, &samples)| (failed(samples), error.to_string())));
    if errors.len() > MOST_ERRORS {
        lines.push((failed(errors.values().skip(MOST_ERRORS).sum()), "other errors; their rows give them".into()));
    }
    lines
}
