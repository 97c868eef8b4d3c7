//! Simulated agents: what each order changes, and the time that it would have taken.

use std::time::Duration;

use super::flow::Load;
use super::host::Host;
use super::reports::Stretch;
use crate::base::{Error, Result, note};
use crate::cluster::agents::{Agents, Watch};
use crate::cluster::protocol::{Order, Report, WorkerOrder};
use crate::engine::{Build, dispatch};
use crate::experiment::Experiment;
use crate::host::cpu;
use crate::host::firmware::COMMANDS_TO_CONNECT;
use crate::model::profile::{Name, Profile, SIM};
use crate::results::record::ModelRecord;
use crate::worker::{Granted, Trial};
use crate::workload::{Layout, Pages};

/// An order's way through the registry and back.
const ORDER_TIME: Duration = Duration::from_millis(2);

pub struct SimulatedAgents {
    hosts: Vec<Host>,
    record: ModelRecord,
    build: Option<Build>,
    trial: Trial,
    /// How long the workers tried their handicap in this sample.
    handicap: Duration,
    elapsed: Duration,
}

impl SimulatedAgents {
    /// Whether an experiment asks for simulated hosts.
    pub fn are_wanted(experiment: &Experiment) -> bool {
        experiment.cluster.hosts.iter().any(|host| host.settings.device.starts_with(SIM))
    }

    pub fn new(experiment: &Experiment) -> Result<Self> {
        if let Some(point) = experiment.points.iter().find(|point| !point.is_raw() || !point.uses_verbs()) {
            return Err(Error::input(format!("only raw verbs are simulated, and not {}", point.describe()))
                .help("measure apps and TCP on a device"));
        }
        let named = &experiment.cluster.hosts;
        let mut profiles = Vec::new();
        for host in named {
            profiles.push(Profile::of_testbed(&host.settings.device).ok_or_else(|| {
                Error::input(format!("{} is not simulated, and other hosts are", host.name))
                    .help("give every host a `device` that starts with sim:")
            })??);
        }
        let is_named = |name: &String| {
            named.iter().any(|host| host.name == *name) || experiment.cluster.taking_turns.contains(name)
        };
        for absent in profiles[0].hosts.keys().filter(|name| !is_named(name)) {
            note!("warning: the profile has a table [host.{absent}], and no host has that name; see --hosts");
        }
        let mut whole = Profile { hosts: Default::default(), ..profiles[0].clone() };
        let mut hosts = Vec::new();
        for (host, profile) in named.iter().zip(&profiles) {
            let profile = profile.on_host(&host.name);
            let mut differing = profile.parameters.clone();
            differing.retain(|name, own| whole.parameters.get(name) != Some(own));
            whole.hosts.extend((!differing.is_empty()).then(|| (host.name.clone(), differing)));
            hosts.push(Host::new(profile, cpu::parse_list(&host.settings.cores)));
        }
        let (handicap, elapsed) = Default::default();
        Ok(Self { hosts, record: whole.record(), build: None, trial: Trial::default(), handicap, elapsed })
    }

    /// A host's QPs, and the time that its firmware takes to make and connect them, one after another.
    fn set_up(&self, build: &Build, rank: usize) -> (u32, Duration) {
        let qps = dispatch::engine(&build.envelope).needs(build, rank as u16, &Default::default()).qps as u32;
        let each_us = self.hosts[rank].profile.get(Name::SetupUs).unwrap_or(0.0);
        (qps, Duration::from_secs_f64(f64::from(qps) * each_us / 1e6))
    }

    /// One entry stands for all of a host's workers.
    fn granted(&self, build: &Build, rank: usize) -> Vec<Granted> {
        let (qps, time) = self.set_up(build, rank);
        let creating = time / COMMANDS_TO_CONNECT as u32;
        let page_bytes = |pages| if pages == Pages::Small { 4096 } else { 2 << 20 };
        vec![Granted {
            qps: Some(qps),
            page_bytes: Some(page_bytes(build.envelope.pages)),
            other_page_bytes: build.other_pages.map(page_bytes),
            creating,
            connecting: time - creating,
            ..Granted::default()
        }]
    }

    fn stretch(&self, build: &Build, window: u32) -> Stretch<'_> {
        let layout = Layout { connections: self.trial.point.connections, ..build.layout };
        Stretch::new(&self.hosts, Load { trial: &self.trial, layout, window, rd_atomic: build.rd_atomic.into() })
    }

    fn reports_of_workers(&self, order: &WorkerOrder, build: &Build) -> Vec<Report> {
        let ranks = 0..build.layout.hosts();
        let Trial { point, method, narrowed_window, .. } = &self.trial;
        let timed = |window, time| {
            let stretch = self.stretch(build, window);
            ranks.clone().map(|rank| Report::Timed(stretch.timed(rank, time))).collect()
        };
        match order {
            WorkerOrder::Connect => ranks.map(|rank| Report::Connected(self.granted(build, rank))).collect(),
            WorkerOrder::Audit => ranks.map(|_| Report::Complaint(None)).collect(),
            WorkerOrder::Time => timed(point.window, method.duration),
            WorkerOrder::TimeNarrowed { duration, .. } => timed(narrowed_window.unwrap_or(point.window), *duration),
            WorkerOrder::Halt => {
                let stretch = self.stretch(build, point.window);
                ranks.map(|rank| Report::Halted(Box::new(stretch.halted(rank, self.handicap)))).collect()
            }
            _ => ranks.map(|_| Report::Done).collect(),
        }
    }
}

impl Agents for SimulatedAgents {
    fn exchange(&mut self, order: Order, expected: Duration, _: Duration, _: Watch) -> Result<Vec<Report>> {
        self.elapsed += ORDER_TIME + expected;
        let ranks = 0..self.hosts.len();
        match order {
            Order::Describe(_) => {
                return Ok(ranks.map(|rank| Report::Described(Box::new(self.hosts[rank].describe(rank)))).collect());
            }
            Order::TryQps(_) => return Ok(ranks.map(|_| Report::Complaint(None)).collect()),
            Order::Create(build, _) => {
                let slowest =
                    (0..build.layout.hosts()).map(|rank| self.set_up(&build, rank).1).max().unwrap_or_default();
                // Closing is counted now, since the last connections are closed after the run has been recorded.
                self.elapsed += slowest + slowest / COMMANDS_TO_CONNECT as u32;
                self.build = Some(*build);
            }
            Order::Workers(WorkerOrder::Prepare(trial)) => (self.trial, self.handicap) = (*trial, Duration::ZERO),
            Order::Workers(WorkerOrder::Handicap(duration)) => self.handicap = duration,
            Order::Workers(order) => {
                return Ok(self.build.as_ref().map(|build| self.reports_of_workers(&order, build)).unwrap_or_default());
            }
            Order::Survey | Order::Destroy | Order::Exit => self.build = None,
        }
        Ok(ranks.map(|_| Report::Done).collect())
    }

    fn model(&self) -> Option<ModelRecord> {
        Some(self.record.clone())
    }

    fn simulated_time(&self) -> Option<Duration> {
        Some(self.elapsed)
    }
}
