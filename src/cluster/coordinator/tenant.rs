//! Leading the tenant: its connections, its rate alone, and its load beside a sample.

use super::Coordinator;
use super::tenancy::Figures;
use crate::base::{Error, Result};
use crate::cluster::protocol::{Order, WorkerOrder};
use crate::judge::{Halted, Timed, rate_of};
use crate::sweep::Residency;
use crate::worker::{Granted, Tally, Trial};
use crate::workload::{Point, Rate};

impl Coordinator<'_> {
    fn tell_tenant(&mut self, order: WorkerOrder) -> Result<()> {
        self.ask::<()>(Order::Tenant(order)).map(drop)
    }

    fn prepare_tenant(&mut self, tenant: &Point, beside: &Point, repeat: u32) -> Result<()> {
        let offered = if let Some(Rate::Mops(mops)) = tenant.rate { Some(mops * 1e6) } else { None };
        let trial = Trial {
            narrowed_window: None,
            crowded: self.testbed.is_crowded(beside),
            ..self.trial(tenant, repeat, offered)
        };
        self.tell_tenant(WorkerOrder::Prepare(Box::new(trial)))
    }

    fn connect_tenant(&mut self, tenant: &Point, beside: &Point) -> Result<()> {
        let Some((sweeps, _)) = self.built.as_ref().filter(|_| !self.tenant.is_connected) else { return Ok(()) };
        let [_, placements] = self.testbed.placements(&sweeps.envelope, &sweeps.layout);
        let build = Box::new(self.testbed.build(residency_of(tenant)));
        self.tenant.is_connected = true;
        self.ask::<()>(Order::CreateTenant(build, placements))?;
        self.ask::<Vec<Granted>>(Order::Tenant(WorkerOrder::Connect))?;
        let is_verified = self.experiment.method.verify && tenant.transport.abilities().is_reliable;
        for (_, part) in tenant.parts().iter().filter(|_| is_verified) {
            self.prepare_tenant(part, beside, 0)?;
            self.tell_tenant(WorkerOrder::Verify)?;
            self.first_complaint(Order::Tenant(WorkerOrder::Audit))?.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Refuses a tenant that the hosts cannot hold.
    pub(super) fn admit_tenant(&mut self) -> Result<()> {
        let Some(tenant) = &self.experiment.tenant else { return Ok(()) };
        let refusal =
            self.testbed.check(residency_of(tenant)).err().or(self.refusal_of_qps(std::slice::from_ref(tenant))?);
        refusal.map_or(Ok(()), |error: Error| Err(error.at("[tenant]")))
    }

    /// Puts the tenant under load beside a point's idle workers, and returns what it does alone.
    pub(super) fn start_tenant(&mut self, tenant: &Point, beside: &Point, repeat: u32) -> Result<Figures> {
        self.connect_tenant(tenant, beside).map_err(|error| error.at("the tenant"))?;
        let load = |this: &mut Self| {
            this.prepare_tenant(tenant, beside, repeat).and_then(|()| this.tell_tenant(WorkerOrder::Load))
        };
        let alone = match self.tenant.alone.get(&repeat) {
            Some(&known) => known,
            None => load(self).and_then(|()| self.stop_tenant())?,
        };
        self.tenant.alone.insert(repeat, alone);
        load(self).map(|()| alone)
    }

    /// Takes its timed part, which is the sample's if it ran beside one, and stops it.
    pub(super) fn stop_tenant(&mut self) -> Result<Figures> {
        let timed: Vec<Timed> = self.ask(Order::Tenant(WorkerOrder::Time))?;
        self.tell_tenant(WorkerOrder::Drain)?;
        let halted: Vec<Halted> = self.ask(Order::Tenant(WorkerOrder::Halt))?;
        let tally = Tally::merge(&Vec::from_iter(halted.into_iter().map(|host| host.tally)));
        Ok(Figures { mops: rate_of(&timed) / 1e6, latency_us: tally.latency.microseconds([0.5, 0.99]) })
    }
}

fn residency_of(tenant: &Point) -> Residency<'_> {
    let connections = tenant.resident.number().unwrap_or(tenant.connections);
    Residency { serves: std::slice::from_ref(tenant), connections, fresh: false }
}
