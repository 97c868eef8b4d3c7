//! What the controls of a curve are consistent with. Without a counter of the user's, a cause is an inference.

mod argument;
pub mod curves;
mod evidence;
mod verdict;

use serde_json::{Value, json};

pub use self::evidence::{AXES, Control, ControlResult};
use self::evidence::{Effect, Evidence};
use self::verdict::{Cause, Side};
use super::attribution::{Attribution, Culprit};
use super::finding::Finding;
use super::finding::sentences::host_limit_sentence;
use crate::base::units::significant;
use crate::results::dataset::Dataset;
use crate::results::sample::{Sample, Source};
use crate::workload::Warning;

pub struct Explanation {
    pub series: String,
    /// Its NIC, source and path.
    pub origin: [String; 3],
    pub cause: Cause,
    reason: String,
    evidence: Evidence,
    /// What the curve's own samples say.
    attribution: Option<Attribution>,
}

impl Explanation {
    /// One for each curve of an input that has controls among these rows, with what its own samples say.
    pub fn of_input(mut rows: Vec<Sample>, dataset: &Dataset, input: &str, findings: &[Finding]) -> Vec<Self> {
        let names = curves::present_names(&rows, dataset, input);
        rows.iter_mut().for_each(|row| row.explains = names.get(&row.explains).cloned().unwrap_or_default());
        Self::all(&rows).into_iter().map(|one| one.beside(findings)).collect()
    }

    /// One for each curve that has controls among these rows.
    pub fn all(rows: &[Sample]) -> Vec<Self> {
        let mut curves: Vec<Vec<&Sample>> = Vec::new();
        for row in rows.iter().filter(|row| !row.explains.is_empty() && row.is_ok()) {
            match curves.iter_mut().rfind(|curve| curve[0].explains == row.explains) {
                Some(curve) => curve.push(row),
                None => curves.push(vec![row]),
            }
        }
        let explain = |rows: &Vec<&Sample>| {
            let latest = rows[rows.len() - 1];
            let source = latest.source.map(|source| source.to_string()).unwrap_or_default();
            let origin = [latest.nic.clone(), source, latest.path.clone()];
            let evidence = Evidence::of(rows);
            let (cause, reason) = evidence.verdict();
            Self { series: latest.explains.clone(), origin, cause, reason, evidence, attribution: None }
        };
        curves.iter().map(explain).collect()
    }

    pub fn without_controls(series: &str, reason: &str) -> Self {
        Self {
            series: series.into(),
            origin: Default::default(),
            cause: Cause::Unknown,
            reason: reason.into(),
            evidence: Evidence::default(),
            attribution: None,
        }
    }

    /// Adds what the samples of its curve say, if that is among the `findings`. The controls lie far past the knee,
    /// where the NIC may be the limit of a fall that the host's CPU began.
    pub fn beside(mut self, findings: &[Finding]) -> Self {
        let finding = findings.iter().find(|finding| finding.name == self.series);
        self.attribution = finding.map(|finding| finding.attribution);
        match self.attribution.and_then(|attribution| attribution.culprit) {
            // The counts with too few connections for the whole load escape it, so such a curve seems to fall after them.
            None if self.cause == Cause::Unknown
                && finding.is_some_and(|own| own.is_mostly(Warning::WindowTooLarge)) =>
            {
                self.cause = Cause::QueueDepth;
                self.reason = "at full load the curve is flat, and fewer requests in flight gave over 10% more".into();
            }
            Some(Culprit::Cpu) if self.cause != Cause::Cpu => {
                self.cause = Cause::Cpu;
                self.reason = "the workers have no time to spare where the fall begins".into();
            }
            Some(Culprit::Nic) if self.cause == Cause::Cpu => {
                self.cause = Cause::Unknown;
                self.reason = "the NIC begins the fall, but the CPU limits the controls; add workers".into();
            }
            _ => {}
        }
        self
    }

    pub fn results(&self) -> &[ControlResult] {
        &self.evidence.results
    }

    pub fn has_both_ends(&self) -> bool {
        [Control::Before, Control::After].iter().all(|&end| self.evidence.get(end).is_some())
    }

    pub fn result(&self, control: Control) -> Option<&ControlResult> {
        self.evidence.get(control)
    }

    /// The control whose undoing of the fall names the cause.
    pub fn deciding(&self) -> Option<&ControlResult> {
        let candidates: &[Control] = match self.cause {
            Cause::QpCache => &[Control::Sliding, Control::Bursts],
            Cause::ActiveQps => &[Control::FewerActive, Control::Sliding],
            Cause::DcTargetChange => &[Control::FixedTargets],
            Cause::TranslationCache | Cause::QueueDepth => self.cause.remedy().0,
            Cause::NetworkLoss | Cause::Cpu | Cause::Unknown => &[],
        };
        candidates.iter().filter_map(|&control| self.result(control)).find(|one| one.effect() == Effect::Undoes)
    }

    /// The control that stands for the remedy, and its throughput over that after the knee.
    fn gain(&self) -> Option<(&ControlResult, f64)> {
        let after = self.evidence.get(Control::After)?.mops;
        let helps = |one: &&ControlResult| one.mops.mean > after.mean && one.mops.differs_from(&after) != Some(false);
        let remedies = self.cause.remedy().0.iter().filter_map(|&control| self.evidence.get(control)).filter(helps);
        let best = remedies.clone().find(|one| one.effect() == Effect::Undoes).or(remedies.clone().next())?;
        Some((best, best.mops.mean / after.mean))
    }

    /// The end whose NIC falls, unless the fall is no NIC's.
    fn side(&self) -> Option<(Side, &'static str)> {
        self.evidence.side().filter(|_| ![Cause::Cpu, Cause::NetworkLoss].contains(&self.cause))
    }

    pub fn origin(&self) -> String {
        self.origin.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(", ")
    }

    fn remedy(&self) -> Option<String> {
        let measured = match self.gain() {
            Some((best, gain)) => format!("; {} gave {}×", best.change, significant(gain, 3)),
            None if self.results().is_empty() => String::new(),
            None => "; no control gained anything".into(),
        };
        (self.cause != Cause::Unknown).then(|| format!("{}{measured}", self.cause.remedy().1))
    }

    /// The cause in a few words, for someone who does not know its name.
    pub fn in_words(&self) -> Option<String> {
        let whose = self.side().map_or("the NIC's".into(), |(side, _)| format!("the {side}'s"));
        Some(match self.cause {
            Cause::QpCache => format!("{whose} cache of QP state"),
            Cause::ActiveQps => "the number of QPs that are busy at once".into(),
            Cause::TranslationCache => "the NIC's cache of address translations".into(),
            Cause::QueueDepth => "the number of requests in flight".into(),
            Cause::DcTargetChange => "the time that a DC initiator takes to change its target".into(),
            Cause::NetworkLoss => "packet loss in the network".into(),
            Cause::Cpu => "the host's CPU".into(),
            Cause::Unknown => return None,
        })
    }

    pub fn sentence(&self) -> String {
        let mut text = match self.remedy() {
            Some(remedy) => format!("Consistent with {}: {}. Remedy: {remedy}.", self.cause, self.reason),
            None => format!("The cause is unknown: {}.", self.reason),
        };
        if let Some(attribution) = self.attribution.filter(Attribution::is_hosts) {
            text.extend(attribution.cpu_from.map(|from| format!(" {}", host_limit_sentence(from))));
        }
        text.extend(self.side().map(|(side, reason)| format!(" The {side}'s NIC falls, since {reason}.")));
        if self.evidence.get(Control::After).is_some_and(|after| after.loss_events.is_none())
            && self.origin[1] == Source::Hardware.word()
        {
            text += " These NICs do not count lost packets, so loss is not ruled out.";
        }
        if self.results().iter().any(|one| one.warnings.contains(&Warning::AssumedCache)) {
            text += " This model's QP cache is assumed.";
        }
        text
    }

    pub fn to_json(&self) -> Value {
        let evidence = self.results().iter().map(|one| {
            json!({
                "control": one.control, "change": one.change, "mops": one.mops.mean, "repeats": one.mops.repeats,
                "recovery": one.recovery, "limit": one.limit, "waiting": one.waiting, "loss_events": one.loss_events, "warnings": one.warnings,
                "counters": one.counters,
            })
        });
        let [nic, source, path] = self.origin.each_ref().map(|part| Some(part).filter(|part| !part.is_empty()));
        json!({
            "series": self.series, "source": source, "nic": nic, "path": path, "cause": self.cause, "verdict": self.sentence(),
            "attributed_to": self.attribution.and_then(|attribution| attribution.culprit),
            "side": self.side().map(|(side, _)| side),
            "remedy": self.remedy(), "gain": self.gain().map(|(_, gain)| gain), "evidence": evidence.collect::<Value>(),
        })
    }
}

#[cfg(test)]
mod tests;
