//! Whether more may be measured in a folder that holds an earlier part of a run.

use std::collections::HashSet;

use crate::base::{Error, Result};
use crate::experiment::{Experiment, Overrides};
use crate::host::Nic;
use crate::results::record::{HostRecord, ModelRecord, RunRecord, TestbedRecord};
use crate::workload::{Keyed, Method, Point};

pub fn refuse(change: String) -> Error {
    Error::input(format!("cannot resume: {change}"))
        .help("a resumed run takes more repeats, another budget, a larger grid, and other hosts of the same kind; for anything else, start a new run")
}

/// A built-in experiment may have changed since a run began with it. The run then goes on with what it recorded.
pub fn as_begun(record: &RunRecord, built_in: Experiment, overrides: &Overrides) -> Experiment {
    let fits = |experiment: &Experiment| check_experiment(record, experiment).is_ok();
    if fits(&built_in) {
        return built_in;
    }
    record
        .experiment(overrides)
        .ok()
        .filter(|recorded| recorded.name == built_in.name && fits(recorded))
        .unwrap_or(built_in)
}

/// Accepts the same experiment, with more repeats or a larger grid.
pub fn check_experiment(record: &RunRecord, experiment: &Experiment) -> Result<()> {
    let earlier = record.experiment(&Overrides::default())?;
    let method = earlier.method.clone();
    let repeats = method.repeats.max(experiment.method.repeats);
    let comparable = Method { repeats, budget: experiment.method.budget, ..method };
    if let Some(key) = Method::keys().iter().find(|key| comparable.get(key.name) != experiment.method.get(key.name)) {
        let [was, is] = [&comparable, &experiment.method].map(|method| method.get(key.name).unwrap_or_default());
        return Err(refuse(format!("`{}` was {was} and is now {is}", key.name)));
    }
    if earlier.cluster.site.label != experiment.cluster.site.label {
        return Err(refuse(format!("`label` was \"{}\"", earlier.cluster.site.label)));
    }
    if earlier.tenant != experiment.tenant {
        return Err(refuse("the tenant is not the same".into()));
    }
    let turns = |experiment: &Experiment| {
        let hosts = experiment.cluster.hosts.iter().filter(|_| experiment.cluster.turns() > 1);
        Vec::from_iter(hosts.map(|host| host.name.clone()))
    };
    if turns(&earlier) != turns(experiment) {
        return Err(refuse("`under_test` or the hosts that take turns under test have changed".into()));
    }
    if earlier.cluster.site.pkey != experiment.cluster.site.pkey && earlier.cluster.site.partition().is_some() {
        return Err(refuse(format!("`pkey` was {}", earlier.cluster.site.pkey)));
    }
    let choices = record.choices();
    let now: HashSet<String> = experiment.points_with(&choices, false).iter().map(Point::identity).collect();
    match earlier.points_with(&choices, false).iter().find(|point| !now.contains(&point.identity())) {
        Some(point) => Err(refuse(format!("the grid no longer has {}", point.describe()))),
        None => Ok(()),
    }
}

/// What must be the same in a NIC that takes another's place.
fn traits(nic: &Nic) -> [(&'static str, String); 7] {
    [
        ("kind", if nic.hardware { "hardware" } else { "software" }.into()),
        ("vendor", format!("{:#x}", nic.vendor)),
        ("part number", nic.part.to_string()),
        ("firmware", nic.firmware.clone().unwrap_or("not known".into())),
        ("link layer", format!("{:?}", nic.link_layer)),
        ("link rate", nic.link_gbps.map_or("not known".into(), |gbps| format!("{gbps} Gb/s"))),
        ("MTU", nic.active_mtu.to_string()),
    ]
}

/// What can be told before any host has been asked: whether the model or the number of hosts has changed.
pub fn changed_outline(earlier: &TestbedRecord, model: Option<&ModelRecord>, hosts: usize) -> Option<String> {
    if earlier.model.as_ref() != model {
        return Some("the model is not the same".into());
    }
    (earlier.hosts.len() != hosts).then(|| format!("the run had {} hosts and now has {hosts}", earlier.hosts.len()))
}

/// The first way in which a host's CPU or NIC differs from before. A host that uses no NIC may have any.
fn changed_host(was: &HostRecord, is: &HostRecord) -> Option<String> {
    let cpus = was.facts.cpu.clone().zip(is.facts.cpu.clone()).map(|(old, new)| ("the CPU".to_string(), old, new));
    let nics = was.facts.nic.iter().zip(&is.facts.nic).flat_map(|(old, new)| traits(old).into_iter().zip(traits(new)));
    let nics = nics.map(|((name, old), (_, new))| (format!("the NIC's {name}"), old, new));
    let (name, old, new) = nics.chain(cpus).find(|(_, old, new)| old != new)?;
    Some(format!("{name} was {old}, and on {} it is {new}", is.name))
}

pub fn changed_hardware(earlier: &TestbedRecord, now: &TestbedRecord) -> Option<String> {
    changed_outline(earlier, now.model.as_ref(), now.hosts.len())
        .or_else(|| earlier.hosts.iter().zip(&now.hosts).find_map(|(was, is)| changed_host(was, is)))
}

/// The first way in which one of some hosts differs from what a run has recorded under its name.
pub fn changed_namesake(record: &RunRecord, now: &TestbedRecord) -> Option<String> {
    let recorded = [&record.first].into_iter().chain(&record.resumed).flat_map(|part| &part.testbed.hosts);
    now.hosts.iter().find_map(|is| changed_host(recorded.clone().find(|was| was.name == is.name)?, is))
}

/// The first way in which the hosts `now` cannot stand for the `earlier` ones. Their names may differ.
pub fn changed_hosts(earlier: &TestbedRecord, now: &TestbedRecord) -> Option<String> {
    let lacks_nic = |(was, is): &(&HostRecord, &HostRecord)| was.facts.nic.is_some() && is.facts.nic.is_none();
    let without_nic =
        earlier.hosts.iter().zip(&now.hosts).find(lacks_nic).map(|(_, is)| format!("{} uses no NIC", is.name));
    let changed = |name: &str, was: Option<String>, is: Option<String>| {
        let was = was.filter(|was| Some(was) != is.as_ref())?;
        Some(format!("{name} was {was} and is now {}", is.unwrap_or("not set".into())))
    };
    let workers = |testbed: &TestbedRecord| testbed.auto_workers.map(|workers| workers.to_string());
    changed_hardware(earlier, now)
        .or(without_nic)
        .or_else(|| changed("the path", earlier.path.clone(), now.path.clone()))
        .or_else(|| changed("`workers = \"auto\"`", workers(earlier), workers(now)))
}
