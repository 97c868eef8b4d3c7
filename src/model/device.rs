//! A profile in the place of hosts. It answers at once, and adds no noise.

use serde_json::{Value, json};

use super::profile::{Name, Profile};
use super::rate::{self, RD_ATOMIC};
use crate::apps;
use crate::base::{Error, Result};
use crate::experiment::Experiment;
use crate::results::row::Row;
use crate::sweep::{Measure, Residency};
use crate::workload::{Layout, Limit, Point, Warning};

/// What `auto` gives on a large host.
const WORKERS: u32 = 16;
const INLINE_LIMIT: u32 = 512;

pub struct Device<'a> {
    profile: Profile,
    experiment: &'a Experiment,
}

impl<'a> Device<'a> {
    pub fn new(profile: Profile, experiment: &'a Experiment) -> Result<Self> {
        match experiment.points.iter().find(|point| !point.is_raw() || !point.uses_verbs()) {
            Some(point) => Err(Error::input(format!("the model knows only raw verbs, and not {}", point.describe()))
                .help("measure that on a device, or keep to app = \"raw\" on rc, uc or ud")),
            None => Ok(Self { profile, experiment }),
        }
    }

    fn layout(&self, point: &Point) -> Layout {
        apps::layout(point, point.connections, self.experiment.cluster.hosts.len(), WORKERS)
    }
}

impl Measure for Device<'_> {
    fn hosts(&self, _points: &[Point]) -> Value {
        json!({"path": "wire", "auto_workers": WORKERS, "hosts": [], "model": self.profile})
    }

    fn origin(&self, point: &Point) -> Row {
        let mut row = Row::default();
        row.set("source", "model");
        row.set("path", "wire");
        row.set("nic", &self.profile.nic);
        row.set("peer_nic", &self.profile.nic);
        row.set("label", &self.experiment.cluster.site.label);
        row.warn(apps::of(point).warnings(point, &self.layout(point), point.rd_atomic.number().unwrap_or(RD_ATOMIC)));
        row.warn(self.profile.is_assumed(Name::QpCache).then_some(Warning::AssumedCache));
        row
    }

    fn measure(&mut self, point: &Point, _residency: Residency, row: &mut Row) -> Result<()> {
        let (layout, inline_bytes) = (self.layout(point), apps::inline_bytes(point, INLINE_LIMIT));
        let (mops, limit) = rate::of(&self.profile, point, &layout, inline_bytes > 0);
        row.set_figure("mops", mops);
        row.set_figure("gbps", mops * f64::from(point.size) * 8.0 / 1e3);
        row.set("active_workers", layout.workers.min(point.connections));
        row.set("inline_bytes", inline_bytes);
        row.set("limit", limit);
        row.warn((limit == Limit::Link).then_some(Warning::LinkBound));
        Ok(())
    }

    fn is_instant(&self) -> bool {
        true
    }
}
