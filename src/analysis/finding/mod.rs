//! A series' cliff together with the reasons to doubt it.

pub mod sentences;

use serde_json::{Map, Value, json};

use super::attribution::{Attribution, Culprit, mostly_marked, past_knee};
use super::cliff::{Cliff, Shape};
use super::series::{self, CONNECTIONS, Series};
use crate::results::dataset::{Dataset, Measured, Metric};
use crate::results::field::Field;
use crate::workload::key::typed;
use crate::workload::{Limit, Warning, Warnings};

pub struct Finding<'a> {
    pub name: String,
    pub series: Series<'a>,
    pub cliff: Cliff,
    pub attribution: Attribution,
}

/// One finding for each series that has a sample.
pub fn findings<'a>(dataset: &'a Dataset) -> Vec<Finding<'a>> {
    let all = series::along(dataset, CONNECTIONS, |point| point.connections > 0 && point.has(Metric::Mops));
    let names = series::names(&all, CONNECTIONS);
    all.into_iter().zip(names).filter_map(|(series, name)| Finding::of(series, name)).collect()
}

/// The curve that a report speaks of. It is the user's own, if there is any.
pub fn clearest<'f, 'a>(findings: &'f [Finding<'a>]) -> Option<&'f Finding<'a>> {
    let curves = findings.iter().filter(|finding| finding.series.points.len() > 1);
    curves.min_by_key(|curve| (curve.series.published().is_some(), curve.obscurity()))
}

/// The cliff of a series along connections, from its counts at full load.
pub fn cliff_of(series: &Series) -> Option<Cliff> {
    let level = |point: &&Measured| (point.connections, point.undisturbed(Metric::Mops));
    Cliff::of(&series.at_full_load().iter().map(level).collect::<Vec<_>>())
}

impl<'a> Finding<'a> {
    /// Gives `None` for a series without a sample.
    pub fn of(series: Series<'a>, name: String) -> Option<Self> {
        let cliff = cliff_of(&series)?;
        Some(Self { attribution: Attribution::of(&series.at_full_load(), &cliff), cliff, name, series })
    }

    pub fn warnings(&self) -> Warnings {
        self.series.points.iter().flat_map(|point| &point.warnings).copied().collect()
    }

    pub fn is_mostly(&self, warning: Warning) -> bool {
        mostly_marked(&self.series.at_full_load(), warning)
    }

    /// The warnings that could explain the fall: those on most samples past the knee, or on most just past it.
    pub fn suspects(&self) -> Warnings {
        let Some(knee) = self.cliff.knee else { return Warnings::new() };
        let points = self.series.at_full_load();
        let stretches = past_knee(&points, knee);
        let is_common = |warning: Warning| stretches.iter().any(|points| mostly_marked(points, warning));
        let is_nics = self.attribution.culprit == Some(Culprit::Nic);
        let is_suspect = |&warning: &Warning| match warning {
            // The rule leaves disturbed samples out wherever there are others.
            Warning::Disturbed => stretches[1].iter().any(|point| point.is_wholly_disturbed()),
            // Where the NIC limits the samples just past the knee, a CPU that limits much larger counts is no reason
            // for doubt.
            Warning::CpuBound | Warning::Unsteady if is_nics => false,
            // Nor are the packets that a NIC drops because it has fallen behind.
            Warning::Lossy if is_nics && is_common(Warning::Backpressure) => false,
            // These say how the rows were measured, so one row is enough.
            Warning::LoadVaries | Warning::ResidentVaries => {
                stretches[0].iter().any(|point| point.warnings.contains(&warning))
            }
            _ => warning.can_cause_a_fall() && is_common(warning),
        };
        self.warnings().into_iter().filter(is_suspect).collect()
    }

    /// Where something else held the plateau down, the NIC may have begun to slow down earlier, unseen.
    pub fn knee_is_upper_bound(&self) -> bool {
        self.cliff.knee.is_some()
            && self.attribution.plateau.is_some()
            && self.attribution.culprit != Some(Culprit::Cpu)
    }

    /// Least for the curve that shows the NIC's own fall best: one whose knee is no mere bound, with the shortest bursts
    /// and the smallest messages.
    pub fn obscurity(&self) -> ((bool, bool, bool), Option<u64>, Option<u64>) {
        let number = |key| self.series.get(key).parse::<u64>().ok();
        let is_unsure = (self.cliff.knee.is_none(), self.attribution.is_hosts(), self.knee_is_upper_bound());
        (is_unsure, number(Field::BURST), number(Field::SIZE))
    }

    /// No cliff, but not in a way that rules one out.
    pub fn inconclusive(&self) -> bool {
        let doubtful = self.cliff.noisy
            || self.cliff.dip.is_some()
            || self.attribution.is_hosts()
            || self.series.at_full_load().len() < 3
            || matches!(self.attribution.plateau, Some(Limit::Cpu | Limit::Window));
        self.cliff.shape == Shape::Flat && doubtful || self.cliff.hidden_cliff.is_some()
    }

    /// The shape, with what qualifies it: `flat (inconclusive)`, `cliff (lossy)`.
    pub fn qualified_shape(&self) -> String {
        match self.suspects() {
            suspects if suspects.is_empty() && self.inconclusive() => format!("{} (inconclusive)", self.cliff.shape),
            suspects if suspects.is_empty() => self.cliff.shape.to_string(),
            suspects => format!("{} ({})", self.cliff.shape, listed(&suspects)),
        }
    }

    pub fn to_json(&self) -> Value {
        let known = |field: Field| Some(self.series.get(field)).filter(|value| !value.is_empty());
        let keys = Field::of_workload();
        let workload: Map<_, _> = keys.filter_map(|key| Some((key.to_string(), typed(known(key)?)))).collect();
        let verdict: Vec<String> = [self.reading()].into_iter().chain(self.provenance().map(String::from)).collect();
        json!({
            "series": self.name,
            "workload": workload,
            "source": known(Field::SOURCE),
            "nic": known(Field::NIC),
            "path": known(Field::PATH),
            "peak_mops": self.cliff.peak_mops,
            "knee": self.cliff.knee,
            "knee_is_upper_bound": self.knee_is_upper_bound(),
            "next": self.cliff.next,
            "knee_interval": self.cliff.knee_interval,
            "drop": self.cliff.drop,
            "shape": self.cliff.shape,
            "steepest": self.cliff.steepest,
            "attributed_to": self.attribution.culprit,
            "cpu_bound_from": self.attribution.cpu_from,
            "inconclusive": self.inconclusive(),
            "starts_late": self.cliff.starts_late,
            "ends_early": self.cliff.ends_early,
            "warnings": self.warnings(),
            "credit": self.series.published().map(|source| source.credit),
            "verdict": verdict.join(" "),
        })
    }
}

pub fn listed(warnings: &Warnings) -> String {
    warnings.iter().map(|warning| warning.word()).collect::<Vec<_>>().join(", ")
}

/// Findings that differ in size only, smallest first.
pub struct BySize<'a> {
    /// What sets this family apart from the others; empty if there are none.
    pub name: String,
    pub sizes: Vec<(u64, &'a Finding<'a>)>,
}

impl<'a> BySize<'a> {
    /// The families with several sizes, each swept over connections.
    pub fn families(findings: &'a [Finding<'a>]) -> Vec<Self> {
        let swept: Vec<&Finding> = findings.iter().filter(|finding| finding.series.points.len() > 1).collect();
        let all: Vec<Series> = swept.iter().map(|finding| finding.series.clone()).collect();
        let mut distinguishing = series::distinguishing(&all, CONNECTIONS);
        distinguishing.retain(|&field| field != Field::SIZE);
        let apart = [&distinguishing[..], &Field::ORIGIN].concat();
        let mut index = std::collections::HashMap::new();
        let mut families: Vec<Self> = Vec::new();
        for finding in swept {
            let Some(size) = finding.series.size() else { continue };
            let at = *index.entry(finding.series.describe(&apart)).or_insert(families.len());
            if at == families.len() {
                families.push(Self { name: finding.series.describe(&distinguishing), sizes: Vec::new() });
            }
            families[at].sizes.push((size, finding));
        }
        families.retain(|family| family.sizes.len() > 1);
        families.iter_mut().for_each(|family| family.sizes.sort_by_key(|(size, _)| *size));
        families
    }

    /// The size from which every curve is surely flat, if a smaller one falls.
    pub fn gone_from(&self) -> Option<u64> {
        let last_fall = self.sizes.iter().rposition(|(_, finding)| finding.cliff.knee.is_some())?;
        let last_doubt = self.sizes.iter().rposition(|(_, finding)| finding.inconclusive()).unwrap_or(0);
        self.sizes.get(last_fall.max(last_doubt) + 1).map(|(size, _)| *size)
    }
}
