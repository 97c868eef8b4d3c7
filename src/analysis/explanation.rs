//! What the controls of a curve are consistent with. No counter shows a cache miss, so a cause is an inference.

use serde_json::{Value, json};

use super::attribution::{Attribution, Culprit};
use super::finding::{Finding, host_limit_sentence};
use super::series::shown;
use super::stats::{Summary, mean};
use crate::base::units::{percent, significant};
use crate::results::sample::Sample;
use crate::workload::{Keyed, Limit, Point, Warning};

/// A control matters when it moves this share of the way between the two ends of the fall.
const MUCH: f64 = 0.5;

words! {
    enum Control {
        Before = "before",
        After = "after",
        Idle = "idle-qps",
        Bursts = "long-bursts",
        Window = "smaller-window",
        Memory = "less-memory",
        Regions = "fewer-regions",
        Peers = "more-peers",
    }
}

words! {
    enum Cause {
        Unknown = "unknown",
        QpCache = "qp-cache",
        TranslationCache = "translation-cache",
        QueueDepth = "queue-depth",
        NetworkLoss = "network-loss",
        Cpu = "cpu",
    }
}

impl Cause {
    /// The controls that would take it away, and the lasting remedy.
    fn remedy(self) -> (&'static [Control], &'static str) {
        match self {
            Self::QpCache => (&[Control::Bursts], "send longer bursts to each QP, or use fewer QPs"),
            Self::TranslationCache => {
                (&[Control::Memory, Control::Regions], "touch fewer pages and regions, as with huge pages")
            }
            Self::QueueDepth => (&[Control::Window], "keep fewer requests in flight"),
            Self::NetworkLoss => {
                (&[Control::Window], "make the fabric lossless, which `qpcliff doctor` checks, or send less at once")
            }
            Self::Cpu => (&[Control::Bursts], "add workers, or batch more"),
            Self::Unknown => (&[], ""),
        }
    }
}

/// The repeats of one control.
pub struct ControlResult {
    pub control: Control,
    /// The keys in which it differs from the point after the knee, or that point from the one before.
    pub change: String,
    pub mops: Summary,
    /// The least share of time that any host's workers waited.
    pub waiting: Option<f64>,
    pub loss_events: Option<f64>,
    /// What limits most of its repeats.
    pub limit: Option<Limit>,
    /// Those on most of its repeats.
    pub warnings: Vec<Warning>,
    /// The share of the fall that it undoes, where there is a fall.
    pub recovery: Option<f64>,
}

pub struct Explanation {
    pub series: String,
    /// Its NIC, source and path.
    pub origin: [String; 3],
    pub cause: Cause,
    reason: String,
    pub evidence: Vec<ControlResult>,
    /// What the curve's own samples say.
    attribution: Option<Attribution>,
}

fn evidence(control: Control, rows_of_curve: &[&Sample], after: &Sample) -> Option<ControlResult> {
    // A resumed sweep may have moved the knee, and then the latest point counts.
    let latest = rows_of_curve.iter().rfind(|row| row.control == control.word())?;
    let rows: Vec<&Sample> =
        rows_of_curve.iter().copied().filter(|row| row.control == control.word() && row.agrees(latest)).collect();
    let mean_of = |read: fn(&Sample) -> Option<f64>| {
        Some(mean(&rows.iter().copied().filter_map(read).collect::<Vec<_>>())).filter(|mean| mean.is_finite())
    };
    let is_common =
        |warning: &Warning| 2 * rows.iter().filter(|row| row.warnings.contains(warning)).count() > rows.len();
    let before = rows_of_curve.iter().rfind(|row| row.control == Control::Before.word());
    let other = before.filter(|_| control == Control::After).copied().unwrap_or(after);
    let differs = |key: &&str| *key != "resident" && latest.key(key) != other.key(key);
    let change = Point::keys()
        .iter()
        .map(|key| key.name)
        .filter(differs)
        .map(|key| format!("{key}={}", shown(key, latest.key(key))));
    Some(ControlResult {
        control,
        change: change.collect::<Vec<_>>().join(" "),
        mops: Summary::of(&rows.iter().filter_map(|row| row.mops).collect::<Vec<_>>())?,
        waiting: mean_of(|row| row.waiting.into_iter().chain(row.peer_waiting).reduce(f64::min)),
        loss_events: mean_of(|row| {
            row.loss_events.into_iter().chain(row.peer_loss_events).map(|events| events as f64).reduce(|a, b| a + b)
        }),
        limit: Limit::ALL
            .iter()
            .copied()
            .find(|&limit| 2 * rows.iter().filter(|row| row.limit == Some(limit)).count() > rows.len()),
        warnings: Warning::ALL.iter().copied().filter(is_common).collect(),
        recovery: None,
    })
}

impl Explanation {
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
            let after = rows.iter().rfind(|row| row.control == Control::After.word()).unwrap_or(&rows[0]);
            let evidence = Control::ALL.iter().filter_map(|&control| evidence(control, rows, after)).collect();
            let origin = [
                after.nic.clone(),
                after.source.map(|source| source.to_string()).unwrap_or_default(),
                after.path.clone(),
            ];
            Self { evidence, origin, ..Self::without_controls(&after.explains, "") }.judged()
        };
        curves.iter().map(explain).collect()
    }

    pub fn without_controls(series: &str, reason: &str) -> Self {
        Self {
            series: series.into(),
            origin: Default::default(),
            cause: Cause::Unknown,
            reason: reason.into(),
            evidence: Vec::new(),
            attribution: None,
        }
    }

    /// Adds what the samples of its curve say, if that is among the `findings`. The controls lie far past the knee,
    /// where the NIC may be the limit of a fall that the host's CPU began.
    pub fn beside(mut self, findings: &[Finding]) -> Self {
        self.attribution =
            findings.iter().find(|finding| finding.name == self.series).map(|finding| finding.attribution);
        if self.attribution.is_some_and(|attribution| attribution.culprit == Some(Culprit::Cpu))
            && self.cause != Cause::Cpu
        {
            self.cause = Cause::Cpu;
            self.reason = "the workers have no time to spare where the fall begins".into();
        }
        self
    }

    fn get(&self, control: Control) -> Option<&ControlResult> {
        self.evidence.iter().find(|evidence| evidence.control == control)
    }

    fn judged(mut self) -> Self {
        if let Some((before, after)) =
            self.get(Control::Before).zip(self.get(Control::After)).map(|(a, b)| (a.mops, b.mops))
            && after.mean < 0.9 * before.mean
            && before.differs_from(&after) != Some(false)
        {
            self.evidence
                .iter_mut()
                .for_each(|one| one.recovery = Some((one.mops.mean - after.mean) / (before.mean - after.mean)));
        }
        (self.cause, self.reason) = self.verdict();
        self
    }

    /// The one of some controls that recovers most, if it does better than noise.
    fn best_of(&self, controls: &[Control]) -> Option<&ControlResult> {
        let after = self.get(Control::After)?.mops;
        let helps = |one: &&ControlResult| one.mops.mean > after.mean && one.mops.differs_from(&after) != Some(false);
        controls
            .iter()
            .filter_map(|&control| self.get(control))
            .filter(helps)
            .max_by(|a, b| a.mops.mean.total_cmp(&b.mops.mean))
    }

    fn verdict(&self) -> (Cause, String) {
        let unknown = |reason: &str| (Cause::Unknown, reason.into());
        let Some(after) = self.get(Control::After).filter(|_| self.get(Control::Before).is_some()) else {
            return unknown("the controls are incomplete; run `qpcliff explain` again");
        };
        if after.warnings.contains(&Warning::Lossy) {
            let level = if after.recovery.is_some() {
                "past the knee"
            } else {
                "on a curve with no clear fall, whose whole level may be low"
            };
            return (Cause::NetworkLoss, format!("packets were lost {level}"));
        }
        if after.recovery.is_none() {
            return unknown("when it was measured again, the fall was within the noise");
        }
        if after.limit == Some(Limit::Cpu) {
            return (Cause::Cpu, format!("the workers have no time to spare at {}", after.change));
        }
        // Older runs have this warning from their share of waiting alone.
        if after.warnings.contains(&Warning::CpuBound) {
            return (
                Cause::Cpu,
                format!("past the knee the workers waited only {} of the time", percent(after.waiting.unwrap_or(0.0))),
            );
        }
        // Longer bursts spare the CPU's caches too, so they point at the NIC's only where the NIC is the limit.
        if after.limit.is_none() && self.evidence.iter().any(|one| one.limit == Some(Limit::Cpu)) {
            return unknown(
                "the evidence does not tell whether the NIC or the host's CPU limits the rate past the knee",
            );
        }
        if self.get(Control::Idle).is_some_and(|idle| idle.recovery < Some(MUCH)) {
            return unknown("the QPs cost throughput even while they are idle, which no cache would do");
        }
        let recovery =
            |cause: Cause| Some((cause, self.best_of(cause.remedy().0).filter(|best| best.recovery >= Some(MUCH))?));
        let mut helped: Vec<_> =
            [Cause::QpCache, Cause::TranslationCache, Cause::QueueDepth].into_iter().filter_map(recovery).collect();
        helped.sort_by(|a, b| b.1.mops.mean.total_cmp(&a.1.mops.mean));
        let share = |one: &ControlResult| one.recovery.unwrap_or(0.0).min(1.0);
        match helped[..] {
            [] => unknown("no control undoes half of the fall"),
            [(_, best), (_, next), ..] => unknown(&format!("both {} and {} undo the fall", best.control, next.control)),
            [(cause, best)] => (
                cause,
                format!(
                    "{} undoes {} of the fall, and no other control undoes half",
                    best.control,
                    percent(share(best))
                ),
            ),
        }
    }

    /// The control that stands for the remedy, and its throughput over that after the knee.
    fn gain(&self) -> Option<(&ControlResult, f64)> {
        let best = self.best_of(self.cause.remedy().0)?;
        Some((best, best.mops.mean / self.get(Control::After)?.mops.mean))
    }

    pub fn origin(&self) -> String {
        self.origin.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(", ")
    }

    fn remedy(&self) -> Option<String> {
        let measured = self.gain().map_or("no control gained anything".into(), |(best, gain)| {
            format!("{} gave {}×", best.change, significant(gain, 3))
        });
        (self.cause != Cause::Unknown).then(|| format!("{}; {measured}", self.cause.remedy().1))
    }

    pub fn sentence(&self) -> String {
        let mut text = match self.remedy() {
            Some(remedy) => format!("Consistent with {}: {}. Remedy: {remedy}.", self.cause, self.reason),
            None => format!("The cause is unknown: {}.", self.reason),
        };
        if let Some(attribution) = self.attribution.filter(Attribution::is_hosts) {
            text.extend(attribution.cpu_from.map(|from| format!(" {}", host_limit_sentence(from))));
        }
        if self.best_of(&[Control::Peers]).is_some_and(|peers| peers.recovery >= Some(MUCH)) {
            text += " Using more peers undoes the fall, so the peer's NIC causes it.";
        }
        if self.evidence.iter().any(|one| one.warnings.contains(&Warning::AssumedCache)) {
            text += " This model's QP cache is assumed.";
        }
        text
    }

    pub fn to_json(&self) -> Value {
        let evidence = self.evidence.iter().map(|one| {
            json!({
                "control": one.control, "change": one.change, "mops": one.mops.mean, "repeats": one.mops.repeats,
                "recovery": one.recovery, "limit": one.limit, "waiting": one.waiting, "loss_events": one.loss_events, "warnings": one.warnings,
            })
        });
        let [nic, source, path] = self.origin.each_ref().map(|part| Some(part).filter(|part| !part.is_empty()));
        json!({
            "series": self.series, "source": source, "nic": nic, "path": path, "cause": self.cause, "verdict": self.sentence(),
            "attributed_to": self.attribution.and_then(|attribution| attribution.culprit),
            "remedy": self.remedy(), "gain": self.gain().map(|(_, gain)| gain), "evidence": evidence.collect::<Value>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cause of a fall from 10 to 2 Mops, given other controls' Mops.
    fn cause(others: &[(Control, f64)]) -> Cause {
        let all = others.iter().chain(&[(Control::Before, 10.0), (Control::After, 2.0)]);
        let rows = all.flat_map(|&(control, mops)| {
            [0.99, 1.0, 1.01].map(|noise| Sample {
                control: control.to_string(),
                explains: "x".into(),
                status: Some(crate::results::sample::SampleStatus::Ok),
                mops: Some(mops * noise),
                ..Sample::default()
            })
        });
        Explanation::all(&rows.collect::<Vec<_>>())[0].cause
    }

    #[test]
    fn a_cause_is_named_only_when_the_controls_separate_it() {
        use Control::*;
        assert_eq!(cause(&[(Idle, 10.0), (Bursts, 9.0), (Window, 3.0), (Memory, 2.0)]), Cause::QpCache);
        assert_eq!(cause(&[(Bursts, 2.0), (Regions, 9.0)]), Cause::TranslationCache);
        assert_eq!(cause(&[(Bursts, 9.0), (Window, 8.0)]), Cause::Unknown);
        assert_eq!(cause(&[(Idle, 3.0), (Bursts, 9.0)]), Cause::Unknown);
        assert_eq!(cause(&[(Bursts, 4.0)]), Cause::Unknown);
    }
}
