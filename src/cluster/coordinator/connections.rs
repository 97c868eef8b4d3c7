//! Making and closing sets of connections, with their progress on show.

use std::time::{Duration, Instant};

use super::Coordinator;
use crate::base::{Result, interrupt};
use crate::cluster::protocol::{FromReport, Order, Work, WorkerOrder};
use crate::engine::{Build, dispatch};
use crate::host::firmware::COMMANDS_TO_CONNECT;
use crate::sweep::Residency;
use crate::sweep::estimate::SetupStep;
use crate::worker::Granted;

/// A step that takes less is mostly fixed costs, such as threads and memory.
const SIGNIFICANT_TIME: Duration = Duration::from_secs(1);

/// A step under way.
struct Task {
    step: SetupStep,
    connections: u32,
    /// The order with which the agents begin to count, and each host's firmware commands in all.
    order: u64,
    commands: Vec<u64>,
    start: Instant,
}

impl Task {
    /// The share that the slowest host has done, and the time that it will have taken.
    fn forecast(&self, works: &[Option<Work>]) -> Option<(f64, Duration)> {
        let of_host = |(work, &commands): (&Option<Work>, &u64)| {
            let work = work.filter(|work| work.order == self.order && work.commands > 0 && commands > 0)?;
            let share = (work.commands as f64 / commands as f64).min(0.99);
            Some((share, Duration::try_from_secs_f64(work.elapsed.as_secs_f64() / share).ok()?))
        };
        works.iter().zip(&self.commands).filter_map(of_host).min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

impl Coordinator<'_> {
    /// Makes the connections, unless they exist.
    pub(super) fn connect(&mut self, residency: Residency) -> Result<()> {
        let build = self.testbed.build(residency);
        if !residency.fresh && self.built.as_ref().is_some_and(|(built, _)| *built == build) {
            return Ok(());
        }
        self.refusal_of_qps(residency.serves)?.map_or(Ok(()), Err)?;
        self.testbed.require(residency)?;
        self.destroy()?;
        self.setup_timeout = self.testbed.setup_timeout(&build);
        self.built = Some((build.clone(), Vec::new()));
        let task = self.begin(SetupStep::Making, &build);
        let [placements, _] = self.testbed.placements(&build.envelope, &build.layout);
        self.carry_out::<()>(&task, Order::Create(Box::new(build.clone()), placements))?;
        let granted: Vec<Vec<Granted>> = self.carry_out(&task, Order::Workers(WorkerOrder::Connect))?;
        let in_driver = granted.iter().flatten().map(|worker| worker.creating + worker.connecting).max();
        self.finish(&task, in_driver.unwrap_or_default());
        self.built = Some((build, granted));
        Ok(())
    }

    pub(super) fn destroy(&mut self) -> Result<()> {
        if let Some((build, _)) = self.built.clone() {
            self.tell(WorkerOrder::Abort)?;
            if std::mem::take(&mut self.tenant.is_connected) {
                self.ask::<()>(Order::Tenant(WorkerOrder::Abort))?;
            }
            let task = self.begin(SetupStep::Closing, &build);
            self.carry_out::<()>(&task, Order::Destroy)?;
            self.finish(&task, Duration::ZERO);
        }
        self.built = None;
        self.has_worked = false;
        Ok(())
    }

    fn begin(&self, step: SetupStep, build: &Build) -> Task {
        let each = if step == SetupStep::Making { COMMANDS_TO_CONNECT } else { 1 };
        let commands = |rank: usize| {
            each * dispatch::engine(&build.envelope).needs(build, rank as u16, &self.testbed.limits(rank)).qps
        };
        let connections = build.layout.connections;
        let mut estimate = self.progress.estimate.borrow_mut();
        // A step that failed has not been finished.
        estimate.finish();
        estimate.begin(step, connections);
        let order = self.agents.as_ref().map_or(0, |agents| agents.next_number());
        Task {
            step,
            connections,
            order,
            commands: (0..build.layout.hosts()).map(commands).collect(),
            start: Instant::now(),
        }
    }

    fn carry_out<T: FromReport>(&mut self, task: &Task, order: Order) -> Result<Vec<T>> {
        let progress = self.progress.clone();
        self.ask_watching(order, &mut |works| {
            let forecast = task.forecast(works);
            if let Some((_, time)) = forecast.filter(|_| task.start.elapsed() > SIGNIFICANT_TIME) {
                progress.estimate.borrow_mut().learn(task.step, task.connections, time);
            }
            progress.working(task.step, task.connections, forecast.map(|(share, _)| share));
        })
    }

    /// `in_driver` is the time that the slowest worker spent on its QPs.
    fn finish(&self, task: &Task, in_driver: Duration) {
        let time = Some(task.start.elapsed()).filter(|&time| time > SIGNIFICANT_TIME).unwrap_or(in_driver);
        let mut estimate = self.progress.estimate.borrow_mut();
        if !time.is_zero() {
            estimate.learn(task.step, task.connections, time);
        }
        estimate.finish();
    }
}

impl Drop for Coordinator<'_> {
    /// Ctrl-C cuts this short, and the kernel then closes the rest.
    fn drop(&mut self) {
        if interrupt::check().is_ok() && self.agents.as_ref().is_some_and(|agents| !agents.is_lost()) {
            self.progress.estimate.borrow_mut().end();
            let _ = self.destroy();
        }
        self.progress.clear();
    }
}
