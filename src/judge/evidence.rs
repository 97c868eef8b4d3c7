//! What a sample is judged by: the hosts' conditions, and the counts, times and counters that their agents report.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::analysis::stats::median;
use crate::base::{Error, Result};
use crate::host::counters::CounterChanges;
use crate::worker::Tally;
use crate::worker::pool::Timing;
use crate::workload::Layout;
use crate::workload::wire::Framing;

/// What is known of a sample's hosts before it is taken.
pub struct Conditions {
    /// Has the point's own count, not the resident one.
    pub layout: Layout,
    /// Those of the active workers beside the NIC under test.
    pub cores: Vec<usize>,
    /// Whether a host has fewer cores than workers.
    pub lacks_cores: bool,
    pub inline_bytes: u32,
    /// The rate of the link under test, where there is a real one.
    pub link_gbps: Option<f64>,
    /// That of the NICs' PCIe links, in one direction.
    pub pcie_gbps: Option<f64>,
    /// With TCP and Soft-RoCE, the kernel's work on the workers' cores is a part of the load.
    pub kernel_carries_traffic: bool,
    pub framing: Framing,
    /// Agents that share a port or a network stack read the same counters, so only one of them is listed.
    pub peers_with_own_counters: Vec<usize>,
}

/// One host's report of a timed stretch.
#[derive(Default, Serialize, Deserialize)]
pub struct Timed {
    pub timing: Timing,
    pub cpu_mhz: Option<f64>,
    pub began: Option<SystemTime>,
    /// For each of the user's counters.
    pub counters: Vec<CounterRate>,
}

/// What a user's counter counted in a second, or why that is not known.
pub type CounterRate = std::result::Result<f64, String>;

/// One host's report when its load has stopped.
#[derive(Default, Serialize, Deserialize)]
pub struct Halted {
    pub tally: Tally,
    pub counters: CounterChanges,
}

pub(super) fn seconds_of(slices: &[(u64, f64)]) -> f64 {
    slices.iter().map(|(_, seconds)| seconds).sum()
}

pub(super) fn rate_in(slices: &[(u64, f64)]) -> f64 {
    slices.iter().map(|&(ops, _)| ops as f64).sum::<f64>() / seconds_of(slices)
}

pub(super) fn slices_by_host(reports: &[Timed]) -> impl Iterator<Item = &[(u64, f64)]> {
    reports.iter().map(|report| report.timing.slices.as_slice()).filter(|slices| !slices.is_empty())
}

/// Operations a second. Each host times its own counters, so their rates add up without a common clock.
pub fn rate_of(reports: &[Timed]) -> f64 {
    slices_by_host(reports).map(rate_in).sum()
}

pub(super) fn nothing_completed() -> Error {
    Error::failed("nothing completed in the timed part")
        .help("raise `duration`, or the `rate` of an open loop; on UC or UD, look for packet loss")
}

/// The same from each host's median slice, which a short stall does not lower.
pub fn steady_rate_of(reports: &[Timed]) -> Result<f64> {
    let of_host = |slices: &[(u64, f64)]| median(&slices.chunks(1).map(rate_in).collect::<Vec<_>>());
    let rate: f64 = slices_by_host(reports).filter_map(of_host).sum();
    Some(rate).filter(|rate| rate.is_normal()).ok_or_else(nothing_completed)
}
