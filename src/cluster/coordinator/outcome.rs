//! The agents' reports of one sample, turned into the cells and warnings of its row.

use std::collections::HashSet;

use super::limit::{CpuEvidence, Evidence, WindowEvidence};
use super::testbed::Testbed;
use crate::analysis::stats::mean;
use crate::apps::{self, Build};
use crate::base::{Error, Result};
use crate::cluster::protocol::Report;
use crate::host::counters::Event;
use crate::host::memory::HUGE_PAGE;
use crate::host::nic::LinkLayer;
use crate::results::row::Row;
use crate::worker::{Granted, Tally, Trial};
use crate::workload::wire::{self, Framing};
use crate::workload::{Layout, Limit, Pages, Point, Topology, Warning, warning};

/// RoCE resends all that follows a lost packet, so even this little loss costs throughput.
const NOTABLE_EVENTS_PER_OP: f64 = 1e-5;
/// A timer that fires early makes a few events with no loss at all. So few count only in a sample that is tiny.
const STRAY_EVENTS: f64 = 8.0;
const STRAY_EVENTS_PER_OP: f64 = 5e-3;
const NOTABLE_LOST_SHARE: f64 = 1e-3;
/// The standard deviation of a sample's slices, as a share of their mean.
const NOTABLE_UNSTEADINESS: f64 = 0.15;
const FULL_LINK: f64 = 0.90;

pub struct Outcome<'a> {
    pub testbed: &'a Testbed,
    pub build: &'a Build,
    pub trial: &'a Trial,
    /// By host and worker.
    pub granted: &'a [Vec<Granted>],
    /// By host, from the end of the timed part and from the end of the sample.
    pub timed: &'a [Report],
    pub halted: &'a [Report],
    /// By host, from the counts with narrowed windows; empty if none were taken.
    pub narrowed: &'a [Report],
}

fn seconds_of(slices: &[(u64, f64)]) -> f64 {
    slices.iter().map(|(_, seconds)| seconds).sum()
}

fn rate_in(slices: &[(u64, f64)]) -> f64 {
    slices.iter().map(|&(ops, _)| ops as f64).sum::<f64>() / seconds_of(slices)
}

fn slices_by_host(reports: &[Report]) -> impl Iterator<Item = &[(u64, f64)]> {
    reports.iter().map(|report| report.timing.slices.as_slice()).filter(|slices| !slices.is_empty())
}

/// Operations a second. Each host times its own counters, so their rates add up without a common clock.
pub fn rate_of(reports: &[Report]) -> f64 {
    slices_by_host(reports).map(rate_in).sum()
}

/// What the timed part alone shows of a host's CPU.
pub fn cpu_evidence(point: &Point, layout: &Layout, rank: usize, timed: &[Report]) -> CpuEvidence {
    let timing = &timed[rank].timing;
    // What a responder's polls find has nothing to do with one window.
    let only_requests = layout.topology != Topology::AllToAll || !point.verb.is_two_sided() && point.uses_verbs();
    let has_window = layout.requests(rank as u16) && only_requests && point.has_window();
    CpuEvidence {
        waiting: timing.waiting,
        found_per_poll: timing.found_per_poll,
        window: has_window.then_some(point.window),
        handicap_loss: None,
    }
}

fn handicap_loss(halted: &Report) -> Option<f64> {
    let losses = &halted.tally.handicap_losses;
    (!losses.is_empty()).then(|| mean(losses))
}

impl Outcome<'_> {
    pub fn fill(&self, row: &mut Row) -> Result<()> {
        self.got(row);
        let rate = self.throughput(row)?;
        self.tallies(row)?;
        self.evidence(row, rate);
        self.limit(row, rate);
        Ok(())
    }

    fn got(&self, row: &mut Row) {
        let (point, layout) = (&self.trial.point, &self.build.layout);
        let active = layout.workers.min(point.connections) as usize;
        let cores = &self.testbed.placements(layout)[0].cores[..active];
        row.set("active_workers", active);
        row.set("cores", cores.iter().map(usize::to_string).collect::<Vec<_>>().join(";"));
        row.set("verified", self.trial.method.verify);
        row.set_known("resident_qps", self.granted[0].iter().map(|granted| granted.qps).sum::<Option<u32>>());
        row.set_known("sq_depth", self.granted.iter().flatten().filter_map(|granted| granted.send_depth).max());
        row.set_known("numa_node", self.granted[0].first().and_then(|granted| granted.numa_node));
        let page_bytes = self.granted.iter().flatten().filter_map(|granted| granted.page_bytes).min();
        row.set_known("page_bytes", page_bytes);
        if point.uses_verbs() {
            row.set("inline_bytes", self.testbed.inline_bytes(point));
            row.set("path_mtu", self.build.mtu_bytes);
            row.set("max_rd_atomic", self.build.rd_atomic);
        }
        let too_few_cores =
            self.testbed.taking_part(point).iter().any(|member| member.facts.cores.len() < layout.workers as usize);
        row.warn((self.trial.crowded || too_few_cores).then_some(Warning::Oversubscribed));
        row.warn(
            (point.pages == Pages::Huge && page_bytes.is_some_and(|bytes| bytes < HUGE_PAGE as u64))
                .then_some(Warning::SmallPages),
        );
    }

    /// Returns operations a second.
    fn throughput(&self, row: &mut Row) -> Result<f64> {
        let hosts = || slices_by_host(self.timed);
        let rate = rate_of(self.timed);
        let counting = hosts().find(|slices| rate_in(slices) > 0.0).filter(|_| rate.is_finite()).ok_or_else(|| {
            Error::failed("nothing completed in the timed part")
                .help("raise `duration`; on UC or UD, look for packet loss")
        })?;
        let seconds = seconds_of(counting);
        row.set("ops", (rate * seconds).round());
        row.set_figure("seconds", seconds);
        row.set_figure("mops", rate / 1e6);
        row.set_figure("gbps", rate * f64::from(self.trial.point.size) * 8.0 / 1e9);

        let slice_rate =
            |index: usize| hosts().filter_map(|slices| slices.get(index..=index)).map(rate_in).sum::<f64>();
        let squares: f64 = (0..counting.len()).map(|index| (slice_rate(index) / rate - 1.0).powi(2)).sum();
        let unsteadiness = (squares / counting.len() as f64).sqrt();
        row.set_figure("unsteadiness", unsteadiness);
        row.warn((unsteadiness > NOTABLE_UNSTEADINESS).then_some(Warning::Unsteady));

        let link_share =
            self.testbed.link_gbps(&self.trial.point).map(|gbps| rate * self.wire_bytes() * 8.0 / 1e9 / gbps);
        row.set_figure("link_share", link_share);
        row.warn(link_share.is_some_and(|share| share >= FULL_LINK).then_some(Warning::LinkBound));
        Ok(rate)
    }

    fn tallies(&self, row: &mut Row) -> Result<()> {
        let mut tally = Tally::merge(&self.halted.iter().map(|report| report.tally.clone()).collect::<Vec<_>>());
        let app = apps::of(&self.trial.point);
        app.judge(self.trial, &mut tally)?;
        for (column, value) in ["p50_us", "p99_us", "p999_us"]
            .into_iter()
            .zip(tally.latency.microseconds([0.5, 0.99, 0.999]).into_iter().flatten())
        {
            row.set_figure(column, value);
        }
        row.set_figure("fairness", tally.shares.fairness());
        let lost = (tally.sent > 0).then(|| tally.sent.saturating_sub(tally.arrived) as f64 / tally.sent as f64);
        row.set_figure("lost", lost);
        row.warn(lost.is_some_and(|share| share > NOTABLE_LOST_SHARE).then_some(Warning::Lossy));
        app.columns().iter().for_each(|column| row.set_known(column, tally.counts.get(*column)));
        row.set_figure(
            apps::SERVER_CPU,
            self.timed[0].timing.waiting.filter(|_| self.trial.point.is_rpc()).map(|share| 1.0 - share),
        );
        Ok(())
    }

    fn evidence(&self, row: &mut Row, rate: f64) {
        let members = self.testbed.taking_part(&self.trial.point);
        let mut both_ends =
            |column: &str, reports: &[Report], read: fn(&Report) -> Option<f64>, worst: fn(f64, f64) -> f64| {
                row.set_figure(column, read(&reports[0]));
                row.set_figure(&format!("peer_{column}"), reports[1..].iter().filter_map(read).reduce(worst));
            };
        both_ends("waiting", self.timed, |report| report.timing.waiting, f64::min);
        both_ends("cpu_mhz", self.timed, |report| report.cpu_mhz, f64::min);
        both_ends("cpu_load", self.halted, |report| report.evidence.cpu_load, f64::max);
        both_ends("found_per_poll", self.timed, |report| report.timing.found_per_poll, f64::max);
        both_ends("handicap_loss", self.halted, handicap_loss, f64::max);
        // One timeout stalls a worker for as long as a hundred thousand requests take.
        row.warn(self.halted.iter().any(|report| report.evidence.ack_timeouts > 0).then_some(Warning::Lossy));
        row.set_known("priority", self.halted[0].evidence.priority);

        let ops = rate * self.trial.method.sample_time().as_secs_f64();
        let notable = (ops * NOTABLE_EVENTS_PER_OP).max(STRAY_EVENTS.min(ops * STRAY_EVENTS_PER_OP));
        for &event in Event::ALL {
            // Agents that share a port or a network stack read the same counters.
            let mut read = HashSet::new();
            let distinct = members.iter().zip(self.halted).skip(1).filter(|(member, _)| {
                let facts = &member.facts;
                read.insert((
                    &facts.machine,
                    &facts.network_namespace,
                    facts.nic.as_ref().map(|nic| (&nic.device, nic.port)),
                ))
            });
            let peers = distinct
                .filter_map(|(_, report)| report.evidence.events.get(&event).copied())
                .reduce(u64::saturating_add);
            let own = self.halted[0].evidence.events.get(&event).copied();
            row.set_known(&format!("{event}_events"), own);
            row.set_known(&format!("peer_{event}_events"), peers);
            let warning = match event {
                Event::Loss => Warning::Lossy,
                Event::NotReady => Warning::NotReady,
                Event::Congestion | Event::Pause => Warning::Congested,
            };
            row.warn((own.max(peers).unwrap_or(0) as f64 > notable).then_some(warning));
        }
    }

    fn limit(&self, row: &mut Row, rate: f64) {
        let point = &self.trial.point;
        let layout = self.testbed.layout(point, point.connections);
        let host = |rank| CpuEvidence {
            handicap_loss: handicap_loss(&self.halted[rank]),
            ..cpu_evidence(point, &layout, rank, self.timed)
        };
        let narrowed_rate = Some(rate_of(self.narrowed)).filter(|&rate| rate > 0.0);
        let warnings = warning::split(row.get("warnings"));
        let other_reasons = [Warning::Lossy, Warning::NotReady, Warning::Congested, Warning::Oversubscribed];
        let evidence = Evidence {
            hosts: (0..self.timed.len()).map(host).collect(),
            window: self.window_evidence(&layout, narrowed_rate.map(|narrowed| rate / narrowed)),
            is_link_full: warnings.contains(&Warning::LinkBound),
            has_other_reason_to_wait: other_reasons.iter().any(|warning| warnings.contains(warning)),
        };
        row.set_figure("narrowed_mops", narrowed_rate.map(|rate| rate / 1e6));
        row.set_known("limit", evidence.limit());
        row.warn((evidence.limit() == Some(Limit::Cpu)).then_some(Warning::CpuBound));
    }

    fn window_evidence(&self, layout: &Layout, rate_ratio: Option<f64>) -> WindowEvidence {
        let point = &self.trial.point;
        let app = apps::of(point);
        let Some(narrowest) = app.narrowest_window(point) else { return WindowEvidence::Untried };
        let most_fetches = layout.fewest_links_of_a_requester().max(1) * u32::from(self.build.rd_atomic);
        let window = if app.fetches(point) { point.window.min(most_fetches) } else { point.window };
        match rate_ratio {
            _ if window <= narrowest && layout.requesters() == 1 => WindowEvidence::OneAtATime,
            Some(rate_ratio) if window > narrowest => {
                WindowEvidence::Narrowed { window_ratio: f64::from(window) / f64::from(narrowest), rate_ratio }
            }
            _ => WindowEvidence::Untried,
        }
    }

    fn wire_bytes(&self) -> f64 {
        let framing = match self.testbed.members[0].facts.nic.as_ref().filter(|_| self.trial.point.uses_verbs()) {
            Some(nic) if nic.link_layer == LinkLayer::InfiniBand => Framing::InfiniBand,
            Some(_) => Framing::Roce,
            None => Framing::Tcp,
        };
        wire::bytes(&self.trial.point, framing, self.build.mtu_bytes)
    }
}
