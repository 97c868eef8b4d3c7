//! Will a cluster hit the cliff? For RC with a QP from each thread to each other host.

use super::cluster::Cluster;
use super::fit::Fit;
use crate::analysis::finding::Finding;
use crate::analysis::series::CONNECTIONS;
use crate::analysis::stats::Ranged;
use crate::base::units::{connections, grouped, percent, significant};
use crate::report::figure::chart::{THROUGHPUT, titled};
use crate::report::figure::{Figure, Form, LegendEntry, Line, Look, Mark};
use crate::report::topics::topic::Topic;
use crate::results::field::Field;

const GUIDE: [&str; 2] = [
    "A connection is a queue pair (QP). The knee is the most connections at which throughput is still within 10% of its peak.",
    "The forecast comes from a model of the NIC's cache that was fitted to the measured curve. Whiskers span the models that fit \
     about as well as the best.",
];

pub struct Forecast<'a> {
    pub cluster: Cluster,
    pub finding: &'a Finding<'a>,
    pub fit: &'a Fit,
}

impl Forecast<'_> {
    fn qps(&self) -> u32 {
        self.cluster.thread_to_host_qps()
    }

    /// Gives `None` where a flat curve ends before the cluster's count.
    pub fn is_past_the_knee(&self) -> Option<bool> {
        let cliff = &self.finding.cliff;
        cliff.knee.map(|knee| self.qps() > knee).or((self.qps() <= cliff.span.1).then_some(false))
    }

    pub fn share_of_peak(&self) -> f64 {
        (self.fit.predict(self.qps()).mops / self.finding.cliff.peak_mops).min(1.0)
    }

    /// The largest cluster with as many threads that stays below the knee.
    pub fn max_hosts(&self) -> Option<u32> {
        Some(self.finding.cliff.knee? / self.cluster.threads + 1)
    }

    pub fn answer(&self) -> Vec<String> {
        let Self { cluster: Cluster { hosts, threads }, finding, .. } = *self;
        let need = format!(
            "With an RC QP from each thread to each other host, {hosts} hosts of {threads} threads give each NIC {} QPs",
            grouped(self.qps().into())
        );
        let is_bound = finding.knee_is_upper_bound();
        let mut sentences = vec![match (self.is_past_the_knee(), finding.cliff.knee) {
            (Some(true), Some(knee)) => {
                let times = significant(f64::from(self.qps()) / f64::from(knee), 2);
                format!(
                    "Yes. This cluster hits the cliff. {need}, which is {times} times the knee of {}.",
                    connections(knee)
                )
            }
            (_, Some(knee)) => {
                let no = if is_bound { "Probably not" } else { "No" };
                format!(
                    "{no}. This cluster stays clear of the cliff. {need}, which is within the knee of {}.",
                    connections(knee)
                )
            }
            (Some(_), None) => format!(
                "No. This cluster meets no cliff. {need}, and throughput holds up to {}.",
                connections(finding.cliff.span.1)
            ),
            (None, None) => format!(
                "Whether this cluster hits a cliff is not known. {need}, and the curve ends at {} with no fall.",
                connections(finding.cliff.span.1)
            ),
        }];
        if let Some(expected) = self.is_past_the_knee().map(|_| self.fit.predict(self.qps())) {
            sentences.push(format!(
                "Expect {} of the peak, or {} Mops at each NIC{}.",
                percent(self.share_of_peak()),
                significant(expected.mops.min(finding.cliff.peak_mops), 3),
                if expected.is_past_the_data { ", by a model that goes past the measured counts" } else { "" }
            ));
        }
        sentences.extend(self.max_hosts().map(|most| match most {
            1 => "Even two hosts are past the knee.".into(),
            _ => format!(
                "You stay below the knee up to {} hosts{}.",
                grouped(most.into()),
                if is_bound { " at most" } else { "" }
            ),
        }));
        sentences.push(format!("That is by the curve of {} ({}).", finding.name, finding.series.origin()));
        sentences.extend(finding.plateau_doubt());
        sentences.extend(
            (finding.series.get(Field::TOPOLOGY) != "all-to-all")
                .then(|| "There, a NIC only sent requests or only served them. In a cluster it does both, so it may fall earlier.".into()),
        );
        sentences
    }

    fn figure(&self) -> Figure {
        let series = &self.finding.series;
        let measured = Line { name: "the curve".into(), look: Look::nth(0), ..THROUGHPUT.line(series, CONNECTIONS) };
        let expected = self.fit.predict(self.qps());
        let expected = Ranged { value: expected.mops, interval: Some((expected.low, expected.high)) };
        let cluster = Line {
            name: format!("{} hosts of {} threads, modelled", self.cluster.hosts, self.cluster.threads),
            look: Look { dash: None, ..Look::nth(4) },
            marks: vec![Mark::of_estimate(self.qps().to_string(), expected, String::new())],
            ..Line::default()
        };
        let lines = vec![measured, cluster];
        Figure {
            stem: "cluster".into(),
            title: titled("Your cluster on the curve", &series.traffic()),
            form: Form::Lines,
            x_key: CONNECTIONS,
            legend: lines.iter().map(LegendEntry::of).collect(),
            panels: vec![THROUGHPUT.panel(String::new(), lines)],
            whiskers: "lowest to highest repeat, or model",
        }
    }

    pub fn topic(&self) -> Topic {
        Topic {
            title: "Will this cluster hit the cliff?".into(),
            answer: self.answer(),
            figures: vec![self.figure()],
            guide: GUIDE.into(),
            ..Topic::default()
        }
    }
}
