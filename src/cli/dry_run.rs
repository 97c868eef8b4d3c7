//! `qpcliff run --dry-run`: the points, the time and the memory, without starting anything.

use std::time::Duration;

use crate::apps::{Needs, dispatch};
use crate::base::units::{bytes, grouped};
use crate::experiment::Experiment;
use crate::host::firmware::COMMANDS_TO_CONNECT;
use crate::host::nic::Limits;
use crate::sweep::plan::{Plan, Stage};
use crate::sweep::progress::whole_seconds;

/// What is assumed of hosts that have not been asked: a ConnectX-6, and the most workers that `auto` gives.
const ASSUMED_WORKERS: u32 = 16;
/// What is assumed of the firmware.
const ASSUMED_COMMAND: Duration = Duration::from_micros(500);

/// `lacking` is the samples that a resumed run has yet to take, and the connections that it makes for them.
pub fn describe(experiment: &Experiment, plan: &Plan, lacking: Option<(usize, u64)>) -> String {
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

    let (passes, bisection) = plan.time(method);
    let passes = lacking.map_or(passes, |(left, _)| passes.mul_f64(left as f64 / samples as f64));
    let extra = if bisection.is_zero() {
        String::new()
    } else {
        format!(", and up to about {} more to narrow the knees down", whole_seconds(bisection))
    };
    lines.push(format!("time: {} under load{extra}", whole_seconds(passes)));
    let of_stage = |stage: &Stage| stage.connections_for(stage.points().map(|point| (point, method.repeats as usize)));
    let connections = lacking.map_or_else(|| plan.stages.iter().map(of_stage).sum(), |(_, connections)| connections);
    let firmware = ASSUMED_COMMAND.mul_f64((connections * (COMMANDS_TO_CONNECT + 1)) as f64);
    let cost =
        format!(", which adds about {} if a firmware command takes {ASSUMED_COMMAND:?}", whole_seconds(firmware));
    let cost = if experiment.uses_verbs() { &cost } else { "" };
    lines.push(format!("set-up: {} connections are made and closed{cost}", grouped(connections)));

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
    let auto = experiment.points.iter().any(|point| point.workers.number().is_none());
    let assuming = if auto { format!(", with {ASSUMED_WORKERS} workers") } else { String::new() };
    lines.push(format!("memory: up to {total} a host, {locked} of it locked{assuming}\n"));
    lines.join("\n")
}
