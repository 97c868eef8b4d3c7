//! `qpcliff run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::Value;

use crate::base::text::slug;
use crate::base::units::grouped;
use crate::base::{Error, Result, interrupt};
use crate::cluster::Coordinator;
use crate::cluster::coordinator::Testbed;
use crate::experiment::{Experiment, Overrides};
use crate::results::folder::{self, Lock};
use crate::sweep::{Ledger, Plan, Sweep, resume};
use crate::{apps, note, report};

/// Measures an experiment, prints its cliffs and draws them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  qpcliff run quick\n  qpcliff run connections --hosts node0,node1 --set size=64,4K"
)]
pub struct Args {
    /// An experiment file, or a name from `qpcliff list`
    experiment: String,
    /// The run folder [default: results/NAME-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Overrides a key of the experiment; commas make a list
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The RDMA device of every host
    #[arg(long)]
    device: Option<String>,
    /// The hosts; the first has the NIC under test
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
    /// Measures only what the folder in --out lacks
    #[arg(long, requires = "out")]
    resume: bool,
    /// Starts lost agents again, up to N times
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Runs the points that fit the hosts, instead of refusing the experiment
    #[arg(long)]
    skip_infeasible: bool,
    /// Leaves the plots and the report to `qpcliff plot`
    #[arg(long)]
    no_plots: bool,
    /// Shows the points, the time and the memory, and starts nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let flags =
        [("device", &args.device), ("hosts", &args.hosts), ("launcher", &args.launcher), ("registry", &args.registry)];
    let flags = flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?)));
    let overrides =
        Overrides { sets: args.set.iter().cloned().chain(flags).collect(), cluster_file: args.cluster.as_deref() };
    let experiment = Experiment::load(&args.experiment, &overrides)?;
    let plan = Plan::of(&experiment.points);
    if args.dry_run {
        return super::print(&super::dry_run::describe(&experiment, &plan)).map(|()| ExitCode::SUCCESS);
    }

    // An existing run is claimed before any agent starts. A new folder is made only once the hosts have passed.
    let out = args.out.clone().unwrap_or_else(|| default_folder(&experiment.name));
    let claim = || claim(&out, &experiment, args.resume);
    let claimed = (folder::holds_a_run(&out) || out.is_file()).then(claim).transpose()?;
    interrupt::catch()?;
    let mut coordinator = Coordinator::start(&experiment, args.retries)?;
    introduce(&coordinator.testbed);
    let plan = fit(plan, &coordinator.testbed, args.skip_infeasible)?;
    let hosts = coordinator.testbed.record(&experiment.points);
    claimed.iter().flat_map(|(_, earlier)| earlier).try_for_each(|earlier| resume::check_hosts(earlier, &hosts))?;
    coordinator.check_paths(&plan)?;
    let (_lock, earlier) = claimed.map_or_else(claim, Ok)?;
    folder::write_record(&out, &record(&experiment, hosts, earlier))?;

    let mut ledger = Ledger::open(&out, &apps::columns(&experiment.points))?;
    let mut sweep = Sweep::new(&mut coordinator, &mut ledger, &experiment.method);
    let (outcome, failures) = (sweep.run(&plan), sweep.failures);
    drop(sweep);
    if let Err(error) = &outcome {
        note!(
            "error: {error}\nThe finished rows are in {}; add --resume --out with that folder to go on.",
            out.display()
        );
    } else if failures > 0 {
        note!(
            "error: {failures} samples failed; their rows in {} give the reasons",
            out.join(folder::SAMPLES).display()
        );
    }
    drop(coordinator);
    super::print(&report::publish(&out, !args.no_plots).map_err(|error| error.kind(crate::base::Kind::Failed))?)?;
    Ok(if outcome.is_ok() && failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn default_folder(name: &str) -> PathBuf {
    let stamp = folder::now().replace(['-', ':', 'Z'], "").replace('T', "-");
    let name = Some(slug(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "run".into());
    let named = |suffix: String| Path::new("results").join(format!("{name}-{stamp}{suffix}"));
    (2..)
        .map(|n| format!("-{n}"))
        .scan(String::new(), |last, next| Some(named(std::mem::replace(last, next))))
        .find(|path| !path.exists())
        .unwrap_or_default()
}

/// Locks the folder, and returns the record of the run that is to be resumed there.
fn claim(out: &Path, experiment: &Experiment, resume: bool) -> Result<(Lock, Option<Value>)> {
    let lock = Lock::take(out)?;
    if !folder::holds_a_run(out) {
        return Ok((lock, None));
    }
    if !resume {
        return Err(Error::input(format!("{} already holds a run", out.display()))
            .help("add --resume to go on with it, or choose another --out"));
    }
    let earlier = folder::read_record(out)?;
    resume::check_experiment(&earlier, experiment)?;
    Ok((lock, Some(earlier)))
}

fn introduce(testbed: &Testbed) {
    for member in &testbed.members {
        if let Some((nic, (gid, reason))) = member.facts.nic.as_ref().zip(member.gid.as_ref()) {
            let kind = if nic.hardware { nic.name() } else { "software, not a real NIC" };
            let (device, port, mtu) = (&nic.device, nic.port, nic.active_mtu);
            note!(
                "{}: {device} port {port} ({kind}), MTU {mtu}, GID {} {} ({reason})",
                member.name,
                gid.index,
                gid.ip()
            );
        }
    }
}

/// Refuses a plan that the hosts cannot hold, or with `skip` cuts it down.
fn fit(plan: Plan, testbed: &Testbed, skip: bool) -> Result<Plan> {
    let Err(error) = plan.stages.iter().try_for_each(|stage| testbed.require(stage.largest_residency())) else {
        return Ok(plan);
    };
    let points = if skip { testbed.feasible_points(&plan) } else { Vec::new() };
    if points.is_empty() {
        return Err(error);
    }
    note!("warning: skipping {} points: {}", grouped((plan.points().count() - points.len()) as u64), error.message);
    Ok(Plan::of(&points))
}

/// `run.json`. A resumed run keeps its first hosts, and lists the later ones.
fn record(experiment: &Experiment, hosts: Value, earlier: Option<Value>) -> Value {
    let mut part = folder::new_record();
    hosts.as_object().into_iter().flatten().for_each(|(key, value)| part[key] = value.clone());
    let mut record = match earlier {
        Some(mut earlier) => {
            earlier["command"] = part["command"].clone();
            earlier["resumed"] = earlier["resumed"].as_array().into_iter().flatten().cloned().chain([part]).collect();
            earlier
        }
        None => part,
    };
    record["experiment"] = experiment.record();
    record
}
