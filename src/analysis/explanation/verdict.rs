//! The cause that the evidence is consistent with, and the end of the connections at which it acts.

use super::evidence::{Control, ControlResult, Effect, Evidence, FALLEN};
use crate::analysis::series::CONNECTIONS;
use crate::base::units::percent;
use crate::host::memory::HUGE_PAGE;
use crate::results::field::Field;
use crate::workload::{Limit, Warning};

/// Where two readings are to be told apart, a control must undo at least this share of the fall, or leave it.
const NEARLY_ALL: f64 = 0.75;

words! {
    enum Cause {
        Unknown = "unknown",
        QpCache = "qp-cache",
        ActiveQps = "active-qps",
        TranslationCache = "translation-cache",
        QueueDepth = "queue-depth",
        DcTargetChange = "dc-target-change",
        NetworkLoss = "network-loss",
        Cpu = "cpu",
    }
}

words! {
    enum Side { Requester = "requester", Responder = "responder" }
}

impl Cause {
    /// The controls that would take it away, the most practical first, and the lasting remedy.
    pub fn remedy(self) -> (&'static [Control], &'static str) {
        use Control::*;
        match self {
            Self::QpCache => {
                (&[Bursts, Sliding], "send longer bursts to each QP, or stay with the same few QPs for longer")
            }
            Self::ActiveQps => (&[Bursts, FewerActive, Sliding], "keep fewer QPs busy at once, as with longer bursts"),
            Self::TranslationCache => {
                (&[OtherPages, Memory, Regions], "touch fewer pages and regions, as with huge pages")
            }
            Self::QueueDepth => (&[Window, Before], "keep fewer requests in flight"),
            Self::DcTargetChange => {
                (&[Bursts, FixedTargets], "send longer bursts to each destination, or add initiators")
            }
            Self::NetworkLoss => {
                (&[Window], "make the fabric lossless, which `qpcliff doctor` checks, or send less at once")
            }
            Self::Cpu => (&[Bursts], "add workers, or batch more"),
            Self::Unknown => (&[], ""),
        }
    }
}

/// A cause, and the reason for naming it.
pub type Verdict = (Cause, String);

fn unknown(reason: impl Into<String>) -> Verdict {
    (Cause::Unknown, reason.into())
}

/// Such as `long-bursts (longer bursts to each QP) undoes 98% of the fall`.
fn undoing(result: &ControlResult) -> String {
    let share = percent(result.recovery.unwrap_or(0.0).clamp(0.0, 1.0));
    format!("{} ({}) undoes {share} of the fall", result.control, result.control.in_words())
}

fn within_noise(result: &ControlResult) -> Verdict {
    unknown(format!("{}, but that is within its noise; measure on quieter hosts, or for longer", undoing(result)))
}

impl Evidence {
    pub fn verdict(&self) -> Verdict {
        let Some((before, after)) = self.get(Control::Before).zip(self.get(Control::After)) else {
            return unknown("the controls are incomplete; run `qpcliff explain` again");
        };
        let of_nic = || match self.axis {
            CONNECTIONS => self.along_connections(),
            Field::WINDOW => self.along_window(after),
            Field::MEMORY => self.along_memory(after),
            _ => None,
        };
        self.of_network(before, after)
            .or_else(|| self.of_host(after))
            .or_else(of_nic)
            .unwrap_or_else(|| self.by_the_only_remedy())
    }

    /// Loss is the network's unless a NIC dropped the packets itself, as one does that has fallen behind.
    fn of_network(&self, before: &ControlResult, after: &ControlResult) -> Option<Verdict> {
        let is_lossy = |result: &ControlResult| result.warnings.contains(&Warning::Lossy);
        if !is_lossy(after) || after.discards > Some(0.0) {
            return None;
        }
        let comes_with_qps = !is_lossy(before)
            && self.get(Control::Sliding).is_some_and(|set| !is_lossy(set) && set.effect() == Effect::Undoes);
        Some(match after.recovery {
            Some(_) if comes_with_qps && after.discards.is_none() => unknown(
                "packets are lost only with many QPs in use, and no counter tells whether a NIC or the network drops them",
            ),
            Some(_) => (Cause::NetworkLoss, "packets were lost past the knee".into()),
            None => (
                Cause::NetworkLoss,
                "packets were lost on a curve with no clear fall, whose whole level may be low".into(),
            ),
        })
    }

    /// What must be ruled out before a control can point at the NIC.
    fn of_host(&self, after: &ControlResult) -> Option<Verdict> {
        Some(if after.recovery.is_none() {
            unknown("when it was measured again, the fall was within the noise")
        } else if after.limit == Some(Limit::Cpu) {
            (Cause::Cpu, format!("the workers have no time to spare at {}", after.change))
        } else if after.warnings.contains(&Warning::CpuBound) {
            // A row without a `limit` has this warning from its share of waiting alone.
            let waiting = percent(after.waiting.unwrap_or(0.0));
            (Cause::Cpu, format!("past the knee the workers waited only {waiting} of the time"))
        } else if after.warnings.contains(&Warning::Disturbed) {
            unknown("other programs took the workers' cores in every sample past the knee")
        } else if after.limit.is_none() && self.results.iter().any(|result| result.limit == Some(Limit::Cpu)) {
            // Whatever spares the NIC's caches spares the CPU's too.
            unknown("the evidence does not tell whether the NIC or the host's CPU limits the rate past the knee")
        } else if self.effect(Control::Idle) == Some(Effect::Leaves) {
            unknown("the QPs cost throughput even while they are idle, which no cache would do")
        } else {
            return None;
        })
    }

    /// A sliding set has fewer QPs in use, and so also fewer that are busy at once. `fewer-active` has only the latter.
    fn along_connections(&self) -> Option<Verdict> {
        // With one destination for each initiator, DC sends on as many QPs as past the knee, and never changes target.
        match self.get(Control::FixedTargets).map(|fixed| (fixed, fixed.effect())) {
            Some((fixed, Effect::Undoes)) => {
                return Some((Cause::DcTargetChange, format!("{}, with every initiator still in use", undoing(fixed))));
            }
            Some((fixed, Effect::Unclear)) => return Some(within_noise(fixed)),
            _ => {}
        }
        let sliding = self.get(Control::Sliding)?;
        match sliding.effect() {
            Effect::Undoes => {}
            Effect::Unclear => return Some(within_noise(sliding)),
            Effect::Leaves => {
                return Some(unknown(format!("{} only, so it is not a matter of the QPs in use", undoing(sliding))));
            }
        }
        let Some(fewer) = self.get(Control::FewerActive) else { return Some((Cause::QpCache, undoing(sliding))) };
        let after = self.get(Control::After)?;
        // With too few requests in flight to saturate it, a NIC has time for its misses. And it then drops nothing.
        let has_other_relief = fewer.limit != after.limit || after.discards > Some(0.0);
        let shows_no_cost =
            self.get(Control::BeforeFewerActive).is_some_and(|top| fewer.mops.mean >= FALLEN * top.mops.mean);
        Some(match fewer.effect() {
            Effect::Leaves if shows_no_cost && fewer.limit == Some(Limit::Window) => (
                Cause::QpCache,
                format!(
                    "{}, though fewer-active has too little load to rule out the QPs that are busy at once",
                    undoing(sliding)
                ),
            ),
            Effect::Leaves => (
                Cause::QpCache,
                format!("{}, and merely having few QPs busy at the same instant does not", undoing(sliding)),
            ),
            Effect::Unclear => within_noise(fewer),
            Effect::Undoes if fewer.recovery >= Some(NEARLY_ALL) && !has_other_relief => {
                (Cause::ActiveQps, format!("{}, with every QP still in use", undoing(fewer)))
            }
            Effect::Undoes => unknown("both sliding-set and fewer-active undo the fall"),
        })
    }

    /// A larger window also keeps more QPs busy at once, and a sliding set takes only that away.
    fn along_window(&self, after: &ControlResult) -> Option<Verdict> {
        // Runs that have this control on this axis lack the ones that are read here.
        if self.get(Control::Window).is_some() {
            return None;
        }
        if after.discards > Some(0.0) {
            return Some(unknown("with more requests in flight, a NIC falls behind and drops packets"));
        }
        let helping = |control| self.get(control).filter(|result| result.effect() != Effect::Leaves);
        Some(match (helping(Control::Sliding), helping(Control::MoreRegions)) {
            (Some(result), _) | (_, Some(result)) if result.effect() == Effect::Unclear => within_noise(result),
            (_, Some(regions)) => unknown(format!("{}, so it is not the requests in flight alone", undoing(regions))),
            (Some(sliding), None) => {
                (Cause::ActiveQps, format!("{}, with as many requests in flight", undoing(sliding)))
            }
            (None, None) => {
                (Cause::QueueDepth, "the fall comes with the requests in flight, however few QPs carry them".into())
            }
        })
    }

    /// More memory is more pages to the NIC, and also more bytes to the CPU's cache.
    fn along_memory(&self, after: &ControlResult) -> Option<Verdict> {
        let other_pages = self.get(Control::OtherPages)?;
        let is_huge = |result: &ControlResult| result.page_bytes.is_none_or(|bytes| bytes >= HUGE_PAGE as u64);
        let of_bytes =
            || unknown("the fall comes with the bytes and not with the pages, as when they outgrow the CPU's cache");
        Some(match self.get(Control::AsManyPages) {
            Some(as_many) if is_huge(after) => match as_many.effect() {
                Effect::Leaves => {
                    (Cause::TranslationCache, "as many small pages, with far fewer bytes, fall as far".into())
                }
                Effect::Unclear => within_noise(as_many),
                Effect::Undoes => of_bytes(),
            },
            _ if !is_huge(after) && is_huge(other_pages) => match other_pages.effect() {
                Effect::Undoes => (Cause::TranslationCache, format!("{}, with the same bytes", undoing(other_pages))),
                Effect::Unclear => within_noise(other_pages),
                Effect::Leaves => of_bytes(),
            },
            _ => unknown("no control could change the pages without the bytes; see that the hosts grant huge pages"),
        })
    }

    /// For a curve that has none of the controls that change one thing only.
    fn by_the_only_remedy(&self) -> Verdict {
        let remedies = [
            (Cause::QpCache, Control::Bursts),
            (Cause::TranslationCache, Control::Memory),
            (Cause::TranslationCache, Control::Regions),
            (Cause::QueueDepth, Control::Window),
        ];
        let with_effect = |effect| {
            let measured = remedies.iter().filter_map(|&(cause, control)| Some((cause, self.get(control)?)));
            measured.filter(move |(_, result)| result.effect() == effect)
        };
        let Some((cause, first)) = with_effect(Effect::Undoes).next() else {
            let unclear = with_effect(Effect::Unclear).next();
            return unclear.map_or(unknown("no control undoes half of the fall"), |(_, result)| within_noise(result));
        };
        match with_effect(Effect::Undoes).find(|(other, _)| *other != cause) {
            Some((_, second)) => unknown(format!("both {} and {} undo the fall", first.control, second.control)),
            None => (cause, format!("{}, and no control of another cause undoes half", undoing(first))),
        }
    }

    /// Whose NIC falls, and why that is thought. It takes three hosts to tell.
    pub fn side(&self) -> Option<(Side, &'static str)> {
        let (own, peers) =
            if self.is_outbound { (Side::Requester, Side::Responder) } else { (Side::Responder, Side::Requester) };
        if self.effect(Control::Peers) == Some(Effect::Undoes) {
            return Some((peers, "more peers undo the fall"));
        }
        let alone = self.get(Control::OnePeer)?;
        // One peer also gets all the traffic, which may swamp it where its share did not.
        let has_backpressure = |result: &ControlResult| result.warnings.contains(&Warning::Backpressure);
        let is_swamped = has_backpressure(alone) && !has_backpressure(self.get(Control::AllPeers)?);
        // Few connections, or one host's workers, may be too little load for the peer's NIC to show its limit.
        let is_starved = matches!(alone.limit, Some(Limit::Cpu | Limit::Window))
            || [Some(alone), self.get(Control::BeforeOnePeer)]
                .iter()
                .flatten()
                .any(|one| one.warnings.contains(&Warning::ReducedLoad));
        match alone.recovery? {
            NEARLY_ALL.. if alone.effect() == Effect::Undoes && !is_starved => {
                Some((own, "one peer copes with its share of the connections"))
            }
            recovery if recovery <= 1.0 - NEARLY_ALL && !is_swamped && alone.limit != Some(Limit::Window) => {
                Some((peers, "one peer falls with just its share of the connections"))
            }
            _ => None,
        }
    }
}
