//! The user's counters, from the agents' readings to a sample's columns.

use super::Coordinator;
use crate::base::Result;
use crate::cluster::protocol::Order;
use crate::judge::{Timed, rate_of};
use crate::results::sample::Sample;

impl Coordinator<'_> {
    /// Tries each counter on each host, so that a mistake in its command shows before the sweep.
    pub(super) fn try_counters(&mut self) -> Result<()> {
        if !self.experiment.cluster.counters.is_empty() {
            let readings: Vec<Timed> = self.ask(Order::TryCounters(self.experiment.method.timeout))?;
            self.warn_of_counters(&readings);
        }
        Ok(())
    }

    /// Says once for each counter that it failed, and where.
    fn warn_of_counters(&mut self, timed: &[Timed]) {
        for (at, counter) in self.experiment.cluster.counters.iter().enumerate() {
            for (report, member) in timed.iter().zip(&self.testbed.members) {
                let cause = match report.counters.get(at) {
                    Some(Ok(_)) => continue,
                    Some(Err(cause)) => cause,
                    None => "the agent was started without it",
                };
                if self.failed_counters.insert((at, member.name.clone())) {
                    self.progress.say(format_args!(
                        "warning: {}: the counter `{}` failed: {cause}\n  help: its cells stay empty while it fails; it must print one \
                         number, within the key `timeout`",
                        member.name, counter.name
                    ));
                }
            }
        }
    }

    /// The peers' counts are added up, and all are divided by the requests at the NIC under test.
    pub(super) fn fill_counters(&mut self, sample: &mut Sample, timed: &[Timed]) {
        self.warn_of_counters(timed);
        for (at, counter) in self.experiment.cluster.counters.iter().enumerate() {
            let sum =
                |hosts: &[Timed]| hosts.iter().map(|host| host.counters.get(at)?.clone().ok()).sum::<Option<f64>>();
            for (column, hosts) in counter.columns().into_iter().zip([&timed[..1], &timed[1..]]) {
                sample.app_figures.extend(sum(hosts).map(|per_second| (column.name, per_second / rate_of(timed))));
            }
        }
    }
}
