//! A finding in words: what the curve does, whose fall it is, and why that may be wrong.

use super::{Finding, listed};
use crate::analysis::attribution::{Attribution, Culprit};
use crate::analysis::capacity::typical;
use crate::analysis::cliff::{Cliff, Doubling, HiddenCliff, Shape};
use crate::base::pattern;
use crate::base::units::{connections, grouped, percent, significant};
use crate::results::dataset::Metric;
use crate::results::field::Field;
use crate::results::sample::Source;
use crate::workload::{Limit, Warning};

pub fn host_limit_sentence(from: u32) -> String {
    format!("The host's CPU limits this from {} on; the NIC's knee is not known past there.", connections(from))
}

impl Finding<'_> {
    /// What the curve does, and why that may be wrong.
    pub fn reading(&self) -> String {
        let whose = self
            .is_surely_the_nics()
            .then(|| "The NIC limits the rate past the knee, so the fall is the NIC's.".into());
        [self.statement()]
            .into_iter()
            .chain(whose)
            .chain(self.doubts())
            .chain(self.either_nic().map(String::from))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn is_surely_the_nics(&self) -> bool {
        self.attribution.culprit == Some(Culprit::Nic) && self.whose_limit().is_none()
    }

    /// Whether its fall is steep, and not the host's.
    pub fn is_a_cliff(&self) -> bool {
        self.cliff.shape == Shape::Cliff && !self.attribution.is_hosts()
    }

    /// What the curve does.
    fn statement(&self) -> String {
        let Cliff { peak_mops, drop, shape, span, .. } = self.cliff;
        let count = |count: u32| grouped(count.into());
        let peak = significant(peak_mops, 3);
        let last = count(span.1);
        match self.cliff.edge().zip(self.cliff.steepest) {
            Some((edge, Doubling { from, to, loss })) => {
                let between = |(low, high)| format!("between {} and {} connections", count(low), count(high));
                let start = match shape {
                    _ if self.attribution.is_hosts() => "A fall that the host causes starts",
                    Shape::Slope if self.cliff.hidden_cliff.is_none() => "There is no cliff, but a slope starts",
                    _ => "A fall starts",
                };
                let confidence = if self.cliff.knee_interval.is_some() { ", at 95% confidence" } else { "" };
                let cliff = match self.is_a_cliff() {
                    true if from < edge.1 => {
                        format!(" It is a cliff, which loses {} from {} to {}.", percent(loss), count(from), count(to))
                    }
                    true => format!(" There is a cliff {}, where {} is lost.", between((from, to)), percent(loss)),
                    false => String::new(),
                };
                format!(
                    "{start} {}{confidence}.{cliff} Throughput at {last} connections is {} below the peak of {peak} Mops.",
                    between(edge),
                    percent(drop)
                )
            }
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
        self.plateau_doubt().into_iter().for_each(|sentence| add(&sentence));
        if shape == Shape::Flat && self.warnings().contains(&Warning::LoadVaries) {
            add("The requests in flight grow with connections.");
        }
        if self.load_seems_to_grow() {
            add(
                "Throughput first grows with connections, so the load seems to grow with them too. The fall may then come from the threads or the requests in flight; hold those fixed.",
            );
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
        // Nobody can add samples to a published curve.
        if self.series.published().is_some() {
            doubts.iter_mut().for_each(|doubt| *doubt = pattern!(r"; (add|measure) [^.]*").replace(doubt, "").into());
        }
        doubts
    }

    /// Whether another tool's curve, which states no load, starts far below its peak and later falls.
    fn load_seems_to_grow(&self) -> bool {
        const FAR_BELOW: f64 = 0.3;
        let states_no_load =
            self.series.source() == Some(Source::Imported) && self.series.get(Field::WINDOW).is_empty();
        let starts_low =
            typical(self.series.points[0], Metric::Mops).is_some_and(|first| first < FAR_BELOW * self.cliff.peak_mops);
        states_no_load && starts_low && self.cliff.knee.is_some() && !self.warnings().contains(&Warning::LoadVaries)
    }

    /// What holds the plateau below the NIC's own, and what follows from that.
    pub fn plateau_doubt(&self) -> Option<String> {
        let cause = match self.attribution.plateau.filter(|_| !self.attribution.is_hosts())? {
            Limit::Link => "The link is full",
            Limit::Pcie => "The PCIe link is full",
            Limit::Cpu => "The host's CPU sets the peak",
            _ if self.is_mostly(Warning::WindowTooLarge) => "Too many requests in flight lower the peak",
            _ => "The load does not saturate the NIC",
        };
        Some(match self.cliff.knee {
            Some(_) => {
                format!("{cause}, so the NIC may begin to slow down earlier, unseen. The knee is an upper bound.")
            }
            None => format!("{cause}, which hides the NIC's own limit."),
        })
    }

    /// With one peer, the peer's NIC has as many connections as the one under test.
    pub fn either_nic(&self) -> Option<&'static str> {
        let has_one_peer = self.series.get(Field::PEERS) == "1" || self.series.hosts().len() == 2;
        let is_one_nic = self.series.is_loopback() && self.series.source() == Some(Source::Hardware);
        let may_be_a_nics =
            self.cliff.knee.is_some() && !self.attribution.is_hosts() && self.series.source() != Some(Source::Tcp);
        (has_one_peer && !is_one_nic && may_be_a_nics).then_some(
            "With two hosts, both NICs hold every connection, so either may be the one that falls; a third host tells them apart.",
        )
    }

    /// Why a fall, or the level of a flat curve, may not be the NIC's.
    pub fn whose_limit(&self) -> Option<String> {
        let count = |count: u32| grouped(count.into());
        let suspects = self.suspects();
        let Attribution { culprit, cpu_from, nic_from, .. } = self.attribution;
        Some(match (culprit, cpu_from, nic_from) {
            (_, Some(cpu_from), _) if self.attribution.is_hosts() && self.series.source() != Some(Source::Tcp) => {
                let later = nic_from.map(|from| format!(" The NIC is the limit again from {} on.", count(from)));
                host_limit_sentence(cpu_from) + &later.unwrap_or_default()
            }
            (_, Some(cpu_from), _) if self.attribution.is_hosts() => {
                format!("The host's CPU limits this from {} on.", connections(cpu_from))
            }
            _ if !suspects.is_empty() => {
                format!("The fall may not be the NIC's: its rows are marked {}.", listed(&suspects))
            }
            (Some(Culprit::Unknown), ..) if self.series.is_open_loop() => {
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
        Some(match (self.series.source(), self.series.is_loopback()) {
            (Some(Source::Software), true) => "Measured in loopback on a software device, which is not a real NIC.",
            (Some(Source::Software), _) => "Measured on a software device, which is not a real NIC.",
            (Some(Source::Tcp), _) => "Measured over kernel TCP, without RDMA.",
            (Some(Source::Model), _) => "These figures come from a model, not from a real NIC.",
            (Some(Source::Published), _) => "These figures were published by others, not measured here.",
            (_, true) => "Measured in loopback, where one NIC holds both ends of every connection.",
            _ => return None,
        })
    }
}
