//! Measures points on real hosts, by leading their agents through each sample.

mod connections;
mod events;
mod feasible;
mod impossible;
mod limit;
mod outcome;
mod session;
mod testbed;

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use self::outcome::{Outcome, cpu_evidence, rate_of, steady_rate_of};
use self::session::{Session, Watch};
use self::testbed::Testbed;
use super::protocol::{Description, FromReport, Halted, HostChoice, Order, Timed, WorkerOrder};
use crate::apps::{Build, QpKind, dispatch};
use crate::base::{Error, Kind, Result};
use crate::experiment::Experiment;
use crate::experiment::cluster::{Cluster, Host};
use crate::host::doctor::Survey;
use crate::host::{Nic, cpu, route};
use crate::results::record::TestbedRecord;
use crate::results::sample::Sample;
use crate::sweep::progress::Progress;
use crate::sweep::{Measure, Plan, Residency, resume};
use crate::worker::{Granted, Trial, handicap};
use crate::workload::{Point, Rate};

/// Rounds of verification on a transport that may lose its messages.
const LOSSY_ROUNDS: u32 = 6;
/// An open loop that completes this share of its requests needs no experiment on what limits it.
const KEEPING_UP: f64 = 0.97;

pub struct Coordinator<'a> {
    experiment: &'a Experiment,
    /// `None` only while lost agents are being replaced.
    session: Option<Session>,
    testbed: Testbed,
    /// The connections that exist, and what each host's workers were granted.
    built: Option<(Build, Vec<Vec<Granted>>)>,
    /// How long the hosts may take to make or to destroy them.
    setup_patience: Duration,
    /// Whether a sample has succeeded on them.
    has_worked: bool,
    /// What the hosts said of making these QPs, which are listed by host.
    tried_qps: HashMap<Vec<Vec<QpKind>>, Option<Error>>,
    samples: u64,
    retries: u32,
    progress: Rc<Progress>,
}

/// Has an agent on each host read it for the doctor.
pub fn survey(cluster: &Cluster) -> Result<Vec<Survey>> {
    let mut session = Session::open(cluster)?;
    session.ask(Order::Survey, Duration::ZERO, session.start_patience())
}

/// Starts the agents and has them describe their hosts.
fn gather(experiment: &Experiment) -> Result<(Session, Testbed)> {
    let choice = |host: &Host| HostChoice {
        needs_nic: experiment.uses_verbs(),
        device: host.wanted().device.map(String::from),
        port: host.settings.port.number(),
        cores: cpu::parse_list(&host.settings.cores),
    };
    let mut session = Session::open(&experiment.cluster)?;
    let mut choices: Vec<HostChoice> = experiment.cluster.hosts.iter().map(choice).collect();
    let mut describe = |choices: &[HostChoice]| {
        session.ask::<Description>(Order::Describe(choices.to_vec()), Duration::ZERO, session.start_patience())
    };
    let mut descriptions = describe(&choices)?;
    // Each host has taken its own best port, and those need not be on one fabric.
    let rails =
        Vec::from_iter(descriptions.iter().map(|own| (Vec::from_iter(&own.usable_ports), &own.facts.interfaces[..])));
    let is_taken = |rail: &Vec<&Nic>| rail.iter().zip(&rails).all(|(&nic, (ports, _))| std::ptr::eq(nic, ports[0]));
    if let Some(rail) = route::common_rail(&rails).filter(|rail| !is_taken(rail)) {
        for (choice, nic) in choices.iter_mut().zip(rail) {
            choice.device = Some(nic.device.clone());
            choice.port = Some(nic.port.into());
        }
        descriptions = describe(&choices)?;
    }
    Ok((session, Testbed::new(&experiment.cluster, descriptions)?))
}

impl<'a> Coordinator<'a> {
    /// Lost agents are started again up to `retries` times.
    pub fn start(experiment: &'a Experiment, retries: u32) -> Result<Self> {
        let (session, testbed) = gather(experiment)?;
        testbed.introduce(&experiment.points);
        Ok(Self {
            experiment,
            session: Some(session),
            testbed,
            built: None,
            setup_patience: Duration::ZERO,
            has_worked: false,
            tried_qps: HashMap::new(),
            samples: 0,
            retries,
            progress: Progress::new(experiment.method.sample_time()).into(),
        })
    }

    /// Sends the largest message of each transport over each path, so that a bad route or MTU shows before the sweep.
    fn check_paths(&mut self, plan: &Plan) -> Result<()> {
        let mut largest = std::collections::BTreeMap::<_, &Point>::new();
        for series in plan.stages.iter().flat_map(|stage| &stage.series) {
            let known = largest.entry(dispatch::route_of(series)).or_insert(series);
            if series.size > known.size {
                *known = series;
            }
        }
        for series in largest.into_values() {
            let point = series.with_connections(self.testbed.layout(series, 1).peers);
            let residency =
                Residency { serves: std::slice::from_ref(&point), connections: point.connections, fresh: true };
            let checked = self.connect(residency).and_then(|()| self.verify(&point));
            checked.map_err(|error| match error.kind {
                Kind::Failed => error.at("the paths between the hosts never worked"),
                _ => error,
            })?;
        }
        Ok(())
    }

    fn ask<T: FromReport>(&mut self, order: Order) -> Result<Vec<T>> {
        let progress = self.progress.clone();
        let is_verifying = matches!(order, Order::Workers(WorkerOrder::Verify | WorkerOrder::Audit));
        let activity = if is_verifying { "verifying the connections" } else { "waiting for the hosts" };
        self.ask_watching(order, &mut |_| progress.waiting(activity))
    }

    fn ask_watching<T: FromReport>(&mut self, order: Order, watch: Watch) -> Result<Vec<T>> {
        let method = &self.experiment.method;
        let session = self.session.as_mut().ok_or_else(|| Error::lost("the agents are gone"))?;
        // Workers have deadlines of their own. This one is for a worker that is stuck in the driver.
        let patience = Duration::from_secs(30) + 2 * method.timeout + self.setup_patience;
        let expected = match order {
            Order::Workers(WorkerOrder::Time) => method.sample_time(),
            Order::Workers(WorkerOrder::Handicap(duration)) => duration,
            Order::Workers(WorkerOrder::TimeNarrowed { emptying, duration }) => emptying + duration,
            _ => Duration::ZERO,
        };
        session.ask_watching(order, expected, patience, watch)
    }

    /// Gives the workers an order that asks for nothing.
    fn tell(&mut self, order: WorkerOrder) -> Result<()> {
        self.ask::<()>(Order::Workers(order)).map(drop)
    }

    fn first_complaint(&mut self, order: Order) -> Result<Option<Error>> {
        let complaints: Vec<Option<Error>> = self.ask(order)?;
        let mut by_host = complaints.into_iter().zip(&self.testbed.members);
        Ok(by_host.find_map(|(complaint, member)| Some(complaint?.on_host(&member.name))))
    }

    /// Sets a sample up. `offered` is the requests a second of an open loop.
    fn prepare(&mut self, point: &Point, offered: Option<f64>) -> Result<Trial> {
        self.samples += 1;
        let requesters = self.testbed.layout(point, point.connections).requesters();
        let trial = Trial {
            point: point.clone(),
            method: self.experiment.method.clone(),
            number: self.samples,
            inline_bytes: self.testbed.inline_bytes(point),
            offered_per_worker: offered.map(|offered| offered / f64::from(requesters)),
            crowded: self.testbed.is_crowded(point),
        };
        self.tell(WorkerOrder::Prepare(Box::new(trial.clone())))?;
        Ok(trial)
    }

    /// Sends known data on each connection, with each part of a mix in turn. It is judged if the method says so.
    fn verify(&mut self, point: &Point) -> Result<()> {
        point.parts().iter().try_for_each(|(_, part)| self.prepare(part, None).and_then(|_| self.exchange(part)))
    }

    /// Verifies the sample that has been prepared.
    fn exchange(&mut self, point: &Point) -> Result<()> {
        let rounds = if dispatch::engine(point).is_lossy(point) { LOSSY_ROUNDS } else { 1 };
        for round in 1..=rounds {
            self.tell(WorkerOrder::Verify)?;
            match self.first_complaint(Order::Workers(WorkerOrder::Audit))? {
                Some(complaint) if round == rounds => return Err(complaint),
                Some(_) => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Prepares a sample, and verifies its connections if the method says so.
    fn prepare_verified(&mut self, point: &Point, offered: Option<f64>) -> Result<Trial> {
        let must_verify = self.experiment.method.verify;
        if must_verify && point.mix.is_some() {
            self.verify(point)?;
        }
        let trial = self.prepare(point, offered)?;
        if must_verify && point.mix.is_none() {
            self.exchange(point)?;
        }
        Ok(trial)
    }

    /// Starts the load, and times it. It goes on until [`Self::stop`].
    fn time(&mut self) -> Result<Vec<Timed>> {
        self.tell(WorkerOrder::Load)?;
        self.ask(Order::Workers(WorkerOrder::Time))
    }

    fn stop(&mut self) -> Result<Vec<Halted>> {
        self.tell(WorkerOrder::Drain)?;
        self.ask(Order::Workers(WorkerOrder::Halt))
    }

    /// The requests a second that an open loop offers. A share is one of a closed loop that runs just before it.
    fn offered(&mut self, point: &Point, sample: &mut Sample) -> Result<Option<f64>> {
        let share = match point.rate {
            None => return Ok(None),
            Some(Rate::Mops(mops)) => return Ok(Some(mops * 1e6)),
            Some(Rate::Share(share)) => share,
        };
        self.prepare(&point.in_closed_loop(), None)?;
        let closed_loop = steady_rate_of(&self.time()?)?;
        self.stop()?;
        sample.closed_loop_mops = Some(closed_loop / 1e6);
        Ok(Some(share * closed_loop))
    }

    /// Goes on from the timed part to the experiments on what limits it, where it leaves that in doubt.
    /// Returns the hosts' counts with narrowed windows, if those were taken.
    fn try_limits(&mut self, point: &Point, timed: &[Timed]) -> Result<Vec<Timed>> {
        const LEAST_NARROWED: Duration = Duration::from_millis(5);
        const NARROWED_ROUND_TRIPS: f64 = 20.0;
        let layout = self.testbed.layout(point, point.connections);
        let verdicts: Vec<_> =
            (0..timed.len()).map(|rank| cpu_evidence(point, &layout, rank, timed).limits()).collect();
        let rate = rate_of(timed);
        if verdicts.contains(&Some(true)) || rate == 0.0 {
            return Ok(Vec::new());
        }
        let timed_part = self.experiment.method.duration;
        let doubtful = timed.iter().zip(verdicts).filter(|(_, verdict)| verdict.is_none());
        let handicaps = doubtful.map(|(report, _)| handicap::duration(point.window, report.timing.handled_per_second));
        let handicap = handicaps.max().map(|wanted| wanted.max(timed_part / 25).min(timed_part));
        self.tell(WorkerOrder::Handicap(handicap.unwrap_or_default()))?;

        let Some(narrowest) =
            dispatch::engine(point).narrowest_window(point).filter(|&narrowest| narrowest < point.window)
        else {
            return Ok(Vec::new());
        };
        // At the rate so far, this is how long it takes for each requester to complete so many requests.
        let time_for =
            |requests: f64| Duration::from_secs_f64((requests * f64::from(layout.requesters()) / rate).min(1e6));
        let emptying = time_for(1.5 * f64::from(point.window));
        // If the window is the limit, a round trip takes as long as a whole window did.
        let duration = time_for(NARROWED_ROUND_TRIPS * f64::from(narrowest)).max(2 * emptying);
        if emptying > timed_part {
            return Ok(Vec::new());
        }
        let duration = duration.max(LEAST_NARROWED).min(timed_part);
        self.ask(Order::Workers(WorkerOrder::TimeNarrowed { emptying, duration }))
    }

    fn sample(&mut self, point: &Point, residency: Residency, sample: &mut Sample) -> Result<()> {
        self.connect(residency)?;
        let offered = self.offered(point, sample)?;
        let trial = self.prepare_verified(point, offered)?;
        let timed = self.time()?;
        let keeps_up = offered.is_some_and(|offered| rate_of(&timed) >= KEEPING_UP * offered);
        let narrowed = if keeps_up { Vec::new() } else { self.try_limits(point, &timed)? };
        let halted = self.stop()?;
        sample.offered_mops = offered.map(|offered| offered / 1e6);
        let (build, granted) = self.built.as_ref().ok_or_else(|| Error::failed("the connections are gone"))?;
        self.has_worked = true;
        Outcome {
            conditions: &self.testbed.conditions(point),
            build,
            trial: &trial,
            granted,
            timed: &timed,
            narrowed: &narrowed,
            halted: &halted,
        }
        .fill(sample)
    }
}

impl Measure for Coordinator<'_> {
    fn hosts(&self, points: &[Point]) -> TestbedRecord {
        self.testbed.record(points)
    }

    fn admit(&mut self, plan: Plan, skip: bool) -> Result<Plan> {
        let (possible, impossible) = self.set_impossible_apart(plan, skip)?;
        let mut plan = self.part_unshareable(self.testbed.fit(possible, skip)?)?;
        self.check_paths(&plan)?;
        plan.stages.extend(impossible);
        Ok(plan)
    }

    fn can_hold(&mut self, plan: &Plan) -> Result<bool> {
        for stage in &plan.stages {
            if self.testbed.check(stage.largest_residency()).is_err() || self.refusal_of_qps(&stage.series)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn progress(&self) -> Rc<Progress> {
        self.progress.clone()
    }

    fn more_workers(&self, point: &Point) -> Option<u32> {
        self.testbed.more_workers(point)
    }

    fn without_tuning(&self) -> Option<String> {
        self.testbed.without_tuning()
    }

    fn origin(&self, point: &Point) -> Sample {
        self.testbed.origin(point)
    }

    fn measure(&mut self, point: &Point, residency: Residency, sample: &mut Sample) -> Result<()> {
        let Err(mut error) = self.sample(point, residency, sample) else { return Ok(()) };
        if self.has_worked && error.kind == Kind::Failed {
            error = error.followed_by(" (these connections worked in an earlier sample)");
        }
        if !matches!(error.kind, Kind::Lost | Kind::Interrupted) {
            self.destroy()?;
        }
        Err(error)
    }

    fn recover(&mut self) -> Result<bool> {
        let before = self.testbed.record(&self.experiment.points);
        while self.retries > 0 {
            self.retries -= 1;
            self.session = None;
            self.built = None;
            match gather(self.experiment) {
                Ok((session, testbed)) => {
                    if let Some(change) = resume::changed_hosts(&before, &testbed.record(&self.experiment.points)) {
                        return Err(resume::refuse(change).kind(Kind::Lost));
                    }
                    self.session = Some(session);
                    self.testbed = testbed;
                    return Ok(true);
                }
                Err(error) if self.retries == 0 || error.kind == Kind::Interrupted => {
                    return Err(error.kind(Kind::Lost));
                }
                Err(error) => crate::base::note!("warning: {}; trying again", error.summary()),
            }
        }
        Ok(false)
    }
}
