//! A profile in the place of hosts. It answers at once, and adds no noise.

use super::profile::{Name, Profile};
use super::rate::{self, RD_ATOMIC};
use crate::base::{Error, Result};
use crate::engine::dispatch;
use crate::experiment::Experiment;
use crate::results::record::TestbedRecord;
use crate::results::sample::{Sample, Source};
use crate::sweep::{Measure, Residency};
use crate::workload::{Layout, Limit, Point, Transport, Warning};

/// What `auto` gives on a large host.
const WORKERS: u32 = 16;
const INLINE_LIMIT: u32 = 512;

pub struct ModelDevice<'a> {
    profile: Profile,
    experiment: &'a Experiment,
}

impl<'a> ModelDevice<'a> {
    pub fn new(profile: Profile, experiment: &'a Experiment) -> Result<Self> {
        let is_modelled = |point: &&Point| {
            let is_plain = point.mix.is_none() && point.rate.is_none() && point.multiplex == 1;
            point.is_raw() && is_plain && matches!(point.transport, Transport::Rc | Transport::Uc | Transport::Ud)
        };
        if experiment.tenant.is_some() {
            return Err(Error::input("the model has no room for a tenant")
                .help("use a simulated testbed, as in --device sim:cx6"));
        }
        match experiment.points.iter().find(|point| !is_modelled(point)) {
            Some(point) => Err(Error::input(format!("the model knows only raw verbs, and not {}", point.describe()))
                .help("measure that on a device, or keep to app = \"raw\" on rc, uc or ud, without `multiplex`, `mix` and `rate`")),
            None => Ok(Self { profile, experiment }),
        }
    }

    fn layout(&self, point: &Point) -> Layout {
        dispatch::layout(point, point.connections, self.experiment.cluster.hosts.len(), WORKERS)
    }
}

impl Measure for ModelDevice<'_> {
    fn hosts(&self, _points: &[Point]) -> TestbedRecord {
        TestbedRecord {
            path: Some("wire".into()),
            auto_workers: Some(WORKERS),
            model: Some(self.profile.record()),
            ..TestbedRecord::default()
        }
    }

    fn origin(&self, point: &Point) -> Sample {
        let rd_atomic = point.rd_atomic.number().unwrap_or(RD_ATOMIC);
        let mut sample = Sample {
            source: Some(Source::Model),
            path: "wire".into(),
            nic: self.profile.nic.clone(),
            peer_nic: self.profile.nic.clone(),
            label: self.experiment.cluster.site.label.clone(),
            warnings: dispatch::engine(point).warnings(point, &self.layout(point), rd_atomic),
            ..Sample::default()
        };
        sample.warn_if(self.profile.is_assumed(Name::QpCache), Warning::AssumedCache);
        sample
    }

    fn measure(&mut self, point: &Point, _residency: Residency, sample: &mut Sample) -> Result<()> {
        let layout = self.layout(point);
        let inline_bytes = dispatch::inline_bytes(point, INLINE_LIMIT);
        let (mops, limit) = rate::of(&self.profile, point, &layout, inline_bytes > 0);
        sample.mops = Some(mops);
        sample.gbps = Some(mops * f64::from(point.size) * 8.0 / 1e3);
        sample.active_workers = Some(layout.workers.min(point.connections));
        sample.inline_bytes = Some(inline_bytes);
        sample.limit = Some(limit);
        sample.warn_if(limit == Limit::Link, Warning::LinkBound);
        sample.warn_if(limit == Limit::Pcie, Warning::PcieBound);
        Ok(())
    }
}
