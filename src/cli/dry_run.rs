//! `qpcliff run --dry-run`: the points, the time and the memory, without starting anything.

use std::time::Duration;

use crate::base::units::{bytes, grouped};
use crate::engine::{Needs, dispatch};
use crate::experiment::Experiment;
use crate::host::firmware::COMMANDS_TO_CONNECT;
use crate::host::nic::Limits;
use crate::sweep::plan::{Plan, Stage};
use crate::sweep::progress::whole_seconds;

/// What is assumed of hosts that have not been asked: a ConnectX-6, and the most workers that `auto` gives.
const ASSUMED_WORKERS: u32 = 16;
/// What is assumed of the firmware.
const ASSUMED_COMMAND: Duration = Duration::from_micros(500);
/// A sample's time under load grows by this factor with the two experiments on its limit.
const WITH_FOLLOW_UP: f64 = 1.15;
/// About how many loads are tried for each curve, and how many controls explain it.
const PROBES: f64 = 10.0;
const CONTROLS: f64 = 10.0;

/// The time in all, and its parts. `share` is how much of the passes is left, and they make so many `connections`.
fn time(experiment: &Experiment, plan: &Plan, share: f64, connections: u64, explains: bool) -> String {
    let method = &experiment.method;
    let curves = plan.curves().count() as f64;
    let sampling = |samples: f64| method.sample_time().mul_f64(WITH_FOLLOW_UP * samples);
    let commands = if experiment.uses_verbs() { connections * (COMMANDS_TO_CONNECT + 1) } else { 0 };
    let set_up = ASSUMED_COMMAND.mul_f64(commands as f64);
    let controls = sampling(curves.max(1.0) * CONTROLS * f64::from(method.repeats.max(3))) + set_up;
    let parts = [
        (sampling(curves * PROBES * share), "to find the load"),
        (sampling(plan.samples(method) * share), "for the passes"),
        (sampling(plan.most_refining_samples(method)), "to narrow the knees down"),
        (if explains { controls } else { Duration::ZERO }, "to explain them"),
        (set_up, "for set-up"),
    ];
    let total = whole_seconds(parts.iter().map(|(time, _)| *time).sum());
    let shown =
        parts.iter().filter(|(time, _)| !time.is_zero()).map(|(time, what)| format!("{} {what}", whole_seconds(*time)));
    format!("time: up to about {total} in all ({})", shown.collect::<Vec<_>>().join(", "))
}

/// `lacking` is the samples that a resumed run has yet to take, and the connections that it makes for them.
pub fn describe(experiment: &Experiment, plan: &Plan, lacking: Option<(usize, u64)>, explains: bool) -> String {
    const MOST_LISTED: usize = 40;
    let limits = Limits { queue_depth: 32_768, cq_entries: 4_194_303, srq_depth: 32_767, ..Limits::default() };
    let method = &experiment.method;
    let hosts = experiment.cluster.hosts.len();
    let points = experiment.points.len() as u64;
    let samples = points * u64::from(method.repeats);
    let mut lines =
        vec![format!("{}: {} points, {} samples, {hosts} hosts", experiment.name, grouped(points), grouped(samples))];
    let series: Vec<_> = plan.stages.iter().flat_map(|stage| stage.series.iter().zip(&stage.counts)).collect();
    for (series, counts) in series.iter().take(MOST_LISTED) {
        let range = match counts.as_slice() {
            [first, .., last] => format!("{first}..{last} ({} counts)", counts.len()),
            _ => counts[0].to_string(),
        };
        lines.push(format!(
            "  {}",
            series.with_connections(0).describe().replace("connections=0", &format!("connections={range}"))
        ));
    }
    lines.extend(series.len().checked_sub(MOST_LISTED + 1).map(|rest| format!("  and {} more series", rest + 1)));

    lines
        .extend(lacking.map(|(left, _)| format!("left: {} of the {} samples", grouped(left as u64), grouped(samples))));

    let of_stage = |stage: &Stage| stage.connections_for(stage.points().map(|point| (point, method.repeats as usize)));
    let connections = lacking.map_or_else(|| plan.stages.iter().map(of_stage).sum(), |(_, connections)| connections);
    lines.push(time(
        experiment,
        plan,
        lacking.map_or(1.0, |(left, _)| left as f64 / samples as f64),
        connections,
        explains,
    ));
    let assuming = format!(", and a firmware command is assumed to take {ASSUMED_COMMAND:?}");
    let assuming = if experiment.uses_verbs() { &assuming } else { "" };
    lines.push(format!("set-up: {} connections are made and closed{assuming}", grouped(connections)));

    let needs = plan.stages.iter().flat_map(|stage| {
        let residency = stage.largest_residency();
        let first = &stage.series[0];
        let layout = dispatch::layout(first, residency.connections, hosts, ASSUMED_WORKERS);
        let build = dispatch::build(residency.serves, layout, u32::MAX);
        [0, 1].map(|rank| dispatch::engine(first).needs(&build, rank, &limits))
    });
    let most = needs.max_by_key(Needs::total_bytes).unwrap_or_default();
    let total = bytes(most.total_bytes());
    let locked = bytes(most.registered_bytes + most.queue_bytes);
    let auto = plan.points().any(|point| point.workers.number().is_none());
    let assuming = if auto { format!(", with {ASSUMED_WORKERS} workers") } else { String::new() };
    lines.push(format!("memory: up to {total} a host, {locked} of it locked{assuming}\n"));
    lines.join("\n")
}
