//! Why a cause is believed, and what to do about it, for a reader who knows none of the controls by name.

use super::Explanation;
use super::evidence::{Control, ControlResult, Effect};
use super::verdict::Cause;
use crate::base::units::significant;

impl Cause {
    /// What the controls have shown, if they point to this cause.
    fn meaning(self) -> &'static str {
        match self {
            Self::QpCache => {
                "So what costs is how many different QPs are used within a short stretch of time. A NIC keeps the state of its recently used QPs in a cache, and must fetch any other from the host's memory."
            }
            Self::ActiveQps => {
                "So what costs is how many QPs have work at the same moment, and not how many are used in turn."
            }
            Self::TranslationCache => {
                "So what costs is the number of pages or regions. A NIC keeps their addresses in a cache, and must fetch any other from the host's memory."
            }
            Self::QueueDepth => "So what costs is the number of requests in flight, however few QPs carry them.",
            Self::DcTargetChange => {
                "So what costs is that a DC initiator must disconnect from one destination before it sends to the next."
            }
            Self::NetworkLoss => {
                "The NICs counted lost packets past the knee, and each loss makes a QP wait and send again."
            }
            Self::Cpu => "The workers had no time to spare, so the NIC was not what held them back.",
            Self::Unknown => "",
        }
    }
}

fn mops(result: &ControlResult) -> String {
    format!("{} Mops", significant(result.mops.mean, 3))
}

impl Explanation {
    /// Paragraphs: what was tried, what came of it, and how sure the verdict is.
    pub fn argument(&self) -> Vec<String> {
        let Some((before, after)) = self.result(Control::Before).zip(self.result(Control::After)) else {
            return Vec::new();
        };
        let tried = format!(
            "Throughput is {} before the knee and {} past it, at `{}`. To learn why, qpcliff measured that second point again with one thing changed at a time. Each such try is a control.",
            mops(before),
            mops(after),
            after.change
        );
        let with_effect = |effect: Effect, start: &str| {
            let is_a_change = |one: &&ControlResult| {
                !one.control.is_before_knee() && ![Control::After, Control::AllPeers].contains(&one.control)
            };
            let own = self.results().iter().filter(is_a_change).filter(|one| one.effect() == effect);
            let each = Vec::from_iter(own.map(|one| format!("{} ({})", one.control.in_words(), mops(one))));
            (!each.is_empty()).then(|| format!("{start} with {}.", each.join("; with ")))
        };
        let mut found = Vec::from_iter(with_effect(Effect::Undoes, "At least half of the lost throughput comes back"));
        found.extend(with_effect(Effect::Leaves, "It stays low, or gets lower,"));
        found.extend(with_effect(Effect::Unclear, "The repeats differ too much to tell"));
        let verdict = match self.cause {
            Cause::Unknown => format!("That leaves the cause unknown: {}.", self.reason),
            cause => {
                let side = match self.side() {
                    Some((side, reason)) => format!(" It is the {side}'s NIC that falls, since {reason}."),
                    None => String::new(),
                };
                format!(
                    "{}{side} This is an inference from the controls, which do not look inside the NIC.",
                    cause.meaning()
                )
            }
        };
        vec![tried, found.join(" "), verdict]
    }

    pub fn advice(&self) -> Option<String> {
        let (first, rest) = self.cause.remedy().1.split_at_checked(1)?;
        let measured = self.gain().map(|(best, gain)| {
            format!(
                " Past the knee, {} (`{}`) gave {} times the throughput.",
                best.control.in_words(),
                best.change,
                significant(gain, 3)
            )
        });
        Some(format!("{}{rest}.{}", first.to_uppercase(), measured.unwrap_or_default()))
    }
}
