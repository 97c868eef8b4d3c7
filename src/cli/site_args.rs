//! The flags that say where to measure, which `run`, `explain` and `doctor` share.

use std::path::PathBuf;

use crate::base::{Error, Result, interrupt};
use crate::cluster::agents::Launch;
use crate::cluster::{Coordinator, Session};
use crate::experiment::{Experiment, Overrides};
use crate::model::{self, profile::Profile};
use crate::sim::SimulatedAgents;
use crate::sweep::Measure;

#[derive(clap::Args)]
pub struct SiteArgs {
    /// The RDMA device of every host, a simulated testbed (sim:cx3, cib, cx5, cx6 or FILE), or a model (model:…)
    #[arg(long)]
    device: Option<String>,
    /// The hosts, as names or as ranges such as n[01-16]; the first has the NIC under test
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    hosts: Option<String>,
    /// Takes the cluster section from this file
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// How agents are started: local, ssh, slurm or manual
    #[arg(long)]
    launcher: Option<String>,
    /// A running memcached, instead of one for this run
    #[arg(long, value_name = "HOST:PORT")]
    registry: Option<String>,
}

impl SiteArgs {
    pub fn overrides(&self, sets: &[String]) -> Overrides<'_> {
        let flags = [
            ("device", &self.device),
            ("hosts", &self.hosts),
            ("launcher", &self.launcher),
            ("registry", &self.registry),
        ];
        let flags = flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?)));
        Overrides {
            sets: sets.iter().cloned().chain(flags).collect(),
            cluster_file: self.cluster.as_deref(),
            are_shared: false,
        }
    }

    /// The model that the experiment names, or else its hosts.
    pub fn start<'a>(&self, experiment: &'a Experiment, retries: u32) -> Result<Box<dyn Measure + 'a>> {
        interrupt::catch()?;
        let model = model_of(experiment)?;
        if !experiment.cluster.counters.is_empty() && (model.is_some() || SimulatedAgents::are_wanted(experiment)) {
            return Err(Error::input("--counter needs hosts to run its command on, and these are only modelled")
                .help("leave it out, or rehearse it on the stand-in, as docs/evidence.md shows"));
        }
        if let Some(model) = model {
            return Ok(Box::new(model));
        }
        let launch: Launch = match SimulatedAgents::are_wanted(experiment) {
            true => Box::new(|| Ok(Box::new(SimulatedAgents::new(experiment)?))),
            false => Box::new(|| Session::launch(&experiment.cluster)),
        };
        Ok(Box::new(Coordinator::start(experiment, launch, retries)?))
    }
}

/// The model that an experiment names, if it names one.
pub fn model_of(experiment: &Experiment) -> Result<Option<impl Measure>> {
    let profile = Profile::of_model(&experiment.cluster.hosts[0].settings.device);
    profile.map(|profile| model::ModelDevice::new(profile?, experiment)).transpose()
}
