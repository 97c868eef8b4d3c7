//! A series' cliff together with the reasons to doubt it, and the sentence that says both.

use serde_json::{Map, Value, json};

use super::attribution::{Attribution, Culprit};
use super::cliff::{Cliff, HiddenCliff, Shape};
use super::series::{self, CONNECTIONS, Series};
use crate::base::units::{connections, grouped, percent, significant};
use crate::results::dataset::{Dataset, Measured, Metric, ORIGIN, fields};
use crate::workload::key::typed;
use crate::workload::{Warning, Warnings};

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
    let find = |(series, name): (Series<'a>, String)| {
        let cliff = cliff_of(&series)?;
        Some(Finding { attribution: Attribution::of(&series.points, &cliff), cliff, name, series })
    };
    all.into_iter().zip(names).filter_map(find).collect()
}

/// The cliff of a series along connections.
pub fn cliff_of(series: &Series) -> Option<Cliff> {
    let level = |point: &&Measured| (point.connections, point.undisturbed(Metric::Mops));
    Cliff::of(&series.points.iter().map(level).collect::<Vec<_>>())
}

impl Finding<'_> {
    pub fn warnings(&self) -> Warnings {
        self.warnings_where(|_| true)
    }

    fn warnings_where(&self, keep: impl Fn(&Measured) -> bool) -> Warnings {
        self.series.points.iter().filter(|point| keep(point)).flat_map(|point| &point.warnings).copied().collect()
    }

    fn is_mostly(&self, warning: Warning) -> bool {
        2 * self.series.points.iter().filter(|point| point.warnings.contains(&warning)).count()
            > self.series.points.len()
    }

    /// The warnings, at or past the knee, that could explain the fall.
    pub fn suspects(&self) -> Warnings {
        let is_falling = |point: &Measured| self.cliff.knee.is_some_and(|knee| point.connections >= knee);
        let falling = self.warnings_where(is_falling);
        let is_cleared = |warning: &Warning| match warning {
            // The rule leaves disturbed samples out wherever there are others.
            Warning::Disturbed => {
                !self.series.points.iter().any(|point| is_falling(point) && point.is_wholly_disturbed())
            }
            // Where the samples just past the knee show that the NIC limits them, neither a stray row nor a CPU that
            // limits much larger counts is a reason for doubt.
            Warning::CpuBound | Warning::Unsteady => self.attribution.culprit == Some(Culprit::Nic),
            // Nor are the packets that a NIC drops because it has fallen behind.
            Warning::Lossy => {
                self.attribution.culprit == Some(Culprit::Nic) && falling.contains(&Warning::Backpressure)
            }
            _ => false,
        };
        falling.iter().copied().filter(|warning| warning.can_cause_a_fall() && !is_cleared(warning)).collect()
    }

    /// No cliff, but not in a way that rules one out.
    pub fn inconclusive(&self) -> bool {
        let doubtful = self.cliff.noisy
            || self.cliff.dip.is_some()
            || self.attribution.is_hosts()
            || self.series.points.len() < 3
            || self.warnings().contains(&Warning::Unsaturated);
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

    /// What the curve does, and why that may be wrong.
    pub fn reading(&self) -> String {
        let whose = self
            .is_surely_the_nics()
            .then(|| "The NIC limits the rate past the knee, so the fall is the NIC's.".into());
        [self.statement()].into_iter().chain(whose).chain(self.doubts()).collect::<Vec<_>>().join(" ")
    }

    pub fn is_surely_the_nics(&self) -> bool {
        self.attribution.culprit == Some(Culprit::Nic) && self.whose_limit().is_none()
    }

    /// What the curve does.
    fn statement(&self) -> String {
        let Cliff { peak_mops, drop, shape, span, .. } = self.cliff;
        let count = |count: u32| grouped(count.into());
        let peak = significant(peak_mops, 3);
        let last = count(span.1);
        match self.cliff.edge() {
            Some((low, high)) => format!(
                "{} between {} and {} connections{}. Throughput at {last} connections is {} below the peak of {peak} Mops.",
                match shape {
                    _ if self.attribution.is_hosts() => "A fall that the host causes starts",
                    Shape::Cliff => "There is a cliff",
                    _ if self.cliff.hidden_cliff.is_some() => "A fall starts",
                    Shape::Slope | Shape::Flat => "There is no cliff, but a slope starts",
                },
                count(low),
                count(high),
                if self.cliff.knee_interval.is_some() { ", at 95% confidence" } else { "" },
                percent(drop)
            ),
            None if span.0 == span.1 => {
                let limit = if self.attribution.is_hosts() { ", which the host's CPU limits" } else { "" };
                format!("{peak} Mops at connections={last}{limit}. Finding a cliff takes several connection counts.")
            }
            None if self.inconclusive() => {
                format!("Inconclusive up to {last} connections, with a peak of {peak} Mops.")
            }
            None if self.cliff.ends_early => format!("No cliff up to {last} connections, with a peak of {peak} Mops."),
            None => format!("No cliff up to {last} connections: throughput levels off at {peak} Mops."),
        }
    }

    /// Why that may be wrong, a sentence each.
    pub fn doubts(&self) -> Vec<String> {
        let Cliff { drop, shape, span, .. } = self.cliff;
        let count = |count: u32| grouped(count.into());
        let mut doubts = Vec::new();
        if span.0 == span.1 {
            return doubts;
        }
        let mut add = |sentence: &str| doubts.push(sentence.to_string());
        match self.cliff.hidden_cliff {
            Some(HiddenCliff::BetweenCounts(from, to)) => add(&format!(
                "The counts {} and {} are too far apart to tell a cliff from a slope; measure some between them.",
                count(from),
                count(to)
            )),
            Some(HiddenCliff::InTheNoise) => add("The noise is too large to tell a cliff from a slope; add repeats."),
            None => {}
        }
        self.whose_limit().into_iter().for_each(|sentence| add(&sentence));
        if shape == Shape::Flat && self.is_mostly(Warning::LinkBound) {
            add("The link is full, which hides the NIC's own limit.");
        }
        if shape == Shape::Flat && self.is_mostly(Warning::PcieBound) {
            add("The PCIe link is full, which hides the NIC's own limit.");
        }
        if shape == Shape::Flat && self.warnings().contains(&Warning::LoadVaries) {
            add("The requests in flight grow with connections.");
        }
        if shape == Shape::Flat && self.warnings().contains(&Warning::Unsaturated) {
            add("The load does not saturate the NIC, which can hide a cliff.");
        }
        if self.cliff.noisy {
            add(&format!(
                "Throughput at the last count is {} below the peak, which is within the noise; add repeats.",
                percent(drop)
            ));
        }
        if let Some(dip) = self.cliff.dip {
            add(&format!(
                "Throughput dips by 30% or more at {} connections and then recovers; measure that count again.",
                count(dip)
            ));
        }
        if self.cliff.starts_late {
            add("Throughput falls from the first count on, so the knee may lie before it.");
        }
        if self.cliff.ends_early {
            add("The sweep ends too early to tell what follows; add larger counts.");
        }
        doubts
    }

    /// Why a fall, or the level of a flat curve, may not be the NIC's.
    pub fn whose_limit(&self) -> Option<String> {
        let count = |count: u32| grouped(count.into());
        let suspects = self.suspects();
        let Attribution { culprit, cpu_from, nic_from } = self.attribution;
        Some(match (culprit, cpu_from, nic_from) {
            (Some(Culprit::Nic), Some(_), Some(nic_from)) => format!(
                "The NIC limits it from {} connections on. The host's CPU sets the peak, so the NIC's own knee may lie earlier.",
                count(nic_from)
            ),
            (_, Some(cpu_from), _) if self.series.get("source") != "tcp" => {
                let later = nic_from.map(|from| format!(" The NIC is the limit again from {} on.", count(from)));
                host_limit_sentence(cpu_from) + &later.unwrap_or_default()
            }
            (_, Some(cpu_from), _) => format!("The host's CPU limits this from {} on.", connections(cpu_from)),
            _ if !suspects.is_empty() => {
                format!("The fall may not be the NIC's: its rows are marked {}.", listed(&suspects))
            }
            (Some(Culprit::Unknown), ..) if !self.series.get("rate").is_empty() => {
                "In an open loop, throughput follows the offered load. A closed loop shows whose fall it is.".into()
            }
            (Some(Culprit::Unknown | Culprit::Cpu | Culprit::Network), ..) => {
                "It is not clear whether the NIC causes the fall; see the column `limit` in samples.csv.".into()
            }
            (None | Some(Culprit::Nic), ..) => return None,
        })
    }

    /// Whose figures these are, where a reader could take them for one real NIC's.
    pub fn provenance(&self) -> Option<&'static str> {
        let one_peer = self.series.get("peers") == "1" || self.series.points.iter().all(|point| point.hosts == 2);
        Some(match (self.series.get("source"), self.series.get("path")) {
            ("software", "loopback") => "Measured in loopback on a software device, which is not a real NIC.",
            ("software", _) => "Measured on a software device, which is not a real NIC.",
            ("tcp", _) => "Measured over kernel TCP, without RDMA.",
            ("model", _) => "These figures come from a model, not from a real NIC.",
            ("published", _) => "These figures were published by others, not measured here.",
            (_, "loopback") => "Measured in loopback, where one NIC holds both ends of every connection.",
            _ if one_peer && self.cliff.knee.is_some() && !self.attribution.is_hosts() => {
                "With one peer, both NICs hold every connection, so either may cause the fall."
            }
            _ => return None,
        })
    }

    pub fn to_json(&self) -> Value {
        let known = |field: &str| Some(self.series.get(field)).filter(|value| !value.is_empty());
        let keys = fields().skip(ORIGIN.len());
        let workload: Map<_, _> = keys.filter_map(|key| Some((key.to_string(), typed(known(key)?)))).collect();
        let verdict: Vec<String> = [self.reading()].into_iter().chain(self.provenance().map(String::from)).collect();
        json!({
            "series": self.name,
            "workload": workload,
            "source": known("source"),
            "nic": known("nic"),
            "path": known("path"),
            "peak_mops": self.cliff.peak_mops,
            "knee": self.cliff.knee,
            "next": self.cliff.next,
            "knee_interval": self.cliff.knee_interval,
            "drop": self.cliff.drop,
            "shape": self.cliff.shape,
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

pub fn host_limit_sentence(from: u32) -> String {
    format!("The host's CPU limits this from {} on; the NIC's knee is not known past there.", connections(from))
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
        let mut telling = series::telling(&all, CONNECTIONS);
        telling.retain(|&field| field != "size");
        let apart = [&telling[..], &ORIGIN].concat();
        let mut index = std::collections::HashMap::new();
        let mut families: Vec<Self> = Vec::new();
        for finding in swept {
            let Ok(size) = finding.series.get("size").parse() else { continue };
            let at = *index.entry(finding.series.describe(&apart)).or_insert(families.len());
            if at == families.len() {
                families.push(Self { name: finding.series.describe(&telling), sizes: Vec::new() });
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
